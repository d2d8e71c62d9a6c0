//! `dot`, `ragged-dot` and `scaled-dot`, each as a batch of matrix products.

use super::elementwise::convert;
use super::matrix::Product;
use super::walk::{Axes, along, arranged, listed, others, require_sizes, sizes_at};
use crate::eval::{Array, Evaluator, Result, Sizes, element_count, strides};
use crate::ir::{ElementType, InstId, Key};

/// The operands as `[batch, m, k]` and `[batch, groups, k, n]`. Only a ragged dot has groups.
struct Matrices<'a> {
    product: Product<'a>,
    lhs: Array,
    rhs: Array,
    /// The result's batch dimensions, and then the free ones of each operand.
    result: Sizes,
    batch: usize,
    sizes: [usize; 3],
}

impl<'a> Matrices<'a> {
    fn new(evaluator: &Evaluator<'a>, id: InstId, lhs: &Array, rhs: &Array) -> Result<Self> {
        let keys = [Key::LhsBatchDims, Key::LhsContractingDims, Key::RhsBatchDims, Key::RhsContractingDims];
        let [lhs_batch, lhs_summed, rhs_batch, rhs_summed] = keys.map(|key| listed(evaluator, id, key));
        let groups = listed(evaluator, id, Key::RhsGroupDims);
        let rows = others(lhs.dims().len(), &[&lhs_batch, &lhs_summed]);
        let columns = others(rhs.dims().len(), &[&rhs_batch, &groups, &rhs_summed]);
        let [batch, m, k] = [&lhs_batch, &rows, &lhs_summed].map(|dimensions| sizes_at(lhs, dimensions));
        let n = sizes_at(rhs, &columns);
        require_sizes(evaluator, id, &batch, &sizes_at(rhs, &rhs_batch))?;
        require_sizes(evaluator, id, &k, &sizes_at(rhs, &rhs_summed))?;
        let product = Product::new(lhs, rhs, evaluator.result_array(id)?.element, evaluator.budget);
        Ok(Self {
            product,
            lhs: product.factor(lhs, along(lhs, &[&lhs_batch[..], &rows, &lhs_summed].concat()))?,
            rhs: product
                .factor(rhs, along(rhs, &[&rhs_batch[..], &groups, &rhs_summed, &columns].concat()))?,
            result: [&batch[..], &m, &n].concat().into(),
            batch: element_count(&batch),
            sizes: [m, k, n].map(|sizes| element_count(&sizes)),
        })
    }
}

pub fn dot(evaluator: &Evaluator, id: InstId, lhs: &Array, rhs: &Array) -> Result<Array> {
    let Matrices { product, lhs, rhs, result, batch, sizes } = Matrices::new(evaluator, id, lhs, rhs)?;
    let mut result = Array::zeroed(product.sum, &result, evaluator.budget)?;
    if !result.is_empty() {
        let (sums, [m, k, n]) = (result.make_mut(evaluator.budget)?, sizes);
        for b in 0..batch {
            product.accumulate((sums, b * m * n), (lhs.view(), b * m * k), (rhs.view(), b * k * n), sizes)?;
        }
    }
    product.finish(result)
}

