//! Reads and writes a JSON compilation database, `compile_commands.json`.

use crate::toolchain::compiler::{CompileCommand, DriverInvocation};
use anyhow::{Context, Result};
use ck_build_profile::profile::{Provenance, Unit, strip_root};
use ck_build_profile::symbol::normalize_path;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

pub const FILE_NAME: &str = "compile_commands.json";

/// One command. All paths are absolute and normalized, as the build saw them.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Entry {
    pub directory: PathBuf,
    pub file: PathBuf,
    /// `None` if the command has no `-o` and the entry has no `output`.
    pub output: Option<PathBuf>,
    /// Includes launchers and the names of response files.
    pub arguments: Vec<String>,
}

#[derive(Deserialize)]
struct StoredEntry {
    directory: PathBuf,
    file: PathBuf,
    output: Option<PathBuf>,
    command: Option<String>,
    arguments: Option<Vec<String>>,
}

/// A relative `directory` is resolved against the directory of the database at `path`.
pub fn read_entries(path: &Path) -> Result<Vec<Entry>> {
    let stored_entries: Vec<StoredEntry> = serde_json::from_str(&crate::system::text::read_text(path)?)
        .with_context(|| format!("{} is not a compilation database", path.display()))?;
    let base_directory = std::path::absolute(path)?.with_file_name("");
    let convert_entry = |(number, stored): (usize, StoredEntry)| {
        let arguments = stored.arguments.or_else(|| shlex::split(&stored.command?));
        let arguments = arguments.filter(|arguments| !arguments.is_empty()).with_context(|| {
            format!("entry {number} of {} has neither `arguments` nor a valid `command`", path.display())
        })?;
        let directory = resolve_path(&base_directory, &stored.directory);
        // Up to version 3.x, CMake writes `output` relative to the top build directory, so `-o` takes precedence.
        let output_argument = arguments.array_windows().rfind(|[flag, _]| flag == "-o").map(|[_, path]| path.into());
        let output = output_argument.or(stored.output).map(|output| resolve_path(&directory, &output));
        Ok(Entry { file: resolve_path(&directory, &stored.file), directory, output, arguments })
    };
    (1..).zip(stored_entries).map(convert_entry).collect()
}

fn resolve_path(directory: &Path, path: &Path) -> PathBuf {
    let joined_path: PathBuf = directory.join(path).components().collect();
    normalize_path(&joined_path.to_string_lossy()).into_owned().into()
}

pub fn write_entries(path: &Path, entries: &[Entry]) -> Result<()> {
    crate::system::output::write_file(path, |writer| Ok(serde_json::to_writer(writer, entries)?))
}

/// Gives each output of a build a distinct relative path, which is the same in every run.
pub struct KeyAllocator {
    root: String,
    use_counts: foldhash::HashMap<String, u32>,
}

impl KeyAllocator {
    pub fn new(root: &str) -> Self {
        Self { root: root.to_owned(), use_counts: Default::default() }
    }

    /// Returns the absolute `output` relative to the root, or to its randomly named directory in `/tmp`. An output that
    /// is written again gets a number: `a~2.o`.
    pub fn allocate_key(&mut self, output: &str) -> String {
        let strip_temporary_directory = || {
            let roots = [std::env::temp_dir(), "/tmp".into()];
            let path = roots.iter().find_map(|root| strip_root(output, root.to_str()?))?;
            Some(path.split_once('/').map_or(path, |(_, path)| path))
        };
        let key =
            strip_root(output, &self.root).or_else(strip_temporary_directory).unwrap_or(output.trim_start_matches('/'));
        let use_count = self.use_counts.entry(key.to_owned()).or_default();
        *use_count += 1;
        let stem = crate::toolchain::compiler::get_trace_stem(key);
        if *use_count == 1 { key.to_owned() } else { format!("{stem}~{use_count}{}", &key[stem.len()..]) }
    }
}

impl Entry {
    /// Returns `None` if `unit` has no command, as in a profile of traces alone.
    pub fn from_unit(unit: &Unit, provenance: &Provenance) -> Option<Self> {
        let (directory, driver) = (Path::new(unit.get_directory(provenance)), DriverInvocation::parse(&unit.into()));
        let source = driver.sources.last()?;
        Some(Self {
            directory: directory.to_owned(),
            file: resolve_path(directory, source.path.as_ref()),
            output: Some(resolve_path(directory, driver.get_object_path(source).as_ref())),
            arguments: unit.command.to_vec(),
        })
    }

    /// Expands response files. `to_host_path` maps an absolute path of the build to this host.
    pub fn parse_command(&self, to_host_path: &dyn Fn(&Path) -> PathBuf) -> CompileCommand {
        let read_response_file =
            |file: &str| crate::system::text::read_text(&to_host_path(&self.directory.join(file))).ok();
        CompileCommand::from_arguments(self.arguments.clone(), None, &read_response_file)
    }
}
