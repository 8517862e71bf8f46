//! The compile steps that only a build directory's `compile_commands.json` describes.

use crate::build_system::compile_database::{self, Entry};
use crate::toolchain::compiler::is_source;
use anyhow::Result;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

#[derive(Default)]
pub(super) struct Database {
    /// The build directory as the build saw it. `None` if there is no entry.
    pub build_root: Option<PathBuf>,
    /// Keyed by the object's path, which is relative to `build_root` if that contains the object.
    pub entries: BTreeMap<String, Entry>,
}

impl Database {
    /// `cmake_build_root` is the build directory according to CMake's cache, if there is one.
    pub fn read(build_directory: &Path, cmake_build_root: Option<&Path>) -> Result<Self> {
        let mut entries = compile_database::read_entries(&build_directory.join(compile_database::FILE_NAME))?;
        // `ninja -t compdb` also lists links and stamp files.
        entries.retain(|entry| is_source(&entry.file.to_string_lossy()));
        let Some(first_entry) = entries.first() else { return Ok(Self::default()) };
        let contains_all = |root: &&Path| entries.iter().all(|entry| entry.directory.starts_with(root));
        let is_in_place = entries.iter().any(|entry| entry.directory.starts_with(build_directory));
        let recorded_root = cmake_build_root.or_else(|| first_entry.directory.ancestors().find(contains_all));
        let build_root = recorded_root.filter(|_| !is_in_place).unwrap_or(build_directory).to_owned();
        let add_key = |entry: Entry| {
            let get_default_object = || Some(entry.directory.join(entry.file.file_name()?).with_extension("o"));
            let object = entry.output.clone().or_else(get_default_object)?;
            Some((object.strip_prefix(&build_root).unwrap_or(&object).to_string_lossy().into_owned(), entry))
        };
        let entries = entries.into_iter().filter_map(add_key).collect();
        Ok(Self { build_root: Some(build_root), entries })
    }
}
