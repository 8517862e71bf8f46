//! The subject of `why` and its total cost, with which an `Explanation` and a `Breakdown` both begin.

use crate::document::{Document, format_duration, format_percent, quote_code};
use ck_build_profile::profile::{Cost, Profile};
use serde::Serialize;

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum SubjectKind {
    Family,
    Template,
    Header,
    Kernel,
    Function,
    Unit,
    LlvmPass,
    Variable,
    Concept,
    Expression,
}

impl std::fmt::Display for SubjectKind {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(match self {
            Self::Family => "Family",
            Self::Template => "Template",
            Self::Header => "Header",
            Self::Kernel => "Kernel",
            Self::Function => "Function",
            Self::Unit => "Translation unit",
            Self::LlvmPass => "LLVM pass",
            Self::Variable => "Variable",
            Self::Concept => "Concept",
            Self::Expression => "Expression",
        })
    }
}

#[derive(Debug, Serialize)]
pub struct SubjectCost {
    pub name: String,
    pub kind: SubjectKind,
    #[serde(flatten)]
    pub cost: Cost,
    /// Whether durations are CPU time. Otherwise they are the wall time of the trace spans.
    pub is_cpu_time: bool,
    /// The compile time of the whole profile.
    pub compile_us: u64,
    /// The `file:line` of the subject's definition.
    pub definition: Option<String>,
}

impl SubjectCost {
    pub fn new(profile: &Profile, name: &str, kind: SubjectKind, cost: Cost) -> Self {
        let is_cpu_time = profile.has_cpu_time();
        let compile_us = if is_cpu_time { profile.compute_duration_us() } else { profile.compute_totals().compile_us };
        Self { name: name.to_owned(), kind, cost, is_cpu_time, compile_us, definition: None }
    }

    /// Returns the heading, the total and the definition. `details` continues the sentence that gives the total.
    pub fn to_document<'a>(&self, details: &str) -> Document<'a> {
        let mut document = Document::default();
        document.push_heading(2, format!("{} {}", self.kind, quote_code(&self.name)));
        document.push_paragraph(format!(
            "{}{} in total ({} of the compile time){details}.",
            format_duration(self.cost.total_us),
            if self.is_cpu_time { " of CPU time" } else { "" },
            format_percent(self.cost.total_us, self.compile_us),
        ));
        if let Some(definition) = &self.definition {
            document.push_paragraph(format!("Definition: {}", quote_code(definition)));
        }
        document
    }
}
