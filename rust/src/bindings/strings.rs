//! Builds a module's long text in place, as a Python string.

use std::time::{Duration, Instant};

use pyo3::prelude::*;
use pyo3::types::PyString;

use crate::ir::Module;
use crate::text::Pieces;

/// A longer wait for the interpreter means that another thread is busy, and that every piece will wait.
const SHORT_WAIT: Duration = Duration::from_millis(1);

/// Touching fresh memory is most of the time that printing takes, and a copy of the whole touches twice as much.
pub fn module_text<'py>(py: Python<'py>, module: &Module) -> PyResult<Bound<'py, PyAny>> {
    let (mut text, mut pieces) = (PyString::new(py, "").into_any(), Pieces::new(module));
    while !pieces.is_done() {
        let (piece, printed) = py.detach(|| (pieces.next_piece(), Instant::now()));
        let had_to_wait = printed.elapsed() > SHORT_WAIT;
        text = append(text, piece)?;
        if had_to_wait {
            pieces.enlarge();
        }
    }
    Ok(text)
}

/// Adds `piece` to a string, without a copy if nothing else holds it.
#[allow(unsafe_code)]
fn append<'py>(start: Bound<'py, PyAny>, piece: &str) -> PyResult<Bound<'py, PyAny>> {
    let py = start.py();
    let (piece, mut whole) = (PyString::from_bytes(py, piece.as_bytes())?, start.into_ptr());
    // SAFETY: the thread is attached, and `whole` is an owned reference. The call takes that
    // reference, and leaves either another owned one, or null with an exception set.
    unsafe {
        pyo3::ffi::PyUnicode_Append(&mut whole, piece.as_ptr());
        Bound::from_owned_ptr_or_err(py, whole)
    }
}
