//! Resolves the settings of a build from flags, the environment and the project.

use super::container::ContainerSettings;
use super::define::Define;
use super::file::KeepTraces;
use super::flags::{BuildFlags, parse_granularity};
use super::project::Project;
use super::setting::{Origin, Setting, read_environment_setting};
use crate::system::error::UsageError;
use anyhow::Result;
use std::num::NonZeroU32;
use std::path::PathBuf;

const DEFAULT_GRANULARITY_US: u32 = 1;
pub const BUILD_TYPE_VARIABLE: &str = "CMAKE_BUILD_TYPE";
const COMPILER_VARIABLE: &str = "CMAKE_CXX_COMPILER";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum BuildSystemKind {
    Cmake,
    Meson,
    /// `[build] command`.
    Command,
    /// `--compile-commands`.
    CompileDatabase,
}

#[derive(Debug, Clone)]
pub struct BuildSettings {
    pub project: Project,
    /// The directory that CMake configures: the project root, or a scratch checkout of it.
    pub source_dir: PathBuf,
    /// `None` if the build runs on the host.
    pub container: Option<ContainerSettings>,
    /// The origin of the `host` setting.
    pub host_origin: Origin,
    pub granularity_us: Setting<u32>,
    pub gpu: Option<Setting<String>>,
    pub cmake_preset: Option<Setting<String>>,
    /// The configuration to build, such as `Release`.
    pub config: Option<Setting<String>>,
    /// A define overrides earlier ones with the same name.
    pub defines: Vec<Setting<Define>>,
    /// Overrides of this process's environment variables, for CMake and the build. Ignored in a container.
    pub environment: Vec<(String, String)>,
    pub jobs: Option<Setting<NonZeroU32>>,
    /// An absolute path. `None` selects the managed build directory for `source_dir`, the runner, the compiler and
    /// `cmake_preset`.
    pub build_dir: Option<PathBuf>,
    pub keep_traces: Setting<KeepTraces>,
    /// The absolute path of a compilation database or a profile, whose commands are replayed.
    pub compile_commands: Option<PathBuf>,
    /// The clang that replaces GCC in the replayed commands.
    pub replay_compiler: Option<String>,
}

impl BuildSettings {
    pub fn resolve(project: Project, flags: &BuildFlags) -> Result<Self> {
        let container = ContainerSettings::resolve(&project, &flags.container);
        let has_container_flag = flags.container.name.is_some() || flags.container.image.is_some();
        let is_on_host = flags.host || (project.settings.build.host == Some(true) && !has_container_flag);
        let granularity_us = match Setting::from_flag("--granularity", &flags.granularity) {
            Some(setting) => Some(setting),
            None => read_environment_granularity()?.or_else(|| project.get_build_setting(|build| build.granularity)),
        };
        let cmake_preset = Setting::from_flag("--preset", &flags.cmake.preset)
            .or_else(|| project.get_build_setting(|build| build.cmake_preset.clone()));
        Ok(Self {
            host_origin: match (flags.host, project.get_build_setting(|build| build.host)) {
                (true, _) => Origin::Flag("--host"),
                (false, setting) => setting.map_or(Origin::Default, |setting| setting.origin),
            },
            source_dir: project.root.clone(),
            container: (!is_on_host && container.is_requested()).then_some(container),
            granularity_us: granularity_us.unwrap_or(Setting::from_default(DEFAULT_GRANULARITY_US)),
            gpu: Setting::from_flag("--gpu", &flags.cmake.gpu)
                .or_else(|| read_environment_setting("CK_GPU_TARGET"))
                .or_else(|| read_environment_setting("GPU_TARGET"))
                .or_else(|| project.get_build_setting(|build| build.gpu.clone())),
            defines: collect_defines(&project, &flags.cmake.defines, cmake_preset.as_ref()),
            cmake_preset: cmake_preset.filter(|preset| !preset.value.is_empty()),
            config: Setting::from_flag("--config", &flags.cmake.config)
                .or_else(|| project.get_build_setting(|build| build.config.clone())),
            environment: Vec::new(),
            jobs: Setting::from_flag("--jobs", &flags.jobs).or_else(|| project.get_build_setting(|build| build.jobs)),
            build_dir: flags.build_dir.as_deref().map(std::path::absolute).transpose()?,
            keep_traces: Setting::from_flag("--keep-traces", &flags.keep_traces)
                .or_else(|| project.get_build_setting(|build| build.keep_traces))
                .unwrap_or(Setting::from_default(KeepTraces::Zstd)),
            compile_commands: None,
            replay_compiler: None,
            project,
        })
    }

