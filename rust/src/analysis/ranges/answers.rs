//! What the rules have answered. Stepping a loop asks the same few questions over and over.

use std::cell::RefCell;
use std::hash::Hash;

use indexmap::{Equivalent, IndexMap};

use super::{Range, Ranges};

const MAX_ANSWERS: usize = 1 << 16;

/// By a question and the ranges of its operands.
pub(super) struct Answers<Q, A>(RefCell<IndexMap<(Q, Ranges), A, foldhash::fast::RandomState>>);

/// A key that copies no operands. It hashes as the owned one does.
#[derive(Hash)]
struct Asked<'a, Q>(&'a Q, &'a [Range]);

impl<Q: Eq> Equivalent<(Q, Ranges)> for Asked<'_, Q> {
    fn equivalent(&self, (question, operands): &(Q, Ranges)) -> bool {
        self.0 == question && self.1 == &operands[..]
    }
}

impl<Q, A> Default for Answers<Q, A> {
    fn default() -> Self {
        Self(RefCell::default())
    }
}

impl<Q: Eq + Hash, A: Clone> Answers<Q, A> {
    #[inline]
    pub fn get_or_find<E>(
        &self,
        question: Q,
        operands: &[Range],
        find: impl FnOnce() -> Result<A, E>,
    ) -> Result<A, E> {
        if let Some(known) = self.0.borrow().get(&Asked(&question, operands)) {
            return Ok(known.clone());
        }
        let found = find()?;
        let mut table = self.0.borrow_mut();
        if table.len() >= MAX_ANSWERS {
            table.clear();
        }
        table.insert((question, Ranges::from_slice(operands)), found.clone());
        Ok(found)
    }
}
