//! Runs a recurrence trip by trip, with unknown values allowed, until it exits or repeats.

use foldhash::HashMap;
use smallvec::SmallVec;

use super::{Recurrence, Trips};
use crate::analysis::terms::{Term, TermId, Terms, apply_exactly};
use crate::eval::{Scalar, ScalarOp};
use crate::ir::Opcode;

/// A trip of up to this many operations takes one unit of the budget, and a longer one takes more.
const OPERATIONS_PER_UNIT: usize = 32;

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

/// The bounds after at most `budget` trips, and whether more trips would add nothing.
pub(super) fn step(terms: &Terms, recurrence: &Recurrence, budget: u64) -> (Trips, bool) {
    let order = recurrence.terms(terms);
    let index: HashMap<TermId, usize> = order.iter().copied().zip(0..).collect();
    let mut values: Vec<Option<Scalar>> = order.iter().map(|&id| terms.value(id)).collect();
    let operations: Vec<Operation> = (order.iter().zip(0..))
        .filter_map(|(&id, result)| match &terms[id] {
            Term::Apply(op, operands) => {
                Some(Operation { op: *op, operands: operands.iter().map(|id| index[id]).collect(), result })
            }
            _ => None,
        })
        .collect();
    let variables = &recurrence.variables;
    let places: Vec<_> = variables
        .iter()
        .map(|variable| (index[&variable.state], variable.next.map(|next| index[&next])))
        .collect();
    let mut state: Vec<Option<Scalar>> =
        variables.iter().map(|variable| terms.value(variable.start)).collect();
    let condition = index[&recurrence.condition];
    let budget =
        budget.min((budget / operations.len().div_ceil(OPERATIONS_PER_UNIT).max(1) as u64).max(1 << 10));

    let (mut first_doubt, mut landmark) = (None, state.clone());
    for trip in 0..=u128::from(budget) {
        for (&(at, _), &value) in places.iter().zip(&state) {
            values[at] = value;
        }
        for operation in &operations {
            values[operation.result] = operation.run(&values);
        }
        match values[condition].and_then(Scalar::as_pred) {
            Some(true) => {}
            Some(false) => {
                return (
                    Trips { lower: first_doubt.unwrap_or(trip), upper: Some(trip), infinite: false },
                    true,
                );
            }
            None => first_doubt = first_doubt.or(Some(trip)),
        }
        for (&(_, next), value) in places.iter().zip(&mut state) {
            *value = next.and_then(|at| values[at]);
        }
        // Brent's method: a landmark that moves at each power of two is soon inside any cycle.
        if state == landmark {
            return (first_doubt.map_or(Trips::ENDLESS, |lower| Trips { lower, ..Trips::default() }), true);
        }
        if (trip + 1).is_power_of_two() {
            landmark.clone_from(&state);
        }
    }
    (Trips { lower: first_doubt.unwrap_or(u128::from(budget) + 1), ..Trips::default() }, false)
}
