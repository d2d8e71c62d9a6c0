//! Runs a recurrence trip by trip, with unknown values allowed, until it exits or repeats.

use super::{Recurrence, Trips};
use crate::analysis::terms::{Program, Terms};
use crate::eval::Scalar;

/// A trip of up to this many operations takes one unit of the budget, and a longer one takes more.
const OPERATIONS_PER_UNIT: usize = 32;

/// Once the exit depends on data, the steps can only find a bound, and get this share of the budget.
const SHARE_IN_DOUBT: u64 = 32;

/// State that starts as a constant often takes a trip or two to become run-time data.
const PRUNING_TRIPS: [u128; 2] = [0, 4];
const PRUNING_ROUNDS: usize = 8;

/// Where a program holds a variable, and its next value.
type Place = (usize, Option<usize>);

/// The bounds after at most `budget` trips, and whether more trips would add nothing.
pub(super) fn step(terms: &Terms, recurrence: &Recurrence, budget: u64) -> (Trips, bool) {
    let mut program = Program::new(terms, &recurrence.terms(terms));
    let variables = &recurrence.variables;
    let mut places: Vec<_> = variables
        .iter()
        .map(|variable| (program.index(variable.state), variable.next.map(|next| program.index(next))))
        .collect();
    let mut state: Vec<Option<Scalar>> =
        variables.iter().map(|variable| terms.value(variable.start)).collect();
    let condition = program.index(recurrence.condition);
    let budget = budget
        .min((budget / program.operation_count().div_ceil(OPERATIONS_PER_UNIT).max(1) as u64).max(1 << 10));

    let (mut first_doubt, mut landmark) = (None, state.clone());
    for trip in 0..=u128::from(budget) {
        for (&(at, _), &value) in places.iter().zip(&state) {
            program.values[at] = value;
        }
        if PRUNING_TRIPS.contains(&trip) {
            prune(&mut program, &mut places, &mut state);
            landmark.clone_from(&state);
        }
        program.run();
        match program.values[condition].and_then(Scalar::as_pred) {
            Some(true) => {}
            Some(false) => {
                return (
                    Trips { lower: first_doubt.unwrap_or(trip), upper: Some(trip), infinite: false },
                    true,
                );
            }
            None => {
                let lower = *first_doubt.get_or_insert(trip);
                if trip - lower > u128::from(budget / SHARE_IN_DOUBT).max(1 << 12) {
                    return (Trips { lower, ..Trips::default() }, false);
                }
            }
        }
        for (&(_, next), value) in places.iter().zip(&mut state) {
            *value = next.and_then(|at| program.values[at]);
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

/// Most of a model's loop is run-time data. Drops the state and the operations that no trip can make known.
fn prune(program: &mut Program, places: &mut Vec<Place>, state: &mut Vec<Option<Scalar>>) {
    let mut is_followed: Vec<bool> = state.iter().map(Option::is_some).collect();
    for _ in 0..PRUNING_ROUNDS {
        let knowable =
            program.knowable(places.iter().zip(&is_followed).filter(|pair| *pair.1).map(|pair| pair.0.0));
        let mut has_grown = false;
        for (is_followed, &(_, next)) in is_followed.iter_mut().zip(&*places) {
            has_grown |= next.is_some_and(|at| knowable[at]) && !std::mem::replace(is_followed, true);
        }
        if !has_grown {
            program.prune(&knowable);
            let all = places.iter().copied().zip(state.iter().copied()).zip(is_followed);
            (*places, *state) = all.filter(|pair| pair.1).map(|pair| pair.0).unzip();
            return;
        }
    }
}
