//! `export perfetto`: copies traces, and appends each event's detail to its name, which is what Perfetto displays.

use super::event_json::{append_compact_json, append_renamed_event};
use crate::events::{ReadStatus, RepoRoot, find_compiler_traces, make_no_traces_error};
use crate::system::error::UsageError;
use crate::system::output::trace_copies::EXPORT_SUFFIX;
use crate::system::output::{self, OutputKind};
use anyhow::Result;
use ck_build_profile::trace::{
    Event, EventKind, MAX_TRACE_NAME_BYTES, Phase, RENAMED_EVENTS, TraceError, TraceFile, Visitor, map_largest_first,
    read_events,
};
use foldhash::HashMap;
use serde_json::Value;
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

/// The output is written in chunks of this size, which bypass the buffer of the output file.
const CHUNK_BYTES: usize = 128 << 10;

pub struct PerfettoExporter<'a> {
    pub repo_root: &'a RepoRoot,
    /// Maps each path prefix to its replacement.
    pub shorten_paths: &'a BTreeMap<String, String>,
    /// The maximum number of characters in a detail, or 0 for no limit.
    pub max_detail_len: usize,
}

impl PerfettoExporter<'_> {
    /// Exports the trace or directory `input` to `output`, and returns a summary line in CCCL's format.
    pub fn export_traces(&self, input: &Path, output: &Path) -> Result<String> {
        let files = find_compiler_traces(&std::path::absolute(input)?)?;
        let is_single_file =
            !input.is_dir() && (output::is_stdout(output) || (output.extension().is_some() && !output.is_dir()));
        if output::is_stdout(output) && !is_single_file {
            return Err(UsageError(format!(
                "cannot write the traces in directory {} to stdout; set --output to a directory",
                input.display()
            ))
            .into());
        }
        let get_output_path = |file: &TraceFile| -> PathBuf {
            let stem = file.relative_path.strip_suffix(".json").unwrap_or(&file.relative_path);
            if is_single_file { output.to_owned() } else { output.join(format!("{stem}{EXPORT_SUFFIX}")) }
        };
        let results = map_largest_first(
            &files,
            |file| file.estimated_bytes,
            |file, _| self.export_trace(&file.path, &get_output_path(file)),
        );
        let (mut read_status, mut renamed_count) = (ReadStatus::default(), 0);
        for (file, result) in files.iter().zip(results) {
            renamed_count += read_status.record_result(file, result?).unwrap_or(0);
        }
        if read_status.trace_count == 0 {
            return Err(make_no_traces_error(input));
        }
        Ok(format!("prepared {} trace(s); renamed {renamed_count} event(s)\n", read_status.trace_count))
    }

    /// Returns the number of renamed events. The outer error is a failure to write `output_path`, which ends the
    /// export. The inner error affects only `trace`.
    fn export_trace(&self, trace: &Path, output_path: &Path) -> Result<Result<u64, TraceError>> {
        let mut renamed_count = 0;
        let result = output::write_result(output_path, OutputKind::PerfettoTrace, |writer| {
            let mut trace_writer = TraceWriter::new(self, trace, writer);
            read_events(trace, &mut trace_writer)?;
            if trace_writer.is_over_limit() {
                return Err(TraceError::NamesTooLong.into());
            }
            renamed_count = trace_writer.renamed_count;
            Ok(trace_writer.finish()?)
        });
        match result.map_err(|error| error.downcast::<TraceError>()) {
            Ok(()) => Ok(Ok(renamed_count)),
            Err(error) => error.map(Err),
        }
    }

    /// Sets `new_name` to `NAME: DETAIL`, with the path in `detail` shortened.
    fn format_event_name(&self, name: &str, detail: &str, trace: &Path, new_name: &mut String) {
        let relative_path =
            self.repo_root.relativize_path(detail, EventKind::from_name(name) == EventKind::Header, trace);
        let detail = relative_path.as_deref().unwrap_or(detail);
        // In reverse order, so that the longest matching prefix is found first.
        let shortened = self
            .shorten_paths
            .iter()
            .rev()
            .find_map(|(prefix, replacement)| Some((&**replacement, detail.strip_prefix(prefix)?)));
        let (prefix, suffix) = shortened.unwrap_or(("", detail));
        new_name.clear();
        new_name.extend([name, ": ", prefix, suffix]);
        let detail_start = name.len() + ": ".len();
        if self.max_detail_len > 0 && new_name.len() - detail_start > self.max_detail_len {
            let mut characters = new_name[detail_start..].char_indices().skip(self.max_detail_len - 1);
            if let (Some((offset, _)), Some(_)) = (characters.next(), characters.next()) {
                new_name.replace_range(detail_start + offset.., "...");
            }
        }
    }
}

