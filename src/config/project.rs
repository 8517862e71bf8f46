//! Finds the project that contains the current directory, and loads its preset and settings file.

use super::file::{BuildSection, Layer, SettingsFile, merge_tables};
use super::setting::{Origin, SETTINGS_FILE_NAME, Setting};
use crate::system::error::UsageError;
use anyhow::{Context, Result};
use ck_build_profile::profile::Provenance;
use std::path::{Path, PathBuf};

pub const WORK_DIRECTORY_NAME: &str = ".ck-build-analysis";
/// The built-in presets. The first, `generic`, has no markers and is the base of all others.
const PRESETS: [&str; 3] = [
    include_str!("../../presets/generic.toml"),
    include_str!("../../presets/ck.toml"),
    include_str!("../../presets/cccl.toml"),
];

/// The setting that selected a project's preset.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum PresetSource {
    Flag,
    ProjectFile,
    MarkerFiles,
    Default,
}

impl std::fmt::Display for PresetSource {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(match self {
            Self::Flag => "--project",
            Self::ProjectFile => SETTINGS_FILE_NAME,
            Self::MarkerFiles => "its marker files",
            Self::Default => "the default",
        })
    }
}

#[derive(Debug, Clone)]
pub struct Project {
    /// A canonical path. It is the current directory if no project contains that directory.
    pub root: PathBuf,
    /// The project's file merged over its preset.
    pub settings: SettingsFile,
    pub preset_source: PresetSource,
    pub(super) preset: SettingsFile,
    pub(super) file: SettingsFile,
}

impl Project {
    /// Loads the project that contains the current directory. `preset_flag` is the value of `--project`.
    pub fn locate(preset_flag: Option<&str>) -> Result<Self> {
        Self::from_directory(&get_current_directory()?, preset_flag)
    }

    /// As `locate`, for a command that reads profiles. A project that `record` profiled need not have a file that
    /// marks its root, so the nearest work directory then marks it.
    pub fn locate_profiled(preset_flag: Option<&str>) -> Result<Self> {
        let find_work_root = |start: &Path| {
            let mut directories = iter_checkout_ancestors(start);
            directories.find(|directory| directory.join(WORK_DIRECTORY_NAME).is_dir()).map(Path::to_owned)
        };
        Self::load(&get_current_directory()?, preset_flag, find_work_root)
    }

    pub fn from_directory(directory: &Path, preset_flag: Option<&str>) -> Result<Self> {
        Self::load(directory, preset_flag, |_| None)
    }

    /// `find_fallback_root` is called if no file marks the root.
    fn load(
        directory: &Path,
        preset_flag: Option<&str>,
        find_fallback_root: fn(&Path) -> Option<PathBuf>,
    ) -> Result<Self> {
        let (presets, start) = (Self::parse_embedded_presets(), directory.canonicalize()?);
        let root = find_root(&start, &presets).or_else(|| find_fallback_root(&start)).unwrap_or(start);
        let path = root.join(SETTINGS_FILE_NAME);
        let file = if path.exists() { read_layer(&path)? } else { Layer::default() };
        let load_preset =
            |name: &str, directory: &Path| match presets.iter().find(|preset| preset.settings.name == name) {
                Some(preset) => Ok(preset.clone()),
                None => read_preset_file(&directory.join(name), name, &presets),
            };
        let (preset, preset_source) =
            match (preset_flag, &file.settings.project, find_preset_by_markers(&root, &presets)) {
                (Some(name), ..) => (load_preset(name, directory)?, PresetSource::Flag),
                (None, Some(name), _) => (load_preset(name, &root)?, PresetSource::ProjectFile),
                (None, None, Some(preset)) => (preset.clone(), PresetSource::MarkerFiles),
                (None, None, None) => (presets[0].clone(), PresetSource::Default),
            };
        let mut table = presets[0].table.clone();
        merge_tables(&mut table, &preset.table);
        merge_tables(&mut table, &file.table);
        Ok(Self { root, settings: table.try_into()?, preset_source, preset: preset.settings, file: file.settings })
    }

    /// Returns this project with the `[code]` settings that apply to the profile with `provenance`.
    ///
    /// Those are the profile's own, so that results do not depend on the working directory. The current settings
    /// apply if `--project` was given, or if this project is the profile's source root and has the same preset.
    pub fn with_profile_settings(&self, provenance: &Provenance) -> Self {
        let mut project = self.clone();
        let is_source_root = provenance.source_root.as_deref().is_some_and(|root| Path::new(root) == self.root);
        let has_same_preset = provenance.project.as_ref() == Some(&self.settings.name);
        if self.preset_source == PresetSource::Flag || (is_source_root && has_same_preset) {
            return project;
        }
        // Older profiles record only the name of their preset.
        let resolve_preset_code = || {
            let presets = Self::parse_embedded_presets();
            let preset = presets.iter().find(|preset| provenance.project.as_ref() == Some(&preset.settings.name))?;
            let mut table = presets[0].table.clone();
            merge_tables(&mut table, &preset.table);
            Some(table.try_into::<SettingsFile>().expect("the embedded presets are valid").code)
        };
        if let Some(code) = provenance.code.clone().or_else(resolve_preset_code) {
            project.settings.code = code;
        }
        project
    }

