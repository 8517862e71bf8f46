//! Resolves the query of `why` to one kind of subject, and explains that subject.

use super::breakdown::Breakdown;
use super::explanation::{BackendCost, Explanation};
use super::query::Query;
use super::{backend, evaluation, instantiations, llvm_pass, lookup, unit};
use crate::attribution::source_files::SourceFiles;
use crate::config::Project;
use crate::document::Document;
use anyhow::Result;
use ck_build_profile::profile::Profile;
use serde::Serialize;

#[derive(Serialize)]
#[serde(untagged)]
pub enum Answer {
    /// A family, a template or a header.
    Frontend(Box<Explanation>),
    /// A kernel or another function.
    Backend(Box<BackendCost>),
    Breakdown(Breakdown),
}

impl Answer {
    /// Returns the kernel or function that the answer covers, if any.
    pub fn get_backend_mut(&mut self) -> Option<&mut BackendCost> {
        match self {
            Self::Frontend(explanation) => explanation.backend.as_mut(),
            Self::Backend(backend) => Some(backend),
            Self::Breakdown(_) => None,
        }
    }

    /// Symbols are shown without `hidden_prefix`, and each table has at most `max_rows` rows.
    pub fn to_document<'a>(&self, hidden_prefix: &'a str, max_rows: usize) -> Document<'a> {
        match self {
            Self::Frontend(explanation) => {
                let mut document = explanation.to_document(hidden_prefix, max_rows);
                if let Some(backend) = &explanation.backend {
                    document.append(backend.to_document(hidden_prefix, max_rows));
                }
                document
            }
            Self::Backend(backend) => backend.to_document(hidden_prefix, max_rows),
            Self::Breakdown(breakdown) => breakdown.to_document(hidden_prefix, max_rows),
        }
    }
}

/// Explains the most expensive subject that `query` names. A whole name takes precedence over a substring or a pattern,
/// and within each, a template or a header over any other subject. Lists other than `units` and `architectures` have
/// at most `max_rows` rows. Durations are CPU time for units that recorded CPU time.
pub fn explain_cost(profile: &Profile, project: &Project, query: &str, max_rows: usize) -> Result<Answer> {
    let profile = &*profile.to_cpu_time();
    let explain_frontend =
        |subject| Ok(Answer::Frontend(Box::new(instantiations::explain_subject(profile, project, subject, max_rows)?)));
    let explain_other = |query: Query| -> Result<Option<Answer>> {
        let sources = &mut SourceFiles::new(&project.root, profile.get_path_mapper());
        if let Some(breakdown) = unit::explain_unit(profile, project, &query, max_rows)? {
            return Ok(Some(Answer::Breakdown(breakdown)));
        }
        if let Some(breakdown) = llvm_pass::explain_llvm_pass(profile, &query, max_rows)? {
            return Ok(Some(Answer::Breakdown(breakdown)));
        }
        if let Some(backend) = backend::find_by_name(profile, &query, max_rows)? {
            return Ok(Some(Answer::Backend(Box::new(backend))));
        }
        Ok(evaluation::explain_evaluation(profile, sources, &query, max_rows)?.map(Answer::Breakdown))
    };
    if let Some(subject) = lookup::find_whole_name(profile, query)? {
        return explain_frontend(subject);
    }
    if let Some(answer) = explain_other(Query::from_whole_name(query))? {
        return Ok(answer);
    }
    match lookup::find_partial_name(profile, query) {
        Ok(subject) => explain_frontend(subject),
        Err(error) => explain_other(Query::from_pattern(query))?.ok_or(error),
    }
}
