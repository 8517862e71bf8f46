//! Collects the compilers, image, settings and environment variables that affect a nightly build.

use crate::config::{BuildSettings, COMPILER_VARIABLES};
use crate::history::Environment;
use crate::system::secrets::is_secret;
use ck_build_profile::profile::Profile;

/// The number of leading entries of [`COMPILER_VARIABLES`] that schema 1 stored in `Environment::settings`.
const SCHEMA_1_VARIABLE_COUNT: usize = 12;

pub(super) fn describe_environment(settings: &BuildSettings, profile: &Profile) -> Environment {
    let provenance = &profile.provenance;
    let format_assignment = |name: &str, value: &str| match is_secret(name, value) {
        true => format!("{name}=<redacted>"),
        false => format!("{name}={value}"),
    };
    // A container does not inherit this process's environment.
    let read_variables = |names: &[&str]| -> Vec<String> {
        let inherited = names.iter().filter(|_| provenance.image.is_none());
        inherited.filter_map(|name| Some(format_assignment(name, &std::env::var(name).ok()?))).collect()
    };
    let gpu = provenance.gpu_targets.as_ref().map(|targets| format!("GPU {targets}"));
    let preset = settings.cmake_preset.as_ref().map(|preset| format!("--preset={}", preset.value));
    let config = settings.config.as_ref().map(|config| format!("--config={}", config.value));
    let defines = settings.defines.iter().map(|setting| &setting.value);
    let defines = defines.map(|define| format!("-D{}", format_assignment(&define.variable, &define.value)));
    let (schema_1_names, other_names) = COMPILER_VARIABLES.split_at(SCHEMA_1_VARIABLE_COUNT);
    Environment {
        compilers: provenance.compilers.clone(),
        image: provenance.image.clone(),
        granularity_us: provenance.granularity_us,
        settings: gpu
            .into_iter()
            .chain(preset)
            .chain(config)
            .chain(defines)
            .chain(read_variables(schema_1_names))
            .collect(),
        variables: Some(read_variables(other_names)),
    }
}
