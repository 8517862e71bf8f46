//! Sums a function's machine code by source line and by inlined function.

use super::ownership::{Ownership, Role};
use super::ranking::rank_keys;
use super::source_files::SourceFiles;
use ck_build_profile::device_code::{CodeRange, Frame};
use ck_build_profile::profile::PathMapper;
use ck_build_profile::symbol;
use foldhash::HashMap;
use rayon::prelude::*;
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeSet;

#[derive(Debug, Default, Serialize)]
pub struct CodeSources {
    pub unit: String,
    pub arch: String,
    pub code_bytes: u64,
    /// The bytes that have no line in any frame.
    pub unattributed_bytes: u64,
    /// By the innermost line of project code. No byte is in two rows.
    pub lines: Vec<SourceLine>,
    /// By the line of the function's own body.
    pub body_lines: Vec<SourceLine>,
    /// By template, with nested inlined functions.
    pub inlined: Vec<InlinedFunction>,
}

#[derive(Debug, Serialize)]
pub struct SourceLine {
    pub path: String,
    pub line: u32,
    pub code_bytes: u64,
    /// `None` if the file is not readable on this host.
    pub text: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct InlinedFunction {
    pub name: String,
    pub code_bytes: u64,
}

fn get_location(frame: &Frame) -> Option<(&str, u32)> {
    frame.location.as_ref().map(|(path, line)| (&**path, *line))
}

impl CodeSources {
    /// Fills the lists from `ranges`, with at most `max_rows` rows each.
    pub fn add_ranges(
        &mut self,
        ranges: &[CodeRange],
        (ownership, path_mapper, sources): (&Ownership, PathMapper, &mut SourceFiles),
        max_rows: usize,
    ) {
        let mut roles = HashMap::default();
        let mut is_project_file = |path| {
            *roles.entry(path).or_insert_with(|| ownership.classify_file(&symbol::normalize_path(path)))
                == Role::Project
        };
        let (mut line_bytes, mut body_line_bytes) = (HashMap::default(), HashMap::default());
        for range in ranges {
            let mut locations = range.frames.iter().filter_map(get_location);
            if let Some(location) =
                locations.clone().find(|&(path, _)| is_project_file(path)).or_else(|| locations.next())
            {
                *line_bytes.entry(location).or_default() += range.byte_count;
            }
            if let Some(location) = range.frames.last().and_then(get_location) {
                *body_line_bytes.entry(location).or_default() += range.byte_count;
            }
        }
        self.unattributed_bytes = self.code_bytes.saturating_sub(line_bytes.values().sum());
        let mut rank_lines = |sums: HashMap<(&str, u32), u64>| -> Vec<SourceLine> {
            let mut sums: Vec<_> = sums.into_iter().collect();
            sums.sort_unstable_by_key(|&(location, code_bytes)| (Reverse(code_bytes), location));
            let rows = sums.into_iter().take(max_rows).map(|((path, line), code_bytes)| {
                let path = symbol::normalize_path(path);
                let text = sources.get_line(&path, line).map(str::to_owned);
                SourceLine { path: path_mapper.to_source_relative(&path).to_owned(), line, code_bytes, text }
            });
            rows.collect()
        };
        (self.lines, self.body_lines) = (rank_lines(line_bytes), rank_lines(body_line_bytes));
        self.inlined = rank_inlined_functions(ranges, max_rows);
    }
}

fn rank_inlined_functions(ranges: &[CodeRange], max_rows: usize) -> Vec<InlinedFunction> {
    // Frames share their names, which are too long to hash once per frame.
    let get_key = |frame: &Frame| frame.function.as_ptr().addr();
    let iter_inlined = |index: usize| ranges[index].frames.iter().rev().skip(1);
    let symbols: HashMap<usize, &str> =
        (0..ranges.len()).flat_map(iter_inlined).map(|frame| (get_key(frame), &*frame.function)).collect();
    let to_template = |(key, symbol): (usize, &str)| {
        let mut template = String::new();
        symbol::append_template_name(&symbol::demangle(symbol), &mut template);
        (key, template)
    };
    let templates: HashMap<usize, String> = Vec::from_iter(symbols).into_par_iter().map(to_template).collect();
    let sizes = ranges.iter().enumerate().flat_map(|(index, range)| {
        let names: BTreeSet<&str> = iter_inlined(index).map(|frame| &*templates[&get_key(frame)]).collect();
        names.into_iter().map(|name| (name, range.byte_count))
    });
    let sums = rank_keys(sizes, |name| name).into_iter().take(max_rows);
    sums.map(|(name, code_bytes)| InlinedFunction { name: name.to_owned(), code_bytes }).collect()
}
