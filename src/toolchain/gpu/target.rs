//! Parses lists of GPU targets as users write them.

use crate::system::error::UsageError;
use regex::Regex;
use std::sync::LazyLock;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct GpuTargets {
    /// Each includes its features, as in `gfx90a:xnack-`.
    pub rocm: Vec<String>,
    /// In CMake's spelling: `90`, `90-real`, `all`.
    pub cuda: Vec<String>,
}

impl GpuTargets {
    /// `origin` names the flag or variable that holds `list`, for error messages.
    pub fn parse(list: &str, origin: &str) -> Result<Self, UsageError> {
        let mut targets = Self::default();
        for name in list.split([';', ',', ' ']).filter(|name| !name.is_empty()) {
            if !targets.add_target(name) {
                return Err(UsageError(format!(
                    "`{name}` in {origin} is not a GPU target; write it like gfx942, gfx90a:xnack- or 90"
                )));
            }
        }
        if targets == Self::default() {
            return Err(UsageError(format!("{origin} names no GPU target; write one like gfx942 or 90")));
        }
        let find_variant_with_features = |base_name: &String| {
            targets
                .rocm
                .iter()
                .find(|variant| variant.strip_prefix(base_name).is_some_and(|rest| rest.starts_with(':')))
        };
        if let Some((base_name, variant)) =
            targets.rocm.iter().find_map(|base_name| Some((base_name, find_variant_with_features(base_name)?)))
        {
            return Err(UsageError(format!(
                "clang cannot build for both {base_name} and {variant}, in {origin}; give the feature to both"
            )));
        }
        Ok(targets)
    }

    /// Adds the target `name` unless it is already listed. Returns false if `name` is not a GPU target.
    pub(super) fn add_target(&mut self, name: &str) -> bool {
        static TARGET: LazyLock<Regex> = LazyLock::new(|| {
            let rocm = r"gfx[0-9a-f]{1,4}(?:-[0-9a-z]+)*(?::[a-z-]+[+-])*|amdgcnspirv";
            let cuda = r"(?:sm_|compute_)?(\d{1,2}\.?\d[af]?(?:-real|-virtual)?|all|all-major|all-major-[a-z]+|native)";
            Regex::new(&format!("^(?:{rocm}|{cuda})$")).expect("a valid pattern")
        });
        let Some(captures) = TARGET.captures(name) else { return false };
        let (list, target) = match captures.get(1) {
            Some(cuda) => (&mut self.cuda, cuda.as_str().replace('.', "")),
            None => (&mut self.rocm, name.to_owned()),
        };
        if !list.contains(&target) {
            list.push(target);
        }
        true
    }
}

impl std::fmt::Display for GpuTargets {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let cuda = self
            .cuda
            .iter()
            .map(|name| if name.starts_with(char::is_numeric) { format!("sm_{name}") } else { name.clone() });
        formatter.write_str(&self.rocm.iter().cloned().chain(cuda).collect::<Vec<_>>().join(", "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_rocm_features_and_converts_cuda_names_for_cmake() {
        let targets =
            GpuTargets::parse("gfx942:sramecc+:xnack-;gfx10-3-generic, sm_90a 8.9;100-real", "--gpu").unwrap();
        assert_eq!(targets.rocm, ["gfx942:sramecc+:xnack-", "gfx10-3-generic"]);
        assert_eq!(targets.cuda, ["90a", "89", "100-real"]);
    }

    #[test]
    fn rejects_invalid_target_lists() {
        for (list, message) in [("mi300", "not a GPU target"), (";", "names no"), ("gfx90a;gfx90a:xnack-", "both")] {
            assert!(GpuTargets::parse(list, "--gpu").unwrap_err().0.contains(message), "{list}");
        }
    }
}
