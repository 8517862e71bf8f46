//! An existing build directory: its manifest, its Ninja log, and the mapping of its paths to this host.

use super::makefile;
use super::manifest::Manifest;
use super::records::load_records;
use crate::build::managed_directory::{UnitRecord, is_managed_directory};
use crate::build_system::cmake::CmakeCache;
use crate::build_system::ninja::{self, Log};
use crate::system::error::UsageError;
use crate::system::files::is_same_file;
use anyhow::{Result, bail};
use ck_build_profile::profile::{InputWarning, Provenance, StepKind};
use ck_build_profile::symbol::normalize_path;
use std::path::{Component, Path, PathBuf};

/// How a build directory relates to the directories on the command line.
#[derive(PartialEq)]
pub(super) enum Relation {
    Named,
    /// The build directory is below a named directory, as an external project's is.
    Nested,
    /// The build directory contains these named directories, and only the units in them are reported.
    Enclosing(Vec<PathBuf>),
}

pub(super) struct BuildDirectory {
    pub path: PathBuf,
    pub relation: Relation,
    pub manifest: Manifest,
    /// `None` if there is no readable Ninja log.
    pub log: Option<Log>,
    /// `build_root` and `source_root` are paths as the build saw them, possibly inside a container.
    pub build_root: PathBuf,
    pub source_root: Option<PathBuf>,
    is_relocated: bool,
    pub is_cmake: bool,
    /// Each unit's last measurement. Empty unless `run` manages this directory.
    pub records: Vec<(UnitRecord, Provenance)>,
    /// The value of `--config`, if the manifest has configurations.
    pub configuration: Option<String>,
    pub warnings: Vec<InputWarning>,
}

pub(super) fn is_build_directory(path: &Path) -> bool {
    // A Ninja Multi-Config build directory may have no build.ninja.
    let markers = [ninja::MANIFEST, ninja::LOG_FILE, "CMakeFiles/common.ninja", makefile::TARGET_LIST];
    markers.iter().any(|marker| path.join(marker).is_file())
}

impl BuildDirectory {
    /// `path` is canonical. A manifest or log that cannot be read is ignored with a warning. `log_path`
    /// replaces the directory's own Ninja log.
    pub fn open(path: PathBuf, relation: Relation, log_path: Option<PathBuf>) -> Self {
        let mut warnings = Vec::new();
        let cache = CmakeCache::read(&path);
        let manifest = Manifest::read(&path, cache.get_build_root(), &mut warnings);
        let build_root = cache.get_build_root().or(manifest.database.build_root.as_deref()).unwrap_or(&path).to_owned();
        let records = match is_managed_directory(&path) {
            true => load_records(
                &path,
                manifest.list_outputs(StepKind::Compile).into_iter().map(str::to_owned),
                &mut warnings,
            ),
            false => Vec::new(),
        };
        let (source_root, is_relocated) =
            (cache.get_source_root().map(Path::to_owned), !is_same_file(&build_root, &path));
        let mut build_directory = Self {
            path,
            relation,
            manifest,
            log: None,
            build_root,
            source_root,
            is_relocated,
            is_cmake: cache.get_build_root().is_some(),
            records,
            configuration: None,
            warnings,
        };
        let log_directory = build_directory
            .manifest
            .graphs
            .first()
            .map(|graph| build_directory.to_host_path(graph.get_log_directory()));
        let log_directory = log_directory.unwrap_or_else(|| build_directory.path.clone());
        let log_path = log_path.unwrap_or_else(|| log_directory.join(ninja::LOG_FILE));
        if log_path.exists() {
            let add_warning = |error| {
                build_directory.warnings.push(InputWarning::UnreadableBuildFile { error: format!("{error:#}") })
            };
            build_directory.log = Log::read_file(&log_path).map_err(add_warning).ok();
        } else if !build_directory.manifest.graphs.is_empty() {
            build_directory.warnings.push(InputWarning::MissingNinjaLog);
        }
        build_directory
    }

    /// Selects the configuration `name`. Returns false if the manifest has no configurations.
    pub fn select_configuration(&mut self, name: &str) -> Result<bool> {
        let configurations = &self.manifest.configurations;
        self.configuration =
            configurations.iter().find(|configuration| configuration.eq_ignore_ascii_case(name)).cloned();
        if self.configuration.is_none() && !configurations.is_empty() {
            let (path, configurations) = (self.path.display(), configurations.join(", "));
            bail!(UsageError(format!(
                "--config {name}: {path} has no such configuration; choose one of {configurations}"
            )));
        }
        Ok(self.configuration.is_some())
    }

    pub fn is_in_configuration(&self, object: &str) -> bool {
        let Some(selected) = &self.configuration else { return true };
        self.manifest.get_configuration(object).is_none_or(|name| name == selected)
    }

    pub fn is_in_scope(&self, host_path: &Path) -> bool {
        match &self.relation {
            Relation::Enclosing(directories) => directories.iter().any(|directory| host_path.starts_with(directory)),
            Relation::Named | Relation::Nested => host_path.starts_with(&self.path),
        }
    }

    /// Maps a path in the manifest to this host.
    pub fn to_host_path(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = path.as_ref();
        let host_path = self.path.join(path.strip_prefix(&self.build_root).unwrap_or(path));
        if host_path.components().any(|component| component == Component::ParentDir) {
            return normalize_path(&host_path.to_string_lossy()).into_owned().into();
        }
        host_path
    }

    /// Maps an absolute path that the compiler read to this host. If the build directory was moved or built in a
    /// container, only paths in it and in an enclosing source directory can be mapped.
    pub fn locate_source(&self, path: &str) -> Option<PathBuf> {
        if !self.is_relocated {
            return Some(path.into());
        }
        let outermost_root = self.source_root.as_ref().filter(|root| self.build_root.starts_with(root));
        let root = outermost_root.unwrap_or(&self.build_root);
        let depth = self.build_root.strip_prefix(root).ok()?.iter().count();
        Some(self.path.ancestors().nth(depth)?.join(Path::new(path).strip_prefix(root).ok()?))
    }

    /// Ninja logs every output that it builds, so an existing output without a row means that rows were lost.
    pub fn check_log(&self) -> Option<InputWarning> {
        let log = self.log.as_ref()?;
        let (rows, malformed_rows) = (log.index_latest_rows(), log.malformed_row_count());
        let outputs = [StepKind::Compile, StepKind::Link].into_iter().flat_map(|kind| self.manifest.list_outputs(kind));
        let is_unlogged = |output: &&str| !rows.contains_key(output) && self.to_host_path(output).exists();
        let unlogged_outputs = outputs.filter(is_unlogged).count();
        (malformed_rows + unlogged_outputs > 0)
            .then_some(InputWarning::IncompleteNinjaLog { malformed_rows, unlogged_outputs })
    }

    /// Returns the keys of all units in the manifest, including those that were not built.
    pub fn list_unit_keys(&self) -> impl Iterator<Item = String> {
        self.manifest.list_outputs(StepKind::Compile).into_iter().map(str::to_owned)
    }
}
