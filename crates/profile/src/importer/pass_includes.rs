//! The include edges of one pass, before they are stored in a profile.

use crate::profile::{IncludeEdge, NameId, Names};
use foldhash::HashMap;
use std::path::Path;

#[derive(Debug, Default)]
pub struct PassIncludes {
    /// The paths that `edges` refer to.
    pub names: Names,
    /// Can contain duplicates.
    pub edges: Vec<IncludeEdge>,
}

pub(super) fn get_file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Finds a file that a pass entered from the last components of its path.
#[derive(Default)]
pub(super) struct SuffixIndex(HashMap<String, Vec<NameId>>);

impl SuffixIndex {
    /// Limits the time of a search. Real projects have at most a few hundred headers with one file name.
    const MAX_CANDIDATES: usize = 1000;

    pub fn add_file(&mut self, names: &Names, file: NameId) {
        let candidates = self.0.entry(get_file_name(names.get(file)).to_owned()).or_default();
        if candidates.len() < Self::MAX_CANDIDATES && !candidates.contains(&file) {
            candidates.push(file);
        }
    }

    /// Returns the file with the shortest path that ends with `suffix`, except `excluded_file`.
    pub fn find_file(&self, names: &Names, suffix: &str, excluded_file: Option<NameId>) -> Option<NameId> {
        let suffix = crate::symbol::normalize_path(suffix);
        let suffix = suffix.trim_start_matches("../").trim_start_matches('/');
        let candidates = self.0.get(get_file_name(suffix))?.iter().copied();
        candidates
            .filter(|&file| Some(file) != excluded_file && Path::new(names.get(file)).ends_with(suffix))
            .min_by_key(|&file| names.get(file).len())
    }
}
