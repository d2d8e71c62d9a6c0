//! Shardings: `{replicated}`, `{devices=[2,4]<=[8]}` and tuples of them.

use super::site::Checked;
use crate::ir::{DeviceText, Shape, ShapeId, Shapes};

pub(super) fn check(shapes: &Shapes, shape: ShapeId, text: &str) -> Checked {
    let mut text = DeviceText::new(text);
    text.require("{")?;
    if !matches!(text.peek(), Some(b'{' | b'}')) {
        return single(shapes, shape, &mut text);
    }
    let leaves = shapes.leaves(shape);
    // An empty tuple may or may not have a sharding of its own, and an outfeed's describes what it sends.
    let is_aligned = shapes.tuple(shape).is_some() && !holds_empty_tuple(shapes, shape);
    let mut count = 0;
    while text.accept("{") {
        match leaves.get(count) {
            Some(&leaf) if is_aligned => single(shapes, leaf, &mut text)?,
            _ => text.skip_group()?,
        }
        count += 1;
        text.accept(",");
    }
    require!(!is_aligned || count == leaves.len(), "it has {count} parts for {} arrays", leaves.len());
    text.require("}")
}

fn holds_empty_tuple(shapes: &Shapes, shape: ShapeId) -> bool {
    shapes
        .tuple(shape)
        .is_some_and(|parts| parts.is_empty() || parts.iter().any(|&part| holds_empty_tuple(shapes, part)))
}

/// What follows the opening brace. Forms that name no tiles are passed over.
fn single(shapes: &Shapes, shape: ShapeId, text: &mut DeviceText<'_>) -> Checked {
    if !text.accept("devices=") {
        return text.skip_group();
    }
    let tiles = text.sizes()?;
    let count = DeviceText::product(&tiles)?;
    if text.accept("<=") {
        text.iota(count)?;
    } else {
        let mut devices = text.numbers()?;
        require!(devices.len() as i64 == count, "it has {count} tiles, but {} devices", devices.len());
        devices.sort_unstable();
        require!(devices.windows(2).all(|pair| pair[0] != pair[1]), "it names a device twice");
    }
    let mut subgroups = usize::from(text.accept("last_tile_dim_replicate"));
    if text.accept("last_tile_dims={") {
        let before = text.rest();
        text.skip_group()?;
        subgroups += before[..before.len() - text.rest().len()].split(',').count();
    }
    if let Shape::Array(array) = &shapes[shape] {
        let rank = tiles.len().saturating_sub(subgroups);
        require!(rank == array.rank(), "it tiles {rank} dimensions, but the shape is {array}");
    }
    text.skip_group()
}
