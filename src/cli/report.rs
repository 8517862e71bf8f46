//! The output flags that commands share, and the functions that write to those outputs.

use super::exit::Exit;
use crate::advice::Prediction;
use crate::config::Project;
use crate::document::{Document, replace_control_characters};
use crate::report::{self, Report, RowLimits};
use crate::system::output;
use crate::warning::Warning;
use anyhow::Result;
use ck_build_profile::profile::Profile;
use serde::Serialize;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::{Path, PathBuf};

const TERMINAL_ROW_COUNT: usize = 8;
pub(super) const MARKDOWN_ROW_COUNT: usize = 20;

#[derive(Debug, Clone, Default, clap::Args)]
pub struct ReportFlags {
    /// Write the report as Markdown to this file; `-` is standard output
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Write the report as JSON to this file
    #[arg(long, value_name = "FILE")]
    pub json: Option<PathBuf>,
    /// Write the report as a self-contained HTML page to this file
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
    /// Rows in each table [default: 3 to 5 in the terminal, 20 to 50 in files]
    #[arg(long, value_name = "N")]
    pub top: Option<NonZeroUsize>,
}

impl ReportFlags {
    fn iter_paths(&self) -> impl Iterator<Item = &Path> {
        [&self.output, &self.json, &self.html].into_iter().flatten().map(PathBuf::as_path)
    }

    /// Returns true if a report file is `-`. Nothing else may be printed to stdout then.
    pub fn writes_to_stdout(&self) -> bool {
        self.iter_paths().any(output::is_stdout)
    }

    /// Writes the report on `profile` to each requested file, and prints its summary and warnings.
    pub fn write_report(&self, profile: &Profile, project: &Project) -> Result<()> {
        self.write_report_with_prediction(profile, project, None)
    }

    /// Like [`Self::write_report`]. With `jobs`, the report also predicts the build at that job count.
    pub fn write_report_with_prediction(
        &self,
        profile: &Profile,
        project: &Project,
        jobs: Option<NonZeroU32>,
    ) -> Result<()> {
        let top = self.top.map(NonZeroUsize::get);
        let rows = if self.iter_paths().next().is_some() {
            RowLimits::select_for_files(top)
        } else {
            RowLimits::select_for_terminal(top)
        };
        let mut report = Report::new(profile, project, rows)?;
        report.prediction = jobs.map(|jobs| Prediction::from_profile(profile, jobs));
        if let Some(path) = &self.output {
            output::write_text(path, &report::render_markdown(&report))?;
        }
        if let Some(path) = &self.json {
            output::write_json(path, &report)?;
        }
        self.write_html(&report, profile, project)?;
        if !self.writes_to_stdout() {
            report.row_limits = RowLimits::select_for_terminal(top);
            let path_lines = self
                .iter_paths()
                .map(|path| format!("Report: {}\n", replace_control_characters(&path.to_string_lossy())));
            let parts = [report::render_terminal(&report), path_lines.collect()];
            output::write_stdout(parts.join("\n").trim_end_matches('\n'))?;
            output::write_stdout("\n")?;
        }
        log_warnings(&report.warnings);
        Ok(())
    }

    /// Writes `report`, on `profile`, to the HTML file if one is requested.
    pub(super) fn write_html(&self, report: &Report, profile: &Profile, project: &Project) -> Result<()> {
        let Some(path) = &self.html else { return Ok(()) };
        output::write_text(path, &report::html::render_report(&report::ReportView::new(report, profile, project)?)?)
    }

    /// Writes `model` to the requested Markdown and JSON files, and to the terminal unless a file is stdout.
    /// The two renderers take the maximum row count of a table.
    pub(super) fn write_model(
        &self,
        model: &impl Serialize,
        render_terminal: impl Fn(usize) -> String,
        render_markdown: impl Fn(usize) -> String,
    ) -> Result<()> {
        if let Some(path) = &self.output {
            output::write_text(path, &render_markdown(self.top.map_or(MARKDOWN_ROW_COUNT, usize::from)))?;
        }
        if let Some(path) = &self.json {
            output::write_json(path, model)?;
        }
        if !self.writes_to_stdout() {
            output::write_stdout(&render_terminal(self.top.map_or(TERMINAL_ROW_COUNT, usize::from)))?;
        }
        Ok(())
    }
}

/// The output flags of `why` and `advise`.
#[derive(clap::Args)]
pub(super) struct PageFlags {
    /// Write the result as Markdown to this file; `-` is standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Write the result as JSON to this file
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    #[arg(skip)]
    other_output: Option<PathBuf>,
}

#[derive(Serialize)]
struct VersionedOutput<'a, T> {
    pub schema_version: u32,
    #[serde(flatten)]
    pub result: T,
    #[serde(serialize_with = "Warning::serialize_all")]
    pub warnings: &'a [Warning],
}

impl PageFlags {
    /// Declares that the command also writes to `path`. If that is stdout, the terminal text is omitted.
    pub fn with_other_output(self, path: Option<&Path>) -> Self {
        Self { other_output: path.map(Path::to_owned), ..self }
    }

    pub fn write_outputs(&self, document: Document, result: &impl Serialize, profile: &Profile) -> Result<()> {
        self.write_with_warnings(document, result, &report::detect_warnings(profile))
    }

    pub fn write_with_warnings(
        &self,
        mut document: Document,
        result: &impl Serialize,
        warnings: &[Warning],
    ) -> Result<()> {
        document.push_warnings(warnings.iter().map(Warning::format_message));
        if let Some(path) = &self.output {
            output::write_text(path, &document.render_markdown())?;
        }
        if let Some(path) = &self.json {
            output::write_json(path, &VersionedOutput { schema_version: 1, result, warnings })?;
        }
        if ![&self.output, &self.json, &self.other_output].into_iter().flatten().any(|path| output::is_stdout(path)) {
            output::write_stdout(&document.render_terminal())?;
        }
        log_warnings(warnings);
        Ok(())
    }
}

pub(super) fn log_warnings(warnings: &[Warning]) {
    warnings.iter().for_each(|warning| log_warning!("{}", warning.format_message()));
}

pub(super) fn log_written_paths(paths: &[PathBuf]) -> Result<Exit> {
    paths.iter().filter(|path| !output::is_stdout(path)).for_each(|path| log_info!("wrote {}", path.display()));
    Ok(Exit::Done)
}

/// Prints `summary` to stdout, or to stderr if `result_path` is stdout.
pub(super) fn print_summary(summary: &str, result_path: Option<&Path>) -> Result<Exit> {
    if result_path.is_some_and(output::is_stdout) {
        output::write_stderr(summary);
    } else {
        output::write_stdout(summary)?;
    }
    Ok(Exit::Done)
}
