//! Finds the files that may include a given file.
//!
//! A unit outside the target was never compiled, so it has no recorded includes. This index ignores conditions and
//! search paths: a directive matches every file whose path ends with its name. It can therefore only add units.

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use regex::bytes::Regex;
use std::ffi::{OsStr, OsString};
use std::io::{BufRead, BufReader, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;

/// A larger file is data, not source code.
const MAX_FILE_BYTES: u64 = 8 << 20;
/// A macro that is defined as a header's name counts as an include of that header.
static DIRECTIVE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?-u)#[ \t]*(?:include(?:_next)?|import|embed|define[ \t]+\w+)[ \t]*["<]([^">\r\n]+)[">]"#)
        .expect("a valid pattern")
});

#[derive(Default)]
pub(super) struct IncludeIndex {
    /// For each file name: the included names that end with it, each with the path of the including file.
    directives: HashMap<OsString, Vec<(PathBuf, PathBuf)>>,
}

/// A set of absolute paths, grouped by file name.
#[derive(Default)]
pub(super) struct FileSet(HashMap<OsString, HashSet<PathBuf>>);

impl FileSet {
    fn insert(&mut self, path: &Path) -> bool {
        self.0.entry(path.file_name().unwrap_or_default().to_owned()).or_default().insert(path.to_owned())
    }

    /// Whether a path in the set ends with one of `names`.
    pub fn matches_any(&self, names: &[PathBuf]) -> bool {
        names.iter().any(|name| {
            let paths = self.0.get(name.file_name().unwrap_or_default());
            paths.is_some_and(|paths| paths.iter().any(|path| path.ends_with(name)))
        })
    }
}

/// Returns the names in the include directives of `path`, or none if it is not a readable text file.
pub(super) fn read_included_names(path: &Path) -> Vec<PathBuf> {
    let content = read_text_file(path);
    let to_name = |captures: regex::bytes::Captures| strip_parents(Path::new(OsStr::from_bytes(&captures[1])));
    DIRECTIVE.captures_iter(&content.unwrap_or_default()).map(to_name).collect()
}

/// Returns `None` for a large file, and for a binary file, of which it reads only the start.
fn read_text_file(path: &Path) -> Option<Vec<u8>> {
    path.metadata().ok().filter(|metadata| metadata.is_file() && metadata.len() <= MAX_FILE_BYTES)?;
    let (mut reader, mut content) = (BufReader::new(std::fs::File::open(path).ok()?), Vec::new());
    reader.fill_buf().ok().filter(|start| !start.contains(&0))?;
    reader.read_to_end(&mut content).ok().map(|_| content)
}

/// Returns the part of `name` after its last `..` or `.`.
pub(super) fn strip_parents(name: &Path) -> PathBuf {
    let components: Vec<_> = name.components().collect();
    let is_relative_step = |component: &Component| matches!(component, Component::ParentDir | Component::CurDir);
    components.rsplit(is_relative_step).next().unwrap_or_default().iter().collect()
}

impl IncludeIndex {
    /// Reads every file below `directories`.
    pub fn scan_directories(directories: &[&Path]) -> Self {
        let walk_directory = |directory| {
            walkdir::WalkDir::new(directory).into_iter().filter_entry(|entry| entry.file_name() != ".git").flatten()
        };
        let paths: Vec<PathBuf> = directories.iter().flat_map(walk_directory).map(|entry| entry.into_path()).collect();
        let included_names: Vec<_> = paths.par_iter().map(|path| read_included_names(path)).collect();
        let mut index = Self::default();
        for (path, names) in paths.iter().zip(included_names) {
            for name in names {
                let file_name = name.file_name().unwrap_or_default().to_owned();
                index.directives.entry(file_name).or_default().push((name, path.clone()));
            }
        }
        index
    }

    /// Returns the absolute `paths`, and every file that may include one of them, directly or not.
    pub fn find_dependents(&self, paths: impl IntoIterator<Item = PathBuf>) -> FileSet {
        let (mut dependents, mut pending) = (FileSet::default(), Vec::from_iter(paths));
        while let Some(path) = pending.pop() {
            if dependents.insert(&path) {
                let directives = self.directives.get(path.file_name().unwrap_or_default()).into_iter().flatten();
                pending
                    .extend(directives.filter(|(name, _)| path.ends_with(name)).map(|(_, includer)| includer.clone()));
            }
        }
        dependents
    }
}
