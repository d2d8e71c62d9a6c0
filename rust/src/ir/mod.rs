//! The intermediate representation. It knows nothing of readers, analyses or Python.

mod element;
mod float;
mod opcode;

pub use element::{ElementKind, ElementType};
pub use float::{FloatFormat, Specials};
pub use opcode::Opcode;
