//! Finds the files that the project edits much more often than the others, from its git history.

use crate::system::git;
use foldhash::HashMap;
use std::path::Path;

/// A file is an outlier if it has at least this many commits, this multiple of the other files' mean, and this
/// percentage of the edits to all the files.
const MIN_COMMIT_COUNT: usize = 10;
const MIN_MULTIPLE_OF_MEAN: usize = 4;
const MIN_PERCENT_OF_EDITS: usize = 33;

/// The number of commits of the last 6 months that changed each file, by path relative to the project root.
pub(super) struct EditFrequency(HashMap<String, usize>);

impl EditFrequency {
    /// The result is empty if `project_root` is not in a git checkout.
    pub fn read(project_root: &Path) -> Self {
        Self(git::count_commits_by_file(project_root, &["--since=6.months", "--max-count=1000"]))
    }

    /// Returns the indexes of the outliers among `paths`.
    pub fn find_outliers<'a>(&self, paths: impl Iterator<Item = &'a str>) -> Vec<usize> {
        let counts: Vec<usize> = paths.map(|path| self.0.get(path).copied().unwrap_or(0)).collect();
        let edit_count: usize = counts.iter().sum();
        let is_outlier = |count: usize| {
            count >= MIN_COMMIT_COUNT
                && count * 100 >= edit_count * MIN_PERCENT_OF_EDITS
                && count * (counts.len() - 1) >= (edit_count - count) * MIN_MULTIPLE_OF_MEAN
        };
        (0..counts.len()).filter(|&index| is_outlier(counts[index])).collect()
    }
}
