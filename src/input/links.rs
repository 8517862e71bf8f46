//! Finds the links of existing build directories, and the traces that lld wrote for them.

use super::build_directory::{BuildDirectory, Relation};
use crate::build::load_link_record;
use crate::build_system::ninja::{self, Log, LogRow};
use crate::system::files::read_modification_time;
use anyhow::Result;
use ck_build_profile::importer::analyze_link_trace;
use ck_build_profile::profile::{HOST, Link, SkippedTrace, StepKind};
use ck_build_profile::trace::TraceError;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// lld's `--time-trace` appends this extension to the path of the linked file.
const TRACE_EXTENSION: &str = "time-trace";
/// lld writes its trace after the linked file. This allows for the resolution of file times.
const FILE_TIME_TOLERANCE: Duration = Duration::from_secs(1);

impl BuildDirectory {
    /// Returns the last run of each link in Ninja's log. A malformed trace adds to `skipped`.
    pub fn list_links(&self, skipped: &mut Vec<SkippedTrace>) -> Result<Vec<Link>> {
        let rows = self.log.as_ref().map(Log::index_latest_rows).unwrap_or_default();
        let mut rows: BTreeMap<&str, &LogRow> = rows.into_iter().collect();
        let outputs = self.manifest.list_outputs(StepKind::Link);
        rows.retain(|output, _| match self.manifest.graphs.is_empty() {
            true => ninja::classify_output(output) == StepKind::Link && !output.starts_with('/'),
            false => outputs.contains(output),
        });
        let mut links = Vec::new();
        for (output, row) in rows.into_iter().filter(|_| !matches!(self.relation, Relation::Enclosing(_))) {
            let wall_us = row.compute_duration_us();
            if let Some(link) = load_link_record(&self.path, output).filter(|link| link.wall_us == wall_us) {
                links.push(link);
                continue;
            }
            let mut link = Link { output: output.to_owned(), wall_us, ..Link::default() };
            add_trace(&mut link, &self.locate_link_trace(output)?, &self.to_host_path(output), skipped);
            links.push(link);
        }
        Ok(links)
    }

    fn locate_link_trace(&self, output: &str) -> Result<PathBuf> {
        let mut producers = self.manifest.graphs.iter().filter_map(|graph| Some((graph, graph.find_producer(output)?)));
        let command = match producers.next() {
            Some((graph, id)) => graph.evaluate_variable(&graph.parse_edge(id)?, "command"),
            None => String::new(),
        };
        let arguments: Vec<String> = shlex::Shlex::new(&command).collect();
        let requested_path = arguments.iter().flat_map(|argument| argument.split(',')).rev().find_map(|argument| {
            argument.strip_prefix("--time-trace=").or_else(|| argument.strip_prefix("--time-trace-file="))
        });
        Ok(self.to_host_path(requested_path.map_or(format!("{output}.{TRACE_EXTENSION}"), str::to_owned)))
    }
}

/// Returns a link for each `OUTPUT.time-trace` at or below `path`, for builds without a Ninja log.
pub(super) fn find_traced_links(path: &Path, skipped: &mut Vec<SkippedTrace>) -> Vec<Link> {
    let entries = walkdir::WalkDir::new(path).sort_by_file_name().into_iter().flatten();
    let mut links = Vec::new();
    for entry in entries.filter(|entry| entry.path().extension().is_some_and(|extension| extension == TRACE_EXTENSION))
    {
        let output_path = entry.path().with_extension("");
        let output = output_path.strip_prefix(path).unwrap_or(&output_path).to_string_lossy().into_owned();
        let mut link = Link { output, ..Link::default() };
        add_trace(&mut link, entry.path(), &output_path, skipped);
        links.extend(link.jobs.first().map(|job| job.traced_us).map(|wall_us| Link { wall_us, ..link }));
    }
    links
}

/// Ignores a trace that is missing, or older than the linked file at `output_path`.
fn add_trace(link: &mut Link, trace_path: &Path, output_path: &Path, skipped: &mut Vec<SkippedTrace>) {
    let Some(trace_time) = read_modification_time(trace_path).filter(|_| trace_path.is_file()) else { return };
    let max_age = FILE_TIME_TOLERANCE + Duration::from_micros(link.wall_us);
    if read_modification_time(output_path).is_some_and(|output_time| trace_time + max_age < output_time) {
        return;
    }
    match analyze_link_trace(trace_path, HOST) {
        Ok(jobs) => link.jobs = jobs,
        Err(TraceError::NotATrace) => {}
        Err(error) => skipped.push(SkippedTrace { path: trace_path.display().to_string(), reason: error.to_string() }),
    }
}
