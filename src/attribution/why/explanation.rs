//! The result of `why`, which is also its JSON schema.

use super::subject_cost::{SubjectCost, SubjectKind};
use crate::attribution::chains::Branch;
use crate::attribution::code_sources::CodeSources;
use crate::attribution::kernels::KernelArchitecture;
use ck_build_profile::profile::Cost;
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// The back end's work on one kernel or other function, summed over units and architectures.
#[derive(Debug, Serialize)]
pub struct BackendCost {
    pub name: String,
    pub kind: SubjectKind,
    pub symbol: String,
    pub launcher: Option<String>,
    /// `None` unless the function is a kernel.
    pub frontend_us: Option<u64>,
    pub backend_us: u64,
    pub architectures: Vec<KernelArchitecture>,
    pub units: Vec<NamedTime>,
    /// Lower bounds, because a pass stores only a function's slowest LLVM passes.
    pub llvm_passes: Vec<NamedTime>,
    pub other_matches: Vec<NamedTime>,
    /// Set by `--lines`.
    pub source: Option<CodeSources>,
    #[serde(skip)]
    pub slowest_unit: String,
}

/// The cost and the causes of one subject. For a template, `project_callers`, `chains` and `callees` describe the
/// template's whole family, because a profile stores call paths by family.
#[derive(Debug, Serialize)]
pub struct Explanation {
    #[serde(flatten)]
    pub subject: SubjectCost,
    pub architectures: Vec<NamedCost>,
    pub units: Vec<NamedCost>,
    /// Empty unless the subject is a family.
    pub templates: Vec<NamedCost>,
    /// The `file:line` of the lambdas among the template arguments, with a lower bound of their instantiations' time.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lambdas: Vec<NamedTime>,
    /// The family's most expensive kernel or function.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backend: Option<BackendCost>,
    /// The nearest project code above each use of the subject.
    #[serde(rename = "own_code")]
    pub project_callers: Vec<NamedTime>,
    pub chains: Vec<Branch>,
    /// The denominator for the percentages of `project_callers`, `chains` and `callees`.
    pub chains_total_us: u64,
    /// The part of `chains_total_us` that is in the call paths stored in the profile.
    #[serde(rename = "chains_explain_us")]
    pub attributed_us: u64,
    /// The families that the subject instantiates, or the headers that the subject includes.
    #[serde(rename = "triggers")]
    pub callees: Vec<NamedTime>,
    pub arguments: Option<ArgumentSummary>,
    /// The sample size, if the fields other than `subject`, `units` and `architectures` are extrapolated from a sample.
    #[serde(rename = "sampled_passes")]
    pub sampled_pass_count: Option<usize>,
    /// The total times of class members that are separate families, as they are under nvcc.
    pub members: Vec<NamedTime>,
    /// The total times of the other names that match the query.
    pub other_matches: Vec<NamedTime>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct NamedCost {
    pub name: String,
    #[serde(flatten)]
    pub cost: Cost,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub definition: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct NamedTime {
    pub name: String,
    #[serde(rename = "us")]
    pub time_us: u64,
    pub definition: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct ArgumentSummary {
    /// The number of distinct instantiations compared. A profile stores full names only for expensive instantiations.
    #[serde(rename = "instantiations")]
    pub instantiation_count: usize,
    /// The minimum and maximum number of arguments in an instantiation.
    #[serde(rename = "counts")]
    pub argument_count_range: (usize, usize),
    /// In descending order of `value_count`.
    pub varying: Vec<VaryingArgument>,
}

#[derive(Debug, Serialize)]
pub struct VaryingArgument {
    /// 1-based, counted across all the argument lists of the template.
    pub position: usize,
    #[serde(rename = "values")]
    pub value_count: usize,
    pub examples: Vec<String>,
}

/// Sums `costs` by name, and sorts the sums in descending order of total time.
pub fn sum_costs_by_name<'a>(costs: impl Iterator<Item = (&'a str, Cost)>) -> Vec<NamedCost> {
    let mut sums: BTreeMap<&str, Cost> = BTreeMap::new();
    costs.for_each(|(name, cost)| *sums.entry(name).or_default() += cost);
    let mut rows: Vec<_> =
        sums.into_iter().map(|(name, cost)| NamedCost { name: name.to_owned(), cost, definition: None }).collect();
    rows.sort_by_key(|row| Reverse(row.cost.total_us));
    rows
}
