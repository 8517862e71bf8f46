//! Repairs the header spans of clang 18 and earlier (https://github.com/llvm/llvm-project/issues/56554).
//!
//! These versions keep headers and syntax scopes on one stack, and each end closes whatever is on top. The parser
//! reads one token past a declaration before it ends the declaration's scope, and reading that token can leave or
//! enter files. The spans then receive each other's end times: a header that ends in a function template appears
//! to contain the headers that follow it.
//!
//! All start times are correct, and so is the set of end times. This module replays the stack and reassigns the
//! ends. How many files were left before each `#include` is decided by the directives of the open files.

use super::directives::Directives;
use super::label::{Label, LabeledTrace};
use super::options::TraceOptions;
use crate::profile::NameId;
use crate::trace::{EventKind, MAX_DEPTH, Span};
use foldhash::HashMap;
use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// The scopes that end after a lookahead token. The first exists up to clang 17, the others in clang 18.
const LOOKAHEAD_SCOPES: [&str; 3] =
    ["ParseTemplate", "ParseDeclarationOrFunctionDefinition", "ParseFunctionDefinition"];
/// clang's limit on the depth of `#include`. A deeper trace is not clang's.
const MAX_INCLUDE_DEPTH: usize = 200;

pub(super) fn repair_header_spans(trace: &mut LabeledTrace, trace_path: &Path, options: &TraceOptions) {
    // Without a build directory, traces before clang 16 keep their recorded spans, as other tools report them.
    let is_repairable = options.locate_source.is_some() || trace.has_evaluation_sums;
    if trace.spans.has_async_spans || trace.spans.nvcc.is_some() || !is_repairable {
        return;
    }
    let compile_time =
        trace.spans.start_time_us.map(|epoch_us| SystemTime::UNIX_EPOCH + Duration::from_micros(epoch_us));
    let to_host_path = |path: &str| -> Option<PathBuf> {
        options.locate_source.map_or_else(|| Some(trace_path.parent()?.join(path)), |to_host_path| to_host_path(path))
    };
    let is_lookahead: Vec<bool> =
        trace.spans.names.iter().map(|name| LOOKAHEAD_SCOPES.contains(&&*name.text)).collect();
    let mut directives = HashMap::default();
    for thread_index in 0..trace.spans.threads.len() {
        let spans = &trace.spans.threads[thread_index].spans;
        let get_path = |index: usize| match trace.get_label(&spans[index]) {
            Label::Header(path) => Some(*path),
            _ => None::<NameId>,
        };
        let mut has_include = |includer: usize, header: usize| {
            let includer = get_path(includer)?;
            let load = || Directives::load(&to_host_path(trace.names.get(includer))?, compile_time);
            directives.entry(includer).or_insert_with(load).as_ref()?.has_include(trace.names.get(get_path(header)?))
        };
        let mut replay = StackReplay { spans, ..StackReplay::default() };
        for (index, span) in spans.iter().enumerate() {
            if replay.files.len() > MAX_INCLUDE_DEPTH || replay.recorded_stack.len() > MAX_DEPTH {
                return;
            } else if trace.get_kind(span) == EventKind::Header {
                replay.enter_header(index, &mut has_include);
            } else if is_lookahead[span.name.index()] {
                replay.enter_scope(index);
            }
        }
        let new_ends = replay.into_new_ends();
        let spans = &mut trace.spans.threads[thread_index].spans;
        for &(index, end) in &new_ends {
            spans[index].end = end.max(spans[index].start);
        }
        if !new_ends.is_empty() {
            spans.sort_by_key(|span| (span.start, Reverse(span.end)));
        }
    }
}

/// Spans are identified by their index in `spans`. An interval runs from one header's start to the next's.
#[derive(Default)]
struct StackReplay<'a> {
    spans: &'a [Span],
    /// clang's stack, according to the recorded ends.
    recorded_stack: Vec<usize>,
    /// The files that were really open at the start of the interval.
    files: Vec<usize>,
    /// The scopes that were really open at the start of the interval; `None` for a scope below the granularity.
    scopes: Vec<Option<usize>>,
    /// The spans that were open at the start of the interval and have ended in it.
    ended: Vec<usize>,
    /// The length of `ended` when the interval's first scope started.
    ended_before_first_scope: Option<usize>,
    /// The scopes that started in the interval and ended after its last scope started, innermost first.
    trailing_scopes: Vec<usize>,
    new_ends: Vec<(usize, i64)>,
}

