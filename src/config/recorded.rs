//! Records a build's options in its profile, and restores them from there.

use super::build::BuildSettings;
use super::define::Define;
use super::flags::BuildFlags;
use super::project::Project;
use super::setting::{Origin, Setting};
use crate::system::secrets::is_secret;
use anyhow::Result;
use ck_build_profile::profile::{BuildOptions, Provenance};

/// The environment variables that select a compiler or change its work. Append only: the history
/// stores them in this order.
pub const COMPILER_VARIABLES: &[&str] = &[
    "CC",
    "CXX",
    "HIPCXX",
    "CUDACXX",
    "CUDAHOSTCXX",
    "CFLAGS",
    "CXXFLAGS",
    "HIPFLAGS",
    "CUDAFLAGS",
    "CUDAARCHS",
    "CMAKE_BUILD_TYPE",
    "CMAKE_TOOLCHAIN_FILE",
    "HIPHOSTCXX",
    "LDFLAGS",
    "CMAKE_PREFIX_PATH",
    "CPATH",
    "C_INCLUDE_PATH",
    "CPLUS_INCLUDE_PATH",
    "CCC_OVERRIDE_OPTIONS",
    "NVCC_CCBIN",
    "NVCC_PREPEND_FLAGS",
    "NVCC_APPEND_FLAGS",
    "HIPCC_COMPILE_FLAGS_APPEND",
    "HIPCC_LINK_FLAGS_APPEND",
];

/// Returns the environment variables that CMake reads only on the first configure.
pub fn iter_first_configure_variables() -> impl Iterator<Item = &'static str> {
    // The compilers themselves read CPATH and the entries after it.
    COMPILER_VARIABLES.iter().copied().take_while(|&name| name != "CPATH").chain(["CMAKE_CONFIGURATION_TYPES"])
}

impl BuildSettings {
    pub fn record_options(&self, is_on_host: bool) -> BuildOptions {
        let get_explicit = |setting: Option<&Setting<String>>| {
            let explicit = setting.filter(|setting| setting.origin.is_explicit());
            explicit.map(|setting| setting.value.clone())
        };
        let flag_defines = self.defines.iter().filter(|define| matches!(define.origin, Origin::Flag(_)));
        let defines = flag_defines
            .map(|define| &define.value)
            .filter(|define| !is_secret(define.get_untyped_name(), &define.value));
        let inherited = COMPILER_VARIABLES.iter().filter(|_| is_on_host);
        let variables = inherited.filter_map(|&name| Some((name.to_owned(), std::env::var(name).ok()?)));
        let container = self.container.as_ref().filter(|_| !is_on_host);
        BuildOptions {
            defines: defines.map(|define| (define.variable.clone(), define.value.clone())).collect(),
            cmake_preset: get_explicit(self.cmake_preset.as_ref()),
            config: get_explicit(self.config.as_ref()),
            gpu: get_explicit(self.gpu.as_ref()),
            container_name: get_explicit(container.map(|container| &container.name)),
            image: get_explicit(container.and_then(|container| container.image.as_ref())),
            variables: variables.filter(|(name, value)| !is_secret(name, value)).collect(),
        }
    }

    /// Resolves `flags` on top of the options in `provenance`.
    pub fn resolve_for_profile(project: Project, flags: &BuildFlags, provenance: &Provenance) -> Result<Self> {
        let mut flags = flags.clone();
        flags.granularity = flags.granularity.or(provenance.granularity_us);
        let Some(options) = provenance.build_options.clone() else { return Self::resolve(project, &flags) };
        if !options.defines.is_empty() {
            let flags: Vec<_> = options.defines.iter().map(|(name, value)| format!("-D{name}={value}")).collect();
            log_info!("Reusing the profile's {}", crate::document::replace_control_characters(&flags.join(" ")));
        }
        flags.cmake.defines.splice(..0, options.defines.into_iter().map(|(name, value)| Define::new(name, value)));
        flags.cmake.preset = flags.cmake.preset.or(options.cmake_preset);
        flags.cmake.config = flags.cmake.config.or(options.config);
        flags.cmake.gpu = flags.cmake.gpu.or(options.gpu);
        if !flags.host && flags.container.name.is_none() && flags.container.image.is_none() {
            flags.host = provenance.image.is_none();
            (flags.container.name, flags.container.image) = (options.container_name, options.image);
        }
        let mut settings = Self::resolve(project, &flags)?;
        // A profile is untrusted input, so it may set only `COMPILER_VARIABLES`, and not LD_PRELOAD, for example.
        let variables = options.variables.into_iter().filter(|(name, _)| COMPILER_VARIABLES.contains(&&**name));
        settings.environment.extend(variables);
        Ok(settings)
    }
}
