//! The `BuildSystem` trait.

use crate::build::record::RecordedCommand;
use crate::build::session::Session;
use crate::config::BuildSettings;
use anyhow::Result;

/// How a prepared build runs.
pub enum Preparation {
    /// `Session::graph` holds the build's steps.
    Graph,
    /// The steps are known only while this command runs.
    Command(RecordedCommand),
}

pub trait BuildSystem {
    fn list_required_tools(&self) -> &'static [&'static str];

    /// Fails if the project cannot use this build system, before a container starts or a directory is created.
    fn check_project(&self, _settings: &BuildSettings) -> Result<()> {
        Ok(())
    }

    /// The returned session can have another build directory.
    fn prepare_build<'a>(&self, session: Session<'a>) -> Result<(Session<'a>, Preparation)>;
}
