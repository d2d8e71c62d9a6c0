//! Operations across devices.

use super::inferred::{Dim, DimList, Inferred, same_sizes};
use super::site::{Checked, Rule, Site};
use crate::ir::{Key, Opcode, ReplicaGroups, UNBOUNDED, device_lists};

/// The number of devices that take part together, if the module says. One also stands for "not stated".
fn group_size(site: &Site<'_>) -> Checked<i64> {
    use Opcode::*;
    let (module, id) = (site.module, site.id);
    let text = module.text(id, Key::ReplicaGroups).unwrap_or("{}");
    let groups =
        ReplicaGroups::parse(text).map_err(|problem| format!("has wrong `replica_groups`: {problem}"))?;
    let (has_channel, is_global) = (site.has(Key::ChannelId), module.flag(id, Key::UseGlobalDeviceIds));
    require!(has_channel || !is_global, "needs a `channel_id` to use global device ids");
    require!(groups.is_some() || !is_global, "needs `replica_groups` to use global device ids");
    let (ids, each) = module.group_ids(id, site.opcode);
    let Some(groups) = groups else { return Ok(ids.saturating_mul(each)) };
    if site.opcode != CollectiveBroadcast {
        require!(
            groups.is_complete,
            "needs `replica_groups` that hold each id below {}",
            groups.device_count
        );
        require!(
            ids == 1 || ids == groups.device_count,
            "has {} ids in `replica_groups`, but the module has {ids}",
            groups.device_count
        );
    }
    require!(
        groups.is_uniform() || matches!(site.opcode, AllReduce | AllReduceStart | CollectiveBroadcast),
        "needs `replica_groups` of one size"
    );
    Ok(groups.size.saturating_mul(each))
}

fn operands(site: &Site<'_>) -> Rule {
    let first = site.shape(0)?;
    Ok(if site.operands.len() == 1 { Inferred::Known(first) } else { Inferred::Operands })
}

pub(super) fn all_reduce(site: &Site<'_>) -> Rule {
    group_size(site)?;
    site.callee(Key::ToApply)?;
    (0..site.operands.len()).try_for_each(|operand| site.array(operand).map(drop))?;
    operands(site)
}

pub(super) fn broadcast(site: &Site<'_>) -> Rule {
    group_size(site)?;
    if site.named("has_dynamic_root") == Ok("true") { site.as_stated() } else { operands(site) }
}

/// `all-gather` multiplies one dimension by the size of a group, and `reduce-scatter` divides it.
pub(super) fn gather_or_scatter(site: &Site<'_>) -> Rule {
    let (mut shards, count, first) = (group_size(site)?, site.operands.len(), site.array(0)?);
    let (along, scatters) = (site.dimension(first.rank())?, site.opcode == Opcode::ReduceScatter);
    if scatters {
        site.callee(Key::ToApply)?;
    }
    if shards == 1 {
        let mut result = site.stated()?;
        if site.opcode == Opcode::AllGatherStart {
            result = site.part(result, 1)?;
        }
        if count > 1 {
            result = site.part(result, 0)?;
        }
        let before = first.dims[along];
        let after = site.module.shapes.array(result).and_then(|result| result.dims.get(along).copied());
        let (whole, part) =
            if scatters { (before, after.unwrap_or(1)) } else { (after.unwrap_or(1), before) };
        shards = whole.checked_div(part).unwrap_or(1).max(1);
    }
    let result = Inferred::one_or_tuple(count, |at| {
        let operand = site.array(at)?;
        site.dimension(operand.rank())?;
        let mut dims: DimList = Dim::all(operand).collect();
        let (size, shards) = (dims[along].size, i128::from(shards));
        require!(
            !scatters || size == UNBOUNDED || i128::from(size) % shards == 0,
            "cannot split dimension {along} of {operand} among {shards} devices"
        );
        dims[along] = dims[along].resized(|size| if scatters { size / shards } else { size * shards })?;
        Ok(Inferred::Array(operand.element, dims))
    })?;
    Ok(if site.opcode == Opcode::AllGatherStart {
        Inferred::Tuple(vec![operands(site)?, result])
    } else {
        result
    })
}

pub(super) fn all_to_all(site: &Site<'_>) -> Rule {
    let (devices, count, first) = (group_size(site)?, site.operands.len(), site.array(0)?);
    if !site.has(Key::Dimensions) {
        require!(
            devices == 1 || devices == count as i64,
            "needs an operand for each of {devices} devices, but has {count}"
        );
        for shape in site.shapes() {
            require!(
                site.agree(shape, site.shape(0)?),
                "needs operands of one shape, but got {first} and {}",
                site.show(shape)
            );
        }
        return Ok(Inferred::Operands);
    }
    require!(count == 1, "takes 1 operand when it has `dimensions`, but has {count}");
    let along = site.dimension(first.rank())?;
    require!(
        first.dims[along] == UNBOUNDED || first.dims[along] % devices == 0,
        "cannot split dimension {along} of {first} among {devices} devices"
    );
    operands(site)
}

pub(super) fn ragged_all_to_all(site: &Site<'_>) -> Rule {
    group_size(site)?;
    let offsets = site.array(2)?;
    for operand in 2..6 {
        let other = site.array(operand)?;
        require!(
            other.element.is_integer() && same_sizes(&offsets.dims, &other.dims),
            "needs integer offsets and sizes of the same dimensions, but got {offsets} and {other}"
        );
    }
    site.shape(1).map(Inferred::Known)
}

fn check_pairs(site: &Site<'_>, is_in_place: bool) -> Checked {
    let (mut sources, mut targets) = (Vec::new(), Vec::new());
    let pairs = device_lists(site.named("source_target_pairs")?, |pair| {
        let &[source, target] = pair else { return Err("each has to hold two ids".into()) };
        sources.push(source);
        targets.push(target);
        Ok(())
    });
    pairs.map_err(|problem| format!("has wrong `source_target_pairs`: {problem}"))?;
    let limit =
        if site.has(Key::ChannelId) { site.module.partition_count() } else { site.module.replica_count() };
    for (role, mut ids) in [("source", sources), ("target", targets)] {
        ids.sort_unstable();
        if let Some(pair) = ids.windows(2).find(|pair| pair[0] == pair[1] && !is_in_place) {
            return Err(format!("has device {} as a {role} twice", pair[0]));
        }
        let last = ids.last().copied().unwrap_or(0);
        require!(limit == 1 || last < limit, "has device {last} as a {role}, but the module has {limit}");
    }
    Ok(())
}

pub(super) fn permute(site: &Site<'_>) -> Rule {
    let is_in_place = site.has(Key::SliceSizes);
    check_pairs(site, is_in_place)?;
    let side = |operand| if is_in_place { site.shape(operand).map(Inferred::Known) } else { operands(site) };
    if site.opcode == Opcode::CollectivePermute {
        return side(1);
    }
    // What follows the two buffers is the backend's context.
    let stated = site.stated.and_then(|stated| site.module.shapes.tuple(stated)).unwrap_or(&[]);
    let context = stated.iter().skip(2).copied().map(Inferred::Known);
    Ok(Inferred::Tuple([side(0)?, side(1)?].into_iter().chain(context).collect()))
}
