//! The walk over ranges, with the rules that Python gives it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use pyo3::exceptions::PyStopIteration;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use super::terms::{Terms, operation_name};
use crate::analysis::ranges::{
    self, Form, Memory, Operation, Range, RangedLoop, RangedVariable, Reply, Rules, Solver,
};
use crate::analysis::terms::{Term, TermId};
use crate::ir::ElementType;

/// The coefficient of each term, and the constant.
type PlainForm<'py> = (Bound<'py, PyDict>, i128);

fn read_form((coefficients, constant): PlainForm<'_>) -> PyResult<Form> {
    let terms =
        coefficients.iter().map(|(term, coefficient)| Ok((TermId(term.extract()?), coefficient.extract()?)));
    Ok(Form { terms: terms.collect::<PyResult<_>>()?, constant })
}

fn plain_form<'py>(py: Python<'py>, form: &Form) -> PyResult<PlainForm<'py>> {
    let coefficients = PyDict::new(py);
    form.terms.iter().try_for_each(|(term, coefficient)| coefficients.set_item(term.0, coefficient))?;
    Ok((coefficients, form.constant))
}

/// A `Range` as one of `ty`. One that does not fit the type says nothing.
fn read_range(range: &Bound<'_, PyAny>, ty: ElementType) -> PyResult<Range> {
    let py = range.py();
    let (lower, upper) = (range.getattr(intern!(py, "lower"))?, range.getattr(intern!(py, "upper"))?);
    let read = match ty.integer_range() {
        Some(_) => lower.extract().and_then(|lower| Ok(Range::Integers(lower, upper.extract()?))),
        None => Ok(Range::Floats(
            lower.extract()?,
            upper.extract()?,
            range.getattr(intern!(py, "nan"))?.is_truthy()?,
        )),
    };
    Ok(read.map_or(Range::of_type(ty), |read| read.within(ty)))
}

#[pyclass(frozen, module = "hlocore._core")]
struct Ranges {
    terms: Py<Terms>,
    range_class: Py<PyAny>,
    bounds: Py<PyAny>,
    refine: Py<PyAny>,
    opaque: Py<PyAny>,
    memory: Memory,
}

struct PythonRules<'a, 'py>(Python<'py>, &'a Ranges);

impl<'py> PythonRules<'_, 'py> {
    fn plain(&self, range: Range) -> PyResult<Bound<'py, PyAny>> {
        let class = self.1.range_class.bind(self.0);
        match range {
            Range::Integers(lower, upper) => match (i64::try_from(lower), i64::try_from(upper)) {
                // The limited API makes a wider integer in several steps.
                (Ok(lower), Ok(upper)) => class.call1((lower, upper)),
                _ => class.call1((lower, upper)),
            },
            Range::Floats(lower, upper, nan) => class.call1((lower, upper, nan)),
        }
    }

    fn plain_all(&self, ranges: &[Range]) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(self.0, ranges.iter().map(|&range| self.plain(range)).collect::<PyResult<Vec<_>>>()?)
    }

    fn fact(&self, term: u32, range: &Bound<'_, PyAny>) -> PyResult<(TermId, Range)> {
        Ok((TermId(term), read_range(range, self.term(TermId(term))?.1)?))
    }
}

impl<'py> Rules for PythonRules<'_, 'py> {
    type Error = PyErr;
    type Inquiry = Bound<'py, PyAny>;

    fn term(&self, id: TermId) -> PyResult<(Term, ElementType)> {
        self.1.terms.try_borrow(self.0)?.term(id)
    }

    fn bounds(&self, Operation { op, ty, operand_type }: Operation, operands: &[Range]) -> PyResult<Range> {
        let arguments = (operation_name(op), ty.name(), operand_type.name(), self.plain_all(operands)?);
        read_range(&self.1.bounds.bind(self.0).call1(arguments)?, ty)
    }

    fn refine(
        &self,
        operation: Operation,
        result: Range,
        operands: &[Range],
    ) -> PyResult<Option<ranges::Ranges>> {
        let Operation { op, ty, operand_type } = operation;
        let arguments = (
            operation_name(op),
            ty.name(),
            operand_type.name(),
            self.plain(result)?,
            self.plain_all(operands)?,
        );
        let refined = self.1.refine.bind(self.0).call1(arguments)?;
        let types = (0..operands.len()).map(|index| operation.operand_type(index));
        let read = || refined.try_iter()?.zip(types).map(|(range, ty)| read_range(&range?, ty)).collect();
        (!refined.is_none()).then(read).transpose()
    }

    fn inquire(&self, opaque: TermId) -> PyResult<Self::Inquiry> {
        self.1.opaque.bind(self.0).call1((opaque.0,))
    }

    fn resume(&self, inquiry: &Self::Inquiry, answer: Option<Range>, ty: ElementType) -> PyResult<Reply> {
        let (py, answer) = (self.0, answer.map(|answer| self.plain(answer)).transpose()?);
        match inquiry.call_method1(intern!(py, "send"), (answer,)) {
            Ok(asked) => Ok(Reply::Asks(asked.extract::<Option<u32>>()?.map(TermId))),
            Err(end) if end.is_instance_of::<PyStopIteration>(py) => {
                Ok(Reply::Done(read_range(&end.value(py).getattr(intern!(py, "value"))?, ty)?))
            }
            Err(error) => Err(error),
        }
    }
}

