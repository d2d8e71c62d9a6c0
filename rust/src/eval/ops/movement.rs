//! Operations that move elements without looking at them, and `iota`.

use super::elementwise::convert;
use super::strided::{Region, copy, extract, resized, transposed};
use super::{Arrays, axes};
use crate::eval::{Array, Budget, Evaluator, Result, Sizes, bounds, element_count};
use crate::ir::{ElementType, InstId, Key};

pub(super) fn iota(evaluator: &Evaluator, id: InstId) -> Result<Array> {
    let (budget, shape) = (evaluator.budget, evaluator.result_array(id)?);
    let (dims, axis) = (bounds(shape)?, evaluator.module.int(id, Key::IotaDimension).unwrap_or(0) as usize);
    if dims.contains(&0) || dims.is_empty() {
        return Ok(Array::splat(shape.element, &dims, 0));
    }
    let mut counts = Array::zeroed(ElementType::S64, &dims[axis..=axis], budget)?;
    counts.make_mut::<u64>(budget)?.iter_mut().zip(0..).for_each(|(element, count)| *element = count);
    spread(convert(counts, shape.element, budget)?, &[axis], &dims, budget)
}

/// Repeats `array` to fill `dims`. Its dimension `n` becomes dimension `places[n]`.
pub fn spread(array: Array, places: &[usize], dims: &[usize], budget: &Budget) -> Result<Array> {
    let mut from = Region { start: 0, strides: dims.iter().map(|_| 0).collect() };
    for ((&place, stride), &size) in places.iter().zip(Region::whole(array.dims()).strides).zip(array.dims())
    {
        from.strides[place] = if size == 1 { 0 } else { stride };
    }
    extract(array, &from, dims, budget)
}

pub(super) fn broadcast(evaluator: &Evaluator, id: InstId, array: Array) -> Result<Array> {
    let (mut shape, places) = (evaluator.result_array(id)?.clone(), axes(evaluator, id));
    for (&place, &size) in places.iter().zip(array.dims()) {
        if size != 1 || shape.is_dynamic(place) {
            shape.dims[place] = size as i64;
        }
    }
    spread(array, &places, &bounds(&shape)?, evaluator.budget)
}

pub(super) fn transpose(evaluator: &Evaluator, id: InstId, array: Array) -> Result<Array> {
    transposed(array, &axes(evaluator, id), evaluator.budget)
}

pub(super) fn reverse(evaluator: &Evaluator, id: InstId, array: Array) -> Result<Array> {
    let (dims, mut from) = (Sizes::from_slice(array.dims()), Region::whole(array.dims()));
    for axis in axes(evaluator, id) {
        from.narrow(axis, dims[axis].saturating_sub(1), -1);
    }
    extract(array, &from, &dims, evaluator.budget)
}

pub(super) fn slice(evaluator: &Evaluator, id: InstId, array: Array) -> Result<Array> {
    let (mut dims, mut from) = (Sizes::new(), Region::whole(array.dims()));
    for (axis, &[start, limit, stride]) in
        evaluator.module.ints(id, Key::Slice).as_chunks().0.iter().enumerate()
    {
        let limit = array.dims()[axis].min(limit as usize);
        dims.push(limit.saturating_sub(start as usize).div_ceil(stride as usize));
        from.narrow(axis, start as usize, stride as isize);
    }
    extract(array, &from, &dims, evaluator.budget)
}

pub(super) fn concatenate(evaluator: &Evaluator, id: InstId, operands: Arrays) -> Result<Array> {
    let (budget, ty, axis) = (evaluator.budget, evaluator.result_array(id)?.element, axes(evaluator, id)[0]);
    let mut dims = Sizes::from_slice(operands[0].dims());
    for operand in &operands[1..] {
        for (other, (size, &own)) in dims.iter_mut().zip(operand.dims()).enumerate() {
            *size = if other == axis { size.saturating_add(own) } else { own.min(*size) };
        }
    }
    let (mut result, mut to) = (Array::zeroed(ty, &dims, budget)?, Region::whole(&dims));
    for operand in operands {
        let operand = convert(operand, ty, budget)?;
        dims[axis] = operand.dims()[axis];
        copy(&operand, &Region::whole(operand.dims()), &mut result, &to, &dims, budget)?;
        to.narrow(axis, dims[axis], 1);
    }
    Ok(result)
}

