//! `convolution`, as one matrix product for each group, position and element of the window.

use super::matrix::Product;
use super::walk::{Axes, along, arranged, require_sizes, sizes_at, walk};
use super::window::Windows;
use crate::eval::{Array, Evaluator, Result, Sizes, element_count, strides};
use crate::ir::{InstId, Key, decode_dim_labels};

pub fn convolution(evaluator: &Evaluator, id: InstId, operands: &[Array]) -> Result<Array> {
    let (module, budget) = (evaluator.module, evaluator.budget);
    let (false, [lhs, rhs]) =
        (module.text_named(module.attributes(id), "sparsity_config").is_some(), operands)
    else {
        return Err(evaluator.unsupported(id, "it is a sparse convolution"));
    };
    let labels =
        module.text(id, Key::DimLabels).and_then(|labels| decode_dim_labels(labels, lhs.dims().len()));
    let [input, kernel, output] = labels.ok_or_else(|| evaluator.invalid(id, "it needs `dim_labels`"))?;
    let [feature_groups, batch_groups] =
        [Key::FeatureGroupCount, Key::BatchGroupCount].map(|key| module.int(id, key).unwrap_or(1) as usize);
    let groups = feature_groups * batch_groups;
    let (m, k, n) =
        (lhs.dims()[input[0]] / batch_groups, rhs.dims()[kernel[0]], rhs.dims()[kernel[1]] / groups);
    let space = sizes_at(lhs, &input[2..]);
    let windows = Windows::new(evaluator, id, &space)?;
    require_sizes(evaluator, id, &sizes_at(lhs, &input[..2]), &[m * batch_groups, k * feature_groups])?;
    require_sizes(
        evaluator,
        id,
        &sizes_at(rhs, &kernel[1..]),
        &[&[n * groups], &windows.extents[..]].concat(),
    )?;

    let mut dims = Sizes::from_elem(0, output.len());
    for (&place, &size) in output.iter().zip([m, n * groups].iter().chain(&windows.positions)) {
        dims[place] = size;
    }
    let ty = evaluator.result_array(id)?.element;
    if dims.contains(&0) || lhs.is_empty() || rhs.is_empty() {
        return Ok(Array::splat(ty, &dims, 0));
    }

    // Each array becomes `[space..., group, rows, columns]`.
    let product = Product::new(lhs, rhs, ty, budget);
    let ([batch, feature], [inputs, outputs]) = (
        [0, 1].map(|label| strides(lhs.dims())[input[label]]),
        [0, 1].map(|label| strides(rhs.dims())[kernel[label]]),
    );
    let group = if batch_groups > 1 { m * batch } else { k * feature };
    let (mut lhs_axes, mut rhs_axes) = (along(lhs, &input[2..]), along(rhs, &kernel[2..]));
    lhs_axes.extend([(groups, [group]), (m, [batch]), (k, [feature])]);
    rhs_axes.extend([(groups, [n * outputs]), (k, [inputs]), (n, [outputs])]);
    let (lhs, rhs) = (product.factor(lhs, lhs_axes)?, product.factor(rhs, rhs_axes)?);
    let mut sums = Array::zeroed(product.sum, &[element_count(&windows.positions), groups, m, n], budget)?;
    let (target, lhs, rhs) = (sums.make_mut(budget)?, lhs.view(), rhs.view());
    windows.for_each(&mut |position, axes, start| {
        walk(axes, start, |[element, tap]| {
            (0..groups).try_for_each(|group| {
                let [to, left, right] = [position, element, tap].map(|index| index * groups + group);
                product.accumulate((target, to * m * n), (lhs, left * m * k), (rhs, right * k * n), [m, k, n])
            })
        })
    })?;

    let (steps, mut axes) = (strides(&windows.positions), Axes::new());
    for dimension in 0..output.len() {
        match output.iter().position(|&place| place == dimension) {
            Some(label @ 2..) => axes.push((dims[dimension], [steps[label - 2] * groups * m * n])),
            Some(1) => axes.extend([(groups, [m * n]), (n, [1])]),
            _ => axes.push((m, [n])),
        }
    }
    product.finish(arranged(&sums, axes, budget)?.reshaped(&dims))
}
