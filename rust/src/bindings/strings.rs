//! Builds a long Python string in place.

use pyo3::prelude::*;
use pyo3::types::PyString;

/// Adds `piece` to a string that nothing else holds. After an error, it keeps the error.
///
/// Touching fresh memory is most of the time that printing takes, and the safe way touches twice as much.
#[allow(unsafe_code)]
pub fn append(text: &mut PyResult<Py<PyAny>>, piece: &str) {
    Python::attach(|py| {
        *text = std::mem::replace(text, Ok(py.None())).and_then(|start| {
            let (piece, mut whole) = (PyString::from_bytes(py, piece.as_bytes())?, start.into_ptr());
            // SAFETY: the thread is attached, and `whole` is an owned reference. The call takes that
            // reference, and leaves either another owned one, or null with an exception set.
            let whole = unsafe {
                pyo3::ffi::PyUnicode_Append(&mut whole, piece.as_ptr());
                Bound::from_owned_ptr_or_err(py, whole)
            };
            whole.map(Bound::unbind)
        });
    });
}
