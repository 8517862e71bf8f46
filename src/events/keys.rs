//! Stores the event names and keys of the printed rows, which are read from the traces a second time.

use super::identity::{EventLocation, Identity};
use super::key_buffer::{KeyBuffer, KeyLocation, MAX_MEMORY_BYTES};
use super::trace_set::TraceSet;
use anyhow::{Context, Result, bail, ensure};
use ck_build_profile::profile::{MAX_PROFILE_NAME_BYTES, NameId, Names};
use ck_build_profile::trace::{Event, EventKind, Visitor, read_events};
use foldhash::HashMap;
use rayon::prelude::*;
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::Mutex;

#[derive(Default)]
pub(super) struct KeyStore {
    names: Names,
    entries: HashMap<Identity, (NameId, KeyLocation)>,
    buffer: KeyBuffer,
}

impl KeyStore {
    pub fn insert_key(&mut self, name: &str, key: &str) -> Result<()> {
        if self.names.count_bytes() > MAX_PROFILE_NAME_BYTES {
            let limit_mib = MAX_PROFILE_NAME_BYTES >> 20;
            bail!("the event names of all traces exceed the limit of {limit_mib} MiB; read fewer traces at once");
        }
        let entry = (self.names.intern(name), self.buffer.append_key(key, MAX_MEMORY_BYTES)?);
        self.entries.insert(Identity::new(name, key), entry);
        Ok(())
    }

    /// Returns the length of the key in bytes, without reading the key.
    pub fn get_byte_count(&self, identity: Identity) -> usize {
        self.entries.get(&identity).map_or(0, |(_, location)| location.get_byte_count())
    }

    /// Returns the event name and the key of `identity`.
    pub fn read_key(&self, identity: Identity) -> Result<(&str, String)> {
        let (name, key) = self.read_key_prefix(identity, usize::MAX)?;
        Ok((name, String::from_utf8(key.into_owned())?))
    }

    /// Returns the event name and at most `max_bytes` of the key of `identity`.
    pub fn read_key_prefix(&self, identity: Identity, max_bytes: usize) -> Result<(&str, Cow<'_, [u8]>)> {
        let &(name, location) =
            self.entries.get(&identity).context("a trace changed while it was being read; run the command again")?;
        Ok((self.names.get(name), self.buffer.read_prefix(location, max_bytes)?))
    }

    /// Reads the keys of the `requested` events from the files of `trace_set`, except those that are already stored.
    pub fn fetch_keys(
        &mut self,
        trace_set: &TraceSet,
        requested: impl IntoIterator<Item = (Identity, EventLocation)>,
    ) -> Result<()> {
        let mut requests_by_trace: BTreeMap<usize, BTreeMap<u64, Request>> = BTreeMap::new();
        let sources = trace_set.sources.lock().expect("the lock is not poisoned");
        for (identity, location) in requested.into_iter().filter(|(identity, _)| !self.entries.contains_key(identity)) {
            let (trace_index, name) = sources.get_source(location.source_index);
            let request = requests_by_trace.entry(trace_index).or_default().entry(location.offset).or_default();
            request.length = location.length;
            request.events.insert(identity, name);
        }
        let keys = Mutex::new(self);
        requests_by_trace.into_par_iter().try_for_each(|(trace_index, requested)| {
            let path = &trace_set.files[trace_index].path;
            // A second read of a pipe would return no data or block forever.
            ensure!(
                path.is_file(),
                "{} is read twice, so it must be a file; save the trace to a file first",
                path.display()
            );
            let mut fetcher = KeyFetcher { trace_set, trace_index, requested, keys: &keys, store_result: Ok(()) };
            let mut read_keys = || {
                fetcher.read_at_offsets(&File::open(path)?);
                if fetcher.requested.is_empty() { Ok(()) } else { read_events(path, &mut fetcher) }
            };
            read_keys().with_context(|| format!("cannot read {} again", path.display()))?;
            fetcher.store_result
        })
    }
}

/// The requested events that have the detail of the event at one offset.
#[derive(Default)]
struct Request<'a> {
    /// The byte length of that event.
    length: u32,
    /// The name of each identity.
    events: BTreeMap<Identity, &'a str>,
}

struct KeyFetcher<'a, 'k> {
    trace_set: &'a TraceSet<'a>,
    trace_index: usize,
    /// The events that remain to be read, by offset.
    requested: BTreeMap<u64, Request<'a>>,
    keys: &'a Mutex<&'k mut KeyStore>,
    store_result: Result<()>,
}

impl KeyFetcher<'_, '_> {
    /// Reads the requested events directly at their offsets. Stops at the first mismatch, which occurs for example in a
    /// compressed file.
    fn read_at_offsets(&mut self, file: &File) {
        #[derive(Default, serde::Deserialize)]
        #[serde(default)]
        struct RawEvent {
            detail: String,
            args: Option<Box<RawEvent>>,
        }
        while let Some((&offset, &Request { length, .. })) = self.requested.first_key_value() {
            let mut json = vec![0; length as usize];
            let event = file.read_exact_at(&mut json, offset).ok().and_then(|()| serde_json::from_slice(&json).ok());
            let Some(RawEvent { args, .. }) = event else { return };
            if !self.store_if_matching(offset, &args.unwrap_or_default().detail) {
                return;
            }
        }
    }

    /// Stores the keys of the request at `offset` if `detail` gives the requested identities, and returns whether it does.
    fn store_if_matching(&mut self, offset: u64, detail: &str) -> bool {
        let (root, trace_path) = (self.trace_set.root, &self.trace_set.files[self.trace_index].path);
        for (&identity, &name) in &self.requested[&offset].events {
            let is_header = EventKind::from_name(name) == EventKind::Header;
            let key = if detail.is_empty() { name.into() } else { root.compute_key(detail, is_header, trace_path) };
            if identity != Identity::new(name, &key) {
                return false;
            }
            if self.store_result.is_ok() {
                self.store_result = self.keys.lock().expect("the lock is not poisoned").insert_key(name, &key);
            }
        }
        self.requested.remove(&offset);
        true
    }
}

impl Visitor for KeyFetcher<'_, '_> {
    fn visit_event(&mut self, event: &Event) {
        if self.requested.first_key_value().is_some_and(|(&offset, _)| offset == event.offset) {
            self.store_if_matching(event.offset, &event.detail.decode());
        }
    }

    fn visit_member(&mut self, _: &str, _: &[u8]) {}
}