pub(super) fn pad(evaluator: &Evaluator, id: InstId, mut operands: Arrays) -> Result<Array> {
    let (budget, ty) = (evaluator.budget, evaluator.result_array(id)?.element);
    let filler = convert(operands.swap_remove(1), ty, budget)?;
    let array = convert(operands.swap_remove(0), ty, budget)?;
    let padding = evaluator.module.ints(id, Key::Padding).as_chunks::<3>().0;
    let padded = |(&size, edges): (&usize, &[i64; 3])| {
        let ([low, high, interior], size) = (edges.map(i128::from), size as i128);
        usize::try_from((low + high + size + (size - 1).max(0) * interior).max(0)).unwrap_or(usize::MAX)
    };
    let dims: Sizes = array.dims().iter().zip(padding).map(padded).collect();
    let (mut from, mut to, mut kept) = (Region::whole(array.dims()), Region::whole(&dims), Sizes::new());
    for (axis, &[low, _, interior]) in padding.iter().enumerate() {
        // Element `n` lands at `low + n * step`, and negative padding cuts off those that land outside.
        let (low, step) = (i128::from(low), i128::from(interior) + 1);
        let first_from =
            |place: i128| (((place - low).max(0) + step - 1) / step).min(array.dims()[axis] as i128);
        let (first, end) = (first_from(0), first_from(dims[axis] as i128));
        kept.push((end - first) as usize);
        from.narrow(axis, first as usize, 1);
        to.narrow(axis, (low + first * step) as usize, step as isize);
    }
    let mut result = Array::splat(ty, &dims, filler.get(0));
    copy(&array, &from, &mut result, &to, &kept, budget)?;
    Ok(result)
}

/// The start of a box of sizes `inner`, moved so that the box lies within `outer`.
fn clamped_corner(indices: &[Array], outer: &[usize], inner: &[usize]) -> Sizes {
    let starts =
        indices.iter().flat_map(|index| (0..index.len()).map(|n| index.scalar(n).to_int().unwrap_or(0)));
    starts
        .zip(outer.iter().zip(inner))
        .map(|(start, (outer, inner))| start.clamp(0, (outer - inner) as i128) as usize)
        .collect()
}

pub(super) fn dynamic_slice(evaluator: &Evaluator, id: InstId, mut operands: Arrays) -> Result<Array> {
    let (array, sizes) = (operands.remove(0), evaluator.module.ints(id, Key::DynamicSliceSizes));
    let dims: Sizes =
        sizes.iter().zip(array.dims()).map(|(&size, &whole)| whole.min(size as usize)).collect();
    let from = Region::at(array.dims(), &clamped_corner(&operands, array.dims(), &dims));
    extract(array, &from, &dims, evaluator.budget)
}

pub(super) fn dynamic_update_slice(evaluator: &Evaluator, id: InstId, mut operands: Arrays) -> Result<Array> {
    let (budget, ty) = (evaluator.budget, evaluator.result_array(id)?.element);
    let mut array = convert(operands.remove(0), ty, budget)?;
    let update = convert(operands.remove(0), ty, budget)?;
    let dims: Sizes = update.dims().iter().zip(array.dims()).map(|(&size, &whole)| size.min(whole)).collect();
    let to = Region::at(array.dims(), &clamped_corner(&operands, array.dims(), &dims));
    copy(&update, &Region::whole(update.dims()), &mut array, &to, &dims, budget)?;
    Ok(array)
}

/// The elements in row-major order under other sizes, cut or extended with zeros if their number differs.
pub(super) fn refilled(array: Array, dims: &[usize], budget: &Budget) -> Result<Array> {
    let count = array.len();
    Ok(resized(array.reshaped(&[count]), &[element_count(dims)], budget)?.reshaped(dims))
}
