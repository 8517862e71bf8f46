//! The options that a profile was built with.

use serde::{Deserialize, Serialize};

/// The settings that the command line and the environment added to the project's. They include no credentials.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct BuildOptions {
    /// The `-D` flags, as name and value.
    pub defines: Vec<(String, String)>,
    pub cmake_preset: Option<String>,
    /// `--config`.
    pub config: Option<String>,
    pub gpu: Option<String>,
    /// `--name`, or `CK_CONTAINER_NAME`.
    pub container_name: Option<String>,
    /// `--image`, or `CK_DOCKER_IMAGE`.
    pub image: Option<String>,
    /// The compiler variables that a build on the host inherited, as name and value.
    pub variables: Vec<(String, String)>,
}
