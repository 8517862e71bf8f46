//! A slice: the options of one report, such as its filter, timing and sort order.

use super::filter::{Filter, Selection};
use super::pattern::Pattern;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Timing {
    Inclusive,
    Exclusive,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Sort {
    Total,
    Avg,
    AvgRootTu,
    Max,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum ExclusiveScope {
    Auto,
    All,
    SameFilter,
}

serde_plain::derive_display_from_serialize!(Timing);
serde_plain::derive_display_from_serialize!(Sort);
serde_plain::derive_display_from_serialize!(ExclusiveScope);

#[derive(Debug, Clone)]
pub struct Slice {
    pub id: String,
    pub title: String,
    /// The filter as the user wrote it.
    pub filter_text: String,
    pub filter: Filter,
    pub scope: Option<Pattern>,
    pub exclusive_scope: ExclusiveScope,
    pub timing: Timing,
    pub sort: Sort,
    pub top: usize,
    pub threshold_s: f64,
    pub tag: Option<String>,
    pub children: Vec<Slice>,
}

impl Slice {
    /// Parses a scope filter. An empty `text` disables the filter.
    pub fn parse_scope(text: &str) -> Result<Option<Pattern>, String> {
        (!text.is_empty()).then(|| Pattern::new(text)).transpose()
    }

    /// Returns `exclusive_scope` with `Auto` replaced by the default for the filter.
    pub fn resolve_exclusive_scope(&self) -> ExclusiveScope {
        match self.exclusive_scope {
            ExclusiveScope::Auto if self.filter.is_header_filter() => ExclusiveScope::SameFilter,
            ExclusiveScope::Auto => ExclusiveScope::All,
            explicit_scope => explicit_scope,
        }
    }

    pub fn to_selection(&self) -> Selection {
        let subtracts_only_selected = self.resolve_exclusive_scope() == ExclusiveScope::SameFilter;
        Selection { filter: self.filter.clone(), scope: self.scope.clone(), subtracts_only_selected }
    }

    /// Returns `slices` and their descendants in preorder.
    pub fn flatten_tree(slices: &[Self]) -> Vec<&Self> {
        slices.iter().flat_map(|slice| [slice].into_iter().chain(Self::flatten_tree(&slice.children))).collect()
    }
}
