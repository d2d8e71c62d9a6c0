//! The literal evaluator.

mod compare;
pub mod elementwise;
mod scalar;
mod scalar_op;

pub use compare::Direction;
pub use scalar::Scalar;
pub use scalar_op::ScalarOp;
