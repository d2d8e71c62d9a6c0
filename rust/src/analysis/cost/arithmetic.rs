//! The FLOPs and transcendentals of one run of an instruction, by the conventions of XLA's `HloCostAnalysis`.

use super::products::{Products, dot};
use super::site::{Count, Gap, Site, dimension, natural, product};
use crate::ir::{Key, Opcode, WindowDimension};

const FLOPS_PER_COMPLEX_PRODUCT: u128 = 8;

pub(super) fn flops(site: &Site<'_>, products: &mut Products) -> Count {
    use Opcode::*;
    let elements = site.size(site.result).elements;
    match site.opcode {
        Copy => Ok(0),
        opcode if opcode.is_transcendental() => Ok(0),
        opcode if opcode.is_elementwise() => elements,
        AllReduce | AllReduceStart => elements,
        Dot | ScaledDot => dot(site, site.ints(Key::LhsContractingDims)),
        RaggedDot => {
            let contracted = site.ints(Key::LhsContractingDims);
            // The groups share a ragged contracting dimension, and each fills one slice of the result.
            let is_shared = site.ints(Key::LhsRaggedDims).iter().any(|ragged| contracted.contains(ragged));
            let groups = if is_shared { dimension(site.result_array()?, 0)? } else { 1 };
            Ok(dot(site, contracted)? / groups.max(1))
        }
        Convolution => products.convolution(site, [site.array(0)?, site.array(1)?, site.result_array()?]),
        Sort => site.elements(0).map(|count| count * u128::from(count.next_power_of_two().ilog2())),
        Fft => {
            let stages = site.ints(Key::FftLength).iter().map(|length| Ok(length.max(&1).ilog2().into()));
            product(stages.chain([Ok(FLOPS_PER_COMPLEX_PRODUCT), site.elements(0)]))
        }
        TriangularSolve => product([Ok(2), matrix_side(site), site.elements(1)]),
        Cholesky => Ok(product([matrix_side(site), site.elements(0)])? / 3),
        _ => Ok(0),
    }
}

pub(super) fn transcendentals(site: &Site<'_>) -> Count {
    let is_random = matches!(site.opcode, Opcode::Rng | Opcode::RngBitGenerator);
    if is_random || site.opcode.is_transcendental() { site.size(site.result).elements } else { Ok(0) }
}

fn matrix_side(site: &Site<'_>) -> Count {
    let matrices = site.array(0)?;
    dimension(matrices, matrices.rank() as i64 - 1)
}

/// How often an instruction is taken to apply the computation under `key`, whose work is charged to it.
pub(super) fn applications(site: &Site<'_>, key: Key) -> Count {
    let results = site.size(site.first_result()).elements;
    match (site.opcode, key) {
        (Opcode::Reduce, _) => Ok(site.elements(0)?.saturating_sub(results?)),
        (Opcode::ReduceWindow, _) => match broadcast_reduction_length(site) {
            Some(length) => Ok(results? / length + length - 1),
            None => product([results, window_steps(site)]),
        },
        (Opcode::SelectAndScatter, Key::Select) => product([site.elements(1), window_steps(site)]),
        (Opcode::SelectAndScatter, _) => site.elements(1),
        (Opcode::Scatter, _) => site.elements(site.operands.len() / 2 + 1),
        _ => Ok(0),
    }
}

fn window_steps(site: &Site<'_>) -> Count {
    let sizes = WindowDimension::decode(site.ints(Key::Window)).map(|window| natural(window.size));
    product(sizes)?.checked_sub(1).ok_or(Gap::Invalid)
}

/// The length of the one dimension that a window reduces whole for every result, if that is all it does.
fn broadcast_reduction_length(site: &Site<'_>) -> Option<u128> {
    let mut wide = WindowDimension::decode(site.ints(Key::Window))
        .enumerate()
        .filter(|(_, window)| (window.size, window.padding_low, window.padding_high) != (1, 0, 0));
    let (Some((at, window)), None) = (wide.next(), wide.next()) else { return None };
    let length = dimension(site.module.shapes.array(site.result)?, at).ok().filter(|&length| length > 1)?;
    let reach = [window.padding_low, window.padding_high, window.size].map(natural);
    (reach == [length - 1, length - 1, 2 * length - 1].map(Ok)).then_some(length)
}
