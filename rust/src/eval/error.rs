//! Why an evaluation has no result.

/// The ways in which an evaluation fails. Each message is a whole sentence for the user.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EvalError {
    /// The module may be valid, but the result of an instruction does not follow from it.
    #[error("cannot evaluate `{instruction}`: {reason}")]
    Unsupported { id: crate::ir::InstId, instruction: String, reason: String },
    #[error("{0}")]
    OverBudget(String),
    /// The module or an argument is wrong.
    #[error("{0}")]
    Invalid(String),
    #[error("the evaluation was interrupted")]
    Interrupted,
}

pub type Result<T> = std::result::Result<T, EvalError>;
