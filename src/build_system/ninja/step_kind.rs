//! Decides whether an edge is a compile, a link or a custom step.

use super::edge::EdgeSummary;
use super::graph::{EdgeId, Graph};
use crate::toolchain::compiler::is_source;
use anyhow::Result;
use ck_build_profile::profile::StepKind;
use regex::Regex;
use std::sync::LazyLock;

/// The languages whose compiles are units, as CMake's rule names spell them.
const LANGUAGES: [&str; 6] = ["C", "CXX", "HIP", "CUDA", "OBJC", "OBJCXX"];

impl Graph {
    /// Sets the kind of every edge. The rule names of CMake and Meson decide it, so that their custom commands stay
    /// custom steps. In any other manifest, the edge's files and command decide it.
    pub(super) fn classify_edges(&mut self) -> Result<()> {
        let has_known_rules = self.summaries.iter().any(|summary| is_cmake_or_meson_rule(&summary.rule));
        for index in 0..self.summaries.len() {
            self.summaries[index].kind = Some(match has_known_rules {
                true => classify_rule_name(&self.summaries[index].rule),
                false => self.classify_by_files(EdgeId(index))?,
            });
        }
        Ok(())
    }

    fn classify_by_files(&self, id: EdgeId) -> Result<StepKind> {
        static LINKER: LazyLock<Regex> = LazyLock::new(|| {
            let drivers = r"(amd)?clang(\+\+)?|hipcc|nvcc|gcc|g\+\+|c\+\+|cc|icp?x|mpic(c|xx|\+\+)";
            let tools = r"ld(64)?(\.\w+)?|mold|link|ar|lib(tool)?";
            Regex::new(&format!(r#"(^|[\s/\\"'])([\w.]+-)*({drivers}|{tools})(-[\d.]+)?(\.exe)?["']?\s"#))
                .expect("a valid pattern")
        });
        let summary @ EdgeSummary { output, first_input, .. } = self.get_summary(id);
        let Some(input) = first_input.as_ref().filter(|_| !summary.is_phony()) else { return Ok(StepKind::Custom) };
        if is_source(input) && is_compiler_output(output) {
            return Ok(StepKind::Compile);
        }
        let is_link = (is_compiler_output(input) || is_library(input))
            && get_extension(output) != "stamp"
            && LINKER.is_match(&self.evaluate_variable(&self.parse_edge(id)?, "command"));
        Ok(if is_link { StepKind::Link } else { StepKind::Custom })
    }
}

fn is_cmake_or_meson_rule(rule: &str) -> bool {
    matches!(rule, "RERUN_CMAKE" | "REGENERATE_BUILD") || classify_rule_name(rule) == StepKind::Compile
}

fn classify_rule_name(rule: &str) -> StepKind {
    match rule.split_once("_COMPILER").or_else(|| rule.split_once("_PCH")) {
        Some((language, _)) if LANGUAGES.contains(&&*language.to_uppercase().replace("CPP", "CXX")) => {
            StepKind::Compile
        }
        _ if rule.contains("_LINKER") => StepKind::Link,
        _ => StepKind::Custom,
    }
}

/// Classifies a step of which only the `output` is known. An output without an extension is an executable, except for
/// CMake's custom targets.
pub fn classify_output(output: &str) -> StepKind {
    let is_executable = || matches!(get_extension(output), "" | "exe") && !output.contains("CMakeFiles/");
    match () {
        () if is_compiler_output(output) => StepKind::Compile,
        () if is_library(output) || is_executable() => StepKind::Link,
        () => StepKind::Custom,
    }
}

fn is_compiler_output(path: &str) -> bool {
    matches!(get_extension(path), "o" | "obj" | "pch" | "gch" | "pcm")
}

fn is_library(path: &str) -> bool {
    let unversioned_path = path.trim_end_matches(|character: char| character.is_ascii_digit() || character == '.');
    matches!(get_extension(unversioned_path), "a" | "so" | "lib" | "dll" | "dylib")
}

fn get_extension(path: &str) -> &str {
    path.rsplit('/').next().and_then(|name| name.rsplit_once('.')).map_or("", |(_, extension)| extension)
}
