//! `dce`: removes instructions that nothing uses, and computations that nothing calls.

use std::cell::Cell;

use foldhash::HashSet;

use super::Rewriter;
use crate::ir::{CompId, InstId, Key, Module, Opcode, Value};

pub fn remove(rewriter: &mut Rewriter<'_>) {
    let mut uses = vec![0; rewriter.instruction_id_limit()];
    let uses = Cell::from_mut(&mut uses[..]).as_slice_of_cells();
    let (mut unused, mut wasteful) = (Vec::<InstId>::new(), HashSet::default());
    let mut pending = rewriter.computations().to_vec();
    while let Some(computation) = pending.pop() {
        rewriter.fetch_bodies(|steps| pending.iter().nth_back(4 * steps).into_iter().copied());
        let traits = rewriter.traits(computation);
        if traits.references == 0 && traits.is_selected && !rewriter[computation].is_removed {
            rewriter.discard_computation(computation);
            rewriter.record("unused computation");
        }
        // XLA refuses a fusion that holds anything unused, so this pass enters sealed computations too.
        if !traits.is_selected || rewriter[computation].is_removed {
            continue;
        }
        unused.clear();
        uses[rewriter[computation].root.index()].set(1);
        for id in rewriter.walk_back(&rewriter[computation].instructions, uses) {
            rewriter.operands(id).iter().for_each(|operand| uses[operand.index()].update(|count| count + 1));
            if uses[id.index()].get() == 0 && rewriter[id].opcode != Opcode::Parameter {
                unused.push(id);
            }
        }
        let parameters = &rewriter[computation].parameters;
        if traits.is_sealed && (!unused.is_empty() || parameters.iter().any(|id| uses[id.index()].get() == 0))
        {
            wasteful.insert(computation);
        }
        if !unused.is_empty() {
            sweep(rewriter, computation, &unused, uses);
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

/// Removes those of the `unused`, which run from last to first, that may go, and what only they keep alive.
///
/// Counting uses spares a computation the links that other edits need, and reads it in order.
fn sweep(rewriter: &mut Rewriter<'_>, computation: CompId, unused: &[InstId], uses: &[Cell<u32>]) {
    let (module, all) = (&**rewriter, &rewriter[computation].instructions);
    let (mut unused, mut named) = (unused.iter().peekable(), HashSet::default());
    let (mut dead, mut constraints, mut guards, mut found) = (Vec::new(), Vec::new(), Vec::new(), 0);
    for id in module.walk_back(all, uses) {
        let mut names_another = false;
        named.extend(module.named_instructions(id).inspect(|_| names_another = true));
        if uses[id.index()].get() > 0 || module[id].opcode == Opcode::Parameter {
            continue;
        }
        let was_unused = unused.next_if_eq(&&id).is_some();
        let guard = match rewriter.has_side_effect(id) {
            true => Some("side effect"),
            false => (names_another || named.contains(&id)).then_some("control dependency"),
        };
        if let Some(guard) = guard {
            guards.extend(was_unused.then_some(guard));
            uses[id.index()].set(1);
            continue;
        }
        module.operands(id).iter().for_each(|operand| uses[operand.index()].update(|count| count - 1));
        if was_unused && let Some(value) = constrained_value(module, id) {
            constraints.push((id, value));
        } else {
            found += usize::from(was_unused);
            dead.push(id);
        }
    }
    // The partitioner reads a constraint, used or not. So it stays if its value is there without it.
    let is_live = |value: InstId| module[value].opcode == Opcode::Parameter || uses[value.index()].get() > 0;
    let (kept, idle): (Vec<_>, Vec<_>) = constraints.into_iter().partition(|&(_, value)| is_live(value));
    guards.extend(kept.iter().map(|_| "sharding"));
    dead.splice(..0, idle.iter().map(|&(id, _)| id));
    let callees: Vec<_> = dead.iter().flat_map(|&id| module.callees(id)).collect();
    guards.into_iter().for_each(|guard| _ = rewriter.guard(true, guard));
    (0..found + idle.len()).for_each(|_| rewriter.record("unused value"));
    rewriter.remove_all(computation, &dead);
    callees.into_iter().for_each(|callee| rewriter.release(callee));
}

/// The operand of a `Sharding` call.
fn constrained_value(module: &Module, id: InstId) -> Option<InstId> {
    let &[value] = module.operands(id) else { return None };
    (module.custom_call_target(id)? == "Sharding").then_some(value)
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
