//! Translates the options of CCCL's `build_common.sh` into build settings.

use crate::config::{BuildSettings, Define, Origin, Setting, read_environment_setting};
use anyhow::{Context, Result};

/// The flags of `ci bench` that set CMake variables.
pub struct BenchOverrides {
    pub cuda_compiler: Option<String>,
    pub cxx_compiler: Option<String>,
    pub standard: Option<u32>,
    pub pedantic: bool,
    pub enable_tile: bool,
}

impl BenchOverrides {
    /// Returns `settings` with the CMake variables of the `[ci]` table and of these overrides.
    pub fn apply_to_settings(self, mut settings: BuildSettings) -> Result<BuildSettings> {
        let ci = &settings.project.settings.ci;
        // Disable compiler caches, because a cache hit skips the compile and writes no trace.
        let launchers =
            ["C", "CXX", "CUDA", "HIP"].map(|name| Define::new(format!("CMAKE_{name}_COMPILER_LAUNCHER"), ""));
        let mut tables = vec![&ci.defines];
        for (flag, key, is_given, is_default, table) in [
            ("--pedantic", "pedantic_defines", self.pedantic, is_pedantic_by_default(), &ci.pedantic_defines),
            ("--enable-tile", "tile_defines", self.enable_tile, false, &ci.tile_defines),
        ] {
            if is_given && table.is_empty() {
                log_warning!("{flag} has no effect, because `{key}` in the [ci] table is empty");
            }
            tables.extend((is_given || is_default).then_some(table));
        }
        let ci_defines = tables.into_iter().flatten().map(|(name, value)| Define::new(name, value.to_string()));
        let defaults: Vec<_> = launchers.into_iter().chain(ci_defines).map(Setting::from_default).collect();

        let configured_cxx = settings.find_compiler_define().map(|define| define.value.value.clone());
        let configured_cxx = configured_cxx.or_else(|| read_environment_setting("CXX").map(|variable| variable.value));
        let default_cxx = ci.cxx.clone().map(|fallback| configured_cxx.unwrap_or(fallback));
        let resolve_program = |name: String| if settings.container.is_none() { find_program(&name) } else { Ok(name) };
        let [cuda, cxx] =
            [self.cuda_compiler, self.cxx_compiler.or(default_cxx)].map(|name| name.map(resolve_program).transpose());

        let first_flag_index = settings.defines.partition_point(|define| !matches!(define.origin, Origin::Flag(_)));
        settings.defines.splice(first_flag_index..first_flag_index, defaults);
        let mut add_defines = |flag, names: &[&str], value: Option<String>| {
            let create_setting =
                |&name| Some(Setting { value: Define::new(name, value.clone()?), origin: Origin::Flag(flag) });
            settings.defines.extend(names.iter().filter_map(create_setting));
        };
        add_defines("--cuda", &["CMAKE_CUDA_COMPILER"], cuda?);
        add_defines("--cxx", &["CMAKE_CXX_COMPILER", "CMAKE_CUDA_HOST_COMPILER"], cxx?);
        let standard = self.standard.map(|number| number.to_string());
        add_defines("--std", &["CMAKE_CXX_STANDARD", "CMAKE_CUDA_STANDARD", "CMAKE_HIP_STANDARD"], standard);
        Ok(settings)
    }
}

fn is_pedantic_by_default() -> bool {
    ["PEDANTIC", "GITHUB_ACTIONS"].into_iter().any(|name| read_environment_setting(name).is_some())
}

/// Returns the path of `name`. CMake makes the C++ compiler's path absolute but not the CUDA host
/// compiler's, and some projects require the two to be equal.
fn find_program(name: &str) -> Result<String> {
    let path = which::which(name).ok().with_context(|| {
        format!("cannot find the compiler `{name}`; give its path, or add its directory to the PATH")
    })?;
    Ok(path.to_string_lossy().into_owned())
}