impl Ranges {
    fn solver<'a, 'py>(&'a self, py: Python<'py>) -> Solver<'a, PythonRules<'a, 'py>> {
        Solver { rules: PythonRules(py, self), memory: &self.memory }
    }
}

#[pymethods]
impl Ranges {
    #[new]
    fn new(
        terms: Py<Terms>,
        range_class: Py<PyAny>,
        bounds: Py<PyAny>,
        refine: Py<PyAny>,
        opaque: Py<PyAny>,
    ) -> Self {
        Self { terms, range_class, bounds, refine, opaque, memory: Memory::default() }
    }

    #[getter]
    fn left(&self) -> i64 {
        self.memory.ranges_left.load(Relaxed)
    }

    #[setter]
    fn set_left(&self, count: i64) {
        self.memory.ranges_left.store(count, Relaxed);
    }

    fn form<'py>(&self, py: Python<'py>, term: u32) -> PyResult<PlainForm<'py>> {
        plain_form(py, &self.solver(py).form(TermId(term))?)
    }
}

#[pyclass(frozen, module = "hlocore._core")]
struct Context {
    ranges: Py<Ranges>,
    context: Arc<ranges::Context>,
}

/// A variable's state, its first range, and its next value if that is followed.
type PlainVariable<'py> = (u32, Bound<'py, PyAny>, Option<u32>);

impl Context {
    fn ranged_loop(
        &self,
        py: Python<'_>,
        condition: u32,
        variables: Vec<PlainVariable<'_>>,
    ) -> PyResult<RangedLoop> {
        let read = |(state, first, next): PlainVariable<'_>| {
            let (state, first) = PythonRules(py, self.ranges.get()).fact(state, &first)?;
            Ok(RangedVariable { state, first, next: next.map(TermId) })
        };
        let variables = variables.into_iter().map(read).collect::<PyResult<_>>()?;
        Ok(RangedLoop { outer: self.context.clone(), condition: TermId(condition), variables })
    }

    fn child(&self, py: Python<'_>, context: ranges::Context) -> Self {
        Self { ranges: self.ranges.clone_ref(py), context: Arc::new(context) }
    }
}

#[pymethods]
impl Context {
    #[new]
    fn new(ranges: Py<Ranges>) -> Self {
        Self { ranges, context: Arc::new(ranges::Context::new(None, Default::default())) }
    }

    fn given(&self, py: Python<'_>, facts: &Bound<'_, PyDict>) -> PyResult<Self> {
        let rules = PythonRules(py, self.ranges.get());
        let facts = facts.iter().map(|(term, range)| rules.fact(term.extract()?, &range));
        Ok(self.child(py, ranges::Context::new(Some(&self.context), facts.collect::<PyResult<_>>()?)))
    }

    fn r#where(&self, py: Python<'_>, term: u32, values: &Bound<'_, PyAny>) -> PyResult<Option<Self>> {
        let solver = self.ranges.get().solver(py);
        let (term, values) = solver.rules.fact(term, values)?;
        Ok(solver.restricted(&self.context, term, values)?.map(|inner| self.child(py, inner)))
    }

    fn range<'py>(&self, py: Python<'py>, term: u32) -> PyResult<Bound<'py, PyAny>> {
        let solver = self.ranges.get().solver(py);
        solver.rules.plain(solver.range(&self.context, TermId(term))?)
    }

    fn invariant(
        &self,
        py: Python<'_>,
        condition: u32,
        variables: Vec<PlainVariable<'_>>,
        patience: i64,
    ) -> PyResult<Self> {
        let model = self.ranged_loop(py, condition, variables)?;
        Ok(self.child(py, self.ranges.get().solver(py).invariant(&model, patience)?))
    }

    fn step(
        &self,
        py: Python<'_>,
        condition: u32,
        variables: Vec<PlainVariable<'_>>,
        choices: Vec<u32>,
        most_trips: u64,
        most_regions: u64,
    ) -> PyResult<(u64, Option<u64>)> {
        let choices: Vec<_> = choices.into_iter().map(TermId).collect();
        let model = self.ranged_loop(py, condition, variables)?;
        self.ranges.get().solver(py).step(&model, &choices, most_trips, most_regions)
    }

    fn span(&self, py: Python<'_>, form: PlainForm<'_>) -> PyResult<(i128, i128)> {
        self.ranges.get().solver(py).span(&self.context, &read_form(form)?)
    }
}

#[pyfunction]
fn combined<'py>(a: PlainForm<'py>, b: PlainForm<'py>, scale: i128, width: u32) -> PyResult<PlainForm<'py>> {
    let py = a.0.py();
    plain_form(py, &read_form(a)?.plus(&read_form(b)?, scale, width))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Context>()?;
    module.add_class::<Ranges>()?;
    module.add_function(wrap_pyfunction!(combined, module)?)
}
