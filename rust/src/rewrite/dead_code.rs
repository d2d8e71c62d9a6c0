//! `dce`: removes instructions that nothing uses, and computations that nothing calls.

use super::Rewriter;
use crate::ir::{InstId, Opcode};

pub fn remove(rewriter: &mut Rewriter<'_>) {
    let mut is_used = vec![false; rewriter.instruction_id_limit()];
    let mut unused = Vec::<InstId>::new();
    for computation in rewriter.computations().to_vec().into_iter().rev() {
        let traits = rewriter.traits(computation);
        if traits.references == 0 && traits.is_selected && !rewriter[computation].is_removed {
            rewriter.discard_computation(computation);
            rewriter.record("unused computation");
        }
        if !rewriter.is_editable(computation) {
            continue;
        }
        // Most computations have nothing dead, and this scan spares them the links that edits need.
        is_used[rewriter[computation].root.index()] = true;
        for &id in rewriter[computation].instructions.iter().rev() {
            rewriter.operands(id).iter().for_each(|operand| is_used[operand.index()] = true);
            if !is_used[id.index()] && rewriter[id].opcode != Opcode::Parameter {
                unused.push(id);
            }
        }
        for id in unused.drain(..) {
            let (has_side_effect, is_pinned) = (rewriter.has_side_effect(id), rewriter.is_pinned(id));
            if !rewriter.guard(has_side_effect, "side effect")
                && !rewriter.guard(is_pinned, "control dependency")
            {
                rewriter.erase(id);
                rewriter.record("unused value");
            }
        }
    }
}
