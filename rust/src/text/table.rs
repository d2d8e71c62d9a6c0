//! A hash table whose keys are spans of the text being read: names, opcodes and the spellings of shapes.
//!
//! The parser looks up about six keys for each instruction. A general map branches on each key's length
//! to hash it and again to compare it, and those branches are mispredicted. This one treats keys as
//! whole blocks.

use std::hash::BuildHasher;

use super::block::{Block, WIDTH, window};
use crate::ir::Span;

const INITIAL_SLOTS: usize = 512;

#[derive(Clone, Copy)]
struct Slot<V> {
    hash: u32,
    key: Span,
    value: V,
}

pub(super) struct SpanTable<'a, V> {
    text: &'a [u8],
    /// A power of two of them, at most half in use, probed linearly.
    slots: Vec<Slot<V>>,
    len: usize,
    /// A slot whose key ends at or before this position is vacant.
    floor: usize,
    /// Random, so that no text can be made to collide.
    seeds: [u64; 4],
}

#[inline(always)]
fn mix(a: u64, b: u64) -> u64 {
    let product = u128::from(a) * u128::from(b);
    product as u64 ^ (product >> 64) as u64
}

impl<'a, V: Copy> SpanTable<'a, V> {
    /// `filler` stands in vacant slots, and is never returned.
    pub fn new(text: &'a str, filler: V) -> Self {
        let random = foldhash::quality::RandomState::default();
        Self {
            text: text.as_bytes(),
            slots: vec![Slot { hash: 0, key: Span::default(), value: filler }; INITIAL_SLOTS],
            len: 0,
            floor: 0,
            seeds: std::array::from_fn(|index| random.hash_one(index)),
        }
    }

    /// Empties the table in constant time. Its keys end by `position`, and later ones start from there.
    pub fn forget_before(&mut self, position: usize) {
        (self.len, self.floor) = (0, position);
    }

    #[inline(always)]
    pub fn get(&self, key: Span) -> Option<V> {
        self.probe(self.text, key, self.hash(self.text, key)).ok()
    }

    /// Looks up a key that is not in the text.
    pub fn contains(&self, key: &str) -> bool {
        let (text, key) = (key.as_bytes(), Span::new(0, key.len()));
        self.probe(text, key, self.hash(text, key)).is_ok()
    }

    /// Adds a key, which is not empty. Returns false, and changes nothing, if it is there already.
    #[inline(always)]
    pub fn insert(&mut self, key: Span, value: V) -> bool {
        let hash = self.hash(self.text, key);
        let Err(vacant) = self.probe(self.text, key, hash) else { return false };
        self.slots[vacant] = Slot { hash, key, value };
        self.len += 1;
        if self.len > self.slots.len() / 2 {
            self.grow(value);
        }
        true
    }

    /// The key's value, which `decode` works out the first time.
    #[inline(always)]
    pub fn memoized(&mut self, key: Span, decode: impl FnOnce() -> V) -> V {
        self.get(key).unwrap_or_else(|| self.remember(key, decode()))
    }

    #[cold]
    pub fn remember(&mut self, key: Span, value: V) -> V {
        self.insert(key, value);
        value
    }

    #[inline(always)]
    fn hash(&self, text: &[u8], key: Span) -> u32 {
        static KEEP: [[u8; WIDTH]; 2] = [[0xff; WIDTH], [0; WIDTH]];
        let std::ops::Range { mut start, end } = key.range();
        let mut hash = 0;
        loop {
            let bytes = window(text, start);
            let keep = window(KEEP.as_flattened(), WIDTH.saturating_sub(end - start));
            let word = |index: usize| {
                let [bytes, keep] = [&bytes, &keep].map(|all| u64::from_le_bytes(all.as_chunks().0[index]));
                bytes & keep ^ self.seeds[index]
            };
            hash = mix(word(0) ^ hash, word(1)) ^ mix(word(2), word(3));
            start += WIDTH;
            if start >= end {
                // Names that count upwards would otherwise crowd into runs of slots.
                return mix(hash, 0x9e37_79b9_7f4a_7c15) as u32;
            }
        }
    }

    /// The slot where a probe starts. It rises with the hash, so growing sweeps both arrays in order.
    #[inline(always)]
    fn home(&self, hash: u32) -> usize {
        ((u64::from(hash) * self.slots.len() as u64) >> 32) as usize
    }

    #[inline(always)]
    fn is_vacant(&self, slot: &Slot<V>) -> bool {
        slot.key.range().end <= self.floor
    }

    /// The value of `key`, a span of `text`, or else the vacant slot that it belongs in.
    #[inline(always)]
    fn probe(&self, text: &[u8], key: Span, hash: u32) -> Result<V, usize> {
        let mut index = self.home(hash);
        loop {
            let slot = &self.slots[index];
            if self.is_vacant(slot) {
                return Err(index);
            }
            if slot.hash == hash && slot.key.len() == key.len() {
                let differences =
                    Block::at(text, key.start()).differences(Block::at(self.text, slot.key.start()));
                if differences.trailing_zeros() as usize >= key.len()
                    || text.get(key.range()) == self.text.get(slot.key.range())
                {
                    return Ok(slot.value);
                }
            }
            index = (index + 1) & (self.slots.len() - 1);
        }
    }

    #[cold]
    fn grow(&mut self, filler: V) {
        // Small tables grow in long strides, because moving keys costs more than their memory.
        let factor = if self.slots.len() < 1 << 16 { 4 } else { 2 };
        let larger = vec![Slot { hash: 0, key: Span::default(), value: filler }; factor * self.slots.len()];
        for slot in std::mem::replace(&mut self.slots, larger) {
            if !self.is_vacant(&slot) {
                let mut index = self.home(slot.hash);
                while !self.is_vacant(&self.slots[index]) {
                    index = (index + 1) & (self.slots.len() - 1);
                }
                self.slots[index] = slot;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    #[test]
    fn agrees_with_a_plain_map_as_it_grows_and_forgets() {
        let words = (0..20_000).map(|n| format!("{}{} ", "x".repeat(n * 7 % 70), n * n % 1009));
        let text: String = words.collect();
        let (mut table, mut plain, mut start) = (SpanTable::new(&text, 0), HashMap::new(), 0);
        for (index, word) in text.split_terminator(' ').enumerate() {
            if index % 15_000 == 0 {
                table.forget_before(start);
                plain.clear();
            }
            let key = Span::new(start, start + word.len());
            assert_eq!(table.get(key), plain.get(word).copied());
            assert_eq!(table.contains(word), plain.contains_key(word));
            assert_eq!(table.insert(key, index), *plain.entry(word).or_insert(index) == index);
            start += word.len() + 1;
        }
    }
}
