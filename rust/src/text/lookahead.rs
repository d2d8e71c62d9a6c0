//! Loads the places of operands' names in a large table, a few lines before the parser asks for them.
//!
//! It only guesses where operands are. A wrong guess costs a little time and changes nothing.

use super::block::{self, Block};
use super::table::SpanTable;
use crate::ir::{InstId, Span};

const LINES_AHEAD: usize = 4;
const MOST_OPERANDS: usize = 3;

#[derive(Default)]
pub(super) struct Lookahead {
    /// The start of the next line to look at.
    at: usize,
    /// The hashes from the last two lines, the older first.
    hashes: [[Option<u32>; MOST_OPERANDS]; 2],
}

impl Lookahead {
    /// Takes one more line. The parser is at `parsed`.
    #[inline(never)]
    pub fn advance(&mut self, text: &[u8], parsed: usize, names: &SpanTable<'_, InstId>) {
        let next_line = |at| 1 + block::find(text, at, |block| block.any_of(b"\n"));
        if self.at >= text.len() {
            return;
        }
        if self.at <= parsed {
            self.at = (0..LINES_AHEAD).fold(parsed, |at, _| next_line(at));
        }
        // Their slots have arrived by now, and tell where the names were defined.
        self.hashes[0].iter().flatten().for_each(|&hash| names.prefetch_key(hash));
        self.hashes = [self.hashes[1], Default::default()];
        let mut at = block::find(text, self.at, |block| block.any_of(b"(\n"));
        for hash in &mut self.hashes[1] {
            let start = match text.get(at..).unwrap_or_default() {
                [b',', b' ', b'%', ..] => at + 3,
                [b',', b' ', ..] | [b'(', b'%', ..] => at + 2,
                [b'(', ..] => at + 1,
                _ => break,
            };
            at = block::find(text, start, Block::name_breaks);
            *hash = names.prefetch_slot(Span::new(start, at));
        }
        self.at = next_line(at);
    }
}
