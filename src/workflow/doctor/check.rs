//! The result of one `doctor` check, and its text form.

use crate::document::replace_control_characters;
use crate::system::fixable_error::FixableError;

pub struct Check {
    pub status: CheckStatus,
    subject: &'static str,
    detail: String,
    /// `None` if `status` is `Ok`, or if `detail` is an error message that includes its own next step.
    fix: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum CheckStatus {
    Ok,
    Warning,
    /// A build would fail.
    Problem,
}

impl Check {
    pub(super) fn new_ok(subject: &'static str, detail: impl Into<String>) -> Self {
        Self { status: CheckStatus::Ok, subject, detail: detail.into(), fix: None }
    }

    pub(super) fn new_warning(subject: &'static str, detail: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { status: CheckStatus::Warning, subject, detail: detail.into(), fix: Some(fix.into()) }
    }

    pub(super) fn new_error(subject: &'static str, detail: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { status: CheckStatus::Problem, subject, detail: detail.into(), fix: Some(fix.into()) }
    }

    pub(super) fn from_error(subject: &'static str, error: &anyhow::Error) -> Self {
        match error.downcast_ref::<FixableError>() {
            Some(FixableError { problem, fix }) => Self::new_error(subject, problem, fix),
            None => Self { status: CheckStatus::Problem, subject, detail: format!("{error:#}"), fix: None },
        }
    }
}

pub fn format_checks(checks: &[Check]) -> String {
    let mut text = String::from("\nChecks\n");
    for check in checks {
        let status = match check.status {
            CheckStatus::Ok => "ok",
            CheckStatus::Warning => "warning",
            CheckStatus::Problem => "problem",
        };
        text += &format!("  {status:<9}{:<10}{}\n", check.subject, replace_control_characters(&check.detail));
        text.extend(check.fix.as_ref().map(|fix| format!("{:21}Fix: {fix}\n", "")));
    }
    text
}
