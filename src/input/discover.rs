//! Finds the build directories of the traces below the directories on the command line.

use super::build_directory::{BuildDirectory, Relation, is_build_directory};
use super::candidate::Candidates;
use crate::build::managed_directory::is_managed_directory;
use crate::build_system::compile_database;
use crate::build_system::ninja::is_log_file;
use anyhow::Result;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

/// Opens each build directory once. A directory precedes the directories that are nested in it.
pub(super) fn open_build_directories(paths: &[&Path], candidates: &Candidates) -> Result<Vec<BuildDirectory>> {
    let mut relations: BTreeMap<PathBuf, Relation> = BTreeMap::new();
    let mut log_paths = BTreeMap::new();
    for path in paths.iter().filter(|path| is_log_file(path)) {
        let directory = get_log_directory(path).canonicalize()?;
        log_paths.insert(directory.clone(), path.to_path_buf());
        relations.insert(directory, Relation::Named);
    }
    for path in paths.iter().filter(|path| path.is_dir()) {
        let root = path.canonicalize()?;
        let iter_stems = || candidates.keys().filter(|stem| stem.starts_with(&root));
        let subdirectories =
            iter_stems().flat_map(|stem| stem.ancestors().skip(1).take_while(|directory| *directory != root));
        for directory in
            subdirectories.collect::<BTreeSet<_>>().into_iter().filter(|directory| is_build_directory(directory))
        {
            relations.entry(directory.to_owned()).or_insert(Relation::Nested);
        }
        // Editors need a link to the build directory's database in the source directory, which is no build directory.
        let database_path = root.join(compile_database::FILE_NAME);
        let has_own_database = database_path.is_file()
            && !database_path.is_symlink()
            && !relations.keys().any(|directory| directory.starts_with(&root));
        if is_build_directory(&root) || has_own_database {
            relations.insert(root, Relation::Named);
        } else if iter_stems().any(|stem| stem.iter().any(|component| component == "CMakeFiles"))
            && let Some(build_directory) = root
                .ancestors()
                .find(|directory| is_build_directory(directory))
                .filter(|build_directory| !is_managed_directory(build_directory))
            && let Relation::Enclosing(directories) =
                relations.entry(build_directory.to_owned()).or_insert(Relation::Enclosing(Vec::new()))
        {
            directories.push(root);
        }
    }
    let open_directory = |(path, relation)| {
        let log_path = log_paths.remove(&path);
        BuildDirectory::open(path, relation, log_path)
    };
    Ok(relations.into_iter().map(open_directory).collect())
}

/// Returns the directory that the build of the Ninja log at `log_path` is assumed to have run in.
pub(super) fn get_log_directory(log_path: &Path) -> &Path {
    log_path.parent().filter(|directory| !directory.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
