//! Recognizes this tool's exports by their content, so that they are not read as compiler traces.

use super::spans::{EventName, ThreadSpans};

/// The prefix of the process name in `export timeline` outputs.
pub const TIMELINE_PROCESS_PREFIX: &str = "ck-build-analysis";
/// The events that `export perfetto` renames to `NAME: DETAIL`.
pub const RENAMED_EVENTS: [&str; 15] = [
    "Code Generation Function",
    "CodeGen Function",
    "ExecuteCompiler",
    "Frontend",
    "InstantiateClass",
    "InstantiateFunction",
    "Instantiating Template Class",
    "Instantiating Template Function",
    "OptFunction",
    "ParseClass",
    "PerformPendingInstantiations",
    "Processing Header File",
    "RunPass",
    "Scanning Function Body",
    "Source",
];

/// Detects an export by its event and process names, because the user can give an export any file name.
pub(super) fn has_export_content(names: &[EventName], threads: &[ThreadSpans]) -> bool {
    names.iter().any(|name| name.text.split_once(": ").is_some_and(|(event, _)| RENAMED_EVENTS.contains(&event)))
        || threads.iter().any(|thread| thread.process_name.starts_with(TIMELINE_PROCESS_PREFIX))
}
