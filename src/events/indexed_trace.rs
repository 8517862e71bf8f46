//! One trace with its events numbered by identity, so that it can be aggregated for any selection.

use super::filter::WHOLE_TRACE_EVENT;
use super::identity::{EventLocation, Identity, SelectionMask};
use super::trace_set::{DetailLabel, TraceSet};
use ck_build_profile::trace::{DetailId, EventId, Span, ThreadSpans, Trace, TraceError};
use foldhash::HashMap;

/// The index of the class of the events that no selection needs to distinguish.
const UNLABELED_CLASS: u32 = 0;

pub(super) struct IndexedSpan {
    pub start: i64,
    pub end: i64,
    /// An index into [`IndexedTrace::classes`].
    pub class_index: u32,
}

/// The properties of the events that have the same name and detail.
#[derive(Clone, Copy, Default)]
pub(super) struct EventClass {
    pub selection_mask: SelectionMask,
    /// An index into [`IndexedTrace::identities`]. Two spellings of a path have different classes but one identity.
    pub identity_index: u32,
    pub is_project_file: bool,
}

pub(super) struct IdentityEntry {
    pub identity: Identity,
    pub location: EventLocation,
    /// The union of the masks of all classes with this identity.
    pub selection_mask: SelectionMask,
}

pub(super) struct IndexedTrace {
    pub root_tu: String,
    /// Whether no other trace of the trace set can have this `root_tu`.
    pub has_unique_root_tu: bool,
    pub has_clang_headers: bool,
    /// The spans of each thread, in nesting order.
    pub threads: Vec<Vec<IndexedSpan>>,
    pub classes: Vec<EventClass>,
    pub identities: Vec<IdentityEntry>,
    identity_indexes: HashMap<Identity, u32>,
}

impl IndexedTrace {
    /// Reads one file of `trace_set`. `whole_trace_mask` has the selections that match [`WHOLE_TRACE_EVENT`].
    pub fn read_file(
        trace_set: &TraceSet,
        trace_index: usize,
        part_count: usize,
        whole_trace_mask: SelectionMask,
    ) -> Result<Self, TraceError> {
        let mut trace = trace_set.read_trace(trace_index, part_count)?;
        let relative_path = &trace_set.files[trace_index].relative_path;
        let input_file = trace.nvcc.as_ref().and_then(|nvcc| nvcc.input_files.first());
        let root_tu = input_file.map_or_else(|| relative_path.clone(), |file| trace_set.root.derive_root_tu(file));
        let unlabeled =
            IdentityEntry { identity: Identity::new("", ""), location: Default::default(), selection_mask: 0 };
        let mut indexed = Self {
            has_unique_root_tu: root_tu == *relative_path,
            root_tu,
            has_clang_headers: trace.nvcc.is_none() && trace.names.iter().any(|name| name.text == "Source"),
            threads: Vec::new(),
            classes: vec![EventClass::default()],
            identities: vec![unlabeled],
            identity_indexes: HashMap::with_capacity_and_hasher(trace.get_detail_count() + 1, Default::default()),
        };
        let extent = trace.threads.iter().map(ThreadSpans::compute_extent).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        let threads = std::mem::take(&mut trace.threads);
        let mut classifier = SpanClassifier {
            trace_set,
            trace_index,
            first_classes: vec![None; trace.get_detail_count()],
            other_classes: HashMap::default(),
            source_indexes: vec![None; trace.names.len()],
            trace: &trace,
        };
        for thread in threads {
            let index_span = |Span { start, end, name, detail }| {
                let class_index =
                    detail.map_or(UNLABELED_CLASS, |detail| classifier.find_class(&mut indexed, name, detail));
                IndexedSpan { start, end, class_index }
            };
            let spans = thread.spans.into_iter().map(index_span).collect();
            indexed.threads.push(spans);
        }
        if let Some((start, end)) = extent {
            let identity = Identity::new(WHOLE_TRACE_EVENT, &indexed.root_tu);
            let class_index = indexed.add_class(identity, EventLocation::default(), whole_trace_mask, false);
            indexed.threads.push(vec![IndexedSpan { start, end, class_index }]);
        }
        Ok(indexed)
    }

    /// Returns the index of the new class.
    fn add_class(
        &mut self,
        identity: Identity,
        location: EventLocation,
        selection_mask: SelectionMask,
        is_project_file: bool,
    ) -> u32 {
        let identity_index = *self.identity_indexes.entry(identity).or_insert_with(|| {
            self.identities.push(IdentityEntry { identity, location, selection_mask: 0 });
            self.identities.len() as u32 - 1
        });
        self.identities[identity_index as usize].selection_mask |= selection_mask;
        self.classes.push(EventClass { selection_mask, identity_index, is_project_file });
        self.classes.len() as u32 - 1
    }

    /// Returns, for each of `identities`, its selection mask in `other`, or `None` if `other` does not contain it.
    pub fn find_masks_in_trace(&self, other: &Self) -> Vec<Option<SelectionMask>> {
        let find_mask = |entry: &IdentityEntry| {
            other.identity_indexes.get(&entry.identity).map(|&index| other.identities[index as usize].selection_mask)
        };
        self.identities.iter().map(find_mask).collect()
    }
}

/// Assigns the classes of one trace's spans.
struct SpanClassifier<'a> {
    trace_set: &'a TraceSet<'a>,
    trace_index: usize,
    trace: &'a Trace<DetailLabel>,
    /// By detail, the name and the class of its first span. Most details occur with one name.
    first_classes: Vec<Option<(EventId, u32)>>,
    other_classes: HashMap<(EventId, DetailId), u32>,
    /// By event name.
    source_indexes: Vec<Option<u32>>,
}

impl SpanClassifier<'_> {
    /// Returns the index of the class, which is added to `indexed` if it is new.
    #[inline]
    fn find_class(&mut self, indexed: &mut IndexedTrace, name: EventId, detail: DetailId) -> u32 {
        let label = self.trace.get_label(detail);
        if label.selection_mask == 0 && !self.trace_set.labels_all_events {
            return UNLABELED_CLASS;
        }
        let mut add_class = || {
            let text = &self.trace.names[name.index()].text;
            let lock_sources = || self.trace_set.sources.lock().expect("the lock is not poisoned");
            let source_index = *self.source_indexes[name.index()]
                .get_or_insert_with(|| lock_sources().add_source(self.trace_index, text));
            let identity =
                label.key_hash.map_or_else(|| Identity::new(text, text), |hash| Identity::with_key_hash(text, hash));
            let location = EventLocation { source_index, length: label.event_length, offset: label.event_offset };
            indexed.add_class(identity, location, label.selection_mask, label.is_project_file)
        };
        match *self.first_classes[detail.index()].get_or_insert_with(|| (name, add_class())) {
            (first_name, class_index) if first_name == name => class_index,
            _ => *self.other_classes.entry((name, detail)).or_insert_with(add_class),
        }
    }
}
