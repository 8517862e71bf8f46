//! Writes a target's batches as CMake commands, and revises them after a rejection.

use super::batches::{Batches, Exclusion, Source};
use crate::advice::clashes::Variant;
use crate::advice::cmake::{CodeWriter, Insertion};
use crate::advice::diagnostics::{find_sources_of_errors, find_sources_of_link_errors};
use crate::advice::fix::{Fix, Rejection, Reviser, RevisionContext};
use crate::document::{format_quantity, quote_code};
use crate::fix::FixKind;
use ck_build_profile::profile::Profile;
use std::collections::BTreeSet;
use std::sync::Arc;

/// The version of CMake that added `UNITY_BUILD_MODE`. An older one would ignore the groups and make its own batches.
const GROUP_MODE_VERSION: (u32, u32) = (3, 18);

#[derive(Debug, Clone)]
pub(super) struct Plan {
    pub target: String,
    pub insertion: Insertion,
    pub batches: Batches,
    /// Arguments for the target's sources that this configuration does not compile, so that no batch gets them.
    pub unbuilt_sources: Vec<String>,
    /// CMake batches no source that it scans for C++20 modules.
    pub disables_module_scan: bool,
    /// Whether `-DCMAKE_UNITY_BUILD=OFF` turns the batches off. False if the project sets that variable itself.
    pub has_switch: bool,
    /// The fix that creates the target, if it is a new object library.
    pub base: Option<Fix>,
}

impl Plan {
    /// Returns the `UNITY_BUILD_BATCH_SIZE` with which CMake makes equivalent batches, if there is one.
    fn find_batch_size(&self) -> Option<usize> {
        let batches = &self.batches;
        let group_count = batches.iter_groups().count();
        let languages = BTreeSet::from_iter(batches.iter_members().map(|index| batches.sources[index].language));
        let list_own_us = || batches.iter_members().map(|index| batches.sources[index].cost.compute_own_us());
        // CMake fills its batches in the order of the sources, whatever their durations.
        let is_uniform = list_own_us().max()? * 4 * group_count as u64 <= list_own_us().sum();
        match batches.is_free_of_clashes() {
            true if group_count == languages.len() => Some(0),
            true if languages.len() == 1 && is_uniform => Some(list_own_us().count().div_ceil(group_count)),
            _ => None,
        }
    }

    /// Returns the arguments for the sources that CMake would batch unless they are marked.
    fn list_skipped_sources(&self, profile: &Profile) -> Vec<String> {
        let (sources, members) = (&self.batches.sources, BTreeSet::from_iter(self.batches.iter_members()));
        let unbatched = (0..sources.len()).filter(|index| !members.contains(index)).map(|index| &sources[index]);
        let skipped = unbatched.filter(|source| {
            source.exclusion != Some(Exclusion::DifferentFlags)
                && sources.iter().filter(|other| other.language == source.language).nth(1).is_some()
        });
        let arguments = skipped.map(|source| self.insertion.format_path(profile, &source.path));
        arguments.chain(self.unbuilt_sources.iter().cloned()).collect()
    }

    pub fn format_code(&self, profile: &Profile) -> String {
        let Self { target, insertion, batches, .. } = self;
        let skipped_sources = self.list_skipped_sources(profile);
        let batch_size = self.find_batch_size().filter(|_| skipped_sources.len() <= batches.iter_members().count());
        let mut conditions =
            insertion.list_conditions(&[target], if batch_size.is_some() { (0, 0) } else { GROUP_MODE_VERSION });
        conditions.extend(self.has_switch.then(|| "NOT DEFINED CMAKE_UNITY_BUILD".into()));
        let mut writer = insertion.create_writer();
        writer.write_comment("Compile the sources together, so that their headers are parsed once.");
        writer.open_condition(&conditions);
        let mode = batch_size.map_or("UNITY_BUILD_MODE GROUP".into(), |size| format!("UNITY_BUILD_BATCH_SIZE {size}"));
        let properties =
            ["UNITY_BUILD ON", &mode, if self.disables_module_scan { "CXX_SCAN_FOR_MODULES OFF" } else { "" }];
        writer.write_list_command("set_target_properties", &format!("{target} PROPERTIES"), &properties, "");
        self.write_source_changes(&mut writer, profile);
        let mut write_property = |sources: &[String], property: &str| {
            let suffix = insertion.format_source_property(target, property);
            writer.write_list_command("set_source_files_properties", "", sources, &suffix);
        };
        if batch_size.is_none() {
            for (group_index, group) in batches.iter_groups().enumerate() {
                let paths = group.iter().map(|&index| insertion.format_path(profile, &batches.sources[index].path));
                write_property(&Vec::from_iter(paths), &format!("UNITY_GROUP {target}_{}", group_index + 1));
            }
        } else if !skipped_sources.is_empty() {
            write_property(&skipped_sources, "SKIP_UNITY_BUILD_INCLUSION ON");
        }
        writer.into_code()
    }

