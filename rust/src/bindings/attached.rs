//! Lets a Python object hold a value that is built for one thread.

use pyo3::prelude::*;

/// A field of a `pyclass` that is reached only under the interpreter's lock.
///
/// It must be kept nowhere else, and never be moved into `detach` or to another thread.
/// With locks and atomic counts of their own, walks over ranges take half as long again.
pub struct Attached<T>(T);

// SAFETY: the module is declared to need the GIL, which orders all uses. `get` asks for proof that it is held, and
// a reference to a `T` that is not `Sync` cannot enter `detach`. The owner is a Python object, which is dropped with it held.
#[allow(unsafe_code)]
unsafe impl<T> Send for Attached<T> {}
#[allow(unsafe_code)]
unsafe impl<T> Sync for Attached<T> {}

impl<T> Attached<T> {
    pub fn new(value: T) -> Self {
        Self(value)
    }

    pub fn get(&self, _: Python<'_>) -> &T {
        &self.0
    }
}
