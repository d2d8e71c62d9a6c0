//! Scalar terms, which the value-inference rules in Python work on.

use std::sync::Arc;

use foldhash::HashMap;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

use super::errors::HloError;
use super::graph::{Graph, State};
use crate::analysis::loops::{Recurrence, Trips, analyze_loop};
use crate::analysis::terms::{FewLeaves, Slicer, Slices, Term, TermId};
use crate::eval::ScalarOp;
use crate::ir::{ElementType, InstId};

#[pyclass(module = "hlocore._core")]
pub struct Terms {
    graph: Py<Graph>,
    version: u64,
    slices: Option<Slices>,
    few_leaves: FewLeaves,
    /// By loop, with no further state followed. A loop is modelled several times.
    pub recurrences: HashMap<InstId, Arc<Recurrence>>,
    /// The bounds that need no ranges, of the loops that were analysed.
    pub trips: HashMap<InstId, Trips>,
}

fn term_id(slicer: &Slicer<'_>, id: u32) -> PyResult<TermId> {
    slicer.terms.contains(TermId(id)).then_some(TermId(id)).ok_or_else(|| HloError::new_err("no such term"))
}

pub fn operation_name(op: ScalarOp) -> String {
    match op {
        ScalarOp::Plain(opcode) => opcode.name().into(),
        ScalarOp::Compare { direction, total_order } => {
            format!("{}{}", direction.name(), if total_order { " total" } else { "" })
        }
        ScalarOp::Convert(_) => "convert".into(),
        ScalarOp::BitcastConvert(_) => "bitcast-convert".into(),
        ScalarOp::ReducePrecision { .. } => "reduce-precision".into(),
    }
}

impl Terms {
    pub fn term(&self, id: TermId) -> PyResult<(Term, ElementType)> {
        let terms = self.slices.as_ref().map(Slices::terms).filter(|terms| terms.contains(id));
        terms.map(|terms| (terms[id].clone(), terms.ty(id))).ok_or_else(|| HloError::new_err("no such term"))
    }

    pub fn ask<T>(
        &mut self,
        py: Python<'_>,
        question: impl FnOnce(&mut Slicer<'_>, &State) -> PyResult<T>,
    ) -> PyResult<T> {
        let state = &*self.graph.get().read(py);
        let slices = self.slices.take().filter(|_| state.version == self.version);
        let slices = slices.ok_or_else(|| HloError::new_err("the module was edited during the analysis"))?;
        let mut slicer = Slicer::new(state, state.calls(py), slices);
        let answer = question(&mut slicer, state);
        self.slices = Some(slicer.into_slices());
        answer
    }

    pub fn recurrence(
        &mut self,
        py: Python<'_>,
        of_loop: InstId,
        also: &[TermId],
    ) -> PyResult<Option<Arc<Recurrence>>> {
        if let Some(known) = self.recurrences.get(&of_loop).filter(|_| also.is_empty()) {
            return Ok(Some(known.clone()));
        }
        let found = self.ask(py, |slicer, _| Ok(Recurrence::of(slicer, of_loop, also).map(Arc::new)))?;
        self.recurrences.extend(found.clone().filter(|_| also.is_empty()).map(|found| (of_loop, found)));
        Ok(found)
    }

    pub fn solved_trips(&mut self, py: Python<'_>, of_loop: InstId, trip_budget: u64) -> PyResult<Trips> {
        match self.trips.get(&of_loop) {
            Some(&known) => Ok(known),
            None => {
                self.ask(py, |slicer, _| Ok(py.detach(|| analyze_loop(slicer, of_loop, trip_budget).trips)))
            }
        }
    }
}

#[pymethods]
impl Terms {
    #[new]
    fn new(py: Python<'_>, graph: Py<Graph>, keep_selects: bool) -> Self {
        let version = graph.get().read(py).version;
        Self {
            graph,
            version,
            slices: Some(Slices::new(keep_selects)),
            few_leaves: FewLeaves::default(),
            recurrences: HashMap::default(),
            trips: HashMap::default(),
        }
    }

    /// An element of an instruction, in the calling context of the opaque term `beside` if there is one.
    fn element(
        &mut self,
        py: Python<'_>,
        instruction: u32,
        path: Vec<i64>,
        element: i64,
        beside: Option<u32>,
    ) -> PyResult<Option<u32>> {
        self.ask(py, |slicer, state| {
            let beside = match beside.map(|id| term_id(slicer, id)).transpose()?.map(|id| &slicer.terms[id]) {
                Some(&Term::Opaque(place)) => Some(place),
                _ => None,
            };
            Ok(slicer.element(state.instruction_id(instruction)?, &path, element, beside).map(|id| id.0))
        })
    }

    fn state(&mut self, py: Python<'_>, r#loop: u32, path: Vec<i64>, element: i64) -> PyResult<Option<u32>> {
        self.ask(py, |slicer, state| {
            Ok(slicer.state(state.instruction_id(r#loop)?, &path, element).map(|id| id.0))
        })
    }

    /// A term's kind, element type, detail and operands.
    fn node<'py>(
        &mut self,
        py: Python<'py>,
        term: u32,
    ) -> PyResult<(&'static str, &'static str, Bound<'py, PyAny>, Vec<u32>)> {
        self.ask(py, |slicer, _| {
            let id = term_id(slicer, term)?;
            let (kind, detail) = match slicer.terms[id] {
                Term::Constant(value) => match value.to_int() {
                    Some(integer) => ("constant", integer.into_bound_py_any(py)),
                    None => ("constant", value.to_f64().into_bound_py_any(py)),
                },
                Term::State(slot) => ("state", slot.of_loop.0.into_bound_py_any(py)),
                Term::Opaque(place) => {
                    let path: Vec<i64> = slicer.place_indices(place).collect();
                    (
                        "opaque",
                        (place.instruction.0, place.element, path, slicer.is_inside_trip(place))
                            .into_bound_py_any(py),
                    )
                }
                Term::Apply(op, _) => ("apply", operation_name(op).into_bound_py_any(py)),
                Term::Either(computation, _) => ("either", computation.0.into_bound_py_any(py)),
            };
            Ok((
                kind,
                slicer.terms.ty(id).name(),
                detail?,
                slicer.terms[id].operands().iter().map(|id| id.0).collect(),
            ))
        })
    }

    /// The number of an opaque term's calling context.
    fn frame(&self, term: u32) -> PyResult<Option<u32>> {
        Ok(match self.term(TermId(term))?.0 {
            Term::Opaque(place) => Some(place.frame),
            _ => None,
        })
    }

    /// What a term is made from: its leaves if they are few, or else its operands. `None` if it is opaque.
    fn frontier(&mut self, term: u32) -> PyResult<Option<Vec<u32>>> {
        let operands = match self.term(TermId(term))?.0 {
            Term::Opaque(_) => return Ok(None),
            known => known.operands().to_vec(),
        };
        let leaves = self.slices.as_ref().and_then(|slices| self.few_leaves.of(slices.terms(), TermId(term)));
        let parts = leaves.filter(|_| !operands.is_empty()).unwrap_or(&operands);
        Ok(Some(parts.iter().map(|id| id.0).collect()))
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Terms>()
}
