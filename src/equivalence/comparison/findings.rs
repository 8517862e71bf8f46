//! Collects the first difference of each unit.

use crate::equivalence::output::resolve_path;
use crate::equivalence::snapshot::Unit;
use crate::equivalence::verdict::Difference;
use std::collections::BTreeMap;

/// Names of template-heavy code reach megabytes.
const MAX_NAME_LENGTH: usize = 160;

/// A demangled symbol, and a clause that says how it differs.
#[derive(Clone)]
pub struct Finding {
    pub symbol: String,
    pub reason: String,
}

impl Finding {
    /// `format_reason` receives the quoted name of `symbol`.
    pub fn new(symbol: String, format_reason: impl FnOnce(String) -> String) -> Self {
        Self { reason: format_reason(quote_name(&symbol)), symbol }
    }

    pub fn from_reason(reason: String) -> Self {
        Self { symbol: String::new(), reason }
    }
}

pub fn quote_name(name: &str) -> String {
    format!("`{}`", ck_build_profile::symbol::shorten_name(name, MAX_NAME_LENGTH, ""))
}

/// Keyed by the path of an object or a linked output.
#[derive(Default)]
pub struct Findings(BTreeMap<String, Difference>);

impl Findings {
    pub fn add(&mut self, unit: &Unit, Finding { symbol, reason }: Finding) {
        self.0.entry(unit.object_path.clone()).or_insert_with(|| {
            let source = resolve_path(&unit.compile.directory, &unit.compile.source);
            Difference { source, object: unit.compile.object.clone(), symbol, reason }
        });
    }

    /// Adds a difference in the command that links the output at `path`.
    pub fn add_for_output(&mut self, path: &str, reason: String) {
        let source = path.rsplit('/').next().unwrap_or(path).to_owned();
        self.0.insert(path.to_owned(), Difference { source, object: path.to_owned(), symbol: String::new(), reason });
    }

    pub fn contains(&self, unit: &Unit) -> bool {
        self.0.contains_key(&unit.object_path)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds the findings of a pass for `arch`, which is `None` for the host.
    pub fn merge(&mut self, other: Self, arch: Option<&str>) {
        for (object_path, mut difference) in other.0 {
            difference.reason.extend(arch.map(|arch| format!(" on {arch}")));
            self.0.entry(object_path).or_insert(difference);
        }
    }

    pub fn into_differences(self) -> Vec<Difference> {
        let mut differences: Vec<_> = self.0.into_values().collect();
        differences.sort_by(|left, right| left.source.cmp(&right.source));
        differences
    }
}