    /// Writes the commands that move definitions to the target, and sources to the start of their batch.
    fn write_source_changes(&self, writer: &mut CodeWriter, profile: &Profile) {
        let target = &self.target;
        let members = Vec::from_iter(self.batches.iter_members().map(|index| &self.batches.sources[index]));
        let format_path = |source: &&Source| self.insertion.format_path(profile, &source.path);
        for source in members.iter().filter(|source| !source.own_definitions.is_empty()) {
            writer.write_comment("A source with its own definitions would be compiled separately.");
            writer
                .write_command("set_property", &format!("SOURCE {} PROPERTY COMPILE_DEFINITIONS", format_path(source)));
            writer.write_list_command(
                "target_compile_definitions",
                &format!("{target} PRIVATE"),
                &source.own_definitions,
                "",
            );
        }
        let first_paths = Vec::from_iter(members.iter().filter(|source| source.is_first).map(format_path));
        if !first_paths.is_empty() {
            writer.write_comment("These sources would get warnings after the declarations of the others.");
            writer.write_command("get_target_property", &format!("unity_sources {target} SOURCES"));
            writer.write_list_command(
                "set_property",
                &format!("TARGET {target} PROPERTY SOURCES"),
                &first_paths,
                "${unity_sources}",
            );
        }
    }

    /// Returns `None` if no batch has two sources.
    pub fn to_fix(&self, profile: &Profile) -> Option<Fix> {
        let batches = &self.batches;
        let unit_keys: Vec<String> =
            batches.iter_members().map(|index| profile.units[batches.sources[index].unit_index].key.clone()).collect();
        let group_count = Some(batches.iter_groups().count()).filter(|&count| count > 0)?;
        let title = format!(
            "Compile {} of the target {} as {}",
            format_quantity(unit_keys.len(), "source"),
            quote_code(&self.target),
            format_quantity(group_count, "unity file")
        );
        let edits = vec![self.insertion.create_edit(&self.format_code(profile))];
        let fix = Fix {
            unit_keys,
            targets: vec![self.target.clone()],
            reviser: Some(Arc::new(self.clone())),
            ..Fix::new(FixKind::UnityBuild, title, batches.estimate_saving_us(), edits)
        };
        let Some(base) = &self.base else { return Some(fix) };
        Some(Fix {
            title: format!("{}. {}", base.title, fix.title).into(),
            estimated_saving_us: base.estimated_saving_us + fix.estimated_saving_us,
            edits: [&base.edits[..], &fix.edits].concat(),
            unit_keys: base.unit_keys.clone(),
            targets: base.targets.clone(),
            ..fix
        })
    }
}

impl Reviser for Plan {
    fn revise_fix(&self, fix: &Fix, rejections: &[Rejection], context: &RevisionContext) -> Option<Fix> {
        let (mut plan, profile) = (self.clone(), context.profile);
        let paths: Vec<&str> = self.batches.sources.iter().map(|source| source.path.as_str()).collect();
        let (mut clashing_pairs, mut rejected) = (BTreeSet::new(), BTreeSet::new());
        for rejection in rejections {
            match rejection {
                Rejection::CompileError { stderr, .. } => {
                    let has_only_warnings = stderr.matches(" error: ").count() == stderr.matches(" [-Werror").count();
                    for indexes in find_sources_of_errors(stderr, &paths) {
                        let (&index, others) = indexes.split_first()?;
                        if has_only_warnings
                            && !self.batches.sources[index].is_first
                            && !self.insertion.is_target_foreign
                        {
                            plan.batches.sources[index].is_first = true;
                            continue;
                        }
                        clashing_pairs.extend(others.iter().map(|&other| (index.min(other), index.max(other))));
                        // After a clash, a source has further errors that only follow from the first.
                        if !clashing_pairs.iter().any(|&(left, right)| [left, right].contains(&index)) {
                            rejected.insert(index);
                        }
                    }
                }
                Rejection::LinkError { stderr } => {
                    rejected.extend(find_sources_of_link_errors(stderr, &paths, context))
                }
                Rejection::Different { source, .. } => rejected.extend(
                    self.batches
                        .sources
                        .iter()
                        .position(|candidate| profile.units[candidate.unit_index].source.as_ref() == Some(source)),
                ),
                Rejection::Slower => return None,
                Rejection::WallTimeRose => {
                    let group_count = self.batches.iter_groups().count();
                    plan.batches = plan.batches.redistribute(group_count + group_count.div_ceil(2));
                }
            }
        }
        for (left, right) in clashing_pairs {
            for index in [left, right] {
                plan.batches.sources[index].claims.insert(format!("{left},{right}"), Variant::Exclusive);
            }
        }
        rejected.into_iter().for_each(|index| plan.batches.sources[index].exclusion = Some(Exclusion::Rejected));
        plan.batches.assign_sources();
        Some(Fix { conflict_groups: fix.conflict_groups.clone(), ..plan.to_fix(profile)? })
    }
}
