//! An error that keeps its fix apart from its cause.

/// Displays as `problem; fix`. `doctor` prints the two fields on separate lines.
#[derive(Debug, thiserror::Error)]
#[error("{problem}; {fix}")]
pub struct FixableError {
    pub problem: String,
    pub fix: String,
}
