//! Which results every backend agrees on. Only those are folded, so folding never changes a program's output.

use crate::eval::{Array, Literal, Scalar, ScalarOp};
use crate::ir::{CompId, ElementType, InstId, Key, Module, Opcode};

/// Whether an opcode only copies elements, and so is exact for every type.
fn moves_data(opcode: Opcode) -> bool {
    use Opcode::*;
    matches!(
        opcode,
        Broadcast
            | Concatenate
            | Constant
            | Copy
            | DynamicSlice
            | DynamicUpdateSlice
            | Gather
            | GetTupleElement
            | Iota
            | Pad
            | Reshape
            | Reverse
            | Select
            | Slice
            | Transpose
            | Tuple
    )
}

/// Whether an instruction is of a kind that is folded. Loops have a pass of their own.
pub fn is_foldable_kind(module: &Module, id: InstId) -> bool {
    use Opcode::*;
    match module[id].opcode {
        Call | Conditional | Dot | Fusion | Map | Reduce | ReduceWindow => true,
        // The order of ties is open.
        Sort => module.text_named(module.attributes(id), "is_stable") == Some("true"),
        Constant => module.constant_bytes(id).is_some(),
        StochasticConvert => false,
        opcode => opcode.is_elementwise() || moves_data(opcode),
    }
}

/// For each computation that has been asked about, whether it is exact whatever its arguments.
pub struct Exact(Vec<Option<bool>>);

impl Exact {
    pub fn new(module: &Module) -> Self {
        Self(vec![None; module.computation_id_limit()])
    }

    /// Whether an instruction of a foldable kind is exact whatever its operands.
    pub fn always(&mut self, module: &Module, id: InstId) -> bool {
        is_exact_itself(module, id) && module.callees(id).all(|callee| self.computation(module, callee))
    }

    fn computation(&mut self, module: &Module, root: CompId) -> bool {
        let mut pending = vec![(root, false)];
        while let Some((id, has_callees)) = pending.pop() {
            let instructions = module[id].instructions.iter().copied();
            let mut callees = instructions.clone().flat_map(|id| module.callees(id));
            if has_callees {
                let is_exact = |id: InstId| {
                    module[id].opcode == Opcode::Parameter
                        || is_foldable_kind(module, id) && is_exact_itself(module, id)
                };
                let calls_exact = callees.all(|callee| self.0[callee.index()] == Some(true));
                self.0[id.index()] = Some(calls_exact && instructions.clone().all(is_exact));
            } else if self.0[id.index()].is_none() {
                pending.push((id, true));
                pending.extend(callees.map(|callee| (callee, false)));
            }
        }
        self.0[root.index()] == Some(true)
    }
}

fn is_exact_itself(module: &Module, id: InstId) -> bool {
    let is_integral = |&id: &InstId| {
        let is_integral =
            |leaf| module.shapes.array(leaf).is_some_and(|array| array.element.integer_range().is_some());
        module.shapes.leaves(module[id].shape).into_iter().all(is_integral)
    };
    let opcode = module[id].opcode;
    moves_data(opcode)
        || matches!(opcode, Opcode::Call | Opcode::Conditional | Opcode::Fusion)
        || module.operands(id).iter().chain([&id]).all(is_integral)
}

/// The one operation on real floats that an instruction applies, if it rounds the same everywhere.
pub fn float_operation(module: &Module, id: InstId) -> Option<ScalarOp> {
    let ty = |id: InstId| module.array_shape(id).map(|shape| shape.element).filter(|ty| !ty.is_complex());
    let (input, result) = (ty(module.operand(id, 0)?)?, ty(id)?);
    let has_input_type = |&id: &InstId| ty(id) == Some(input);
    let op = if module[id].opcode == Opcode::Reduce {
        let reducer = &module[module.callee(id, Key::ToApply)?];
        let (opcode, operands) = (module[reducer.root].opcode, module.operands(reducer.root));
        let is_simple = matches!(opcode, Opcode::Add | Opcode::Maximum | Opcode::Minimum)
            && reducer.parameters.iter().all(|parameter| operands.contains(parameter))
            && operands.iter().chain([&reducer.root]).all(has_input_type);
        is_simple.then_some(ScalarOp::Plain(opcode))?
    } else {
        ScalarOp::of(module, id)?
    };
    let is_mixed = !module.operands(id).iter().all(has_input_type)
        || matches!(op, ScalarOp::Plain(_)) && result != input && result != ElementType::Pred;
    (op.is_exact(input) && !is_mixed).then_some(op)
}

/// Whether `op`, the `float_operation` of an instruction with `opcode`, gives `result` on every backend.
pub fn is_portable(opcode: Opcode, op: ScalarOp, operands: &[Literal], result: &Literal) -> bool {
    let arrays: Vec<&Array> = operands.iter().chain([result]).flat_map(Literal::arrays).collect();
    let compares = matches!(op, ScalarOp::Plain(Opcode::Maximum | Opcode::Minimum | Opcode::Clamp));
    // Backends differ on the bits of a NaN, on flushing subnormals and on which of two zeros is greater.
    let is_plain = |value: Scalar| {
        let number = value.to_f64();
        !(number.is_nan() || value.may_be_flushed() || compares && number == 0.0 && number.is_sign_negative())
    };
    arrays.iter().filter(|array| array.ty().is_float()).all(|array| stored(array).all(is_plain))
        && match (opcode, op, &arrays[..]) {
            (Opcode::Reduce, ScalarOp::Plain(Opcode::Add), &[input, start, sums]) => {
                stored(start).all(|start| start.to_f64() == 0.0)
                    && sums_exactly(input, input.len() / sums.len().max(1))
            }
            _ => true,
        }
}

fn stored(array: &Array) -> impl Iterator<Item = Scalar> + '_ {
    (0..array.stored_len()).map(|index| array.scalar(index))
}

/// Whether no sum of `length` of the elements rounds, so that their order cannot matter.
fn sums_exactly(array: &Array, length: usize) -> bool {
    let Some(format) = array.ty().float_format() else { return false };
    // Every partial sum is a multiple of `unit`, a power of two.
    let (mut unit, mut greatest) = (f64::INFINITY, 0f64);
    for size in stored(array).map(|value| value.to_f64().abs()).filter(|&size| size != 0.0) {
        let lowest_bit = (size.to_bits() | 1 << 52).trailing_zeros() as i32;
        unit = unit.min(libm::scalbn(1.0, libm::ilogb(size.min(f64::MAX)) - 52 + lowest_bit));
        greatest = greatest.max(size);
    }
    let bound = greatest * length as f64;
    greatest == 0.0
        || bound < libm::scalbn(unit, format.mantissa_bits as i32 + 1)
            && bound <= format.decode(format.max_finite())
            && !Scalar::from_f64(array.ty(), unit).may_be_flushed()
}
