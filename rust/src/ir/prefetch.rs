//! Walks that load an instruction's operands ahead of their use.
//!
//! In a computation too large for the cache, a far operand otherwise stalls the walk for longer than all the
//! work on the instruction takes.

use prefetch_index::prefetch_index;

use super::{InstId, Module, Span};

/// In a shorter list, operands are in the cache already.
const CACHED_INSTRUCTIONS: usize = 1 << 13;
const AHEAD: usize = 16;
const MOST_OPERANDS: usize = 4;

impl Module {
    /// Yields `ids`, and gives `fetch` the operands of the one that is `distance` further on.
    #[inline]
    fn walk_ahead<'a>(
        &'a self,
        ids: impl ExactSizeIterator<Item = &'a InstId> + Clone + 'a,
        distance: usize,
        fetch: impl Fn(InstId) + 'a,
    ) -> impl Iterator<Item = InstId> + 'a {
        let mut later = ids.clone();
        later.nth(if ids.len() > CACHED_INSTRUCTIONS { distance } else { usize::MAX });
        ids.map(move |&id| {
            if let Some(&later) = later.next() {
                self.operands(later).iter().take(MOST_OPERANDS).for_each(|&operand| fetch(operand));
            }
            id
        })
    }

    /// Yields `ids` from the last to the first, for work that reads a table by the operands' ids.
    #[inline]
    pub(crate) fn walk_back<'a, T>(
        &'a self,
        ids: &'a [InstId],
        table: &'a [T],
    ) -> impl Iterator<Item = InstId> + 'a {
        self.walk_ahead(ids.iter().rev(), AHEAD, move |operand| prefetch_index(table, operand.index()))
    }

    /// Yields `ids` for work that reads the operands' opcodes or shapes.
    #[inline]
    pub(crate) fn walk<'a>(&'a self, ids: &'a [InstId]) -> impl Iterator<Item = InstId> + 'a {
        self.walk_ahead(ids.iter(), AHEAD, |operand| self.prefetch(operand))
    }

    /// Yields `ids` for work that reads the operands' names, which are one step further away.
    #[inline]
    pub(crate) fn walk_names<'a>(&'a self, ids: &'a [InstId]) -> impl Iterator<Item = InstId> + 'a {
        let fetch_name = |operand: InstId| prefetch_index(self.source.as_bytes(), self[operand].name.start());
        self.walk(ids).zip(self.walk_ahead(ids.iter(), AHEAD / 2, fetch_name)).map(|(id, _)| id)
    }

    /// The name of every instruction, removed or not.
    pub(super) fn names(&self) -> impl Iterator<Item = Span> + '_ {
        self.instructions.iter().enumerate().map(|(place, instruction)| {
            if let Some(later) = self.instructions.get(place + AHEAD) {
                prefetch_index(self.source.as_bytes(), later.name.range().end);
            }
            instruction.name
        })
    }

    /// As many operands as `id` has, of the instructions that were made a little after it.
    #[inline]
    pub(crate) fn operands_ahead(&self, id: InstId) -> &[InstId] {
        let own = self[id].operands.range();
        self.pools.operands.get(own.start + 2 * AHEAD..own.end + 2 * AHEAD).unwrap_or_default()
    }

    #[inline]
    fn prefetch(&self, id: InstId) {
        // An instruction may lie across two cache lines.
        prefetch_index(&self.instructions, id.index());
        prefetch_index(&self.instructions, id.index() + 1);
    }
}
