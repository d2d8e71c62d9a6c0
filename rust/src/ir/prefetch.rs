//! Walks that load what they will read ahead of its use.
//!
//! In a module too large for the cache, a far operand or a callee otherwise stalls a walk for longer than all the
//! work on the instruction takes. A prefetch waits until its address is translated, so they go out in bursts,
//! whose waits overlap.

use std::ops::Range;

use prefetch_index::prefetch_index;

use super::{CompId, InstId, Module, Span};

/// In a shorter list, operands are in the cache already.
const CACHED_INSTRUCTIONS: usize = 1 << 13;
const CACHED_LINES: usize = 1 << 8;
const BURST: usize = 16;
/// Past these, a walk reads in order, and the processor fetches ahead by itself.
const MOST_CALLEES: usize = 4;
const MOST_MEMBERS: usize = 16;

/// Starts to load the cache line that `item` starts in.
#[inline(always)]
pub(crate) fn prefetch<T>(item: &T) {
    prefetch_index(std::slice::from_ref(item), 0);
}

/// For a walk that steps over `places`: now and then, the items that lie `bursts` further on.
#[inline(always)]
pub(crate) fn burst<T>(items: &[T], places: Range<usize>, bursts: isize) -> &[T] {
    if places.start / BURST == places.end / BURST {
        return &[];
    }
    let first = (places.end / BURST).wrapping_add_signed(bursts).wrapping_mul(BURST);
    items.get(first..first.wrapping_add(BURST)).unwrap_or_default()
}

/// Keeps the text ahead of a reader in the cache. The processor's own prefetcher stops at the end of each page.
#[derive(Default)]
pub(crate) struct TextAhead(usize);

impl TextAhead {
    #[inline(always)]
    pub fn reach(&mut self, text: &str, at: usize) {
        const AHEAD: usize = 4096;
        const LINE: usize = 64;
        if !(at..=at + 2 * AHEAD).contains(&self.0) {
            self.0 = at + AHEAD / 2;
        }
        while self.0 < at + AHEAD {
            (0..8).for_each(|line| prefetch_index(text.as_bytes(), self.0 + line * LINE));
            self.0 += 8 * LINE;
        }
    }
}

impl Module {
    /// Now and then, some operands of the instructions that were made a little after `id`.
    #[inline]
    pub(crate) fn operands_ahead(&self, id: InstId) -> &[InstId] {
        burst(&self.pools.operands, self[id].operands.range(), 2)
    }

    /// Yields `ids` for work that reads the operands' shapes.
    #[inline]
    pub(crate) fn walk<'a>(&'a self, ids: &'a [InstId]) -> impl Iterator<Item = InstId> + 'a {
        ids.iter().copied().inspect(move |&id| {
            if ids.len() > CACHED_INSTRUCTIONS {
                self.operands_ahead(id).iter().for_each(|&operand| prefetch(&self[operand].shape));
            }
        })
    }

    /// For a walk that has come to `id`, and reads the operands' names, which are one step further away.
    #[inline]
    pub(crate) fn fetch_operand_names(&self, id: InstId) {
        if self[self[id].computation].instructions.len() > CACHED_LINES {
            self.operands_ahead(id).iter().for_each(|&operand| prefetch(&self[operand].name));
            for &operand in burst(&self.pools.operands, self[id].operands.range(), 1) {
                prefetch_index(self.source.as_bytes(), self[operand].name.start());
            }
        }
    }

    /// Yields `ids` for work that reads attributes and operands, which edits leave scattered over the pools.
    #[inline]
    pub(crate) fn walk_edited<'a>(&'a self, ids: &'a [InstId]) -> impl Iterator<Item = InstId> + 'a {
        let is_scattered = is_scattered(ids);
        ids.iter().enumerate().map(move |(place, &id)| {
            if is_scattered {
                self.fetch_around(ids, place, 1);
            }
            id
        })
    }

