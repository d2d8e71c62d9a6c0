//! The exceptions, which Python defines.

use pyo3::PyErr;

use crate::diagnostic::Diagnostic;

pyo3::import_exception!(hlocore._errors, HloError);
pyo3::import_exception!(hlocore._errors, ParseError);

impl From<Diagnostic> for PyErr {
    fn from(Diagnostic { message, path, line, column, excerpt }: Diagnostic) -> Self {
        ParseError::new_err((message, path, line, column, excerpt))
    }
}
