//! Terms as a straight-line program over values that may be unknown.

use foldhash::HashMap;
use smallvec::SmallVec;

use super::{Term, TermId, Terms, apply_exactly};
use crate::eval::{Scalar, ScalarOp};
use crate::ir::{ElementType, Opcode};

struct Operation {
    op: ScalarOp,
    operands: SmallVec<[usize; 3]>,
    result: usize,
}

impl Operation {
    #[inline]
    fn run(&self, values: &[Option<Scalar>]) -> Option<Scalar> {
        let truth = |at: usize| values[at].and_then(Scalar::as_pred);
        match (self.op, &self.operands[..]) {
            (ScalarOp::Plain(Opcode::Select), &[p, a, b]) => match truth(p) {
                Some(first) => values[if first { a } else { b }],
                None => values[a].filter(|_| values[a] == values[b]),
            },
            (ScalarOp::Plain(Opcode::And), &[a, b]) if [truth(a), truth(b)].contains(&Some(false)) => {
                Some(Scalar::pred(false))
            }
            (ScalarOp::Plain(Opcode::Or), &[a, b]) if [truth(a), truth(b)].contains(&Some(true)) => {
                Some(Scalar::pred(true))
            }
            (op, &[a]) => apply_exactly(op, &[values[a]?]),
            (op, &[a, b]) => apply_exactly(op, &[values[a]?, values[b]?]),
            (op, &[a, b, c]) => apply_exactly(op, &[values[a]?, values[b]?, values[c]?]),
            _ => None,
        }
    }
}

pub struct Program {
    /// One for each term. Those that are neither constants nor operations are for the caller to set.
    pub values: Vec<Option<Scalar>>,
    is_predicate: Vec<bool>,
    operations: Vec<Operation>,
    indices: HashMap<TermId, usize>,
}

impl Program {
    /// `order` is a `Terms::closure`.
    pub fn new(terms: &Terms, order: &[TermId]) -> Self {
        let indices: HashMap<TermId, usize> = order.iter().copied().zip(0..).collect();
        let operations = order.iter().zip(0..).filter_map(|(&id, result)| match &terms[id] {
            Term::Apply(op, operands) => {
                Some(Operation { op: *op, operands: operands.iter().map(|id| indices[id]).collect(), result })
            }
            _ => None,
        });
        Self {
            values: order.iter().map(|&id| terms.value(id)).collect(),
            is_predicate: order.iter().map(|&id| terms.ty(id) == ElementType::Pred).collect(),
            operations: operations.collect(),
            indices,
        }
    }

    /// Where the value of one of the program's terms is.
    pub fn index(&self, id: TermId) -> usize {
        self.indices[&id]
    }

    /// Which values can ever be known, if of those that the caller sets only `inputs` and those now known can.
    pub fn knowable(&self, inputs: impl IntoIterator<Item = usize>) -> Vec<bool> {
        let mut knowable: Vec<bool> = self.values.iter().map(Option::is_some).collect();
        inputs.into_iter().for_each(|at| knowable[at] = true);
        for Operation { op, operands, result } in &self.operations {
            knowable[*result] = match (op, &operands[..]) {
                (ScalarOp::Plain(Opcode::Select), &[p, a, b]) => {
                    knowable[a] && knowable[b] || knowable[p] && (knowable[a] || knowable[b])
                }
                (ScalarOp::Plain(Opcode::And | Opcode::Or), &[a, b]) if self.is_predicate[a] => {
                    knowable[a] || knowable[b]
                }
                _ => operands.iter().all(|&at| knowable[at]),
            };
        }
        knowable
    }

    /// Drops the operations whose results are not `knowable`.
    pub fn prune(&mut self, knowable: &[bool]) {
        for dropped in self.operations.extract_if(.., |operation| !knowable[operation.result]) {
            self.values[dropped.result] = None;
        }
    }

    pub fn operation_count(&self) -> usize {
        self.operations.len()
    }

    #[inline]
    pub fn run(&mut self) {
        for operation in &self.operations {
            self.values[operation.result] = operation.run(&self.values);
        }
    }
}

impl Terms {
    /// The least and greatest value of an integer term, by trying every value of the integers in `ranges`.
    pub fn extremes(&self, root: TermId, ranges: &[(TermId, i128, i128)]) -> Option<(i128, i128)> {
        let mut program = Program::new(self, &self.closure([root]));
        let places: Vec<usize> =
            ranges.iter().map(|(id, ..)| program.indices.get(id).copied()).collect::<Option<_>>()?;
        let mut point: Vec<i128> = ranges.iter().map(|&(_, low, _)| low).collect();
        let (result, mut least, mut greatest) = (program.index(root), i128::MAX, i128::MIN);
        loop {
            for ((&at, &value), &(id, ..)) in places.iter().zip(&point).zip(ranges) {
                program.values[at] = Some(Scalar::from_int(self.ty(id), value));
            }
            program.run();
            let value = program.values[result]?.to_int()?;
            (least, greatest) = (least.min(value), greatest.max(value));
            let Some(turned) = (0..point.len()).find(|&k| point[k] < ranges[k].2) else {
                return Some((least, greatest));
            };
            point[turned] += 1;
            (0..turned).for_each(|k| point[k] = ranges[k].1);
        }
    }
}
