//! `simplify-while-loops`, and the edits of `annotate-trip-counts`.

mod config;
mod state;
mod unroll;

pub use config::write_trip_counts;

use super::Rewriter;
use super::requests::{MARKED, is_kept};
use crate::ir::{CompId, InstId, Key, Opcode};

pub fn simplify(rewriter: &mut Rewriter<'_>) {
    let loops = all_loops(rewriter);
    if loops.is_empty() {
        return;
    }
    unroll::short_loops(rewriter, &loops);
    // What an inner or earlier loop leaves unchanged, an outer or later one may too.
    // Constants and deadness spread the other way.
    let mut loops = all_loops(rewriter);
    loops.retain(|&id| state::forward_invariants(rewriter, id));
    for &id in loops.iter().rev() {
        state::narrow(rewriter, id);
    }
}

/// Callees first, and in program order.
fn all_loops(rewriter: &mut Rewriter<'_>) -> Vec<InstId> {
    rewriter.editable().into_iter().flat_map(|id| rewriter.having(id, &[Opcode::While])).collect()
}

/// The condition and the body of a loop that may be rewritten. It records why one may not.
fn parts(rewriter: &mut Rewriter<'_>, id: InstId) -> Option<[CompId; 2]> {
    if !rewriter.is_live(id) {
        return None;
    }
    let parts = [rewriter.callee(id, Key::Condition)?, rewriter.callee(id, Key::Body)?];
    let is_sharded = rewriter.is_sharded(id);
    let (is_pinned, is_marked) = (rewriter.is_pinned(id), is_kept(rewriter, id));
    let is_elsewhere = parts.iter().any(|&part| !rewriter.is_editable(part));
    let is_guarded = rewriter.guard(is_sharded, "sharding")
        || rewriter.guard(is_pinned, "control dependency")
        || rewriter.guard(is_marked, MARKED)
        || rewriter.guard(is_elsewhere, "another execution thread");
    (!is_guarded).then_some(parts)
}
