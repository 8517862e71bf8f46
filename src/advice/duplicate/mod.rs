//! Detects sources that several targets compile alike, and plans to compile them once.

mod edit;
mod groups;

use super::cmake::{CmakeProject, Insertion, Target, attach_code};
use super::context::Context;
use super::fix::Fix;
use super::item::{Advice, AdviceKind};
use super::saving::Saving;
use crate::document::{format_duration, format_list, format_quantity, quote_code};
use crate::fix::FixKind;
use crate::includes::get_file_name;
use anyhow::Result;
use ck_build_profile::profile::Unit;
use edit::{Consumer, Sharing};
use groups::Group;
use std::collections::BTreeSet;

pub(super) struct DuplicateAdvice<'p> {
    pub item: Advice,
    /// The targets that lose over a quarter of their work, so that their other fixes lose much of their saving.
    pub reduced_targets: Vec<&'p str>,
    pub new_library: Option<NewLibrary>,
}

/// An object library that `fix` creates.
pub(super) struct NewLibrary {
    pub name: String,
    /// The units that are compiled like the library's sources.
    pub unit_indexes: Vec<usize>,
    /// After the library's definition.
    pub insertion: Insertion,
    pub fix: Fix,
}

pub(super) fn generate_advice<'c>(
    context: &'c Context<'c>,
    cmake: &CmakeProject<'c>,
    targets: &[Target<'c>],
) -> Result<Vec<DuplicateAdvice<'c>>> {
    let mut used_names: BTreeSet<String> = targets.iter().filter_map(|target| target.name.map(String::from)).collect();
    let groups = groups::find_groups(context, targets)?;
    Ok(groups.iter().filter_map(|group| create_advice(context, cmake, targets, group, &mut used_names)).collect())
}

/// One target's copy of the shared sources.
struct Copy<'t, 'p> {
    target: &'t Target<'p>,
    name: &'p str,
    unit_indexes: Vec<usize>,
    is_object_library: bool,
}

impl Copy<'_, '_> {
    fn can_provide(&self) -> bool {
        self.unit_indexes.len() == self.target.unit_indexes.len()
            && (self.is_object_library || !self.target.is_executable())
    }
}

fn create_advice<'c>(
    context: &'c Context<'c>,
    cmake: &CmakeProject<'c>,
    targets: &[Target<'c>],
    group: &Group,
    used_names: &mut BTreeSet<String>,
) -> Option<DuplicateAdvice<'c>> {
    let (profile, units) = (context.profile, &context.profile.units);
    let create_copy = |(position, &target_index): (usize, &usize)| {
        let target = &targets[target_index];
        let (name, insertion) = (target.name?, cmake.locate_targets(&[target])?);
        let definition = insertion.script.iter_executed_commands().find(|command| command.defines_target(name));
        let is_object_library = definition.map_or(target.link_step.is_none(), |command| command.has_value("OBJECT"));
        let unit_indexes = group.unit_indexes.iter().map(|indexes| indexes[position]).collect();
        Some(Copy { target, name, unit_indexes, is_object_library })
    };
    let mut copies: Vec<Copy> = group.target_indexes.iter().enumerate().filter_map(create_copy).collect();
    // The first copy stays. An object library cannot pass on another library's objects, so it cannot be a consumer.
    copies.sort_by_key(|copy| {
        (!copy.can_provide(), !(copy.is_object_library && copy.can_provide()), copy.is_object_library, copy.name)
    });
    let first_name = copies.first()?.name;
    copies.retain(|copy| !copy.is_object_library || (copy.name == first_name && copy.can_provide()));
    let [first, removed @ ..] = &copies[..] else { return None };
    let find_path = |&index: &usize| context.source_reader.find_source_path(&units[index]);
    let source_paths: Vec<String> = first.unit_indexes.iter().map(find_path).collect::<Option<_>>()?;
    let consumer_copies = if first.can_provide() { removed } else { &copies };
    let create_consumer = |copy: &Copy<'_, 'c>| {
        let own_indexes = copy.target.unit_indexes.iter().filter(|index| !copy.unit_indexes.contains(index));
        let own_sources: Vec<String> = own_indexes.filter_map(|&index| units[index].source.clone()).collect();
        // The edit can identify a source by its file name.
        let is_ambiguous = |own: &String| source_paths.iter().any(|path| get_file_name(path) == get_file_name(own));
        (!own_sources.iter().any(is_ambiguous)).then_some(Consumer { name: copy.name, own_sources })
    };
    let consumers: Vec<Consumer> = consumer_copies.iter().map(create_consumer).collect::<Option<_>>()?;
    let insertion =
        cmake.locate_targets(&Vec::from_iter(copies.iter().map(|copy| copy.target))).filter(|_| !removed.is_empty())?;
    let insertion: Insertion =
        insertion.skip_commands(|command| copies.iter().any(|copy| command.lists_sources(copy.name)));
    let sharing = Sharing {
        provider: if first.can_provide() {
            first.name.to_owned()
        } else {
            create_library_name(first.name, &source_paths, used_names)
        },
        model: (!first.can_provide()).then_some(first.name),
        source_arguments: source_paths.iter().map(|path| insertion.format_path(profile, path)).collect(),
        is_position_independent: units[first.unit_indexes[0]].iter_flags().any(|flag| flag == "-fPIC"),
        consumers,
        source_paths,
        insertion,
    };
    let sum_duration_us =
        |copy: &Copy| copy.unit_indexes.iter().map(|&index| units[index].compute_duration_us()).sum::<u64>();
    let reduced_copies = consumer_copies.iter().filter(|copy| sum_duration_us(copy) * 4 > copy.target.duration_us);
    let item = create_item(context, &copies, &sharing);
    let new_library = sharing.model.and(item.fix.clone()).map(|fix| NewLibrary {
        name: sharing.provider,
        unit_indexes: first.unit_indexes.clone(),
        insertion: sharing.insertion,
        fix,
    });
    Some(DuplicateAdvice { item, reduced_targets: reduced_copies.map(|copy| copy.name).collect(), new_library })
}

