//! Resolves the settings to CMake's arguments and environment.

use crate::build_system::cmake::{CmakeCache, MULTI_CONFIG_GENERATOR, Preset};
use crate::config::{BUILD_TYPE_VARIABLE, BuildSettings, Define, Origin};
use crate::runner::{Command, Runner, WithEnvironment};
use crate::system::files::is_same_file;
use crate::system::fixable_error::FixableError;
use crate::toolchain::gpu;
use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

/// Generators other than Ninja Multi-Config reject these variables.
const MULTI_CONFIG_VARIABLES: [&str; 3] = ["CMAKE_DEFAULT_BUILD_TYPE", "CMAKE_CROSS_CONFIGS", "CMAKE_DEFAULT_CONFIGS"];

/// Describes GPU targets that the settings did not select.
pub(super) const GPU_SET_BY_PROJECT: &str = "set by the project";

/// All inputs of a configure, apart from the project's own files. Stored in `configured.json`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Configuration {
    pub source: String,
    preset: Option<String>,
    preset_variables: Vec<String>,
    environment: Vec<String>,
    /// The paths that the compilers' names resolve to in PATH, which `module load` changes.
    compilers: Vec<PathBuf>,
    pub(super) is_multi_config: bool,
    /// The configuration to build. Under Ninja Multi-Config a change needs no new configure.
    pub config: Option<String>,
    /// The variables from `BuildSettings::environment`. CMake applies the preset's environment itself.
    #[serde(skip)]
    configure_environment: Vec<(String, String)>,
    /// `configure_environment` followed by the preset's variables. Not stored, because values may be secrets.
    #[serde(skip)]
    pub build_environment: Vec<(String, String)>,
    /// The names of the `defines` that the user did not specify.
    #[serde(skip)]
    defaults: Vec<String>,
    /// The CMake variables to pass with `-D`, each as `VAR=VALUE`.
    defines: Vec<String>,
    /// A hash of the checkout's file names, if the run configured from scratch.
    #[serde(rename = "clean_with_files")]
    pub(super) file_list_hash: Option<String>,
    /// The GPU targets and how they were selected, for display.
    pub gpu: String,
    /// The GPU target names, without the description.
    #[serde(default)]
    pub gpu_targets: String,
    #[serde(rename = "gpu_is_a_guess")]
    pub is_gpu_fallback: bool,
    #[serde(skip)]
    gpu_variables: Vec<String>,
}

pub fn require_cmake_project(source_dir: &Path) -> Result<()> {
    if !source_dir.join("CMakeLists.txt").is_file() {
        bail!(FixableError {
            problem: format!("there is no CMakeLists.txt or meson.build in {} or above it", source_dir.display()),
            fix: "run from inside a CMake project or a Meson project; for any other build, use `record -- COMMAND`, or set `command` in [build]".into()
        });
    }
    Ok(())
}

/// Returns true if `cache` was written for another source or build directory, as after a project is copied or moved.
/// `source_path` and `build_path` are as `runner` sees them.
pub fn is_configured_elsewhere(cache: &CmakeCache, runner: &dyn Runner, source_path: &str, build_path: &str) -> bool {
    [(cache.get_source_root(), source_path), (cache.get_build_root(), build_path)].into_iter().any(
        |(recorded, current)| {
            let current = Path::new(current);
            recorded
                .is_some_and(|recorded| recorded != current && !(is_host(runner) && is_same_file(recorded, current)))
        },
    )
}

fn is_host(runner: &dyn Runner) -> bool {
    runner.mounts().is_none()
}

/// Returns the settings that select the compilers. An existing build directory cannot change these.
pub(super) fn list_toolchain_settings(settings: &BuildSettings, runner: &dyn Runner) -> Vec<String> {
    let mut toolchain_settings = list_configure_variables(settings, runner);
    toolchain_settings.extend(
        settings.defines.iter().map(|define| format!("{}={}", define.value.get_untyped_name(), define.value.value)),
    );
    toolchain_settings.retain(|setting| is_toolchain_variable(get_variable_name(setting)));
    toolchain_settings
}

/// Returns the environment variables that affect a configure, each as `NAME=VALUE`. A container inherits none.
fn list_configure_variables(settings: &BuildSettings, runner: &dyn Runner) -> Vec<String> {
    if !is_host(runner) {
        return Vec::new();
    }
    let get_value = |name: &str| match settings.environment.iter().rfind(|(overridden, _)| overridden == name) {
        Some((_, value)) => Some(value.clone()),
        None => std::env::var(name).ok(),
    };
    crate::config::iter_first_configure_variables()
        .filter_map(|name| Some(format!("{name}={}", get_value(name)?)))
        .collect()
}

