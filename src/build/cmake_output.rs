//! Runs a CMake command and interprets its output.

use crate::config::{BuildSettings, Origin};
use crate::runner::{Command, Runner, read_lines};
use anyhow::{Result, bail};
use std::path::Path;

/// The number of lines before the first error that are shown when CMake fails.
const CONTEXT_LINE_COUNT: usize = 10;

/// Runs CMake, passes each output line to `show_line`, writes the output to `log_path` and returns the output.
pub(super) fn run_cmake_command(
    runner: &dyn Runner,
    command: &Command,
    log_path: &Path,
    mut show_line: impl FnMut(&str),
) -> Result<String> {
    let mut output = String::new();
    let exit_code = read_lines(&runner.start_command(command)?, |line| {
        if let Some(line) = line {
            output.extend([line, "\n"]);
            show_line(line);
        }
        Ok(())
    })?;
    // On a full disk, CMake blames the compiler, or caches the failure of a feature test.
    crate::system::files::ensure_free_space(log_path.parent().unwrap_or(log_path))?;
    crate::system::output::write_text(log_path, &output)?;
    if exit_code != 0 {
        let lines: Vec<&str> = output.lines().collect();
        let first_error = lines.iter().position(|line| line.starts_with("CMake Error")).unwrap_or(lines.len());
        let lines_from_error = lines[first_error.saturating_sub(CONTEXT_LINE_COUNT)..].iter().enumerate();
        let visible_lines: Vec<&str> = lines_from_error
            .filter(|(index, line)| *index < CONTEXT_LINE_COUNT || !line.starts_with("-- "))
            .map(|(_, line)| *line)
            .collect();
        let hint = match output.contains("_COMPILER:") || output.contains("_COMPILER could be found") {
            true => "Select an installed compiler with -D CMAKE_CXX_COMPILER=PATH",
            false => "Pass settings with -D VAR=VALUE",
        };
        bail!(
            "CMake failed {}:\n\n{}\n\n{hint}. CMake's full output is in {}",
            runner.describe_location(),
            visible_lines.join("\n").trim(),
            log_path.display()
        );
    }
    Ok(output)
}

/// Returns the user's `-D` variables that CMake reports as unused in `output`. They are probably misspelled.
pub(super) fn list_unused_defines<'s>(settings: &'s BuildSettings, output: &str) -> Vec<&'s str> {
    let unused_section = output.split_once("Manually-specified variables were not used").map_or("", |(_, list)| list);
    let passed_defines = settings
        .defines
        .iter()
        .filter(|define| define.origin == Origin::Flag("-D"))
        .map(|define| define.value.get_untyped_name());
    passed_defines.filter(|name| unused_section.lines().any(|line| line.trim() == *name)).collect()
}
