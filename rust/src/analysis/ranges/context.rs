//! Some facts that hold, such as inside one arm of a `select`, and the ranges found under them.

use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex};

use foldhash::HashMap;

use super::{Form, Range, locked};
use crate::analysis::terms::{TermId, usual_map};

/// A form whose value, before it wraps, lies between two numbers.
pub(super) type Relation = (Form, i128, i128);

pub struct Context {
    pub(super) parent: Option<Arc<Context>>,
    facts: HashMap<TermId, Range>,
    /// Terms are numbered after their operands, so none below this one is touched by a fact.
    pub(super) floor: TermId,
    pub(super) relations: Vec<Relation>,
    /// How many arms of selects it lies in.
    pub(super) depth: u32,
    /// How many more terms it may work out anew.
    pub(super) allowance: AtomicI64,
    memo: Mutex<HashMap<TermId, Range>>,
}

impl Context {
    /// `parent` with terms known to lie in ranges. Nothing is concluded about their operands.
    pub fn new(parent: Option<&Arc<Self>>, facts: HashMap<TermId, Range>) -> Self {
        Self {
            floor: facts.keys().copied().min().unwrap_or(TermId(0)),
            facts,
            relations: parent.map(|parent| parent.relations.clone()).unwrap_or_default(),
            depth: parent.map_or(0, |parent| parent.depth),
            allowance: i64::MAX.into(),
            memo: usual_map().into(),
            parent: parent.cloned(),
        }
    }

    pub(super) fn known(&self, term: TermId) -> Option<Range> {
        locked(&self.memo).get(&term).copied()
    }

    /// Records what was found of a term, narrowed by any fact about it.
    pub(super) fn settle(&self, term: TermId, found: Range) -> Range {
        let range = self.facts.get(&term).map_or(found, |&fact| found.intersect(fact).unwrap_or(fact));
        locked(&self.memo).insert(term, range);
        range
    }

    /// The context that answers for `term` in place of this one, if any.
    pub(super) fn defers(&self, term: TermId, is_leaf: bool) -> Option<&Arc<Self>> {
        let is_spent = || self.allowance.load(Ordering::Relaxed) <= 0;
        self.parent.as_ref().filter(|_| term < self.floor || is_leaf || is_spent())
    }
}
