//! Some facts that hold, such as inside one arm of a `select`, and the ranges found under them.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use foldhash::HashMap;

use super::{Form, Range};
use crate::analysis::terms::{TermId, usual_map};

/// A form whose value, before it wraps, lies between two numbers.
pub(super) type Relation = (Form, i128, i128);

pub struct Context {
    pub(super) parent: Option<Rc<Context>>,
    /// By ascending term.
    facts: Vec<(TermId, Range)>,
    /// Terms are numbered after their operands, so none below this one is touched by a fact.
    pub(super) floor: TermId,
    pub(super) relations: Vec<Relation>,
    /// How many arms of selects it lies in.
    pub(super) depth: u32,
    /// How many more terms it may work out anew.
    pub(super) allowance: Cell<i64>,
    memo: RefCell<HashMap<TermId, Range>>,
}

impl Context {
    /// `parent` with distinct terms known to lie in ranges. Nothing is concluded about their operands.
    pub fn new(parent: Option<&Rc<Self>>, mut facts: Vec<(TermId, Range)>) -> Self {
        facts.sort_unstable_by_key(|&(term, _)| term);
        Self {
            floor: facts.first().map_or(TermId(0), |&(term, _)| term),
            facts,
            relations: parent.map(|parent| parent.relations.clone()).unwrap_or_default(),
            depth: parent.map_or(0, |parent| parent.depth),
            allowance: i64::MAX.into(),
            memo: usual_map().into(),
            parent: parent.cloned(),
        }
    }

    #[inline(always)]
    pub(super) fn known(&self, term: TermId) -> Option<Range> {
        self.memo.borrow().get(&term).copied()
    }

    /// Records what was found of a term, narrowed by any fact about it.
    pub(super) fn settle(&self, term: TermId, found: Range) -> Range {
        let fact = self.facts.binary_search_by_key(&term, |&(known, _)| known).map(|at| &self.facts[at].1);
        let range = fact.map_or(found, |&fact| found.intersect(fact).unwrap_or(fact));
        self.memo.borrow_mut().insert(term, range);
        range
    }

    /// The context that answers for `term` in place of this one, if any.
    pub(super) fn defers(&self, term: TermId, is_leaf: bool) -> Option<&Rc<Self>> {
        let is_spent = || self.allowance.get() <= 0;
        self.parent.as_ref().filter(|_| term < self.floor || is_leaf || is_spent())
    }
}
