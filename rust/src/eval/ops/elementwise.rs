//! Elementwise operations on whole arrays.

use super::Arrays;
use crate::eval::{Array, Budget, Evaluator, Result, Scalar, write};
use crate::ir::{ElementType, InstId, Opcode};

/// HLO's `convert`. An array that already has the type is returned as it is.
pub fn convert(array: Array, to: ElementType, budget: &Budget) -> Result<Array> {
    if array.ty() == to {
        return Ok(array);
    }
    let mut result = Array::zeroed(to, array.dims(), budget)?;
    let bytes = result.make_mut(budget)?;
    for index in 0..array.len() {
        write(bytes, to.bytes(), index, array.scalar(index).convert(to).map_or(0, Scalar::bits).into());
    }
    Ok(result)
}

pub(super) fn apply(evaluator: &Evaluator, id: InstId, _: Opcode, _: Arrays) -> Result<Array> {
    Err(super::unsupported_opcode(evaluator, id))
}
