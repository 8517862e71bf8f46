//! Decides whether CMake must run in a managed build directory, and runs it.

use super::cmake_output;
use super::configuration::{self, Configuration};
use super::managed_directory;
use super::progress::Spinner;
use super::relocation;
use super::session::Session;
use crate::build_system::cmake::{self, CmakeCache, file_api, globs};
use crate::build_system::ninja;
use crate::document::format_duration;
use crate::runner::Command;
use crate::system::git::run_git;
use crate::system::{files, output};
use anyhow::Result;
use ck_build_profile::profile::InputWarning;
use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::time::Instant;

/// Written after each configure that succeeds.
const CONFIGURED_FILE: &str = "configured.json";
/// Holds the configuration that the last run built, under Ninja Multi-Config.
const LAST_CONFIG_FILE: &str = "last-config";
const TRACE_FILE: &str = "cmake-trace";
/// CMake's script for `CONFIGURE_DEPENDS`, and the file that it touches when a glob's result changes.
const VERIFY_GLOBS_SCRIPT: &str = "CMakeFiles/VerifyGlobs.cmake";
const VERIFY_GLOBS_STAMP: &str = "CMakeFiles/cmake.verify_globs";

impl Session<'_> {
    /// Sets `configuration`, and returns the one that the directory was last configured with, if that is still valid.
    pub(super) fn select_configuration(&mut self) -> Result<Option<Configuration>> {
        let requested = Configuration::from_settings(self.settings, self.get_runner())?;
        let json = fs::read(self.build_directory.get_state_path(CONFIGURED_FILE)).ok();
        let mut previous: Option<Configuration> = json.and_then(|json| serde_json::from_slice(&json).ok());
        let cache = CmakeCache::read(&self.build_directory.path);
        let has_moved = previous.as_ref().is_some_and(|previous| previous.source != requested.source)
            || configuration::is_configured_elsewhere(
                &cache,
                self.get_runner(),
                &requested.source,
                &self.runner_build_path,
            );
        if has_moved {
            self.request
                .log_progress("The build directory was configured at another path, so its CMake cache is recreated");
            self.build_directory.remove_path_dependent_files()?;
            previous.iter_mut().for_each(|previous| previous.replace_source_directory(&requested.source));
        }
        self.configuration = match &previous {
            Some(previous) if self.request.skip_configure => self.keep_configuration(previous, requested),
            _ => requested,
        };
        self.configuration.log_gpu_selection(self.request.quiet);
        self.configuration.file_list_hash =
            self.request.configure_from_scratch.then(|| hash_file_names(&self.settings.source_dir));
        Ok(previous.filter(|_| !has_moved && self.build_directory.path.join(ninja::MANIFEST).exists()))
    }

    fn keep_configuration(&mut self, previous: &Configuration, requested: Configuration) -> Configuration {
        let config = match previous.is_multi_config {
            true => requested
                .config
                .clone()
                .or_else(|| fs::read_to_string(self.build_directory.get_state_path(LAST_CONFIG_FILE)).ok()),
            false => previous.config.clone(),
        };
        let mut configuration = if requested.has_same_arguments(previous) {
            requested
        } else {
            self.warnings.push(InputWarning::EarlierSettingsKept);
            previous.clone().with_environment_of(requested)
        };
        configuration.config = config;
        configuration
    }

    /// Returns true if CMake must run. Also removes the cache if CMake cannot reuse it.
    pub(super) fn needs_cmake(&self, previous: Option<&Configuration>) -> Result<bool> {
        let file_names = &self.configuration.file_list_hash;
        if let Some(previous) = previous
            && (file_names.is_none() || previous.file_list_hash == *file_names)
            && self.configuration.has_same_arguments(previous)
            && !self.have_inputs_changed()?
        {
            return Ok(false);
        }
        if file_names.is_some() || previous.is_none_or(|previous| self.configuration.needs_empty_cache(previous)) {
            self.clear_cache()?;
        }
        Ok(true)
    }

    /// Replaces the check of Ninja's regeneration edge, which the traced manifest omits.
    fn have_inputs_changed(&self) -> Result<bool> {
        let Some(inputs) = file_api::read_inputs(&self.build_directory.path) else { return Ok(true) };
        let mut paths = vec![self.build_directory.path.join("CMakeCache.txt")];
        paths.extend(inputs.iter().filter_map(|input| self.to_host_path(input.path.to_str()?)));
        if self.build_directory.path.join(VERIFY_GLOBS_SCRIPT).exists() {
            self.get_runner().capture_output(
                &Command::new(["cmake", "-P", VERIFY_GLOBS_SCRIPT]).with_working_directory(&self.runner_build_path),
            )?;
            paths.push(self.build_directory.path.join(VERIFY_GLOBS_STAMP));
        }
        let configure_time = fs_err::metadata(self.build_directory.get_state_path(CONFIGURED_FILE))?.modified()?;
        Ok(paths.iter().any(|path| files::read_modification_time(path).is_none_or(|time| time > configure_time)))
    }

    /// Removes the CMake cache, and what CMake detected about the compilers in `CMakeFiles/VERSION`. Keeps the object
    /// files.
    pub(super) fn clear_cache(&self) -> Result<()> {
        files::remove_path(&self.build_directory.path.join("CMakeCache.txt"))?;
        let entries = fs::read_dir(self.build_directory.path.join("CMakeFiles")).into_iter().flatten().flatten();
        entries
            .filter(|entry| entry.path().join("CMakeSystem.cmake").exists())
            .try_for_each(|entry| files::remove_path(&entry.path()))
    }

    pub(super) fn run_cmake(&self) -> Result<()> {
        files::remove_path(&self.build_directory.get_state_path(CONFIGURED_FILE))?;
        file_api::write_queries(&self.build_directory.path)?;
        // CMake leaves behind the manifest of a configuration that the project no longer has.
        for entry in fs_err::read_dir(&self.build_directory.path)?.flatten() {
            if cmake::parse_manifest_name(&entry.file_name()).is_some() {
                files::remove_path(&entry.path())?;
            }
        }
        let display_path =
            self.build_directory.path.strip_prefix(&self.settings.project.root).unwrap_or(&self.build_directory.path);
        self.request.log_progress(&format!(
            "Configuring {} {}",
            display_path.display(),
            self.get_runner().describe_location()
        ));
        let start_time = Instant::now();
        let mut traced_files = self.list_inputs_with_globs(|_| true);
        if self.is_inside_project() {
            let paths = globs::find_files_with_globs(&self.settings.source_dir);
            traced_files.extend(paths.iter().filter_map(|path| self.get_runner().to_runner_path(path).ok()));
        }
        let cmake_output_text = self.run_traced_cmake(&traced_files)?;
        // A file outside the source directory is known only once CMake has read it. An installed package's file, such
        // as one of ROCm's, is not worth a second configure, and is traced by the next one.
        let discovered_files = self.list_inputs_with_globs(|input| !is_installed(input));
        if !discovered_files.is_subset(&traced_files) {
            self.run_traced_cmake(&(&traced_files | &discovered_files))?;
        }
        for name in cmake_output::list_unused_defines(self.settings, &cmake_output_text) {
            log_warning!("the project does not use -D {name}");
        }
        self.request
            .log_progress(&format!("Configured in {}", format_duration(start_time.elapsed().as_micros() as u64)));
        output::write_text(
            &self.build_directory.get_state_path(CONFIGURED_FILE),
            &serde_json::to_string_pretty(&self.configuration)?,
        )
    }

    /// Returns CMake's output. Saves the globs that `traced_files` ran, even if CMake fails.
    fn run_traced_cmake(&self, traced_files: &BTreeSet<String>) -> Result<String> {
        let trace_path = self.build_directory.get_state_path(TRACE_FILE);
        let trace_arguments =
            globs::make_trace_arguments(traced_files, &self.get_runner().to_runner_path(&trace_path)?);
        let spinner = Spinner::new(self.request.quiet);
        let result = self.run_supervised(
            self.configuration.create_command(&self.runner_build_path).with_arguments(trace_arguments),
            |command| {
                cmake_output::run_cmake_command(
                    self.get_runner(),
                    command,
                    &self.build_directory.get_state_path("cmake.log"),
                    |line| spinner.show_line(line),
                )
            },
        );
        let expressions = globs::read_traced_expressions(&trace_path, Path::new(&self.configuration.source));
        // The trace holds expanded variables, which may be secrets.
        files::remove_path(&trace_path)?;
        let save_result = relocation::save_globs(self, &expressions);
        result.and_then(|cmake_output_text| save_result.map(|()| cmake_output_text))
    }

    /// Returns the last configure's inputs that mention `GLOB_RECURSE`, as the runner sees them. Returns none for a
    /// build directory that no glob can reach.
    fn list_inputs_with_globs(&self, is_relevant: impl Fn(&file_api::Input) -> bool) -> BTreeSet<String> {
        let inputs = self.is_inside_project().then(|| file_api::read_inputs(&self.build_directory.path)).flatten();
        let inputs = inputs.into_iter().flatten().filter(|input| !input.is_cmake_module && is_relevant(input));
        let paths = inputs.filter_map(|input| input.path.into_os_string().into_string().ok());
        paths
            .filter(|path| self.to_host_path(path).is_some_and(|path| !globs::read_glob_calls(&path).is_empty()))
            .collect()
    }

    pub(super) fn is_inside_project(&self) -> bool {
        self.build_directory.path.starts_with(&self.settings.project.root)
    }

    pub(super) fn open_graph(&mut self) -> Result<()> {
        let graph = cmake::open_graph(&self.build_directory.path, self.configuration.config.as_deref())?;
        if let Some(config) = &graph.config {
            let configs = cmake::list_configs(&self.build_directory.path).join(", ");
            self.request.log_progress(&format!("Configuration: {config} (--config takes {configs})"));
            output::write_text(&self.build_directory.get_state_path(LAST_CONFIG_FILE), config)?;
            self.configuration.config = Some(config.clone());
        }
        self.graph = graph.into();
        Ok(())
    }
}

/// `find_package` searches for a package's files under these directories of an installation prefix.
fn is_installed(input: &file_api::Input) -> bool {
    input.is_external
        && input.path.iter().any(|name| ["share", "lib", "lib64"].iter().any(|installed_name| name == *installed_name))
}

/// Hashes the names of a checkout's files, which determine the result of its globs.
fn hash_file_names(source_directory: &Path) -> String {
    let list_files = |flags: &[&str]| run_git(source_directory, ["ls-files"].iter().chain(flags)).unwrap_or_default();
    managed_directory::hash_key(
        &(list_files(&["--cached", "--others", "--exclude-standard"]) + &list_files(&["--deleted"])),
    )
}
