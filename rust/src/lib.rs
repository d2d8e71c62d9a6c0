//! The core of hlocore. It does no I/O, and only `bindings` knows of Python.

pub mod analysis;
pub mod arith;
#[cfg(feature = "python")]
mod bindings;
pub mod diagnostic;
pub mod eval;
pub mod input;
pub mod ir;
mod pages;
mod parallel;
mod proto;
pub mod rewrite;
pub mod text;
pub mod verify;
