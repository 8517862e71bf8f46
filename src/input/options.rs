//! The options that select what is loaded from the input paths.

pub(super) const NO_CONFIGURATIONS_MESSAGE: &str = "--config selects a configuration of a Ninja Multi-Config build \
    directory, but no PATH is such a directory; omit --config";

#[derive(Debug, Clone, Default)]
pub struct InputOptions {
    /// `--arch`: the only architecture whose passes are loaded.
    pub arch: Option<String>,
    /// `--granularity`: the granularity that the traces were written with, which a trace does not record.
    pub granularity_us: Option<u32>,
    /// `--config`: the only configuration that is loaded from a Ninja Multi-Config build directory.
    pub configuration: Option<String>,
}
