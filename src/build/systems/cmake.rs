//! CMake, with the Ninja generator.

use super::system::{BuildSystem, Preparation};
use crate::build::session::Session;
use crate::build::{configuration, relocation};
use crate::config::BuildSettings;
use crate::system::interrupt;
use anyhow::Result;

pub(super) struct Cmake;

impl BuildSystem for Cmake {
    fn list_required_tools(&self) -> &'static [&'static str] {
        &["cmake", "ninja"]
    }

    fn check_project(&self, settings: &BuildSettings) -> Result<()> {
        configuration::require_cmake_project(&settings.source_dir)
    }

    fn prepare_build<'a>(&self, mut session: Session<'a>) -> Result<(Session<'a>, Preparation)> {
        let previous = session.select_configuration()?;
        if session.needs_cmake(previous.as_ref())? {
            // A glob that matches CMake's own files can be what makes the configure fail.
            let result = session.run_cmake();
            interrupt::check_interrupt()?;
            if relocation::relocate_if_matched(&session)? {
                let Session { settings, request, environment, resources, build_directory, configuration, .. } = session;
                drop(build_directory);
                session = Session {
                    configuration,
                    ..Session::lock_directory(settings, request, environment, resources, None)?
                };
                session.clear_cache()?;
                session.run_cmake()?;
            } else {
                result?;
            }
        }
        session.open_graph()?;
        Ok((session, Preparation::Graph))
    }
}
