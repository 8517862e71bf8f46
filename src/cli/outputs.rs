//! Validates the output flags of every command before it runs, so that no output overwrites a user's file.

use crate::system::error::UsageError;
use crate::system::output::{self, OutputKind};
use anyhow::Result;
use ck_build_profile::trace::get_file_id;
use clap::ArgMatches;
use std::path::{Path, PathBuf};

struct OutputFlag<'a> {
    path: &'a Path,
    kind: OutputKind,
    /// True if the command creates missing parent directories, or appends to the file.
    skips_write_check: bool,
}

/// Returns the kind of file that the argument `id` of `command` names, or `None` if it is not an output file.
/// Files inside an output directory are validated by [`output::write_result`].
fn get_output_kind(command: &str, id: &str) -> Option<OutputKind> {
    Some(match (command, id) {
        ("export csv" | "export parquet", "output") => return None,
        ("export perfetto", "output") => OutputKind::PerfettoTrace,
        ("export timeline", "output") => OutputKind::Timeline,
        ("export folded", "output") => OutputKind::FoldedStacks,
        (_, "output") => OutputKind::Markdown,
        (_, "json") => OutputKind::Json,
        (_, "html") => OutputKind::Html,
        (_, "patch") => OutputKind::Patch,
        (_, "save") => OutputKind::Profile,
        (_, "output_csv" | "tu_csv") => OutputKind::Csv,
        (_, "summary_output_file") => OutputKind::StatisticsText,
        (_, "github_output") => OutputKind::StepOutputs,
        _ => return None,
    })
}

/// Fails if an output is also an input, equals another output, holds another kind of file, or cannot be written.
pub(super) fn validate_outputs(mut matches: &ArgMatches) -> Result<()> {
    let mut command_names = Vec::new();
    while let Some((name, subcommand_matches)) = matches.subcommand() {
        command_names.push(name);
        matches = subcommand_matches;
    }
    let command = command_names.join(" ");
    let (mut inputs, mut outputs) = (Vec::new(), Vec::new());
    for id in matches.ids() {
        for path in matches.try_get_many::<PathBuf>(id.as_str()).ok().flatten().into_iter().flatten() {
            let Some(kind) = get_output_kind(&command, id.as_str()) else {
                inputs.push(path);
                continue;
            };
            let path = if kind == OutputKind::StatisticsText { super::stats::resolve_stream_name(path) } else { path };
            let skips_write_check = command == "ci comment"
                || matches!(kind, OutputKind::Csv | OutputKind::PerfettoTrace | OutputKind::StepOutputs);
            outputs.push(OutputFlag { path, kind, skips_write_check });
        }
    }
    let mut destinations = Vec::new();
    for OutputFlag { path, kind, skips_write_check } in outputs {
        let display_path = path.display();
        let file_id = get_file_id(path).filter(|_| path.is_file() && !output::is_stdout(path));
        if file_id.is_some() && inputs.iter().any(|input| get_file_id(input) == file_id) {
            return Err(
                UsageError(format!("the output would replace the input {display_path}; name another file")).into()
            );
        }
        output::check_replaceable(path, kind)?;
        if !skips_write_check {
            output::check_path_writable(path)?;
        }
        let destination = crate::events::resolve_path(path)?;
        if destinations.contains(&destination) && destination != Path::new("/dev/null") {
            return Err(
                UsageError(format!("two outputs cannot both go to {display_path}; give each its own file")).into()
            );
        }
        destinations.push(destination);
    }
    Ok(())
}
