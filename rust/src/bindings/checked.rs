//! Checked `i64` arithmetic.

use pyo3::prelude::*;

use crate::arith::checked;

macro_rules! operations {
    ($($name:ident($($argument:ident: $type:ty),*) = $call:expr;)*) => {
        $(#[pyfunction] fn $name($($argument: $type),*) -> Option<i64> { $call })*

        pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
            $(module.add_function(wrap_pyfunction!($name, module)?)?;)*
            Ok(())
        }
    };
}

operations! {
    checked_add(a: i64, b: i64) = checked::add(a, b);
    checked_subtract(a: i64, b: i64) = checked::subtract(a, b);
    checked_multiply(a: i64, b: i64) = checked::multiply(a, b);
    checked_divide(a: i64, b: i64) = checked::divide(a, b);
    checked_remainder(a: i64, b: i64) = checked::remainder(a, b);
    checked_negate(a: i64) = checked::negate(a);
    checked_product(factors: Vec<i64>) = checked::product(&factors);
}
