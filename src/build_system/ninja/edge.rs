//! A `build` statement of a Ninja manifest.

use super::scope::{Bindings, ScopeId};
use super::syntax::{canonicalize_path, parse_paths};
use ck_build_profile::profile::StepKind;

/// The fields of an edge that are kept in memory. The other fields are parsed on demand.
#[derive(Debug, Default)]
pub struct EdgeSummary {
    pub rule: String,
    pub output: String,
    pub first_input: Option<String>,
    /// The dyndep file, which declares further inputs and outputs during the build, as for C++20 modules.
    pub dyndep: Option<String>,
    /// `None` until the whole manifest is indexed.
    pub(super) kind: Option<StepKind>,
    pub(super) scope: ScopeId,
    pub(super) file_index: usize,
    pub(super) byte_range: std::ops::Range<u64>,
}

/// A fully parsed `build` statement. All paths are canonical.
#[derive(Debug, Clone, Default)]
pub struct Edge {
    pub rule: String,
    pub outputs: Vec<String>,
    pub implicit_outputs: Vec<String>,
    pub inputs: Vec<String>,
    pub implicit_inputs: Vec<String>,
    pub order_only_inputs: Vec<String>,
    /// The edge's own variables, with their values expanded.
    pub bindings: Bindings,
    pub(crate) scope: ScopeId,
}

impl EdgeSummary {
    pub fn get_kind(&self) -> StepKind {
        self.kind.unwrap_or(StepKind::Custom)
    }

    pub fn is_phony(&self) -> bool {
        self.rule == "phony"
    }
}

impl Edge {
    /// Parses the text after `build`. A `max_inputs` below `usize::MAX` also skips the implicit and order-only inputs.
    pub(super) fn parse(line: &str, max_inputs: usize, get_variable: &mut dyn FnMut(&str) -> String) -> Option<Self> {
        let mut take_paths = |text, limit| {
            let (paths, rest) = parse_paths(text, limit, get_variable);
            (paths.into_iter().map(|path| canonicalize_path(path).into_owned()).collect::<Vec<_>>(), rest)
        };
        let mut edge = Self::default();
        let mut rest;
        (edge.outputs, rest) = take_paths(line, usize::MAX);
        if let Some(remainder) = rest.strip_prefix('|') {
            (edge.implicit_outputs, rest) = take_paths(remainder, usize::MAX);
        }
        let (mut rule, rest) = take_paths(rest.strip_prefix(':')?, 1);
        edge.rule = rule.pop()?;
        let (inputs, mut rest) = take_paths(rest, max_inputs);
        edge.inputs = inputs;
        if max_inputs == usize::MAX {
            if let Some(remainder) = rest.strip_prefix('|').filter(|remainder| !remainder.starts_with(['|', '@'])) {
                (edge.implicit_inputs, rest) = take_paths(remainder, usize::MAX);
            }
            if let Some(remainder) = rest.strip_prefix("||") {
                edge.order_only_inputs = take_paths(remainder, usize::MAX).0;
            }
        }
        Some(edge)
    }

    pub fn get_first_output(&self) -> &str {
        self.outputs.iter().chain(&self.implicit_outputs).next().map_or("", String::as_str)
    }

    pub fn iter_all_inputs(&self) -> impl Iterator<Item = &String> {
        self.inputs.iter().chain(&self.implicit_inputs).chain(&self.order_only_inputs)
    }

    /// Returns the CMake target of a compile edge.
    ///
    /// The object's path can be a hash, and the File API's code model lists no object paths. CMake names the target
    /// in the rule (`CXX_COMPILER__a.2eb_unscanned_Release`) and in an order-only input
    /// (`cmake_object_order_depends_target_a.b_RELEASE`), each with its own suffix, so the name is their common prefix.
    pub fn get_target(&self) -> Option<&str> {
        let rule_suffix = self.rule.split_once("_COMPILER__")?.1;
        let is_in_rule = |name: &&str| {
            let encode_character = |character: char| match character.is_ascii_alphanumeric() || "_-".contains(character)
            {
                true => character.to_string(),
                false => format!(".{:02x}", u32::from(character)),
            };
            rule_suffix.starts_with(&(name.chars().map(encode_character).collect::<String>() + "_"))
        };
        let mut names = self.order_only_inputs.iter().filter_map(|input| input.rsplit_once(ORDER_DEPENDS_PREFIX));
        names.find_map(|(_, name)| {
            std::iter::successors(Some(name), |name| Some(name.rsplit_once('_')?.0)).find(is_in_rule)
        })
    }
}

/// Starts the name of the phony edge that orders a CMake target's compiles after its dependencies.
pub(super) const ORDER_DEPENDS_PREFIX: &str = "cmake_object_order_depends_target_";
