//! CMake batches no source that has its own compile definitions. If no other source uses those macros, the target can
//! define them instead.

use super::batches::{Exclusion, Source};
use crate::advice::cmake::{Command, Insertion, find_target_flags, names_source};
use crate::advice::context::Context;
use crate::advice::macro_usage::{MacroUsage, list_headers};
use anyhow::Result;

const PROPERTY: &str = "COMPILE_DEFINITIONS";

/// Whether `command` sets compile definitions of source files, and no other property.
pub(super) fn sets_source_definitions(command: &Command) -> bool {
    let is_last_property =
        || command.arguments.len().checked_sub(3).is_some_and(|index| command.has_value_at(index, "PROPERTIES"));
    command.has_value(PROPERTY)
        && match &*command.name {
            "set_property" => command.has_value_at(0, "SOURCE"),
            "set_source_files_properties" => is_last_property(),
            _ => false,
        }
}

/// Sets `own_definitions` and clears the exclusion of each of `sources` whose definitions can move to the target.
pub(super) fn move_definitions(context: &Context, insertion: &Insertion, sources: &mut [Source]) -> Result<()> {
    let (script, units) = (&insertion.script, &context.profile.units);
    let mut usage = MacroUsage::default();
    for index in 0..sources.len() {
        let (source, unit) = (&sources[index], &units[sources[index].unit_index]);
        if source.exclusion != Some(Exclusion::DifferentFlags) || insertion.is_target_foreign {
            continue;
        }
        let commands = script.commands.iter().filter(|command| sets_source_definitions(command));
        let commands = Vec::from_iter(
            commands.filter(|command| command.iter_values().any(|value| names_source(value, &source.path))),
        );
        let [command] = commands[..] else { continue };
        let siblings = sources.iter().filter(|other| other.language == source.language);
        let target_flags = find_target_flags(siblings.map(|other| &units[other.unit_index]));
        let (shared_flags, own_flags): (Vec<&str>, Vec<&str>) =
            unit.iter_flags().partition(|flag| target_flags.contains(flag));
        let definitions: Option<Vec<&str>> = own_flags.iter().map(|flag| flag.strip_prefix("-D")).collect();
        let is_exclusive = units.iter().filter(|other| other.source == unit.source).count() == 1;
        let Some(definitions) =
            definitions.filter(|_| is_exclusive && shared_flags == target_flags && command.scope.body_start.is_none())
        else {
            continue;
        };
        let mut is_used = false;
        for other in
            sources.iter().filter(|other| other.unit_index != source.unit_index).map(|other| &units[other.unit_index])
        {
            let headers = list_headers(context.profile, other)?;
            is_used = definitions.iter().any(|definition| usage.is_used(context, other, &headers, definition));
            if is_used {
                break;
            }
        }
        let values = command.arguments.iter().skip_while(|argument| argument.values != [PROPERTY]).skip(1);
        let arguments = Vec::from_iter(values.map(|argument| script.get_argument_text(argument)));
        if !is_used && !arguments.is_empty() {
            (sources[index].exclusion, sources[index].own_definitions) = (None, arguments);
        }
    }
    Ok(())
}
