//! The `[budgets]` table: limits that fail a run, and the smallest change that a comparison reports.

use super::quantity::{Bytes, Microseconds, Threshold};
use globset::{Glob, GlobMatcher};
use serde::Deserialize;
use std::collections::BTreeMap;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Budgets {
    pub threshold: Option<Threshold>,
    /// The limits of every translation unit.
    unit: Limits,
    /// The limits of every target.
    target: Limits,
    /// Limits by source file glob.
    pub(super) units: GlobLimits,
    /// Limits by target name glob.
    pub(super) targets: GlobLimits,
}

#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub time: Option<Microseconds>,
    pub memory: Option<Bytes>,
    pub instantiations: Option<u64>,
    /// The machine code of all GPU kernels, summed over architectures.
    pub code_size: Option<Bytes>,
    /// The machine code of any one GPU kernel for one architecture.
    pub kernel_size: Option<Bytes>,
}

impl Budgets {
    pub fn get_unit_limits(&self, source: &str) -> Limits {
        self.units.resolve_limits(source, self.unit)
    }

    pub fn get_target_limits(&self, target: &str) -> Limits {
        self.targets.resolve_limits(target, self.target)
    }
}

/// Limits by glob, in ascending order of the glob's literal character count.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(try_from = "BTreeMap<String, Limits>")]
pub(super) struct GlobLimits(Vec<(GlobMatcher, Limits)>);

impl GlobLimits {
    pub(super) fn list_globs(&self) -> Vec<&GlobMatcher> {
        self.0.iter().map(|(glob, _)| glob).collect()
    }

    /// Returns each limit from the most specific glob that matches `name` and sets it, or else from `defaults`.
    fn resolve_limits(&self, name: &str, defaults: Limits) -> Limits {
        self.0.iter().filter(|(glob, _)| glob.is_match(name)).fold(defaults, |inherited, (_, limits)| Limits {
            time: limits.time.or(inherited.time),
            memory: limits.memory.or(inherited.memory),
            instantiations: limits.instantiations.or(inherited.instantiations),
            code_size: limits.code_size.or(inherited.code_size),
            kernel_size: limits.kernel_size.or(inherited.kernel_size),
        })
    }
}

impl TryFrom<BTreeMap<String, Limits>> for GlobLimits {
    type Error = globset::Error;
    fn try_from(table: BTreeMap<String, Limits>) -> Result<Self, Self::Error> {
        let compile_glob = |(text, limits): (String, Limits)| {
            Ok((Glob::new(text.trim().replace('\\', "/").trim_start_matches("./"))?.compile_matcher(), limits))
        };
        let mut globs = table.into_iter().map(compile_glob).collect::<Result<Vec<_>, Self::Error>>()?;
        globs.sort_by_key(|(glob, _)| glob.glob().glob().replace(['*', '?'], "").len());
        Ok(Self(globs))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn most_specific_glob_takes_precedence() {
        let text =
            "unit = { time = '1s', memory = '1K' }\nunits.'src/*' = { time = '2s' }\nunits.'src/a.cpp'.time = '3s'";
        let budgets: Budgets = toml::from_str(text).unwrap();
        let get_limit_seconds = |source| budgets.get_unit_limits(source).time.unwrap().0 / 1_000_000;
        assert_eq!(["b.cpp", "src/x/b.cpp", "src/a.cpp"].map(get_limit_seconds), [1, 2, 3]);
        assert_eq!(budgets.get_unit_limits("src/a.cpp").memory, Some(Bytes(1024)));
    }
}
