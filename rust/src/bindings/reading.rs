//! Turns text and streams into graphs.

use pyo3::prelude::*;
use pyo3::types::PyBytes;

use super::errors::HloError;
use super::graph::Graph;
use crate::diagnostic::Diagnostic;
use crate::ir::{MAX_TEXT_BYTES, Module};
use crate::text::parse_module;

/// Small enough to stay in the cache, so that Python never holds a copy of the whole text.
const CHUNK_BYTES: usize = 1 << 18;

fn check_length(length: usize, origin: &str) -> PyResult<()> {
    if length > MAX_TEXT_BYTES {
        return Err(HloError::new_err(format!("{origin}: the text is longer than the limit of 2 GiB")));
    }
    Ok(())
}

/// JAX's `as_text()` gives StableHLO unless it is told otherwise, so that mistake gets its own message.
fn parse(text: String, origin: &str) -> Result<Module, Diagnostic> {
    let Some(start) =
        ["module @", "module attributes", "#loc"].iter().find(|start| text.starts_with(**start))
    else {
        return parse_module(text, origin);
    };
    let message = "this is MLIR, not HLO text; in JAX, write `lowered.as_text(dialect=\"hlo\")`";
    Err(Diagnostic::new(message.into(), origin, &text, 0..start.len()))
}

#[pyfunction]
fn parse_text(py: Python<'_>, text: &str, origin: &str) -> PyResult<Graph> {
    check_length(text.len(), origin)?;
    Ok(Graph::new(py.detach(|| parse(text.to_owned(), origin))?))
}

/// Parses what `stream.read` gives. `size` is the number of bytes expected, or 0.
#[pyfunction]
fn parse_stream(py: Python<'_>, stream: &Bound<'_, PyAny>, size: usize, origin: &str) -> PyResult<Graph> {
    check_length(size, origin)?;
    let no_memory = |_| HloError::new_err(format!("{origin}: the text does not fit in memory"));
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(size).map_err(no_memory)?;
    loop {
        py.check_signals()?;
        let chunk = stream.call_method1("read", (CHUNK_BYTES,))?;
        let chunk = chunk.cast::<PyBytes>()?.as_bytes();
        if chunk.is_empty() {
            break;
        }
        check_length(bytes.len() + chunk.len(), origin)?;
        bytes.try_reserve(chunk.len()).map_err(no_memory)?;
        bytes.extend_from_slice(chunk);
    }
    let module = py.detach(|| {
        bytes.shrink_to_fit();
        let text = String::from_utf8(bytes).map_err(|error| {
            let at = error.utf8_error().valid_up_to();
            let shown = String::from_utf8_lossy(&error.as_bytes()[..=at]);
            Diagnostic::new("the file is not UTF-8 text".into(), origin, &shown, at..shown.len())
        })?;
        parse(text, origin)
    });
    Ok(Graph::new(module?))
}

/// The `ParseError` for the bytes from `start` to `end` of a text that Python reads.
#[pyfunction]
fn syntax_error(message: String, origin: &str, text: &str, start: usize, end: usize) -> PyErr {
    Diagnostic::new(message, origin, text, start..end).into()
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(syntax_error, module)?)?;
    module.add_function(wrap_pyfunction!(parse_text, module)?)?;
    module.add_function(wrap_pyfunction!(parse_stream, module)?)
}
