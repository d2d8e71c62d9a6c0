//! `dce`: removes instructions that nothing uses, and computations that nothing calls.

use foldhash::HashSet;

use super::Rewriter;
use crate::ir::{CompId, InstId, Key, Opcode, Value};

pub fn remove(rewriter: &mut Rewriter<'_>) {
    let mut is_used = vec![false; rewriter.instruction_id_limit()];
    let (mut unused, mut wasteful) = (Vec::<InstId>::new(), HashSet::default());
    for computation in rewriter.computations().to_vec().into_iter().rev() {
        let traits = rewriter.traits(computation);
        if traits.references == 0 && traits.is_selected && !rewriter[computation].is_removed {
            rewriter.discard_computation(computation);
            rewriter.record("unused computation");
        }
        // XLA refuses a fusion that holds anything unused, so this pass enters sealed computations too.
        if !traits.is_selected || rewriter[computation].is_removed {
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
        let parameters = &rewriter[computation].parameters;
        if traits.is_sealed && (!unused.is_empty() || parameters.iter().any(|id| !is_used[id.index()])) {
            wasteful.insert(computation);
        }
        for id in unused.drain(..) {
            let (has_side_effect, is_pinned) = (rewriter.has_side_effect(id), rewriter.is_pinned(id));
            let constrains = constrains_a_live_value(rewriter, id);
            if !rewriter.guard(has_side_effect, "side effect")
                && !rewriter.guard(constrains, "sharding")
                && !rewriter.guard(is_pinned, "control dependency")
            {
                rewriter.erase(id);
                rewriter.record("unused value");
            }
        }
    }
    if !wasteful.is_empty() {
        for computation in rewriter.editable() {
            for fusion in rewriter.having(computation, &[Opcode::Fusion]) {
                if let Some(body) = rewriter.inline_callee(fusion).filter(|body| wasteful.contains(body)) {
                    drop_unused_operands(rewriter, fusion, body);
                }
            }
        }
    }
}

/// Whether `id` is a `Sharding` call on a value that is there without it. The partitioner reads those, used or not.
fn constrains_a_live_value(rewriter: &mut Rewriter<'_>, id: InstId) -> bool {
    rewriter.custom_call_target(id).is_some_and(|target| target == "Sharding")
        && rewriter.operand(id, 0).is_some_and(|value| {
            rewriter[value].opcode == Opcode::Parameter
                || rewriter.is_root(value)
                || rewriter.uses(value).len() > 1
        })
}

fn drop_unused_operands(rewriter: &mut Rewriter<'_>, fusion: InstId, body: CompId) {
    // Aliases and a backend's configuration may refer to operands by number.
    let has_aliases =
        rewriter.text_named(rewriter.attributes(fusion), "output_to_operand_aliasing").is_some();
    let is_custom = rewriter.text(fusion, Key::Kind) == Some("kCustom");
    if !rewriter.is_live(fusion) || rewriter.is_shared(body) || has_aliases || is_custom {
        return;
    }
    let pairs = rewriter[body].parameters.clone().into_iter().zip(rewriter.operands(fusion).to_vec());
    let (kept, dropped): (Vec<_>, Vec<_>) =
        pairs.partition(|&(parameter, _)| rewriter.is_used(parameter) || rewriter.is_pinned(parameter));
    if dropped.is_empty() {
        return;
    }
    let (parameters, operands): (Vec<_>, Vec<_>) = kept.into_iter().unzip();
    for (&parameter, number) in parameters.iter().zip(0..) {
        rewriter.set_attribute(parameter, Key::ParameterNumber, Some(Value::Int(number)));
    }
    rewriter.module.computations[body.index()].parameters = parameters;
    rewriter.set_operands(fusion, &operands);
    for (parameter, operand) in dropped {
        rewriter.remove(parameter);
        rewriter.discard(operand);
        rewriter.record("unused fusion operand");
    }
}