/// Groups are consecutive ranges of the ragged dimension. What lies past the last one counts as zero.
pub fn ragged_dot(evaluator: &Evaluator, id: InstId, operands: &[Array]) -> Result<Array> {
    let (lhs, rhs, lengths) = (&operands[0], &operands[1], &operands[2]);
    let list = |key| listed(evaluator, id, key);
    let (batch_dims, summed) = (list(Key::LhsBatchDims), list(Key::LhsContractingDims));
    let malformed = || evaluator.invalid(id, "its groups do not match its ragged dimension");
    let (&[ragged], Some(&groups)) = (&list(Key::LhsRaggedDims)[..], lengths.dims().last()) else {
        return Err(malformed());
    };
    if batch_dims.contains(&ragged) {
        return dot(evaluator, id, lhs, rhs);
    }
    let is_summed = summed.contains(&ragged);
    let peers = if is_summed { summed } else { others(lhs.dims().len(), &[&batch_dims, &summed]) };
    let place = peers.iter().position(|&dimension| dimension == ragged).ok_or_else(malformed)?;
    let [outer, inner] =
        [&peers[..place], &peers[place + 1..]].map(|part| element_count(&sizes_at(lhs, part)));
    let (extent, rhs_groups) = (lhs.dims()[ragged], sizes_at(rhs, &list(Key::RhsGroupDims)));
    let Matrices { product, lhs, rhs, mut result, batch, sizes: [m, k, n] } =
        Matrices::new(evaluator, id, lhs, rhs)?;
    let is_shared = lengths.dims().len() == 1;
    if (!is_shared && lengths.len() != element_count(&[batch, outer, groups]))
        || rhs_groups[..] != [groups][..usize::from(!is_summed)]
    {
        return Err(malformed());
    }
    if is_summed {
        result.insert(0, groups);
    }
    let mut result = Array::zeroed(product.sum, &result, evaluator.budget)?;
    if result.is_empty() || lhs.is_empty() {
        return product.finish(result);
    }
    let (sums, lhs, rhs) = (result.make_mut(evaluator.budget)?, lhs.view(), rhs.view());
    for line in 0..batch * outer {
        let (b, mut end) = (line / outer, 0);
        for group in 0..groups {
            let length = lengths.scalar(if is_shared { group } else { line * groups + group }).to_int();
            let length = length.unwrap_or(0).clamp(0, (extent - end) as i128) as usize;
            let (first, count) = ((line % outer * extent + end) * inner, length * inner);
            end += length;
            if is_summed {
                for row in b * m..(b + 1) * m {
                    let (to, left, right) =
                        ((group * batch * m + row) * n, row * k + first, (b * k + first) * n);
                    product.accumulate((sums, to), (lhs, left), (rhs, right), [1, count, n])?;
                }
            } else {
                let (row, right) = (b * m + first, (b * groups + group) * k * n);
                product.accumulate((sums, row * n), (lhs, row * k), (rhs, right), [count, k, n])?;
            }
        }
    }
    product.finish(result)
}

pub fn scaled_dot(evaluator: &Evaluator, id: InstId, operands: &[Array]) -> Result<Array> {
    let [lhs, rhs, lhs_scale, rhs_scale] = [0, 1, 2, 3].map(|number| &operands[number]);
    dot(evaluator, id, &scaled(evaluator, id, lhs, lhs_scale)?, &scaled(evaluator, id, rhs, rhs_scale)?)
}

/// Each element of `scale` multiplies a block of `values`.
fn scaled(evaluator: &Evaluator, id: InstId, values: &Array, scale: &Array) -> Result<Array> {
    let budget = evaluator.budget;
    let mut values = convert(values.clone(), ElementType::F64, budget)?;
    if values.is_empty() {
        return Ok(values);
    }
    let blocks =
        if scale.len() == 1 { Sizes::from_elem(1, values.dims().len()) } else { scale.dims().into() };
    let pairs = || values.dims().iter().zip(&blocks);
    if blocks.len() != values.dims().len() || !pairs().all(|(size, &count)| size.is_multiple_of(count)) {
        return Err(evaluator.invalid(id, "the sizes of a scale have to divide those of its operand"));
    }
    let axes = pairs()
        .zip(strides(&blocks))
        .flat_map(|((size, &count), step)| [(count, [step]), (size / count, [0])]);
    let factors =
        arranged(&convert(scale.clone(), ElementType::F64, budget)?, axes.collect::<Axes<1>>(), budget)?;
    for (value, factor) in values.make_mut::<f64>(budget)?.iter_mut().zip(factors.view::<f64>()) {
        *value *= factor;
    }
    Ok(values)
}
