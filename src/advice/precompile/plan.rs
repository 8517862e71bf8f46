//! Writes a precompiled header as CMake commands, and revises it after a rejection.

use super::cost::Estimate;
use super::eligibility::SkipReason;
use super::selection::SelectedHeader;
use crate::advice::cmake::{Insertion, quote_argument};
use crate::advice::fix::{Fix, Rejection, Reviser, RevisionContext};
use crate::document::{format_quantity, quote_code};
use crate::fix::FixKind;
use ck_build_profile::profile::{Profile, Unit};
use std::sync::Arc;

/// The version of CMake that added `target_precompile_headers`.
const PRECOMPILE_VERSION: (u32, u32) = (3, 16);
/// If more than this percentage of the units fail, the cause is a header and not those units.
const MAX_REJECTED_PERCENT: usize = 25;

#[derive(Debug, Clone)]
pub(super) struct Member {
    pub unit_index: usize,
    /// As the compiler saw it.
    pub path: String,
    pub skip_reason: Option<SkipReason>,
}

#[derive(Debug, Clone)]
pub(super) struct Plan {
    /// The first builds the header, and the others reuse it. Empty for traces outside a build directory.
    pub targets: Vec<String>,
    pub insertion: Option<Insertion>,
    pub headers: Vec<SelectedHeader>,
    pub members: Vec<Member>,
    pub estimate: Estimate,
    /// Whether the header must be restricted to the C++ sources.
    pub has_other_languages: bool,
    /// The plan with only standard headers.
    pub fallback: Option<Box<Plan>>,
}

impl Plan {
    /// Returns the targets that use the header. A skipped source removes its target from a shared header.
    pub fn list_targets(&self, profile: &Profile) -> Vec<&str> {
        let skipped_members =
            self.members.iter().filter(|member| member.skip_reason.is_some() && self.targets.len() > 1);
        let skipped_targets =
            Vec::from_iter(skipped_members.filter_map(|member| profile.units[member.unit_index].target.as_ref()));
        self.targets.iter().filter(|target| !skipped_targets.contains(target)).map(String::as_str).collect()
    }

    /// Returns the indexes of the units that use the header.
    pub fn list_users(&self, profile: &Profile) -> Vec<usize> {
        let targets = self.list_targets(profile);
        let is_user = |member: &&Member| {
            member.skip_reason.is_none()
                && profile.units[member.unit_index].target.as_deref().is_none_or(|name| targets.contains(&name))
        };
        self.members.iter().filter(is_user).map(|member| member.unit_index).collect()
    }

    pub fn estimate_saving_us(&self, profile: &Profile) -> u64 {
        self.estimate.estimate_saving_us(self.list_users(profile).into_iter().map(|index| &profile.units[index]))
    }

    pub fn format_title(&self, profile: &Profile) -> String {
        let headers = format_quantity(self.headers.len(), "header");
        match &self.list_targets(profile)[..] {
            [] => format!("Precompile {headers}"),
            [target] => format!("Precompile {headers} for the target {}", quote_code(target)),
            [target, others @ ..] => {
                format!(
                    "Precompile {headers} for {} and {}",
                    quote_code(target),
                    format_quantity(others.len(), "other target")
                )
            }
        }
    }

    fn format_path(&self, profile: &Profile, path: &str) -> String {
        let format_without_script = || quote_argument("", profile.get_path_mapper().to_source_relative(path));
        self.insertion.as_ref().map_or_else(format_without_script, |insertion| insertion.format_path(profile, path))
    }

    fn format_header(&self, profile: &Profile, header: &SelectedHeader) -> String {
        let path = self.format_path(profile, profile.get_name(header.id));
        let (name, path) = (header.include_name.as_ref(), &path[1..path.len() - 1]);
        match (self.has_other_languages, name) {
            (false, Some(name)) => format!("<{name}>"),
            (false, None) => format!("\"{path}\""),
            (true, Some(name)) => format!("\"$<$<COMPILE_LANGUAGE:CXX>:<{name}$<ANGLE-R>>\""),
            // CMake resolves a relative path only outside a generator expression.
            (true, None) => {
                let prefix = if path.starts_with(['/', '$']) { "" } else { "${CMAKE_CURRENT_SOURCE_DIR}/" };
                format!("\"$<$<COMPILE_LANGUAGE:CXX>:{prefix}{path}>\"")
            }
        }
    }

