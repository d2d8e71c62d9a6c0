//! Replaces a conditional by the one branch that it can take.

use super::may_remove;
use crate::ir::{ElementType, InstId, Key, Module, Opcode, Value};
use crate::rewrite::editor::Place;
use crate::rewrite::{MAX_SHARED_WEIGHT, Rewriter};

/// Callers come first, so that each instruction is copied once and constants reach nested conditionals.
pub fn constant_branches(rewriter: &mut Rewriter<'_>) {
    for computation in rewriter.editable().into_iter().rev() {
        let mut pending = rewriter.having(computation, &[Opcode::Conditional]);
        pending.reverse();
        while let Some(id) = pending.pop() {
            let first = rewriter.instruction_id_limit();
            if rewriter.is_live(id)
                && let Some((branch, rewrite)) = only_branch(rewriter, id)
                && choose_branch(rewriter, id, branch)
            {
                rewriter.record(rewrite);
                pending.extend(rewriter.made_since(first, Opcode::Conditional));
            }
        }
    }
}

fn only_branch(module: &Module, id: InstId) -> Option<(usize, &'static str)> {
    let last = module.branches(id).len().checked_sub(1)?;
    if last == 0 {
        return Some((0, "single branch"));
    }
    let selector = module.operand(id, 0)?;
    let bytes = module.constant_bytes(selector)?;
    Some(if module.array_shape(selector)?.element == ElementType::Pred {
        (usize::from(bytes == [0]), "constant predicate")
    } else {
        let index = i32::from_le_bytes(bytes.try_into().ok()?);
        (usize::try_from(index).map_or(last, |index| index.min(last)), "constant index")
    })
}

/// Inlines a branch, or calls it where it cannot be inlined. Says whether the guards allowed it.
pub fn choose_branch(rewriter: &mut Rewriter<'_>, id: InstId, branch: usize) -> bool {
    let (Some(&callee), Some(argument)) =
        (rewriter.branches(id).get(branch), rewriter.operand(id, branch + 1))
    else {
        return false;
    };
    if !may_remove(rewriter, id) {
        return false;
    }
    let own = rewriter.branches(id).iter().filter(|&&other| other == callee).count();
    let traits = rewriter.traits(callee);
    let is_too_heavy = traits.references as usize > own && traits.weight > MAX_SHARED_WEIGHT;
    let stays_a_call = rewriter.guard(is_too_heavy, "shared computation")
        || rewriter.has_sharded_parameter(callee)
        || rewriter.obstacle(id, callee, &[argument]).is_some();
    let value = if stays_a_call {
        rewriter.retain(callee);
        let (shape, callee) = (rewriter[id].shape, Some((Key::ToApply, Value::Computation(callee))));
        rewriter.derive(Place::Before(id), id, (Opcode::Call, shape), &[argument], callee)
    } else {
        rewriter.expand(id, callee, &[argument])
    };
    rewriter.replace_and_unpack(id, value);
    true
}
