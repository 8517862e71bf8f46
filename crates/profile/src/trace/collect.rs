//! Collects raw events into the spans of each thread.

use super::error::TraceError;
use super::event::{Event, Phase};
use super::export_detection::has_export_content;
use super::kind::EventKind;
use super::labeler::Labeler;
use super::limits::{MAX_TRACE_NAME_BYTES, MAX_TRACE_US};
use super::memory::push_with_huge_pages;
use super::name_cache::{NameCache, NameKey};
use super::order::sort_for_nesting;
use super::scan::Visitor;
use super::spans::{Detail, DetailId, DetailStorage, EventId, EventName, NvccInfo, Span, ThreadSpans, Trace};
use foldhash::{HashMap, HashMapExt};
use rayon::prelude::*;
use std::collections::hash_map::Entry;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::sync::Mutex;
use tempfile::SpooledTempFile;
use xxhash_rust::xxh3::xxh3_64;

/// The size above which the copies of details move from memory to a temporary file.
const MAX_IN_MEMORY_COPY_BYTES: usize = 16 << 20;

/// Initial capacities that fit a small trace, so that its tables need no reallocation.
const INITIAL_NAME_CAPACITY: usize = 400;
const INITIAL_DETAIL_CAPACITY: usize = 3000;
const DETAIL_CACHE_SLOTS: usize = 64;

fn compute_cache_slot(offset: u64) -> usize {
    offset as usize % DETAIL_CACHE_SLOTS
}

/// One event of a `b`/`e` pair.
enum AsyncEventBoundary {
    Begin(Span),
    /// The index of a placeholder span, which receives its start and detail in `pair_async_events`.
    End(usize),
}

#[derive(Default)]
struct ThreadBuilder {
    thread: ThreadSpans,
    boundaries: Vec<AsyncEventBoundary>,
}

pub(super) struct Collector<'b, B: Labeler> {
    labeler: &'b B,
    name_ids: HashMap<Box<[u8]>, (EventId, Option<u64>)>,
    name_cache: NameCache<(EventId, Option<u64>)>,
    names: Vec<EventName>,
    detail_ids: HashMap<u64, DetailId>,
    details: Vec<Detail<B::Label>>,
    /// A direct-mapped cache keyed by offset and group, for the details that the scanner reports as repeated.
    detail_cache: [((u64, u64), Option<DetailId>); DETAIL_CACHE_SLOTS],
    thread_indexes: HashMap<(i64, i64), usize>,
    threads: Vec<ThreadBuilder>,
    last_thread_index: usize,
    process_names: HashMap<i64, String>,
    nvcc: Option<NvccInfo>,
    began_us: Option<u64>,
    copies: Option<(BufWriter<SpooledTempFile>, u64)>,
    copy_error: Option<io::Error>,
    /// The total length of the event, thread and process names.
    name_bytes: usize,
    is_export: bool,
}

impl<'b, B: Labeler> Collector<'b, B> {
    pub fn new(labeler: &'b B) -> Self {
        Self {
            labeler,
            name_ids: HashMap::with_capacity(INITIAL_NAME_CAPACITY),
            name_cache: NameCache::new((EventId(0), None)),
            names: Vec::new(),
            detail_ids: HashMap::with_capacity(INITIAL_DETAIL_CAPACITY),
            details: Vec::with_capacity(INITIAL_DETAIL_CAPACITY),
            detail_cache: [((0, 0), None); DETAIL_CACHE_SLOTS],
            thread_indexes: HashMap::default(),
            threads: Vec::new(),
            last_thread_index: 0,
            process_names: HashMap::default(),
            nvcc: None,
            began_us: None,
            copies: None,
            copy_error: None,
            name_bytes: 0,
            is_export: false,
        }
    }

    /// Creates a collector that copies each distinct detail, for input that cannot be read twice.
    pub fn with_detail_copies(labeler: &'b B) -> Self {
        let copies = BufWriter::with_capacity(128 << 10, SpooledTempFile::new(MAX_IN_MEMORY_COPY_BYTES));
        Self { copies: Some((copies, 0)), ..Self::new(labeler) }
    }

