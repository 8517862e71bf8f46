//! Finds paths that refer to the same file through symbolic or hard links.

use super::find::TraceFile;
use foldhash::{HashMap, HashSet};
use std::path::{Path, PathBuf};

/// Returns the device and inode of the file at `path`, which all links to that file share.
pub fn get_file_id(path: &Path) -> Option<(u64, u64)> {
    use std::os::unix::fs::MetadataExt;
    std::fs::metadata(path).ok().map(|metadata| (metadata.dev(), metadata.ino()))
}

/// Returns the `paths` that refer to the same file as another path. Of each such group, the first path that is not a
/// symbolic link, or else the first path, is not returned.
pub fn find_linked_duplicates<'a>(paths: impl Iterator<Item = &'a Path>) -> HashSet<PathBuf> {
    let mut paths_by_file: HashMap<_, Vec<&Path>> = HashMap::default();
    for (file_id, path) in paths.filter_map(|path| Some((get_file_id(path)?, path))) {
        paths_by_file.entry(file_id).or_default().push(path);
    }
    let mut duplicates = HashSet::default();
    for paths in paths_by_file.into_values().filter(|paths| paths.len() > 1) {
        let original = *paths.iter().find(|path| !path.is_symlink()).unwrap_or(&paths[0]);
        duplicates.extend(paths.into_iter().filter(|path| *path != original).map(Path::to_owned));
    }
    duplicates
}

pub fn remove_linked_duplicates(files: &mut Vec<TraceFile>) {
    let duplicates = find_linked_duplicates(files.iter().map(|file| &*file.path));
    files.retain(|file| !duplicates.contains(&file.path));
}
