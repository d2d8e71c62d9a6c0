//! Runs a loop on ranges of values, which bounds shifts, divisions and bisection from unknown inputs.

use std::sync::Arc;

use foldhash::HashSet;

use super::{Context, Range, Rules, Solver};
use crate::analysis::terms::TermId;

const MAX_CHOICES: usize = 3;
/// After so many rounds of widening, a variable can be anything.
const LAST_WIDENING: i64 = 4;

/// The range of each variable.
type Region = Vec<Range>;

pub struct RangedVariable {
    pub state: TermId,
    pub first: Range,
    /// `None` if it can be anything after a trip.
    pub next: Option<TermId>,
}

pub struct RangedLoop {
    /// What holds where the loop is reached.
    pub outer: Arc<Context>,
    pub condition: TermId,
    pub variables: Vec<RangedVariable>,
}

impl RangedLoop {
    fn first(&self) -> Region {
        self.variables.iter().map(|variable| variable.first).collect()
    }

    fn inside(&self, region: &[Range]) -> Context {
        let states = self.variables.iter().map(|variable| variable.state);
        Context::new(Some(&self.outer), states.zip(region.iter().copied()).collect())
    }
}

fn holds(region: &[Range], other: &[Range]) -> bool {
    region.iter().zip(other).all(|(&ours, &theirs)| ours.union(theirs) == ours)
}

impl<R: Rules> Solver<'_, R> {
    fn full(&self, term: TermId) -> Result<Range, R::Error> {
        Ok(Range::of_type(self.rules.term(term)?.1))
    }

    fn after(&self, model: &RangedLoop, trip: &Arc<Context>) -> Result<Region, R::Error> {
        let next = |variable: &RangedVariable| match variable.next {
            Some(next) => self.range(trip, next),
            None => self.full(variable.state),
        };
        model.variables.iter().map(next).collect()
    }

    /// What holds whenever the condition is tested. Ranges widen after `patience` rounds.
    pub fn invariant(&self, model: &RangedLoop, patience: i64) -> Result<Context, R::Error> {
        let (mut region, mut overdue) = (model.first(), -patience);
        while let Some(trip) =
            self.restricted(&Arc::new(model.inside(&region)), model.condition, Range::TRUE)?
        {
            let after = self.after(model, &Arc::new(trip))?;
            if holds(&region, &after) {
                // Widening overshoots, and the condition takes some of that back.
                region = model
                    .variables
                    .iter()
                    .zip(after)
                    .map(|(variable, new)| variable.first.union(new))
                    .collect();
                break;
            }
            overdue += 1;
            for ((old, new), variable) in region.iter_mut().zip(after).zip(&model.variables) {
                *old = widened(*old, old.union(new), self.full(variable.state)?, overdue);
            }
        }
        Ok(model.inside(&region))
    }

    /// Bounds on the trips, from at most `most_trips` trips and `regions_left` regions in all.
    /// Each outcome of an undecided one of `choices` gets a region of its own.
    pub fn step(
        &self,
        model: &RangedLoop,
        choices: &[TermId],
        most_trips: u64,
        mut regions_left: u64,
    ) -> Result<(u64, Option<u64>), R::Error> {
        let (mut regions, mut lower) = (vec![model.first()], u64::MAX);
        // The condition is tested once more than the body runs.
        for trip in 0..=most_trips {
            let (mut following, mut seen) = (Vec::new(), HashSet::default());
            for region in &regions {
                let Some(left) = regions_left.checked_sub(1) else { return Ok((lower.min(trip), None)) };
                regions_left = left;
                let tested = Arc::new(model.inside(region));
                if self.range(&tested, model.condition)? != Range::TRUE {
                    lower = lower.min(trip);
                }
                let Some(running) = self.restricted(&tested, model.condition, Range::TRUE)? else { continue };
                for case in self.cases(Arc::new(running), choices)? {
                    let after = self.after(model, &case)?;
                    following.extend(seen.insert(after.clone()).then_some(after));
                }
            }
            if following.is_empty() {
                return Ok((lower.min(trip), Some(trip)));
            }
            // The rules are monotone, so a region that holds the one before can only go on growing.
            if matches!(&regions[..], [only] if following.iter().any(|region| holds(region, only))) {
                return Ok((lower.min(trip + 1), None));
            }
            regions = following;
        }
        Ok((lower.min(most_trips.saturating_add(1)), None))
    }

    fn cases(&self, running: Arc<Context>, choices: &[TermId]) -> Result<Vec<Arc<Context>>, R::Error> {
        let (mut cases, mut splits) = (vec![running.clone()], 0);
        for &choice in choices {
            if splits == MAX_CHOICES || self.range(&running, choice)?.is_exact() {
                continue;
            }
            splits += 1;
            for outer in std::mem::take(&mut cases) {
                for truth in [Range::TRUE, Range::FALSE] {
                    cases.extend(self.restricted(&outer, choice, truth)?.map(Arc::new));
                }
            }
        }
        Ok(cases)
    }
}

fn widened(old: Range, joined: Range, full: Range, overdue: i64) -> Range {
    use Range::{Floats, Integers};
    match (old, joined, full) {
        _ if overdue > LAST_WIDENING => full,
        (Integers(a, b), Integers(c, d), Integers(least, greatest)) if overdue > 0 => {
            Integers(if a == c { a } else { least }, if b == d { b } else { greatest })
        }
        (Floats(a, b, _), Floats(c, d, nan), _) => {
            // A float counter stalls at a power of two.
            let beyond = |end: f64| if overdue > 0 { f64::INFINITY } else { power_of_two_from(end) };
            Floats(if a == c { a } else { -beyond(-c) }, if b == d { b } else { beyond(d) }, nan)
        }
        _ => joined,
    }
}

fn power_of_two_from(value: f64) -> f64 {
    match libm::frexp(value) {
        _ if value <= 0.0 => 0.0,
        _ if value.is_infinite() => value,
        (0.5, _) => value,
        (_, exponent) => libm::ldexp(1.0, exponent),
    }
}