    #[inline(always)]
    fn intern_name(&mut self, name: &[u8]) -> (EventId, Option<u64>) {
        match NameKey::new(name).and_then(|key| self.name_cache.get(&key)) {
            Some(existing) => existing,
            None => self.intern_uncached_name(name),
        }
    }

    #[inline(never)]
    fn intern_uncached_name(&mut self, name: &[u8]) -> (EventId, Option<u64>) {
        let entry = self.name_ids.get(name).copied().unwrap_or_else(|| self.add_name(name));
        if let Some(key) = NameKey::new(name) {
            self.name_cache.insert(key, entry);
        }
        entry
    }

    #[cold]
    fn add_name(&mut self, name: &[u8]) -> (EventId, Option<u64>) {
        if !self.names.is_empty() && !self.reserve_name_bytes(name.len()) {
            return (EventId(0), None);
        }
        let text = String::from_utf8_lossy(name).into_owned();
        let kind = EventKind::from_name(&text);
        let entry = (EventId(self.names.len() as u32), self.labeler.get_group(&text, kind));
        self.names.push(EventName { text, kind });
        self.name_ids.insert(name.into(), entry);
        entry
    }

    /// Returns false once the names exceed the limit, which makes `finish` fail.
    fn reserve_name_bytes(&mut self, byte_count: usize) -> bool {
        self.name_bytes += byte_count;
        self.name_bytes <= MAX_TRACE_NAME_BYTES
    }

    #[inline(always)]
    fn intern_detail(&mut self, event: &Event, name: EventId, group: u64) -> DetailId {
        let text = self.labeler.select_detail(event);
        let cache_key = (event.get_offset(text), group);
        let cached = &self.detail_cache[compute_cache_slot(cache_key.0)];
        if let (true, Some(existing)) = (cached.0 == cache_key, cached.1) {
            return existing;
        }
        let hash = xxh3_64(&text.to_bytes()) ^ group.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let id = match self.detail_ids.get(&hash) {
            Some(&existing) => existing,
            // The copy lets the event stay in registers on the common path.
            None => self.add_detail(&{ *event }, name, hash),
        };
        self.detail_cache[compute_cache_slot(cache_key.0)] = (cache_key, Some(id));
        id
    }

    #[inline(never)]
    fn add_detail(&mut self, event: &Event, name: EventId, hash: u64) -> DetailId {
        let text = self.labeler.select_detail(event);
        let offset = match &mut self.copies {
            None => event.get_offset(text),
            Some((copies, size)) => {
                if let Err(error) = copies.write_all(text.raw) {
                    self.copy_error.get_or_insert(error);
                }
                std::mem::replace(size, *size + text.raw.len() as u64)
            }
        };
        let label = self.labeler.compute_label(&self.names[name.index()], &text.decode(), event);
        let id = DetailId::new(self.details.len());
        let detail = Detail { hash, label, offset, length: text.raw.len() as u32, has_escapes: text.has_escapes };
        push_with_huge_pages(&mut self.details, detail);
        self.detail_ids.insert(hash, id);
        id
    }

    #[inline(always)]
    fn get_or_add_thread(&mut self, pid: i64, tid: i64) -> &mut ThreadBuilder {
        if self
            .threads
            .get(self.last_thread_index)
            .is_none_or(|builder| (builder.thread.pid, builder.thread.tid) != (pid, tid))
        {
            self.last_thread_index = *self.thread_indexes.entry((pid, tid)).or_insert_with(|| {
                self.threads.push(ThreadBuilder {
                    thread: ThreadSpans { pid, tid, ..ThreadSpans::default() },
                    boundaries: Vec::new(),
                });
                self.threads.len() - 1
            });
        }
        &mut self.threads[self.last_thread_index]
    }

    #[cold]
    fn record_metadata(&mut self, event: &Event) {
        if !self.reserve_name_bytes(event.arg_name.raw.len()) {
            return;
        }
        let value = event.arg_name.decode().into_owned();
        match &*event.name.to_bytes() {
            b"thread_name" => self.get_or_add_thread(event.pid, event.tid).thread.thread_name = value,
            b"process_name" => drop(self.process_names.insert(event.pid, value)),
            _ => {}
        }
    }

