//! What ranges add to the bounds on a loop's trips.

mod boxes;
mod model;
mod ranking;

use std::rc::Rc;

use foldhash::HashSet;
pub use model::Model;
use ranking::Ranking;

use super::{Context, Range, Rules, Solver};
use crate::analysis::loops::Trips;
use crate::analysis::terms::{Term, TermId};
use crate::ir::{ElementType, InstId};

/// Ranges widen after so many rounds,
const PATIENCE: i64 = 2;
/// or after those in which a float counter can double its way to where it stalls.
const FLOAT_PATIENCE: i64 = 70;
const FOREVER: u128 = u128::MAX;

/// At least and at most so many trips. Either may be `FOREVER`.
#[derive(Clone, Copy)]
pub(super) struct Bounds(u128, u128);

impl Bounds {
    const NEVER: Self = Self(0, 0);
    const UNKNOWN: Self = Self(0, FOREVER);

    fn and(self, other: Self) -> Self {
        Self(self.0.max(other.0), self.1.min(other.1))
    }

    fn is_settled(self) -> bool {
        self.0 >= self.1
    }
}

/// Each takes a search for a bound, and only makes the list of a loop's inputs more precise.
const MOST_INPUTS_TRIED: usize = 4;

/// An integer input whose range has an end that only its type gives.
struct OpenInput {
    term: TermId,
    instruction: InstId,
    is_open_above: bool,
    /// Its range if the type were a little narrower.
    narrower: Range,
}

impl OpenInput {
    /// `stated` says which ends a user gave. Those count even where they are the type's.
    fn new(
        term: TermId,
        instruction: InstId,
        (low, high): (i128, i128),
        (least, greatest): (i128, i128),
        stated: [bool; 2],
    ) -> Option<Self> {
        let (is_open_below, is_open_above) =
            (low == least && least < 0 && !stated[0], high == greatest && !stated[1]);
        let shrunk =
            |end: i128, is_open| if is_open { (end - end.div_euclid(16)).clamp(low, high) } else { end };
        let narrower = Range::Integers(shrunk(low, is_open_below), shrunk(high, is_open_above));
        (low < high && (is_open_below || is_open_above)).then_some(Self {
            term,
            instruction,
            is_open_above,
            narrower,
        })
    }
}

impl<R: Rules> Solver<'_, R> {
    /// The bounds can cross only for a loop that is never reached.
    pub fn trips(&self, of_loop: InstId) -> Result<Trips, R::Error> {
        let Bounds(lower, upper) = self.trip_bounds(of_loop)?;
        Ok(Trips { lower, upper: (upper < FOREVER).then_some(upper), infinite: lower == FOREVER })
    }

    fn trip_bounds(&self, of_loop: InstId) -> Result<Bounds, R::Error> {
        if let Some(&known) = self.memory.trips.borrow().get(&of_loop) {
            return Ok(known);
        }
        let solved = self.rules.solved_trips(of_loop, self.memory.trip_budget)?;
        let mut bounds =
            Bounds(if solved.infinite { FOREVER } else { solved.lower }, solved.upper.unwrap_or(FOREVER));
        // A rule that asks in the meantime gets these.
        self.memory.trips.borrow_mut().insert(of_loop, bounds);
        if !bounds.is_settled()
            && let Some(model) = self.model(of_loop, &[])?
        {
            bounds = self.tightened(&model, bounds)?;
            self.memory.trips.borrow_mut().insert(of_loop, bounds);
        }
        Ok(bounds)
    }

    fn tightened(&self, model: &Model, known: Bounds) -> Result<Bounds, R::Error> {
        let mut bounds = known.and(Ranking::new(self, model, &model.outer).trips()?);
        // A plain counter is as tight as it gets. The rest costs more, and is for state that is not one.
        if bounds.is_settled() || bounds.1 < FOREVER && self.has_only_counters(model)? {
            return Ok(bounds);
        }
        let ranged = self.ranged(model)?;
        let tested = self.invariant(&ranged, if bounds.0 > 1000 { FLOAT_PATIENCE } else { PATIENCE })?;
        bounds = bounds.and(Ranking::new(self, model, &Rc::new(tested)).trips()?);
        if !bounds.is_settled() {
            bounds = bounds.and(self.step_whole(&ranged, bounds.1)?);
        }
        if !bounds.is_settled() {
            bounds = bounds.and(self.step_split(model, &ranged, bounds.1)?);
        }
        Ok(bounds)
    }

    fn has_only_counters(&self, model: &Model) -> Result<bool, R::Error> {
        for (state, next) in model.updates() {
            if self.is_integral(state)? && self.form(next)?.coefficient(state) != 1 {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// What holds whenever the condition is tested.
    pub fn tested(&self, model: &Model) -> Result<Context, R::Error> {
        self.invariant(&self.ranged(model)?, PATIENCE)
    }

    /// The instructions whose values set a loop's upper bound, with only their type to limit them.
    pub fn limiting_inputs(&self, of_loop: InstId) -> Result<Vec<InstId>, R::Error> {
        let (model, upper) = (self.model(of_loop, &[])?, self.trip_bounds(of_loop)?.1);
        let Some(model) = model else { return Ok(Vec::new()) };
        let variables = &model.recurrence.variables;
        let (inputs, narrowest) = self.rules.with_slicer(|slicer| {
            let terms = &slicer.terms;
            let roots = variables.iter().flat_map(|variable| [Some(variable.start), variable.next]).flatten();
            let input = |part: TermId| match terms[part] {
                Term::Opaque(place) if !slicer.is_inside_trip(place) => {
                    terms.ty(part).integer_range().map(|ends| (part, place.instruction, ends))
                }
                _ => None,
            };
            let parts = terms.closure(roots.chain([model.recurrence.condition]));
            let types = variables.iter().map(|variable| terms.ty(variable.state));
            let widths = types.filter(|ty| ty.integer_range().is_some()).map(ElementType::bits);
            (parts.into_iter().filter_map(input).collect::<Vec<_>>(), widths.min().unwrap_or(64))
        })?;
        let mut open = Vec::new();
        for (term, instruction, ends) in inputs {
            if let Range::Integers(low, high) = self.range(&model.outer, term)? {
                let stated = self.memory.assumed.get(&instruction).copied().unwrap_or_default();
                open.extend(OpenInput::new(term, instruction, (low, high), ends, stated));
            }
        }
        // If the bound moves when the types are a little narrower, then it came from the types.
        let mut narrower = model;
        let outer = narrower.outer.clone();
        let mut moves_with = |inputs: &[OpenInput]| {
            let facts = inputs.iter().map(|input| (input.term, input.narrower));
            narrower.outer = Rc::new(Context::new(Some(&outer), facts.collect()));
            Ok(Ranking::new(self, &narrower, &narrower.outer).trips()?.1 < upper)
        };
        let is_huge = upper >= 1 << (narrowest.max(18) - 2);
        let mut blamed: Vec<_> = open.iter().filter(|input| input.is_open_above).collect();
        if !is_huge || blamed.is_empty() {
            if open.is_empty() || !moves_with(&open)? {
                return Ok(Vec::new());
            }
            for input in open.iter().filter(|input| !input.is_open_above).take(MOST_INPUTS_TRIED) {
                blamed.extend(moves_with(std::slice::from_ref(input))?.then_some(input));
            }
            if blamed.is_empty() {
                blamed.extend(&open);
            }
        }
        let mut seen = HashSet::default();
        Ok(blamed.into_iter().map(|input| input.instruction).filter(|&id| seen.insert(id)).collect())
    }
}