/// Resolves in PATH the compilers that `settings` name, and CMake's default compilers. Returns none for a container,
/// whose image fixes its compilers.
fn resolve_compiler_paths<'s>(runner: &dyn Runner, settings: impl Iterator<Item = &'s String>) -> Vec<PathBuf> {
    let values = settings
        .filter(|setting| is_toolchain_variable(get_variable_name(setting)))
        .filter_map(|setting| setting.split_once('='));
    let names = values.flat_map(|(_, value)| value.split([' ', ';'])).chain(["cc", "c++", "nvcc"]);
    names.filter(|_| is_host(runner)).filter_map(|name| which::which(name).ok()).collect()
}

fn is_toolchain_variable(name: &str) -> bool {
    name.ends_with("_COMPILER")
        || name.ends_with("TOOLCHAIN_FILE")
        || matches!(name, "CC" | "CXX" | "HIPCXX" | "CUDACXX")
}

fn get_variable_name(define: &str) -> &str {
    define.split(['=', ':']).next().unwrap_or_default()
}

impl Configuration {
    pub fn from_settings(settings: &BuildSettings, runner: &dyn Runner) -> Result<Self> {
        let source = runner.to_runner_path(&settings.source_dir)?;
        let preset = settings.cmake_preset.as_ref().map(|preset| preset.value.clone());
        let environment = list_configure_variables(settings, runner);
        let configure_environment = if is_host(runner) { settings.environment.clone() } else { Vec::new() };
        let read_preset = |name| Preset::read(&WithEnvironment(runner, &configure_environment), &source, name);
        let Preset { variables: preset_variables, environment: preset_environment, is_multi_config } =
            preset.as_deref().map(read_preset).transpose()?.unwrap_or_default();
        let mut variables = preset_variables.iter().chain(settings.defines.iter().map(|define| &define.value));
        let is_multi_config =
            is_multi_config || variables.any(|setting| MULTI_CONFIG_VARIABLES.contains(&setting.get_untyped_name()));
        let config = settings.get_config().map(str::to_owned);
        let build_type = (config.as_ref().filter(|_| settings.config.is_some() && !is_multi_config))
            .map(|config| Define::new(BUILD_TYPE_VARIABLE, config));
        let gpu = gpu::select_gpu(settings, runner, &preset_variables)?;
        let mut defines: Vec<&Define> = Vec::new();
        for define in settings.defines.iter().filter(|define| matches!(define.origin, Origin::Preset(_))) {
            // Outside the preset's image, the user's CXX variable overrides the preset's compiler.
            let is_overridden = Some(define) == settings.find_compiler_define()
                && environment.iter().any(|setting| get_variable_name(setting) == "CXX");
            defines.extend((!is_overridden).then_some(&define.value));
        }
        let user_defines = settings
            .defines
            .iter()
            .filter(|define| !matches!(define.origin, Origin::Preset(_)))
            .map(|define| &define.value);
        match settings.gpu.as_ref().is_some_and(|gpu| matches!(gpu.origin, Origin::Flag(_))) {
            true => defines.extend(user_defines.chain(&gpu.defines)),
            false => defines.extend(gpu.defines.iter().chain(user_defines)),
        }
        defines.extend(&build_type);
        let is_last_definition = |&(index, define): &(usize, &&Define)| {
            defines[index + 1..].iter().all(|later| later.get_untyped_name() != define.get_untyped_name())
        };
        let effective_defines: Vec<&Define> =
            defines.iter().enumerate().filter(is_last_definition).map(|(_, define)| *define).collect();
        let is_default = |define: &Define| match gpu.defines.contains(define) {
            true => !gpu.is_user_specified,
            false if Some(define) == build_type.as_ref() => false,
            false => settings
                .find_define(define.get_untyped_name())
                .is_some_and(|setting| matches!(setting.origin, Origin::Preset(_))),
        };
        let format_define = |define: &Define| format!("{}={}", define.variable, define.value);
        let defines: Vec<String> = effective_defines.iter().map(|define| format_define(define)).collect();
        let preset_variables: Vec<String> = preset_variables.iter().map(format_define).collect();
        Ok(Self {
            compilers: resolve_compiler_paths(runner, defines.iter().chain(&preset_variables).chain(&environment)),
            build_environment: [&configure_environment[..], &preset_environment].concat(),
            configure_environment,
            is_multi_config,
            config,
            defaults: effective_defines
                .iter()
                .filter(|define| is_default(define))
                .map(|define| define.get_untyped_name().to_owned())
                .collect(),
            defines,
            preset_variables,
            environment,
            gpu_variables: gpu.defines.iter().map(|define| define.get_untyped_name().to_owned()).collect(),
            file_list_hash: None,
            gpu: gpu.description,
            gpu_targets: gpu.targets,
            is_gpu_fallback: gpu.is_fallback,
            source,
            preset,
        })
    }

