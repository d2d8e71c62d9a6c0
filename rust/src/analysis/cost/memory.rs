//! The bytes that one run of an instruction reads and writes, by the conventions of XLA's `HloCostAnalysis`.

use foldhash::HashMap;

use super::site::{Count, Gap, Site, product, sum};
use crate::ir::{ArrayShape, CompId, InstId, Key, Opcode};

#[derive(Default)]
pub(super) struct Memory {
    fusions: HashMap<CompId, Count>,
    /// Whether a read of each whole input of the fusion at hand has been counted.
    inputs: HashMap<InstId, bool>,
}

impl Memory {
    pub fn bytes_accessed(&mut self, site: &Site<'_>) -> Count {
        use Opcode::*;
        let result = site.size(site.result);
        let twice = |bytes| product([Ok(2), bytes]);
        // A scalar has no start indices.
        let start = |at| if at < site.operands.len() { site.bytes(at) } else { Ok(0) };
        match site.opcode {
            Parameter | Constant | GetTupleElement | Bitcast | Domain | AfterAll | AddDependency => Ok(0),
            While | Conditional | Call | AsyncStart => Ok(0),
            Transpose if keeps_memory_order(site)? => Ok(0),
            Tuple => result.bytes,
            Slice => twice(result.bytes),
            DynamicSlice | Gather => sum([twice(result.bytes), start(1)]),
            DynamicUpdateSlice => sum([twice(site.bytes(1)), start(2)]),
            Scatter => {
                let indices = site.operands.len() / 2;
                let updates = sum((indices + 1..site.operands.len()).map(|at| site.bytes(at)));
                sum([product([Ok(3), updates]), site.bytes(indices)])
            }
            Infeed => result.data_bytes,
            Outfeed => site.size_of(site.operand(0)?).data_bytes,
            TriangularSolve => sum([result.bytes, Ok(site.bytes(0)? / 2), site.bytes(1)]),
            Cholesky => site.bytes(0),
            Fusion => {
                let body = site.module.callee(site.id, Key::Calls).ok_or(Gap::Invalid)?;
                *self.fusions.entry(body).or_insert_with(|| {
                    sum([fused_writes(site, body), fused_reads(site, body, &mut self.inputs)])
                })
            }
            _ => sum([result.data_bytes, site.operand_bytes()]),
        }
    }
}

fn keeps_memory_order(site: &Site<'_>) -> Result<bool, Gap> {
    let minor = |array: &ArrayShape, at: usize| match &array.layout {
        Some(layout) => layout.minor_to_major[at],
        None => (array.rank() - 1 - at) as i64,
    };
    let (input, output, order) = (site.array(0)?, site.result_array()?, site.ints(Key::Dimensions));
    if input.rank() != output.rank() || order.len() != input.rank() {
        return Err(Gap::Invalid);
    }
    Ok((0..order.len()).all(|at| order[minor(output, at) as usize] == minor(input, at)))
}

fn fused_writes(site: &Site<'_>, body: CompId) -> Count {
    let (module, root) = (site.module, &site.module[body].root);
    let outputs = if module[*root].opcode == Opcode::Tuple {
        module.operands(*root)
    } else {
        std::slice::from_ref(root)
    };
    sum(outputs.iter().map(|&output| {
        let update =
            module.operand(output, 1).filter(|_| module[output].opcode == Opcode::DynamicUpdateSlice);
        site.size_of(update.unwrap_or(output)).data_bytes
    }))
}

fn fused_reads(site: &Site<'_>, body: CompId, inputs: &mut HashMap<InstId, bool>) -> Count {
    use Opcode::*;
    let (module, mut total) = (site.module, 0);
    // Clearing costs the table's capacity, which one huge fusion would leave to all that follow.
    inputs.clear();
    inputs.shrink_to(64);
    for &id in &module[body].instructions {
        let (opcode, size) = (module[id].opcode, site.size_of(id));
        if opcode == Parameter {
            inputs.insert(id, false);
        } else if opcode == Constant && size.elements != Ok(1) {
            total = sum([Ok(total), size.bytes])?;
        }
        for (place, &operand) in module.operands(id).iter().enumerate() {
            let Some(is_read) = inputs.get_mut(&operand) else { continue };
            let whole = site.size_of(operand).data_bytes;
            let bytes = match (opcode, place) {
                (GetTupleElement, _) => {
                    inputs.insert(id, false);
                    Ok(0)
                }
                (Slice | DynamicSlice, 0) => size.bytes,
                (DynamicUpdateSlice, 0) => Ok(0),
                (Broadcast | Reshape, _) => whole,
                _ if std::mem::replace(is_read, true) => Ok(0),
                _ => whole,
            };
            total = sum([Ok(total), bytes])?;
        }
    }
    Ok(total)
}