    /// Returns the build system of `source_dir`. A project with files for both CMake and Meson uses CMake.
    pub fn get_build_system(&self) -> BuildSystemKind {
        let has_file = |name: &str| self.source_dir.join(name).is_file();
        match () {
            () if self.compile_commands.is_some() => BuildSystemKind::CompileDatabase,
            () if self.project.settings.build.command.is_some() => BuildSystemKind::Command,
            () if has_file("meson.build") && !has_file("CMakeLists.txt") => BuildSystemKind::Meson,
            () => BuildSystemKind::Cmake,
        }
    }

    /// Resolves `flags`, with `architectures` in `[nightly]` as the GPU targets unless a flag or an environment
    /// variable sets them.
    pub fn resolve_for_nightly(project: Project, flags: &BuildFlags) -> Result<Self> {
        let architectures = project.settings.nightly.architectures.join(";");
        let mut settings = Self::resolve(project, flags)?;
        if !settings.gpu.as_ref().is_some_and(|gpu| gpu.origin.is_explicit()) && !architectures.is_empty() {
            settings.gpu = Some(Setting { value: architectures, origin: Origin::ProjectFile });
        }
        Ok(settings)
    }

    /// Returns the effective define of the CMake variable `name`.
    pub fn find_define(&self, name: &str) -> Option<&Setting<Define>> {
        self.defines.iter().rfind(|define| define.value.get_untyped_name() == name)
    }

    /// Returns the user's define of a GPU variable. Such a define overrides `gpu`, unless `gpu` comes from `--gpu`.
    pub fn find_gpu_define(&self) -> Option<&Setting<Define>> {
        let build = &self.project.settings.build;
        let is_flag = self.gpu.as_ref().is_some_and(|gpu| matches!(gpu.origin, Origin::Flag(_)));
        let mut defines =
            build.rocm_variables.iter().chain(&build.cuda_variables).filter_map(|name| self.find_define(name));
        defines.find(|define| !is_flag && !matches!(define.origin, Origin::Preset(_)))
    }

    /// Returns `config`, or else the define of `CMAKE_BUILD_TYPE`. A flag overrides the project's file.
    pub fn get_config(&self) -> Option<&str> {
        let config = self.config.as_ref().map(|config| (&*config.value, &config.origin));
        let build_type = self.find_define(BUILD_TYPE_VARIABLE).map(|define| (&*define.value.value, &define.origin));
        let effective =
            build_type.into_iter().chain(config).max_by_key(|(_, origin)| matches!(origin, Origin::Flag(_)));
        effective.map(|(name, _)| name).filter(|name| !name.is_empty())
    }

    pub fn find_compiler_define(&self) -> Option<&Setting<Define>> {
        self.find_define(COMPILER_VARIABLE)
    }
}

fn read_environment_granularity() -> Result<Option<Setting<u32>>, UsageError> {
    let parse_setting = |Setting { value, origin }: Setting<String>| match parse_granularity(&value) {
        Ok(value) => Ok(Setting { value, origin }),
        Err(message) => Err(UsageError(format!("invalid value `{value}` for {origin}: {message}"))),
    };
    read_environment_setting("CK_BUILD_ANALYSIS_GRANULARITY").map(parse_setting).transpose()
}

/// Returns the defines of the project preset, of the project's file and of `flag_defines`, in that order.
fn collect_defines(
    project: &Project,
    flag_defines: &[Define],
    cmake_preset: Option<&Setting<String>>,
) -> Vec<Setting<Define>> {
    let mut defines = Vec::new();
    // A CMake preset that the user selects replaces the project preset's defines.
    let uses_preset_defines =
        cmake_preset.is_none_or(|preset| matches!(preset.origin, Origin::Preset(_)) || preset.value.is_empty());
    let preset = uses_preset_defines.then(|| (&project.preset.build, project.get_preset_origin()));
    for (section, origin) in preset.into_iter().chain([(&project.file.build, Origin::ProjectFile)]) {
        let compiler = section.compiler.iter().map(|compiler| Define::new(COMPILER_VARIABLE, compiler));
        let other_defines = section.defines.iter().map(|(name, value)| Define::new(name, value.to_string()));
        defines.extend(compiler.chain(other_defines).map(|value| Setting { value, origin: origin.clone() }));
    }
    defines.extend(flag_defines.iter().map(|define| Setting { value: define.clone(), origin: Origin::Flag("-D") }));
    defines
}
