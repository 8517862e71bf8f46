//! Finds the source files that the errors of a compiler or a linker concern.

use super::fix::RevisionContext;
use crate::includes::{SourceReader, get_file_name};
use crate::syntax::SyntaxTree;
use ck_build_profile::symbol::normalize_path;
use foldhash::{HashMap, HashSet};
use regex::Regex;
use std::sync::LazyLock;

/// A file and a line: `PATH:12` from clang and GCC, and `PATH(12)` from nvcc. Group 1 is the path.
static LOCATION: LazyLock<Regex> = LazyLock::new(|| compile_regex(r"(/[^:()\x22]+)[:(]\d+"));
static ERROR: LazyLock<Regex> = LazyLock::new(|| compile_regex(r"[\d)]: (fatal |catastrophic )?error\b"));
static NOTE: LazyLock<Regex> = LazyLock::new(|| compile_regex(r"[\d)]: note\b"));
static WARNING: LazyLock<Regex> = LazyLock::new(|| compile_regex(r"[\d)]: (warning|remark)\b"));
/// nvcc names the other location in the error's own text. Group 1 is the path.
static NVCC_REFERENCE: LazyLock<Regex> = LazyLock::new(|| compile_regex(r"at line \d+ of (/[^()]+)"));
/// Group 1 is the qualified name of the symbol that GNU ld or lld rejects.
static LINK_ERROR: LazyLock<Regex> = LazyLock::new(|| {
    compile_regex(r"(?:multiple definition of|undefined reference to|(?:duplicate|undefined) symbol:) [`']?([\w:~]+)")
});

fn compile_regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a valid pattern")
}

/// Yields the path and the message of each error in `stderr`.
pub(super) fn parse_errors(stderr: &str) -> impl Iterator<Item = (String, &str)> {
    stderr.lines().filter_map(|line| {
        let message = &line[ERROR.find(line)?.end()..];
        Some((normalize_path(&LOCATION.captures(line)?[1]).into_owned(), message))
    })
}

/// Returns the indexes in `paths` of the files that each error in `stderr` names, with its include stack and its notes.
/// The file that contains the error is first. An error that names none of `paths` is omitted.
pub(super) fn find_sources_of_errors(stderr: &str, paths: &[&str]) -> Vec<Vec<usize>> {
    let indexes_by_path: HashMap<&str, usize> = paths.iter().enumerate().map(|(index, &path)| (path, index)).collect();
    let (mut errors, mut pending, mut is_in_error) = (Vec::<Vec<usize>>::new(), Vec::new(), false);
    for line in stderr.lines() {
        let locations = LOCATION.captures_iter(line).chain(NVCC_REFERENCE.captures_iter(line));
        pending.extend(locations.filter_map(|location| indexes_by_path.get(&*normalize_path(&location[1])).copied()));
        if ERROR.is_match(line) {
            errors.push(Vec::new());
            is_in_error = true;
        } else if WARNING.is_match(line) {
            is_in_error = false;
        } else if !NOTE.is_match(line) {
            // An include stack precedes its diagnostic.
            continue;
        }
        for index in pending.drain(..) {
            if let Some(indexes) = errors.last_mut().filter(|indexes| is_in_error && !indexes.contains(&index)) {
                indexes.push(index);
            }
        }
    }
    errors.retain(|indexes| !indexes.is_empty());
    errors
}

/// Returns the indexes in `paths` of the files that a linker's `stderr` names, or that define a symbol that it rejects.
/// If there are none, returns those that use such a symbol.
pub(super) fn find_sources_of_link_errors(stderr: &str, paths: &[&str], context: &RevisionContext) -> Vec<usize> {
    let reader = SourceReader::new(context.profile, &context.project.root);
    let symbols = LINK_ERROR.captures_iter(stderr).filter_map(|error| error.get(1)?.as_str().rsplit("::").next());
    let symbols: HashSet<&str> = symbols.collect();
    let filter_paths = |predicate: &dyn Fn(&str, &[u8]) -> bool| {
        let matches_path =
            |&index: &usize| predicate(paths[index], &reader.read_file(paths[index]).unwrap_or_default());
        Vec::from_iter((0..paths.len()).filter(matches_path))
    };
    let definers = filter_paths(&|path, text| {
        let declarations = SyntaxTree::parse(text).list_declarations();
        stderr.contains(&format!("/{}:", get_file_name(path)))
            || declarations.iter().any(|declaration| declaration.is_definition && symbols.contains(&*declaration.name))
    });
    if !definers.is_empty() {
        return definers;
    }
    filter_paths(&|_, text| crate::syntax::collect_identifiers(text).iter().any(|name| symbols.contains(&**name)))
}