    /// Appends the data of `next`, which must come from the following part of the same file.
    pub fn append_part(mut self, next: Self) -> Self {
        let names: Vec<EventId> = next.names.iter().map(|name| self.intern_name(name.text.as_bytes()).0).collect();
        let details: Vec<DetailId> = (next.details.into_iter())
            .map(|detail| match self.detail_ids.entry(detail.hash) {
                Entry::Occupied(existing) => *existing.get(),
                Entry::Vacant(vacant) => {
                    self.details.push(detail);
                    *vacant.insert(DetailId::new(self.details.len() - 1))
                }
            })
            .collect();
        let remap_ids = |span: Span| Span {
            name: names[span.name.index()],
            detail: span.detail.map(|detail| details[detail.index()]),
            ..span
        };
        for ThreadBuilder { thread, boundaries } in next.threads {
            let builder = self.get_or_add_thread(thread.pid, thread.tid);
            let index_offset = builder.thread.spans.len();
            builder.thread.spans.par_extend(thread.spans.into_par_iter().with_min_len(1 << 16).map(remap_ids));
            builder.boundaries.extend(boundaries.into_iter().map(|boundary| match boundary {
                AsyncEventBoundary::Begin(span) => AsyncEventBoundary::Begin(remap_ids(span)),
                AsyncEventBoundary::End(span_index) => AsyncEventBoundary::End(index_offset + span_index),
            }));
            if !thread.thread_name.is_empty() {
                builder.thread.thread_name = thread.thread_name;
            }
        }
        self.process_names.extend(next.process_names);
        self.name_bytes = self.name_bytes.max(next.name_bytes);
        self.is_export |= next.is_export;
        self.nvcc = self.nvcc.or(next.nvcc);
        self.began_us = self.began_us.or(next.began_us);
        self
    }

    /// Builds the trace. `file` is the trace file, or `None` if the collector copied the details.
    pub fn finish(mut self, file: Option<File>) -> Result<Trace<B::Label>, TraceError> {
        if self.name_bytes > MAX_TRACE_NAME_BYTES {
            return Err(TraceError::NamesTooLong);
        }
        let flush_result = self.copies.as_mut().map_or(Ok(()), |(copies, _)| copies.flush());
        if let Some(error) = self.copy_error.or(flush_result.err()) {
            let cause = format!("cannot write a temporary file ({error}); free disk space, or set TMPDIR");
            return Err(io::Error::new(error.kind(), cause).into());
        }
        let detail_storage = match (file, self.copies) {
            (Some(file), _) => DetailStorage::TraceFile(file),
            (None, copies) => DetailStorage::Copies(Mutex::new(copies.expect("a stream has copies").0.into_parts().0)),
        };
        let is_name_dropped: Vec<bool> = (self.names.iter())
            .map(|name| name.text.is_empty() || (name.kind == EventKind::Sum && self.nvcc.is_none()))
            .collect();
        let has_async_spans = self.threads.iter().any(|builder| !builder.boundaries.is_empty());
        let mut threads = Vec::new();
        for ThreadBuilder { mut thread, boundaries } in self.threads {
            pair_async_events(&mut thread.spans, boundaries);
            thread.spans.retain(|span| span.start <= span.end && !is_name_dropped[span.name.index()]);
            if !thread.spans.is_empty() {
                sort_for_nesting(&mut thread.spans);
                thread.process_name = self.process_names.get(&thread.pid).cloned().unwrap_or_default();
                threads.push(thread);
            }
        }
        if self.is_export || has_export_content(&self.names, &threads) {
            return Err(TraceError::NotATrace);
        }
        check_duration(&threads)?;
        threads.sort_by_key(|thread| (thread.pid, thread.tid));
        Ok(Trace {
            nvcc: self.nvcc,
            start_time_us: self.began_us,
            has_async_spans,
            names: self.names,
            threads,
            details: self.details,
            detail_storage,
        })
    }
}

