//! The passes that run in Rust.

use pyo3::prelude::*;

use super::errors::HloError;
use super::graph::Graph;
use crate::rewrite::{PASSES, Tally};

#[pyfunction]
fn rewrite_names() -> Vec<&'static str> {
    PASSES.iter().map(|&(name, _)| name).collect()
}

#[pyfunction]
fn run_rewrite(
    py: Python<'_>,
    graph: &Graph,
    name: &str,
    threads: Option<Vec<String>>,
) -> PyResult<(Tally, Tally)> {
    let found = PASSES.iter().find(|(known, _)| *known == name);
    let &(_, pass) = found.ok_or_else(|| HloError::new_err(format!("there is no pass called {name:?}")))?;
    graph.rewrite(py, threads.as_deref(), pass)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(rewrite_names, module)?)?;
    module.add_function(wrap_pyfunction!(run_rewrite, module)?)
}