    fn parse_embedded_presets() -> Vec<Layer> {
        PRESETS.iter().map(|text| Layer::parse(text, "a preset").expect("the embedded presets are valid")).collect()
    }

    /// Returns the built-in presets, `generic` first.
    pub fn list_presets() -> Vec<SettingsFile> {
        Self::parse_embedded_presets().into_iter().map(|preset| preset.settings).collect()
    }

    /// Returns the path of `.ck-build-analysis` in the project root, which may not exist yet.
    pub fn get_work_directory(&self) -> PathBuf {
        self.root.join(WORK_DIRECTORY_NAME)
    }

    /// Creates `relative_path` inside the work directory, and a `.gitignore` that ignores the work directory.
    pub fn create_work_subdirectory(&self, relative_path: impl AsRef<Path>) -> Result<PathBuf> {
        let directory = self.get_work_directory().join(relative_path);
        fs_err::create_dir_all(&directory)?;
        let gitignore_path = self.get_work_directory().join(".gitignore");
        if !gitignore_path.exists() {
            crate::system::output::write_text(&gitignore_path, "*\n")?;
        }
        Ok(directory)
    }

    /// Creates `relative_path` in the project's cache directory, which is outside the project's CMake globs.
    pub fn create_cache_subdirectory(&self, relative_path: impl AsRef<Path>) -> Result<PathBuf> {
        let directory = crate::system::cache::open_project_directory(&self.root)?.join(relative_path);
        fs_err::create_dir_all(&directory)?;
        Ok(directory.components().collect())
    }

    /// Returns `history` in `[nightly]` as an absolute path with `~` expanded, or else the default directory.
    pub fn resolve_history_directory(&self) -> PathBuf {
        let Some(path) = &self.settings.nightly.history else { return self.get_work_directory().join("history") };
        match (path.strip_prefix("~"), std::env::home_dir()) {
            (Ok(relative_path), Some(home)) => home.join(relative_path),
            _ => self.root.join(path),
        }
    }

    /// Returns the `[build]` value that `get_value` selects, from the project's file or else from its preset.
    pub(super) fn get_build_setting<T>(&self, get_value: impl Fn(&BuildSection) -> Option<T>) -> Option<Setting<T>> {
        let file_setting = get_value(&self.file.build).map(|value| Setting { value, origin: Origin::ProjectFile });
        file_setting
            .or_else(|| get_value(&self.preset.build).map(|value| Setting { value, origin: self.get_preset_origin() }))
    }

    pub(super) fn get_preset_origin(&self) -> Origin {
        Origin::Preset(self.preset.name.clone())
    }
}

fn get_current_directory() -> Result<PathBuf> {
    std::env::current_dir().context("cannot determine the current directory")
}

fn read_layer(path: &Path) -> Result<Layer> {
    let text = crate::system::text::read_text(path)?;
    Ok(Layer::parse(&text, &path.display().to_string())?)
}

fn read_preset_file(path: &Path, requested_name: &str, presets: &[Layer]) -> Result<Layer> {
    if !path.is_file() {
        let names: Vec<_> = presets.iter().map(|preset| &*preset.settings.name).collect();
        return Err(UsageError(format!(
            "the project preset `{requested_name}` is neither a file nor a built-in preset ({})",
            names.join(", ")
        ))
        .into());
    }
    let mut preset = read_layer(path)?;
    if preset.settings.name.is_empty() {
        preset.settings.name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        preset.table.insert("name".into(), preset.settings.name.clone().into());
    }
    Ok(preset)
}

fn find_preset_by_markers<'a>(directory: &Path, presets: &'a [Layer]) -> Option<&'a Layer> {
    presets.iter().find(|preset| preset.settings.markers.iter().any(|marker| directory.join(marker).exists()))
}

/// Iterates over `start` and its ancestors, up to the git root.
fn iter_checkout_ancestors(start: &Path) -> impl Iterator<Item = &Path> {
    std::iter::successors(Some(start), |directory| directory.parent().filter(|_| !directory.join(".git").exists()))
}

/// Returns the nearest ancestor of `start` with a settings file or a preset marker. Otherwise returns the outermost
/// ancestor with a `CMakeLists.txt` or `meson.build`, because subdirectories have one too.
fn find_root(start: &Path, presets: &[Layer]) -> Option<PathBuf> {
    let has_settings = |directory: &&Path| {
        directory.join(SETTINGS_FILE_NAME).exists() || find_preset_by_markers(directory, presets).is_some()
    };
    let has_build_file =
        |directory: &&Path| ["CMakeLists.txt", "meson.build"].iter().any(|name| directory.join(name).is_file());
    let root = iter_checkout_ancestors(start).find(has_settings);
    root.or_else(|| iter_checkout_ancestors(start).filter(has_build_file).last()).map(Path::to_owned)
}
