//! Lets a Python object hold a value that is built for one thread.

use pyo3::prelude::*;

/// A field of a `pyclass` that is reached only under the interpreter's lock.
///
/// With locks and atomic counts of their own, walks over ranges take twice as long.
pub struct Attached<T>(T);

// SAFETY: the module is declared to need the GIL, which orders all uses. `get` asks for proof that it is held, and
// a reference to a `T` that is not `Sync` cannot enter `detach`. Python drops its objects with the GIL held too.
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