impl StackReplay<'_> {
    fn is_from_interval(&self, index: usize) -> bool {
        self.files.last().is_none_or(|&last_header| index > last_header)
    }

    fn advance_to(&mut self, time: i64) {
        while let Some(index) = self.recorded_stack.pop_if(|index| self.spans[*index].end <= time) {
            if self.is_from_interval(index) { self.trailing_scopes.push(index) } else { self.ended.push(index) }
        }
    }

    fn enter_scope(&mut self, index: usize) {
        self.advance_to(self.spans[index].start);
        self.ended_before_first_scope.get_or_insert(self.ended.len());
        self.trailing_scopes.clear();
        self.recorded_stack.push(index);
    }

    /// `has_include(includer, header)` returns `None` if the source of `includer` is inconclusive.
    fn enter_header(&mut self, header: usize, has_include: &mut impl FnMut(usize, usize) -> Option<bool>) {
        let time = self.spans[header].start;
        self.advance_to(time);
        let ended_count = self.ended.len();
        let ended_scope_count = self.ended.iter().filter(|index| !self.files.contains(index)).count();
        let recorded_exit_count = ended_count - ended_scope_count.max(self.count_lookahead_ends());
        let min_exit_count = ended_count.saturating_sub(self.scopes.len());
        let max_exit_count = (ended_count + self.count_misassigned_exits()).min(self.files.len());
        // A header is entered where it is first included, so the innermost file that includes it is its parent.
        let exit_count = (min_exit_count..=max_exit_count).find(|&exit_count| {
            let includer = self.files.iter().rev().nth(exit_count);
            includer.and_then(|&includer| has_include(includer, header)).unwrap_or(exit_count >= recorded_exit_count)
        });
        self.close_interval(exit_count.unwrap_or(recorded_exit_count), time);
        self.files.push(header);
        self.recorded_stack.push(header);
    }

    /// A new scope shows that the lookahead token was found, so the scopes that waited for it ended earlier.
    fn count_lookahead_ends(&self) -> usize {
        self.ended_before_first_scope.unwrap_or(0).min(self.scopes.len())
    }

    /// How many file exits may have been recorded as the end of a scope from this interval. A scope below the
    /// granularity leaves no span, but is assumed only while the stack is otherwise consistent.
    fn count_misassigned_exits(&self) -> usize {
        self.trailing_scopes.len().max(usize::from(self.scopes.is_empty()))
    }

    /// Assigns the interval's end times, given that `exit_count` files were left before `time`.
    fn close_interval(&mut self, exit_count: usize, time: i64) {
        let ended_count = self.ended.len();
        let lookahead_count = self.count_lookahead_ends();
        let scope_end_count = lookahead_count
            .min((ended_count + self.count_misassigned_exits()).saturating_sub(exit_count))
            .max(ended_count.saturating_sub(exit_count));
        // After the lookahead token, a scope that ends really enclosed its headers, as `extern "C" {` does.
        let has_tokens = self.ended_before_first_scope.is_some();
        let mut ended: Vec<_> = std::mem::take(&mut self.ended).into_iter().enumerate().collect();
        ended.sort_by_key(|(order, index)| (*order >= lookahead_count, has_tokens && self.files.contains(index)));
        let mut scope_ends: Vec<i64> = ended.iter().map(|&(_, index)| self.spans[index].end).collect();
        let mut file_ends = scope_ends.split_off(scope_end_count);
        scope_ends.sort_unstable();
        for end in scope_ends {
            if let Some(scope) = self.scopes.pop().flatten() {
                self.set_end(scope, end);
            }
        }
        let started_scopes: Vec<_> =
            self.recorded_stack.iter().filter(|&&index| self.is_from_interval(index)).collect();
        self.scopes.extend(started_scopes.into_iter().map(|&index| Some(index)));
        // Each remaining exit closed a scope, which is therefore still open.
        while file_ends.len() < exit_count {
            let scope = self.trailing_scopes.pop();
            file_ends.push(scope.map_or(time, |scope| self.spans[scope].end));
            self.scopes.push(scope);
        }
        file_ends.sort_unstable();
        for end in file_ends {
            if let Some(file) = self.files.pop() {
                self.set_end(file, end);
            }
        }
        self.ended_before_first_scope = None;
        self.trailing_scopes.clear();
    }

    fn set_end(&mut self, index: usize, end: i64) {
        if self.spans[index].end != end {
            self.new_ends.push((index, end));
        }
    }

    fn into_new_ends(mut self) -> Vec<(usize, i64)> {
        self.advance_to(i64::MAX);
        let last_time = self.ended.last().map_or(0, |&index| self.spans[index].end);
        self.close_interval(self.files.len(), last_time);
        self.new_ends
    }
}
