//! Detects ThinLTO links without a cache, which generate the code of every module again after any edit.

use crate::advice::cmake::{CmakeProject, Command, Insertion, attach_code};
use crate::advice::context::Context;
use crate::advice::fix::{Fix, Metric};
use crate::advice::item::{Advice, AdviceKind};
use crate::advice::saving::Saving;
use crate::build_system::cmake::CmakeCache;
use crate::document::{format_duration, format_quantity, quote_code};
use crate::fix::FixKind;
use crate::includes::get_file_name;
use ck_build_profile::profile::{HOST, Link};
use std::collections::BTreeSet;
use std::path::Path;

const LLD_OPTION: &str = "-fuse-ld=lld";
const CACHE_DIRECTORY: &str = "${CMAKE_BINARY_DIR}/thinlto-cache";
/// Parts of the cache options of lld, of the gold plugin and of Apple's linker.
const CACHE_OPTIONS: [&str; 2] = ["cache-dir", "cache_path_lto"];
/// The version of CMake that added `add_link_options`, and the one that added `check_linker_flag`.
const LINK_OPTIONS_VERSION: (u32, u32) = (3, 13);
const CHECK_FLAG_VERSION: (u32, u32) = (3, 18);
/// The percentage of an untraced link's time that counts as its back end.
const BACKEND_PERCENT: u64 = 90;

pub(super) fn generate_advice<'c>(context: &'c Context<'c>, cmake: &CmakeProject<'c>) -> Option<Advice> {
    let profile = context.profile;
    let modules =
        Vec::from_iter(profile.units.iter().filter(|unit| unit.iter_flags().any(|flag| flag == "-flto=thin")));
    let links = profile.links.iter().filter(|link| !link.output.ends_with(".a"));
    let link = links.max_by_key(|link| estimate_backend_us(link)).filter(|_| modules.len() > 1)?;
    let project = cmake.locate_project()?;
    let cache = CmakeCache::read(Path::new(profile.provenance.build_root.as_deref()?));
    let scripts = Vec::from_iter(cmake.iter_scripts(Path::new(&link.output).parent()?));
    let find_option = |option: &str| {
        let has_option = |command: &&Command| {
            applies_to_link(command, link) && command.iter_values().any(|value| value.contains(option))
        };
        scripts.iter().find_map(|script| Some((script, script.iter_executed_commands().find(has_option)?)))
    };
    let has_option =
        |option: &str| find_option(option).is_some() || cache.iter_entries().any(|(_, value)| value.contains(option));
    if CACHE_OPTIONS.into_iter().any(has_option) {
        return None;
    }
    // An edit invalidates its own module and those that import from it, which are assumed to be one more.
    let module_count = modules.len() as u64;
    let saving_us = estimate_backend_us(link) * module_count.saturating_sub(2).max(1) / module_count;
    let is_lld = link.jobs.iter().any(|job| job.arch == HOST) || has_option(LLD_OPTION);
    let selection = find_option(LLD_OPTION);
    let insertion = selection.map_or(project, |(script, command)| cmake.locate_command(script, command));
    let code = format_code(&insertion, selection.map(|(_, command)| command), is_lld);
    let title = "Cache the code that ThinLTO generates, to shorten each rebuild".to_owned();
    let evidence = vec![format!(
        "The link of {} spends about {} on generating code, and repeats that after an edit to any of {}.",
        quote_code(&link.output),
        format_duration(estimate_backend_us(link)),
        format_quantity(modules.len(), "translation unit")
    )];
    let targets: BTreeSet<String> = modules.iter().filter_map(|unit| unit.target.clone()).collect();
    let fix = Fix {
        metric: Metric::Rebuild,
        targets: targets.into_iter().collect(),
        ..Fix::new(FixKind::BuildSetting, title.clone(), saving_us, vec![insertion.create_edit(&code)])
    };
    let change = "The saving applies to the build after an edit. A clean build takes as long as before.";
    let item = Advice::new(
        AdviceKind::BuildSetting,
        "thinlto-cache",
        title,
        Saving::from_wall_time(saving_us),
        evidence,
        change,
    );
    Some(attach_code(item, Some(&insertion), code, Some(fix)))
}

/// Returns the wall time of the back end of `link` on an idle machine.
fn estimate_backend_us(link: &Link) -> u64 {
    let backend_us =
        if link.jobs.is_empty() { link.wall_us * BACKEND_PERCENT / 100 } else { link.compute_backend_us() };
    backend_us.min(link.usage.map_or(u64::MAX, |usage| usage.cpu_us))
}

/// Whether `command` can add options to `link`.
fn applies_to_link(command: &Command, link: &Link) -> bool {
    let stem = get_file_name(&link.output).split('.').next().unwrap_or_default();
    match &*command.name {
        "target_link_options" => {
            [stem, stem.trim_start_matches("lib")].iter().any(|name| command.has_value_at(0, name))
        }
        name => matches!(name, "add_link_options" | "set" | "string"),
    }
}

/// Each linker rejects the other's option. The option therefore follows `selection`, the command with which the project
/// selects lld, or else depends on a test link.
fn format_code(insertion: &Insertion, selection: Option<&Command>, is_lld: bool) -> String {
    let options = match is_lld {
        true => format!("LINKER:--thinlto-cache-dir={CACHE_DIRECTORY}"),
        false => format!("-flto=thin;LINKER:-plugin-opt,cache-dir={CACHE_DIRECTORY}"),
    };
    let mut writer = insertion.create_writer();
    writer.write_comment("Reuse the code that ThinLTO generated for unchanged sources.");
    writer.open_condition(
        &insertion.list_conditions(&[], if selection.is_some() { LINK_OPTIONS_VERSION } else { CHECK_FLAG_VERSION }),
    );
    match selection {
        Some(command) if command.name == "target_link_options" => {
            let target = insertion.script.get_argument_text(&command.arguments[0]);
            writer.write_list_command(
                "target_link_options",
                &format!("{target} PRIVATE"),
                &[format!("\"{options}\"")],
                "",
            );
        }
        Some(_) => writer.write_command("add_link_options", &format!("\"{options}\"")),
        None => {
            writer.write_command("set", &format!("THINLTO_CACHE_OPTIONS \"{options}\""));
            writer.write_command("include", "CheckLinkerFlag");
            let language = if insertion.script.iter_executed_commands().any(is_c_project) { "C" } else { "CXX" };
            writer.write_command(
                "check_linker_flag",
                &format!("{language} \"${{THINLTO_CACHE_OPTIONS}}\" HAVE_THINLTO_CACHE"),
            );
            writer.open_condition(&["HAVE_THINLTO_CACHE".into()]);
            writer.write_command("add_link_options", "${THINLTO_CACHE_OPTIONS}");
        }
    }
    writer.into_code()
}

fn is_c_project(command: &Command) -> bool {
    command.name == "project" && command.has_value("C") && !command.has_value("CXX")
}