    /// Like `walk_edited`, from the last to the first.
    #[inline]
    pub(crate) fn walk_back<'a>(&'a self, ids: &'a [InstId]) -> impl Iterator<Item = InstId> + 'a {
        let is_scattered = is_scattered(ids);
        ids.iter().enumerate().rev().map(move |(place, &id)| {
            if is_scattered {
                self.fetch_around(ids, place, -2);
            }
            id
        })
    }

    /// For a walk that has come to `place` of `ids`, and reads each instruction and its first operand.
    #[inline]
    pub(crate) fn fetch_with_sources(&self, ids: &[InstId], place: usize) {
        self.fetch_around(ids, place, 2);
        let sources = burst(ids, place..place + 1, 1).iter().filter_map(|&id| self.operand(id, 0));
        sources.for_each(|source| self.fetch(source));
    }

    #[inline]
    fn fetch_around(&self, ids: &[InstId], place: usize, bursts: isize) {
        burst(ids, place..place + 1, bursts + bursts.signum()).iter().for_each(|&id| self.fetch(id));
        burst(ids, place..place + 1, bursts).iter().for_each(|&id| self.fetch_lists(id));
    }

    /// The name of every instruction, removed or not.
    pub(super) fn names(&self) -> impl Iterator<Item = Span> + '_ {
        self.instructions.iter().enumerate().map(|(place, instruction)| {
            for later in burst(&self.instructions, place..place + 1, 1) {
                prefetch_index(self.source.as_bytes(), later.name.range().end);
            }
            instruction.name
        })
    }

    /// For a walk over callers and their callees' bodies, in which `later(n)` is the caller `n` steps on.
    /// Each link of the chain from a caller to a body's attributes is loaded one step before the next.
    pub(crate) fn fetch_callers(&self, later: impl Fn(usize) -> Option<InstId>) {
        // The tuple that a caller takes and the readers of its result mostly stand next to it.
        let limit = self.instruction_id_limit() as u32;
        let around = |id: InstId| (id.0.saturating_sub(1)..limit.min(id.0 + 4)).map(InstId);
        later(6).into_iter().flat_map(around).for_each(|id| self.fetch(id));
        later(5).into_iter().flat_map(around).for_each(|id| self.fetch_lists(id));
        self.fetch_bodies(|steps| later(steps).into_iter().flat_map(|id| self.first_callees(id)));
        for callee in later(1).into_iter().flat_map(|id| self.first_callees(id)) {
            prefetch_index(&self[callee].parameters, 0);
            for &id in self[callee].instructions.iter().take(MOST_MEMBERS) {
                prefetch_index(self.source.as_bytes(), self[id].name.start());
            }
        }
    }

    #[inline]
    pub(crate) fn first_callees(&self, id: InstId) -> impl Iterator<Item = CompId> {
        self.callees(id).take(MOST_CALLEES)
    }

    /// Likewise for a walk over computations.
    #[inline]
    pub(crate) fn fetch_bodies<I: Iterator<Item = CompId>>(&self, later: impl Fn(usize) -> I) {
        let members = |id: CompId| self[id].instructions.iter().take(MOST_MEMBERS).copied();
        later(4).for_each(|id| {
            prefetch(&self[id].instructions);
            prefetch(&self[id].is_removed);
        });
        later(3).for_each(|id| prefetch_index(&self[id].instructions, 0));
        later(2).flat_map(members).for_each(|id| self.fetch(id));
        later(1).flat_map(members).for_each(|id| self.fetch_lists(id));
    }

    #[inline]
    fn fetch(&self, id: InstId) {
        // An instruction may lie across two cache lines.
        prefetch(&self[id]);
        prefetch(&self[id].opcode);
    }

    #[inline]
    fn fetch_lists(&self, id: InstId) {
        prefetch_index(&self.pools.attributes, self[id].attributes.start());
        prefetch_index(&self.pools.operands, self[id].operands.start());
    }
}

/// Whether a list is long, and its ids are no longer those of the text.
fn is_scattered(ids: &[InstId]) -> bool {
    let is_in_place = |place: usize| ids[place].index() == ids[0].index() + place;
    ids.len() > CACHED_INSTRUCTIONS && !(is_in_place(ids.len() / 2) && is_in_place(ids.len() - 1))
}
