//! The targets of a profile, and what their object paths and commands show about them.

use crate::advice::context::Context;
use crate::includes::get_file_name;
use ck_build_profile::profile::{Profile, Root, Step, StepKind, Unit, precedes_output};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum SourceLanguage {
    C,
    Cxx,
    Cuda,
    /// HIP, Objective-C, assembly and Fortran.
    Other,
}

impl SourceLanguage {
    /// Returns CMake's language for `unit`. A C++ source that the project compiles with `-x hip` among its flags is
    /// still C++ for CMake, whose own rules pass `-x` directly before `-c` or after the object path.
    pub fn from_unit(unit: &Unit) -> Self {
        let is_rule_flag = |[before, _, flag, _]: &&[String; 4]| flag == "-x" && precedes_output(before);
        let rule_language = unit.command.array_windows().rfind(is_rule_flag).map(|[.., language]| &**language);
        let source = unit.source.as_deref().unwrap_or(&unit.key);
        match (rule_language, source.rsplit('.').next().unwrap_or_default()) {
            (Some("cu" | "cuda"), _) | (None, "cu") => Self::Cuda,
            (Some("c"), _) | (None, "c") => Self::C,
            (Some("c++" | "c++-header"), _) => Self::Cxx,
            (Some(_), _) | (None, "hip" | "m" | "mm" | "s" | "S" | "asm" | "f" | "F" | "f90" | "F90") => Self::Other,
            (None, _) => Self::Cxx,
        }
    }
}

pub struct Target<'p> {
    /// `None` for traces outside a build directory.
    pub name: Option<&'p str>,
    /// Indexes into the profile's units.
    pub unit_indexes: Vec<usize>,
    pub duration_us: u64,
    /// The step that links the target's own output. `None` for an object library, or without a timeline.
    pub link_step: Option<&'p Step>,
}

/// Returns the targets whose units are all in the profile, longest first.
pub fn list_targets<'p>(context: &Context<'p>) -> Vec<Target<'p>> {
    let mut targets: BTreeMap<Option<&str>, Target> = BTreeMap::new();
    for (unit_index, unit) in context.profile.units.iter().enumerate() {
        let name = unit.target.as_deref();
        let target =
            targets.entry(name).or_insert(Target { name, unit_indexes: Vec::new(), duration_us: 0, link_step: None });
        target.unit_indexes.push(unit_index);
        target.duration_us += unit.compute_duration_us();
    }
    for (name, step) in iter_link_steps(context.profile) {
        targets.entry(Some(name)).and_modify(|target| target.link_step = Some(step));
    }
    for name in context.profile.excluded_unit_targets.values() {
        targets.remove(&Some(name.as_str()));
    }
    let mut targets: Vec<Target> = targets.into_values().collect();
    targets.sort_by_key(|target| Reverse(target.duration_us));
    targets
}

/// Iterates over each link step with its target: the only target whose objects it links, or the one that names it.
fn iter_link_steps(profile: &Profile) -> impl Iterator<Item = (&str, &Step)> {
    let steps = profile.timeline.as_ref().map_or(&[][..], |timeline| &timeline.steps);
    steps.iter().filter(|step| step.kind == StepKind::Link).filter_map(move |step| {
        let inputs = step.dependencies.iter().filter_map(|&index| steps.get(index as usize));
        let units = inputs.filter_map(|input| profile.units.binary_search_by(|unit| unit.key.cmp(&input.output)).ok());
        let names: BTreeSet<&str> = units.filter_map(|index| profile.units[index].target.as_deref()).collect();
        let stem = get_file_name(&step.output).split('.').next()?;
        let is_owner = |name: &&&str| names.len() == 1 || **name == stem || stem.strip_prefix("lib") == Some(**name);
        Some((*names.iter().find(is_owner)?, step))
    })
}

/// Returns the flags that most of `units` have. A source's own flags are added to those of its target, so the fewest
/// flags win a tie.
pub fn find_target_flags<'p>(units: impl Iterator<Item = &'p Unit>) -> Vec<&'p str> {
    let mut unit_counts: BTreeMap<Vec<&str>, usize> = BTreeMap::new();
    units.for_each(|unit| *unit_counts.entry(unit.iter_flags().collect()).or_default() += 1);
    let entry = unit_counts.into_iter().max_by_key(|(flags, unit_count)| (*unit_count, Reverse(flags.len())));
    entry.map(|(flags, _)| flags).unwrap_or_default()
}

impl<'p> Target<'p> {
    pub fn iter_units(&self, context: &Context<'p>) -> impl Iterator<Item = &'p Unit> {
        let units = &context.profile.units;
        self.unit_indexes.iter().map(move |&index| &units[index])
    }

    pub fn is_executable(&self) -> bool {
        self.link_step.is_some_and(|step| {
            !get_file_name(&step.output)
                .split('.')
                .skip(1)
                .any(|suffix| matches!(suffix, "a" | "so" | "dylib" | "dll" | "lib" | "o"))
        })
    }

    /// Returns the directory of the target's `CMakeLists.txt` in the build directory. `None` unless CMake built it.
    pub(super) fn find_binary_directory(&self, context: &Context<'p>) -> Option<&'p str> {
        Some(self.iter_units(context).next()?.key.split_once("CMakeFiles/")?.0.trim_end_matches('/'))
    }

    /// Returns the directory of the target's `CMakeLists.txt`, and its root. CMake names an object after the path of
    /// the source relative to that directory, or relative to the binary directory for a generated source.
    pub(super) fn find_source_directory(&self, context: &Context<'p>) -> Option<(Root, String)> {
        let binary_directory = self.find_binary_directory(context)?;
        let find_from_unit = |unit: &Unit| {
            let relative_path = unit.key.split_once(".dir/")?.1.rsplit_once('.')?.0;
            let path = context.source_reader.find_source_path(unit)?;
            let (root, path) = context.profile.get_path_mapper().split_root(&path)?;
            let directory = format!("/{path}").strip_suffix(&format!("/{relative_path}"))?.trim_matches('/').to_owned();
            (root == Root::Source || directory != binary_directory).then_some((root, directory))
        };
        Some(self.iter_units(context).find_map(find_from_unit).unwrap_or((Root::Source, binary_directory.to_owned())))
    }
}
