//! `scan`: a computation run on each slice in turn, which gives slices of the outputs and the next carries.

use super::elementwise::convert;
use super::strided::{Region, copy, extract};
use super::{Arrays, axes};
use crate::eval::{Array, Evaluator, Literal, Result, Sizes, bounds};
use crate::ir::{InstId, Key};

/// Where slice `index` along `axis` lies in `array`, and its sizes.
fn slice_of(array: &Array, axis: usize, index: usize) -> (Region, Sizes) {
    let (mut region, mut dims) = (Region::whole(array.dims()), Sizes::from_slice(array.dims()));
    region.narrow(axis, index, 1);
    region.strides.remove(axis);
    dims.remove(axis);
    (region, dims)
}

pub(super) fn scan(evaluator: &Evaluator, id: InstId, operands: Arrays) -> Result<Literal> {
    let (module, budget, shape) = (evaluator.module, evaluator.budget, evaluator.result_shape(id));
    let malformed = || evaluator.invalid(id, "its inputs, carries and outputs do not match");
    let (body, axis) =
        (evaluator.callee(id, Key::ToApply)?, *axes(evaluator, id).first().ok_or_else(malformed)?);
    let carried = module.int(id, Key::NumCarries).unwrap_or(0) as usize;
    let (inputs, carries) = operands.split_at(operands.len().checked_sub(carried).ok_or_else(malformed)?);
    let (mut carries, mut outputs) = (Arrays::from(carries), Arrays::new());
    for &leaf in module.shapes.leaves(shape).iter().rev().skip(carried).rev() {
        let output = module.shapes.array(leaf).ok_or_else(malformed)?;
        outputs.push(Array::splat(output.element, &bounds(output)?, 0));
    }
    let lengths = inputs.iter().chain(&outputs).map(|array| array.dims().get(axis).copied());
    let length = lengths.min().flatten().ok_or_else(malformed)?;
    let is_reverse = module.text_named(module.attributes(id), "is_reverse") == Some("true");
    for step in 0..length {
        let index = if is_reverse { length - 1 - step } else { step };
        let slices = inputs.iter().map(|input| {
            let (from, dims) = slice_of(input, axis, index);
            extract(input.clone(), &from, &dims, budget)
        });
        let arguments = slices.chain(carries.drain(..).map(Ok)).map(|array| array.map(Literal::Array));
        let results = evaluator.call(body, arguments.collect::<Result<_>>()?)?;
        let results = results.arrays();
        let (slices, next) = results.split_at_checked(outputs.len()).ok_or_else(malformed)?;
        for (output, &slice) in outputs.iter_mut().zip(slices) {
            let (to, slice) = (slice_of(output, axis, index).0, convert(slice.clone(), output.ty(), budget)?);
            copy(&slice, &Region::whole(slice.dims()), output, &to, slice.dims(), budget)?;
        }
        carries.extend(next.iter().copied().cloned());
    }
    let mut leaves = outputs.into_iter().chain(carries).map(Literal::Array);
    Literal::from_leaves(&module.shapes, shape, &mut |_| leaves.next().ok_or_else(malformed))
}
