//! The kinds of fix that `optimize` can write.

use serde::Serialize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum FixKind {
    HostKernelBody,
    UnityBuild,
    PrecompiledHeader,
    RemoveInclude,
    ExternTemplate,
    DuplicateCompile,
    BuildSetting,
}

impl FixKind {
    /// Whether the fix edits source code, and not the build's description.
    pub fn edits_sources(self) -> bool {
        matches!(self, Self::HostKernelBody | Self::RemoveInclude | Self::ExternTemplate)
    }
}

serde_plain::derive_display_from_serialize!(FixKind);
