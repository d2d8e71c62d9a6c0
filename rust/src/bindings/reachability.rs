//! The reachability map of a computation, asked by position.

use pyo3::prelude::*;
use pyo3::types::PyByteArray;

use super::errors::HloError;
use super::graph::Graph;
use crate::analysis::{Reachability, dependencies};

#[pyclass(frozen, module = "hlocore._core")]
struct ReachabilityMap(Reachability);

impl ReachabilityMap {
    fn node(&self, position: i64) -> PyResult<u32> {
        let count = self.0.node_count();
        u32::try_from(position).ok().filter(|&node| node < count).ok_or_else(|| {
            HloError::new_err(format!("position {position} is outside a computation of {count} instructions"))
        })
    }

    fn nodes(&self, positions: &[u8]) -> PyResult<Vec<u32>> {
        positions.as_chunks().0.iter().map(|&bytes| self.node(i64::from_ne_bytes(bytes))).collect()
    }
}

#[pymethods]
impl ReachabilityMap {
    /// Follows operand and control edges, or else only `edges`, which are pairs of instruction ids.
    #[new]
    fn new(
        py: Python<'_>,
        graph: &Graph,
        computation: u32,
        edges: Option<Vec<(u32, u32)>>,
    ) -> PyResult<Self> {
        let module = &*graph.read(py);
        let (computation, positions) = (module.computation_id(computation)?, module.positions(py));
        py.detach(|| {
            let Some(edges) = edges else {
                return Ok(Self(dependencies::reachability(module, computation, positions)));
            };
            let checked = |(from, to)| Ok((module.instruction_id(from)?, module.instruction_id(to)?));
            let edges = edges.into_iter().map(checked).collect::<PyResult<_>>()?;
            let map = dependencies::restricted_reachability(module, computation, positions, edges);
            map.map(Self).map_err(|(from, to)| {
                let (from, to) = (module.instruction_name(from), module.instruction_name(to));
                let computation = module.computation_name(computation);
                HloError::new_err(format!("`{from}` does not come before `{to}` in `{computation}`"))
            })
        })
    }

    fn is_reachable(&self, py: Python<'_>, source: i64, target: i64) -> PyResult<bool> {
        let (source, target) = (self.node(source)?, self.node(target)?);
        Ok(py.detach(|| self.0.is_reachable(source, target)))
    }

    fn is_connected(&self, py: Python<'_>, a: i64, b: i64) -> PyResult<bool> {
        let (a, b) = (self.node(a)?, self.node(b)?);
        Ok(py.detach(|| self.0.is_connected(a, b)))
    }

    /// Takes positions as native `int64`, and gives a byte for each pair.
    fn are_reachable<'py>(
        &self,
        py: Python<'py>,
        sources: &[u8],
        targets: &[u8],
    ) -> PyResult<Bound<'py, PyByteArray>> {
        let answers = py.detach(|| {
            let (sources, targets) = (self.nodes(sources)?, self.nodes(targets)?);
            if sources.len() != targets.len() {
                return Err(HloError::new_err("the sources and the targets differ in number"));
            }
            Ok(self.0.are_reachable(&sources, &targets).into_iter().map(u8::from).collect::<Vec<_>>())
        });
        Ok(PyByteArray::new(py, &answers?))
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<ReachabilityMap>()
}
