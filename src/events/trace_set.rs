//! Reads the traces of one checkout, and labels each distinct detail with its key and its matching selections.

use super::filter::Selection;
use super::identity::SelectionMask;
use super::mask_cache::MaskCache;
use super::paths::RepoRoot;
use super::scope::{EventCandidate, is_scoped_event};
use ck_build_profile::profile::{NameId, Names};
use ck_build_profile::trace::{Event, EventKind, EventName, Labeler, Trace, TraceError, TraceFile, read_spans};
use std::borrow::Cow;
use std::sync::{LazyLock, Mutex, OnceLock};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// The properties of a detail, in all events whose names the selections do not distinguish.
pub(super) struct DetailLabel {
    pub selection_mask: SelectionMask,
    /// `None` for the empty detail, whose key is the event's name.
    pub key_hash: Option<u64>,
    /// Whether the key is a file in the repository, outside its `build/` directory.
    pub is_project_file: bool,
    /// The byte range of one event with the detail.
    pub event_offset: u64,
    pub event_length: u32,
}

/// Numbers the pairs of a trace and an event name, so that an event's location stays small.
#[derive(Default)]
pub(super) struct EventSources {
    names: Names,
    pairs: Vec<(u32, NameId)>,
}

impl EventSources {
    pub fn add_source(&mut self, trace_index: usize, name: &str) -> u32 {
        self.pairs.push((trace_index as u32, self.names.intern(name)));
        self.pairs.len() as u32 - 1
    }

    pub fn get_source(&self, source_index: u32) -> (usize, &str) {
        let (trace_index, name) = self.pairs[source_index as usize];
        (trace_index as usize, self.names.get(name))
    }
}

/// The traces of one checkout.
pub(super) struct TraceSet<'a> {
    pub files: Vec<TraceFile>,
    pub root: &'a RepoRoot,
    selections: &'a [Selection],
    /// Whether the events that no selection matches must also be identified.
    pub labels_all_events: bool,
    mask_cache: LazyLock<MaskCache>,
    pub sources: Mutex<EventSources>,
    /// The error of the first regex that could not be evaluated.
    pub regex_error: OnceLock<String>,
}

impl<'a> TraceSet<'a> {
    pub fn new(
        files: Vec<TraceFile>,
        root: &'a RepoRoot,
        selections: &'a [Selection],
        labels_all_events: bool,
    ) -> Self {
        Self {
            files,
            root,
            selections,
            labels_all_events,
            mask_cache: LazyLock::new(MaskCache::new),
            sources: Mutex::default(),
            regex_error: OnceLock::new(),
        }
    }

    pub fn read_trace(&self, trace_index: usize, part_count: usize) -> Result<Trace<DetailLabel>, TraceError> {
        read_spans(&self.files[trace_index].path, &TraceLabeler { trace_set: self, trace_index }, part_count)
    }

    /// Returns the selections that satisfy `is_match`.
    fn match_selections(&self, is_match: impl Fn(&Selection) -> Result<bool, String>) -> SelectionMask {
        let mut selection_mask = 0;
        for (bit, selection) in self.selections.iter().enumerate().take_while(|_| self.regex_error.get().is_none()) {
            match is_match(selection) {
                Ok(is_match) => selection_mask |= SelectionMask::from(is_match) << bit,
                Err(regex_error) => drop(self.regex_error.set(regex_error)),
            }
        }
        selection_mask
    }
}

struct TraceLabeler<'a> {
    trace_set: &'a TraceSet<'a>,
    trace_index: usize,
}

impl Labeler for TraceLabeler<'_> {
    type Label = DetailLabel;

    /// Names share a group if any detail has the same label with each. The back end repeats a function's long symbol in
    /// hundreds of LLVM passes, and that symbol is then examined only once.
    fn get_group(&self, name: &str, kind: EventKind) -> Option<u64> {
        let TraceSet { labels_all_events, selections, .. } = self.trace_set;
        let is_needed = *labels_all_events || selections.iter().any(|selection| selection.filter.may_match(name));
        is_needed.then(|| {
            let name_mask = self.trace_set.match_selections(|selection| selection.matches_name(name));
            let flags = u64::from(kind == EventKind::Header) << 1 | u64::from(is_scoped_event(name));
            xxh3_64_with_seed(&name_mask.to_le_bytes(), flags)
        })
    }

    fn compute_label(&self, name: &EventName, detail: &str, event: &Event) -> DetailLabel {
        let TraceSet { files, root, mask_cache, .. } = self.trace_set;
        let (is_header, detail_hash) = (name.kind == EventKind::Header, xxh3_64(detail.as_bytes()));
        let event_hash = xxh3_64_with_seed(name.text.as_bytes(), detail_hash);
        let selection_mask = mask_cache.get_mask(event_hash).unwrap_or_else(|| {
            let candidate = EventCandidate::new(&name.text, detail);
            let selection_mask = self.trace_set.match_selections(|selection| selection.matches_event(&candidate));
            mask_cache.insert_mask(event_hash, selection_mask);
            selection_mask
        });
        let (mut key_hash, mut is_project_file) = (detail_hash, false);
        if (selection_mask != 0 || self.trace_set.labels_all_events)
            && let Cow::Owned(key) = root.compute_key(detail, is_header, &files[self.trace_index].path)
        {
            key_hash = xxh3_64(key.as_bytes());
            is_project_file = (is_header || detail.starts_with('/')) && !key.starts_with("build/");
        }
        DetailLabel {
            selection_mask,
            key_hash: (!detail.is_empty()).then_some(key_hash),
            is_project_file,
            event_offset: event.offset,
            event_length: event.json.len() as u32,
        }
    }
}