    /// Returns the stored configuration `self`, with the unstored environment variables of `current`.
    pub(super) fn with_environment_of(self, current: Self) -> Self {
        let Self { configure_environment, build_environment, .. } = current;
        Self { configure_environment, build_environment, ..self }
    }

    /// Replaces the source directory with `source`, also inside the values of variables.
    pub(super) fn replace_source_directory(&mut self, source: &str) {
        let pattern = format!(r#"{}([/;:,"'\s]|$)"#, regex::escape(&self.source));
        let old_source = regex::Regex::new(&pattern).expect("a valid pattern");
        for variable in self.defines.iter_mut().chain(&mut self.preset_variables) {
            let replace_source = |captures: &regex::Captures| format!("{source}{}", &captures[1]);
            *variable = old_source.replace_all(variable, replace_source).into_owned();
        }
        source.clone_into(&mut self.source);
    }

    /// Removes each default for which `cache` already has a value, because the user may have chosen that value.
    pub fn without_cached_defaults(mut self, cache: &CmakeCache) -> Self {
        let is_kept = |name: &str| {
            self.defaults.iter().any(|default| default == name)
                && cache.get(name).is_some_and(|value| !value.is_empty())
        };
        let (kept_defines, passed_defines) = std::mem::take(&mut self.defines)
            .into_iter()
            .partition::<Vec<_>, _>(|define| is_kept(get_variable_name(define)));
        self.defines = passed_defines;
        self.is_multi_config |= cache.get("CMAKE_GENERATOR") == Some(MULTI_CONFIG_GENERATOR);
        if let Some(target) = kept_defines
            .iter()
            .map(|define| get_variable_name(define))
            .find(|name| self.gpu_variables.iter().any(|gpu_variable| gpu_variable == name))
            .and_then(|name| cache.get(name))
        {
            (self.gpu, self.is_gpu_fallback) = (format!("{target} (from the build directory's CMake cache)"), false);
            self.gpu_targets = target.to_owned();
        }
        self
    }

    /// Logs how the GPU target was selected. A fallback target is logged as a warning, even if `quiet` is set.
    pub fn log_gpu_selection(&self, quiet: bool) {
        if self.is_gpu_fallback {
            log_warning!("GPU target: {}", self.gpu);
        } else if !quiet {
            log_info!("GPU target: {}", self.gpu);
        }
    }

    /// Iterates over the settings that must be equal for all shards of one build.
    pub(super) fn iter_shard_settings(&self) -> impl Iterator<Item = &String> {
        self.preset.iter().chain(&self.defines).chain(self.config.iter().filter(|_| self.is_multi_config))
    }

    /// Returns the value of the CMake variable `name`, from the settings or from the CMake preset.
    pub fn get_variable(&self, name: &str) -> Option<&str> {
        let define =
            self.defines.iter().chain(&self.preset_variables).find(|define| get_variable_name(define) == name)?;
        Some(define.split_once('=')?.1)
    }

    pub(super) fn has_same_arguments(&self, previous: &Self) -> bool {
        self.defines == previous.defines && !self.needs_empty_cache(previous)
    }

    /// Returns true if the cache written for `previous` cannot be reused. A cache keeps variables that are no longer
    /// passed, and what CMake detected about the compilers.
    pub(super) fn needs_empty_cache(&self, previous: &Self) -> bool {
        let is_removed = |old_define: &String| {
            self.defines.iter().all(|new_define| get_variable_name(new_define) != get_variable_name(old_define))
        };
        let is_new_toolchain = |new_define: &String| {
            is_toolchain_variable(get_variable_name(new_define)) && !previous.defines.contains(new_define)
        };
        (&self.source, &self.preset, &self.preset_variables, &self.environment)
            != (&previous.source, &previous.preset, &previous.preset_variables, &previous.environment)
            || self.is_multi_config != previous.is_multi_config
            || self.compilers != previous.compilers
            || previous.defines.iter().any(is_removed)
            || self.defines.iter().any(is_new_toolchain)
    }

    /// Returns the CMake command line. `build_directory` is the path as the runner sees it.
    pub fn create_command(&self, build_directory: &str) -> Command {
        let preset = self.preset.iter().map(|name| format!("--preset={name}"));
        let defines = self.defines.iter().map(|define| format!("-D{define}"));
        let generator = if self.is_multi_config { MULTI_CONFIG_GENERATOR } else { "Ninja" };
        let command = Command::new(["cmake", "-S", &self.source, "-B", build_directory, "-G", generator]);
        let command = self
            .configure_environment
            .iter()
            .fold(command, |command, (name, value)| command.with_variable(name, value));
        command.with_arguments(preset).with_arguments(defines).with_working_directory(&self.source)
    }
}