    pub fn format_code(&self, profile: &Profile) -> String {
        let targets = self.list_targets(profile);
        let (&owner, reusers) = targets.split_first().unwrap_or((&"TARGET", &[]));
        let mut writer = self.insertion.as_ref().map(Insertion::create_writer).unwrap_or_default();
        writer.write_comment("Parse the common headers once.");
        if let Some(insertion) = &self.insertion {
            writer.open_condition(&insertion.list_conditions(&[owner], PRECOMPILE_VERSION));
        }
        let headers: Vec<String> = self.headers.iter().map(|header| self.format_header(profile, header)).collect();
        writer.write_list_command("target_precompile_headers", &format!("{owner} PRIVATE"), &headers, "");
        let skipped_members = self.members.iter().filter(|member| member.skip_reason.is_some());
        let skipped_paths: Vec<String> =
            skipped_members.map(|member| self.format_path(profile, &member.path)).collect();
        if !reusers.is_empty() {
            writer.open_loop("pch_target", reusers);
            writer.open_condition(&["TARGET ${pch_target}".into()]);
            writer.write_command("target_precompile_headers", &format!("${{pch_target}} REUSE_FROM {owner}"));
        } else if !skipped_paths.is_empty() && self.targets.len() <= 1 {
            let property = "SKIP_PRECOMPILE_HEADERS ON";
            let suffix = self.insertion.as_ref().map(|insertion| insertion.format_source_property(owner, property));
            let suffix = suffix.unwrap_or_else(|| format!("PROPERTIES {property}"));
            writer.write_list_command("set_source_files_properties", "", &skipped_paths, &suffix);
        }
        writer.into_code()
    }

    /// Returns `None` if the project has no CMake file to edit, or if the header saves nothing.
    pub fn to_fix(&self, profile: &Profile) -> Option<Fix> {
        let saving_us = Some(self.estimate_saving_us(profile)).filter(|&saving_us| saving_us > 0)?;
        let edits = vec![self.insertion.as_ref()?.create_edit(&self.format_code(profile))];
        Some(Fix {
            unit_keys: self.list_users(profile).into_iter().map(|index| profile.units[index].key.clone()).collect(),
            targets: self.list_targets(profile).into_iter().map(String::from).collect(),
            reviser: Some(Arc::new(self.clone())),
            ..Fix::new(FixKind::PrecompiledHeader, self.format_title(profile), saving_us, edits)
        })
    }
}

impl Reviser for Plan {
    fn revise_fix(&self, fix: &Fix, rejections: &[Rejection], context: &RevisionContext) -> Option<Fix> {
        let mut plan = self.clone();
        let (mut rejected_count, mut is_header_rejected) = (0, false);
        for rejection in rejections {
            let (Rejection::CompileError { source, .. } | Rejection::Different { source, .. }) = rejection else {
                is_header_rejected = true;
                continue;
            };
            let has_source = |unit: &Unit| unit.source.as_ref() == Some(source);
            let members =
                plan.members.iter_mut().filter(|member| has_source(&context.profile.units[member.unit_index]));
            let member_count = members.map(|member| member.skip_reason = Some(SkipReason::Rejected)).count();
            rejected_count += member_count;
            is_header_rejected |= member_count == 0;
        }
        if rejections.iter().any(|rejection| matches!(rejection, Rejection::Slower | Rejection::WallTimeRose)) {
            return None;
        }
        let has_many_failures = rejected_count > 1 && rejected_count * 100 > self.members.len() * MAX_REJECTED_PERCENT;
        if let Some(fallback) = self.fallback.as_deref().filter(|_| is_header_rejected || has_many_failures) {
            plan = fallback.clone();
        }
        Some(Fix { conflict_groups: fix.conflict_groups.clone(), ..plan.to_fix(context.profile)? })
    }
}