/// Writes the events of one trace as they are read.
struct TraceWriter<'a> {
    exporter: &'a PerfettoExporter<'a>,
    trace: &'a Path,
    writer: &'a mut dyn Write,
    write_result: io::Result<()>,
    renamed_count: u64,
    has_events: bool,
    /// The top-level members other than `traceEvents`, each preceded by a comma. They are written after the events.
    members: Vec<u8>,
    /// The new names of the open `b` events, by pid, tid and original name. Perfetto pairs an `e` event with its `b`
    /// event by name, so both need the same new name.
    open_names: HashMap<(i64, i64, &'static str), Vec<String>>,
    /// The total length of the names in `open_names`.
    open_name_bytes: usize,
    /// The new name of the current event. Like an element of `open_names`, it is empty if the event keeps its name.
    new_name: String,
    buffer: Vec<u8>,
}

impl<'a> TraceWriter<'a> {
    fn new(exporter: &'a PerfettoExporter, trace: &'a Path, writer: &'a mut dyn Write) -> Self {
        let (members, open_names, new_name, buffer) = Default::default();
        Self {
            exporter,
            trace,
            writer,
            write_result: Ok(()),
            renamed_count: 0,
            has_events: false,
            members,
            open_names,
            open_name_bytes: 0,
            new_name,
            buffer,
        }
    }

    fn is_over_limit(&self) -> bool {
        self.open_name_bytes + self.members.len() > MAX_TRACE_NAME_BYTES
    }

    fn finish(self) -> io::Result<()> {
        self.write_result?;
        let array_end: &[u8] = if self.has_events { b"]" } else { br#"{"traceEvents":[]"# };
        // Without a renamed event, nothing else would distinguish the export from a trace.
        let marker: &[u8] = if self.renamed_count == 0 { br#","exportedBy":"ck-build-analysis""# } else { b"" };
        self.writer.write_all(&[&self.buffer, array_end, &self.members, marker, b"}"].concat())
    }

    /// Appends `event` to `buffer` under its new name. Returns `None` if `event` keeps its name.
    fn rename_event(&mut self, event: &Event) -> Option<()> {
        let name_bytes = event.name.to_bytes();
        let name = *RENAMED_EVENTS.iter().find(|name| name.as_bytes() == &*name_bytes)?;
        match event.detail.is_empty() {
            true => self.new_name.clear(),
            false => self.exporter.format_event_name(name, &event.detail.decode(), self.trace, &mut self.new_name),
        }
        let key = (event.pid, event.tid, name);
        if event.phase == Phase::Begin {
            self.open_name_bytes += self.new_name.len();
            self.open_names.entry(key).or_default().push(self.new_name.clone());
        } else if event.phase == Phase::End
            && let Some(open_name) = self.open_names.get_mut(&key).and_then(Vec::pop)
        {
            self.open_name_bytes -= open_name.len();
            self.new_name = open_name;
        }
        if self.new_name.is_empty() {
            return None;
        }
        let original_name = (event.phase != Phase::End).then_some(name);
        append_renamed_event(event.json, &self.new_name, original_name, &mut self.buffer)?;
        self.renamed_count += u64::from(original_name.is_some());
        Some(())
    }
}

impl Visitor for TraceWriter<'_> {
    fn visit_event(&mut self, event: &Event) {
        // nvcc starts its event array with `{}`, which Perfetto reports as an error.
        if !(event.json.starts_with(b"{\"") || event.json.contains(&b'"')) || self.is_over_limit() {
            return;
        }
        match std::mem::replace(&mut self.has_events, true) {
            true => self.buffer.push(b','),
            false => self.buffer.extend(br#"{"traceEvents":["#),
        }
        if self.rename_event(event).is_none() {
            append_compact_json(event.json, &mut self.buffer);
        }
        if self.buffer.len() >= CHUNK_BYTES {
            if self.write_result.is_ok() {
                self.write_result = self.writer.write_all(&self.buffer);
            }
            self.buffer.clear();
        }
    }

    fn visit_member(&mut self, key: &str, json: &[u8]) {
        if !self.is_over_limit() {
            self.members.extend(format!(",{}:", Value::from(key)).bytes());
            append_compact_json(json, &mut self.members);
        }
    }
}