/// Returns a name for a new object library that is not in `used_names`, and adds it there.
fn create_library_name(model: &str, source_paths: &[String], used_names: &mut BTreeSet<String>) -> String {
    let stem = match source_paths {
        [path] => get_file_name(path).split('.').next().unwrap_or(model),
        _ => model,
    };
    let stem = stem.replace(|character: char| !character.is_ascii_alphanumeric() && character != '-', "_");
    let mut names =
        [format!("{stem}_objects")].into_iter().chain((2..).map(|number| format!("{stem}_objects_{number}")));
    names.find(|name| used_names.insert(name.clone())).expect("the sequence is infinite")
}

fn create_item(context: &Context, copies: &[Copy], sharing: &Sharing) -> Advice {
    let units = &context.profile.units;
    let mut unit_savings_us = vec![0; units.len()];
    for &index in copies[1..].iter().flat_map(|copy| &copy.unit_indexes) {
        unit_savings_us[index] = units[index].compute_duration_us();
    }
    let compile_us = unit_savings_us.iter().sum();
    let wall_us = context.schedule.as_ref().map(|schedule| schedule.compute_saving_us(&unit_savings_us));
    let sources = format_quantity(sharing.source_paths.len(), "source");
    let title =
        format!("Compile {sources} once, in {}, instead of {} times", quote_code(&sharing.provider), copies.len());
    let evidence = vec![format!(
        "The targets {} compile {} with equivalent flags. The repeated compiles take {}.",
        format_list(copies.iter().map(|copy| quote_code(copy.name)), 4),
        format_list(sharing.source_paths.iter().map(|path| quote_code(get_file_name(path))), 4),
        format_duration(compile_us)
    )];
    let (edit, code) = sharing.create_edit();
    let replaced_copies = &copies[usize::from(sharing.model.is_none())..];
    let replaced_units = replaced_copies.iter().flat_map(|copy| &copy.unit_indexes).map(|&index| &units[index]);
    let new_library = sharing.model.map(|_| sharing.provider.clone());
    let fix = Fix {
        unit_keys: replaced_units.map(|unit: &Unit| unit.key.clone()).collect(),
        targets: replaced_copies.iter().map(|copy| copy.name.to_owned()).chain(new_library).collect(),
        ..Fix::new(FixKind::DuplicateCompile, title.clone(), compile_us, vec![edit])
    };
    let change = "The targets then link the same objects, and their install rules and exports stay as they are.";
    let item = Advice::new(
        AdviceKind::DuplicateCompile,
        &sharing.provider,
        title,
        Saving { compile_us, wall_us },
        evidence,
        change,
    );
    attach_code(item, Some(&sharing.insertion), code, Some(fix))
}
