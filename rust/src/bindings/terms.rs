//! Scalar terms, which the value-inference rules in Python work on.

use foldhash::HashMap;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

use super::errors::HloError;
use super::graph::{Graph, State};
use crate::analysis::loops::{Recurrence, analyze_loop};
use crate::analysis::terms::{FewLeaves, Slicer, Slices, Term, TermId};
use crate::eval::{Scalar, ScalarOp};
use crate::ir::{ElementType, InstId};

#[pyclass(module = "hlocore._core")]
pub struct Terms {
    graph: Py<Graph>,
    version: u64,
    slices: Option<Slices>,
    few_leaves: FewLeaves,
    /// By loop, with no further state followed. A loop is modelled several times.
    pub recurrences: HashMap<InstId, Recurrence>,
}

/// A variable's state, start and next value.
type Variable = (u32, u32, Option<u32>);
/// The condition and the variables.
type PlainRecurrence = (u32, Vec<Variable>);

fn term_id(slicer: &Slicer<'_>, id: u32) -> PyResult<TermId> {
    slicer.terms.contains(TermId(id)).then_some(TermId(id)).ok_or_else(|| HloError::new_err("no such term"))
}

fn term_ids(slicer: &Slicer<'_>, ids: &[u32]) -> PyResult<Vec<TermId>> {
    ids.iter().map(|&id| term_id(slicer, id)).collect()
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

    fn closure(&mut self, py: Python<'_>, roots: Vec<u32>) -> PyResult<Vec<u32>> {
        self.ask(py, |slicer, _| {
            Ok(slicer.terms.closure(term_ids(slicer, &roots)?).iter().map(|id| id.0).collect())
        })
    }

    /// The number of terms in each root, or some number past `limit`.
    fn sizes(&mut self, py: Python<'_>, roots: Vec<u32>, limit: usize) -> PyResult<Vec<usize>> {
        self.ask(py, |slicer, _| {
            Ok(term_ids(slicer, &roots)?
                .into_iter()
                .map(|root| slicer.terms.nearest([root], limit).len())
                .collect())
        })
    }

    /// Those terms of the closure that have no operands and are not constants.
    fn leaves(&mut self, py: Python<'_>, roots: Vec<u32>) -> PyResult<Vec<u32>> {
        self.ask(py, |slicer, _| {
            let parts = slicer.terms.closure(term_ids(slicer, &roots)?).into_iter();
            let is_leaf = |&id: &TermId| matches!(slicer.terms[id], Term::State(_) | Term::Opaque(_));
            Ok(parts.filter(is_leaf).map(|id| id.0).collect())
        })
    }

    /// The number of terms in `root`, and those that are neither constants nor operations if all are integers.
    fn integer_inputs(
        &mut self,
        py: Python<'_>,
        root: u32,
        limit: usize,
    ) -> PyResult<Option<(usize, Vec<u32>)>> {
        self.ask(py, |slicer, _| {
            let terms = &slicer.terms;
            let is_input = |id: &TermId| !matches!(terms[*id], Term::Apply(..) | Term::Constant(_));
            let is_integer = |id: &TermId| terms.ty(*id).integer_range().is_some();
            let parts =
                terms.nearest_until([term_id(slicer, root)?], limit, |id| is_input(&id) && !is_integer(&id));
            let mut inputs: Vec<TermId> = parts.iter().copied().filter(is_input).collect();
            inputs.sort_unstable();
            let is_whole = parts.len() <= limit && inputs.iter().all(is_integer);
            Ok(is_whole.then(|| (parts.len(), inputs.iter().map(|id| id.0).collect())))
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

    fn truth(&mut self, py: Python<'_>, value: bool) -> PyResult<u32> {
        self.ask(py, |slicer, _| Ok(slicer.terms.constant(Scalar::pred(value)).0))
    }

    fn substitute(
        &mut self,
        py: Python<'_>,
        roots: Vec<u32>,
        replacements: Vec<(u32, u32)>,
    ) -> PyResult<Vec<u32>> {
        self.ask(py, |slicer, _| {
            let mut roots = term_ids(slicer, &roots)?;
            let pairs =
                replacements.iter().map(|&(old, new)| Ok((term_id(slicer, old)?, term_id(slicer, new)?)));
            let replacements = pairs.collect::<PyResult<_>>()?;
            slicer.terms.substitute(&mut roots, replacements);
            Ok(roots.iter().map(|id| id.0).collect())
        })
    }

    fn extremes(
        &mut self,
        py: Python<'_>,
        root: u32,
        ranges: Vec<(u32, i128, i128)>,
    ) -> PyResult<Option<(i128, i128)>> {
        self.ask(py, |slicer, _| {
            let ranges: Vec<_> = ranges
                .iter()
                .map(|&(id, low, high)| Ok((term_id(slicer, id)?, low, high)))
                .collect::<PyResult<_>>()?;
            Ok(slicer.terms.extremes(term_id(slicer, root)?, &ranges))
        })
    }

    /// A loop's condition and variables, with those of `also` among them unless they never change.
    fn recurrence(
        &mut self,
        py: Python<'_>,
        r#loop: u32,
        also: Vec<u32>,
    ) -> PyResult<Option<PlainRecurrence>> {
        let plain = |recurrence: &Recurrence| {
            let variables =
                recurrence.variables.iter().map(|v| (v.state.0, v.start.0, v.next.map(|id| id.0)));
            (recurrence.condition.0, variables.collect())
        };
        if let Some(known) = self.recurrences.get(&InstId(r#loop)).filter(|_| also.is_empty()) {
            return Ok(Some(plain(known)));
        }
        let found = self.ask(py, |slicer, state| {
            let also = term_ids(slicer, &also)?;
            Ok(Recurrence::of(slicer, state.instruction_id(r#loop)?, &also))
        })?;
        let answer = found.as_ref().map(plain);
        self.recurrences.extend(found.filter(|_| also.is_empty()).map(|found| (InstId(r#loop), found)));
        Ok(answer)
    }

    /// The bounds on one loop's trips that need no ranges, and whether it never ends.
    fn trips(
        &mut self,
        py: Python<'_>,
        r#loop: u32,
        step_budget: u64,
    ) -> PyResult<(u128, Option<u128>, bool)> {
        self.ask(py, |slicer, state| {
            let id = state.instruction_id(r#loop)?;
            let trips = py.detach(|| analyze_loop(slicer, id, step_budget).trips);
            Ok((trips.lower, trips.upper, trips.infinite))
        })
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Terms>()
}