impl<B: Labeler> Visitor for Collector<'_, B> {
    #[inline(always)]
    fn visit_event(&mut self, event: &Event) {
        let (start, end) = match (event.phase, event.ts, event.dur) {
            // `finish` would drop clang's sums too, but interning about 100 names and threads is expensive for a small
            // trace.
            _ if event.has_average && event.name.raw.starts_with(b"Total ") => {
                return self.labeler.observe_sum(&{ *event });
            }
            (Phase::Complete, Some(ts), Some(dur)) => (ts, ts + dur),
            (Phase::Begin, Some(ts), _) => (ts, ts),
            // An unpaired end event keeps the start `i64::MAX`, which makes `finish` drop it.
            (Phase::End, Some(ts), _) => (i64::MAX, ts),
            (Phase::Metadata, ..) => return self.record_metadata(&{ *event }),
            _ => return,
        };
        let (name, group) = self.intern_name(&event.name.to_bytes());
        let detail = match group {
            Some(group) if event.phase != Phase::End => Some(self.intern_detail(event, name, group)),
            _ => None,
        };
        let span = Span { start, end, name, detail };
        let ThreadBuilder { thread, boundaries } = self.get_or_add_thread(event.pid, event.tid);
        match event.phase {
            Phase::Begin => return boundaries.push(AsyncEventBoundary::Begin(span)),
            Phase::End => boundaries.push(AsyncEventBoundary::End(thread.spans.len())),
            _ => {}
        }
        push_with_huge_pages(&mut thread.spans, span);
    }

    fn visit_member(&mut self, key: &str, json: &[u8]) {
        match key {
            "exportedBy" => self.is_export = true,
            "otherData" => self.nvcc = serde_json::from_slice(json).ok(),
            "beginningOfTime" => self.began_us = serde_json::from_slice::<f64>(json).ok().map(|us| us as u64),
            _ => {}
        }
    }
}

/// Fails if the extent of all `threads`, or the sum of their extents, exceeds `MAX_TRACE_US`.
fn check_duration(threads: &[ThreadSpans]) -> Result<(), TraceError> {
    let (mut min_start, mut max_end, mut total_us) = (i64::MAX, i64::MIN, 0);
    for (start, end) in threads.iter().map(ThreadSpans::compute_extent) {
        (min_start, max_end, total_us) = (min_start.min(start), max_end.max(end), total_us + end.abs_diff(start));
        if total_us.max(max_end.abs_diff(min_start)) > MAX_TRACE_US {
            return Err(TraceError::TooLong);
        }
    }
    Ok(())
}

/// Completes the placeholder spans of `e` events. clang writes the events of a pair adjacently and gives all pairs one
/// id, so in a reordered file only the timestamps identify the pairs.
fn pair_async_events(spans: &mut [Span], mut boundaries: Vec<AsyncEventBoundary>) {
    let get_time = |boundary: &AsyncEventBoundary| match boundary {
        AsyncEventBoundary::Begin(span) => span.start,
        AsyncEventBoundary::End(span_index) => spans[*span_index].end,
    };
    let are_pairs_adjacent = boundaries.chunks(2).all(|pair| match pair {
        [begin @ AsyncEventBoundary::Begin(_), end @ AsyncEventBoundary::End(_)] => get_time(begin) <= get_time(end),
        _ => false,
    });
    if !are_pairs_adjacent && !boundaries.is_sorted_by_key(get_time) {
        boundaries.sort_by_key(|boundary| (get_time(boundary), matches!(boundary, AsyncEventBoundary::Begin(_))));
    }
    let mut open_spans: HashMap<EventId, Vec<Span>> = HashMap::default();
    for boundary in boundaries {
        match boundary {
            AsyncEventBoundary::Begin(span) => open_spans.entry(span.name).or_default().push(span),
            AsyncEventBoundary::End(span_index) => {
                let end = &mut spans[span_index];
                if let Some(begin) = open_spans.get_mut(&end.name).and_then(Vec::pop) {
                    *end = Span { end: end.end, ..begin };
                }
            }
        }
    }
}
