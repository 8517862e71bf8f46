//! Determines which targets and units can use a precompiled header.

use crate::advice::clashes::{SourceSyntax, changes_macro, collect_claims, configures_headers, is_standard_macro};
use crate::advice::cmake::{SourceLanguage, Target};
use crate::advice::context::Context;
use crate::syntax::{Directive, list_directives};
use crate::toolchain::compiler::CompileCommand;
use ck_build_profile::profile::{HOST, Unit, UntracedReason};
use std::collections::BTreeMap;

/// Why a unit must not use the precompiled header.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum SkipReason {
    GpuCode,
    DifferentFlags,
    ConfiguresHeaders,
    NameClash,
    /// `optimize` found that the unit does not compile with the header, or changes its meaning.
    Rejected,
}

impl SkipReason {
    pub fn to_text(self) -> &'static str {
        match self {
            Self::GpuCode => "contain GPU code",
            Self::DifferentFlags => "have different compiler flags",
            Self::ConfiguresHeaders => "define a macro for a header",
            Self::NameClash => "do not include all of these headers, and have names that clash with them",
            Self::Rejected => "fail with it",
        }
    }
}

/// Returns the precompiled header that `unit` already uses.
pub(super) fn find_existing_header(unit: &Unit) -> Option<&str> {
    let cmake_header = unit.iter_flags().find(|flag| flag.contains("/cmake_pch.h"));
    cmake_header
        .or_else(|| unit.iter_flags().skip_while(|&flag| flag != "-include-pch").find(|flag| !flag.starts_with('-')))
}

/// Returns the units of `target` that a precompiled header for C++ would apply to. The result is empty if `target` has
/// a precompiled header that CMake cannot extend.
pub(super) fn list_cxx_units(context: &Context, target: &Target) -> Vec<usize> {
    let units = &context.profile.units;
    let mut indexes = target.unit_indexes.clone();
    indexes.retain(|&index| {
        SourceLanguage::from_unit(&units[index]) == SourceLanguage::Cxx && !units[index].key.contains("/cmake_pch")
    });
    if let Some(header) = indexes.iter().find_map(|&index| find_existing_header(&units[index])) {
        // `REUSE_FROM` shares one precompiled header between targets.
        let is_shared = units
            .iter()
            .any(|unit| unit.target.as_deref() != target.name && find_existing_header(unit) == Some(header));
        let is_extensible = !is_shared && target.name.is_some_and(|name| header.contains(&format!("/{name}.dir/")));
        indexes.retain(|&index| is_extensible && find_existing_header(&units[index]).is_some());
    }
    indexes
}

/// Neither clang nor nvcc supports precompiled headers for a unit with device passes. CMake would still apply one to
/// GPU code in a C++ source file.
pub(super) fn has_gpu_code(unit: &Unit) -> bool {
    unit.passes.iter().any(|pass| pass.arch != HOST)
        || unit.untraced_reason == Some(UntracedReason::DevicePassesMissing)
        || CompileCommand::from(unit).has_device_code()
}

/// `target_flags` are the flags with which the precompiled header is built. `text` is the source of `unit`.
pub(super) fn find_skip_reason(unit: &Unit, target_flags: &[&str], text: &[u8]) -> Option<SkipReason> {
    if has_gpu_code(unit) {
        Some(SkipReason::GpuCode)
    } else if unit.iter_flags().ne(target_flags.iter().copied()) {
        Some(SkipReason::DifferentFlags)
    } else {
        configures_headers(text, &list_directives(text)).then_some(SkipReason::ConfiguresHeaders)
    }
}

/// Whether the file `path` defines or undefines `NDEBUG` or a reserved name, which configure the standard library.
pub(super) fn configures_standard_library(context: &Context, path: &str) -> bool {
    let text = context.source_reader.read_file(path).unwrap_or_default();
    list_directives(&text)
        .iter()
        .filter(|directive| changes_macro(directive))
        .filter_map(Directive::get_macro_name)
        .any(is_standard_macro)
}

/// Whether a name or a macro of `source_text` clashes with one of `headers`.
pub(super) fn clashes_with_headers<'h>(source_text: &[u8], headers: impl Iterator<Item = &'h SourceSyntax>) -> bool {
    let mut headers = headers.peekable();
    headers.peek().is_some() && {
        let source = SourceSyntax::parse(source_text);
        headers.any(|header| !collect_claims(&[&source, header])[0].is_empty())
    }
}

/// Returns the groups of executables whose units all have the same flags, and can therefore share a precompiled header.
/// Libraries are omitted, because sharing adds a dependency between targets that could form a cycle.
pub(super) fn group_executables<'t, 'p>(context: &Context<'p>, targets: &'t [Target<'p>]) -> Vec<Vec<&'t Target<'p>>> {
    let mut targets_by_flags: BTreeMap<Vec<&str>, Vec<&Target>> = BTreeMap::new();
    for target in targets.iter().filter(|target| target.is_executable()) {
        let flags: Vec<&str> = target.iter_units(context).take(1).flat_map(Unit::iter_flags).collect();
        let is_eligible = |unit: &Unit| {
            SourceLanguage::from_unit(unit) == SourceLanguage::Cxx
                && find_existing_header(unit).is_none()
                && find_skip_reason(unit, &flags, &[]).is_none()
        };
        if target.iter_units(context).all(is_eligible) {
            targets_by_flags.entry(flags).or_default().push(target);
        }
    }
    let mut groups: Vec<Vec<&Target>> = targets_by_flags.into_values().filter(|group| group.len() > 1).collect();
    groups.sort_by_key(|group| std::cmp::Reverse(group.iter().map(|target| target.duration_us).sum::<u64>()));
    groups
}
