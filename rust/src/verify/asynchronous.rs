//! Operations that are split into a start and a done.

use super::inferred::Inferred;
use super::rules;
use super::site::{Checked, Rule, Site};
use crate::ir::{ElementType, InstId, Key, Module, Opcode};

/// The opcode that ends what `start` begins or continues.
fn done_of(start: Opcode) -> Option<Opcode> {
    use Opcode::*;
    Some(match start {
        AllGatherStart => AllGatherDone,
        AllReduceStart => AllReduceDone,
        AsyncStart | AsyncUpdate => AsyncDone,
        CollectivePermuteStart => CollectivePermuteDone,
        CopyStart => CopyDone,
        Recv => RecvDone,
        Send => SendDone,
        _ => return None,
    })
}

/// Whether a pipelined program may hand an unfinished operation on through this opcode.
fn carries(opcode: Opcode) -> bool {
    use Opcode::*;
    matches!(
        opcode,
        Call | Conditional
            | Copy
            | CustomCall
            | GetTupleElement
            | OptBarrier
            | Parameter
            | Tuple
            | Unknown
            | While
    )
}

/// Checks that something ends a start, or hands it on.
#[inline]
pub(super) fn is_awaited(module: &Module, id: InstId) -> Checked {
    let Some(done) = done_of(module[id].opcode) else { return Ok(()) };
    let users = module.users(id).iter().map(|&user| module[user].opcode);
    let ends = users.clone().filter(|&user| user == done || user == Opcode::AsyncUpdate).count();
    let is_handed_on = module[module[id].computation].root == id && module[id].computation != module.entry()
        || users.clone().any(carries);
    let is_optional = matches!(done, Opcode::RecvDone | Opcode::SendDone);
    require!(
        ends == 1 || ends == 0 && (is_handed_on || is_optional),
        "`{}` needs one instruction that ends it, but has {ends}",
        module.opcode_name(id)
    );
    Ok(())
}

fn follows_its_start(site: &Site<'_>, done: Opcode) -> Checked {
    site.shape(0)?;
    let (start, module) = (site.operands[0], site.module);
    let wrapped = [module[start].wrapped, module[site.id].wrapped];
    let is_same_operation = !matches!(wrapped, [Some(a), Some(b)] if a != b);
    require!(
        done_of(module[start].opcode) == Some(done) && is_same_operation || carries(module[start].opcode),
        "needs its start as operand 0, but got `{}`",
        module.opcode_name(start)
    );
    Ok(())
}

/// The shape is `((operands), result, context...)`.
pub(super) fn start(site: &Site<'_>) -> Rule {
    let stated = site.stated()?;
    let (inputs, result) = (site.part(stated, 0)?, site.part(stated, 1)?);
    let listed = site.module.shapes.tuple(inputs).unwrap_or(std::slice::from_ref(&inputs));
    require!(
        listed.len() == site.operands.len(),
        "has {} operands, but its shape lists {}",
        site.operands.len(),
        site.show(inputs)
    );
    for (at, (shape, &listed)) in site.shapes().zip(listed).enumerate() {
        require!(
            site.agree(shape, listed),
            "has {} as operand {at}, but its shape lists {}",
            site.show(shape),
            site.show(listed)
        );
    }
    // An empty tuple stands for a result that an update binds later.
    let is_bound = site.module.shapes.tuple(result) != Some(&[]);
    match site.module[site.id].wrapped {
        Some(Opcode::AsyncStart | Opcode::AsyncUpdate | Opcode::AsyncDone) => {
            return Err("cannot wrap another async operation".into());
        }
        Some(opcode) if is_bound => rules::check(&Site { opcode, stated: Some(result), ..*site })?,
        Some(_) => {}
        None => {
            let callee = site.callee(Key::Calls)?;
            let parameters =
                site.module[callee].parameters.iter().map(|&parameter| site.module[parameter].shape);
            let unbound = parameters.skip(listed.len());
            let returned = site.call(callee, site.shapes().chain(unbound).collect::<Vec<_>>().into_iter())?;
            require!(
                !is_bound || site.agree(returned, result),
                "gets {} from `{}`, but its shape lists {}",
                site.show(returned),
                site.module.computation_name(callee),
                site.show(result)
            );
        }
    }
    site.as_stated()
}

pub(super) fn update(site: &Site<'_>) -> Rule {
    follows_its_start(site, Opcode::AsyncDone)?;
    let before = site.shape(0)?;
    let binds_more = site.operands.len() > 1 || site.module.shapes.tuple(site.part(before, 1)?) == Some(&[]);
    if binds_more { site.as_stated() } else { Ok(Inferred::Known(before)) }
}

/// `copy-start`, `send` and `recv`.
pub(super) fn transfer(site: &Site<'_>) -> Rule {
    let (operand, context) = (site.shape(0)?, Inferred::scalar(ElementType::U32));
    if site.opcode == Opcode::CopyStart {
        return Ok(Inferred::Tuple(vec![Inferred::Known(operand), Inferred::Known(operand), context]));
    }
    site.token(site.operands.len() - 1)?;
    let data = if site.opcode == Opcode::Send { operand } else { site.part(site.stated()?, 0)? };
    Ok(Inferred::Tuple(vec![Inferred::Known(data), context, Inferred::Token]))
}

pub(super) fn done(site: &Site<'_>) -> Rule {
    follows_its_start(site, site.opcode)?;
    let (started, start) = (site.shape(0)?, site.operands[0]);
    if matches!(site.module[start].opcode, Opcode::Send | Opcode::Recv) {
        let channel = |id| site.module.int(id, Key::ChannelId);
        require!(channel(start) == channel(site.id), "needs the `channel_id` of its start");
    }
    Ok(match site.opcode {
        Opcode::AllReduceDone => Inferred::Known(started),
        Opcode::CopyDone => Inferred::Known(site.part(started, 0)?),
        Opcode::RecvDone => Inferred::Tuple(vec![Inferred::Known(site.part(started, 0)?), Inferred::Token]),
        Opcode::SendDone => Inferred::Token,
        _ => Inferred::Known(site.part(started, 1)?),
    })
}
