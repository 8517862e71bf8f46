//! The build systems. Each one prepares a managed build directory for Ninja, or supplies a command to record.

mod cmake;
mod command;
mod meson;
mod replay;
mod replay_compiler;
mod replay_part;
mod system;

pub(super) use system::{BuildSystem, Preparation};

use super::request::Request;
use super::session::Session;
use crate::config::{BuildSettings, BuildSystemKind};
use anyhow::Result;

fn select_build_system(settings: &BuildSettings) -> &'static dyn BuildSystem {
    match settings.get_build_system() {
        BuildSystemKind::Cmake => &cmake::Cmake,
        BuildSystemKind::Meson => &meson::Meson,
        BuildSystemKind::Command => &command::BuildCommand,
        BuildSystemKind::CompileDatabase => &replay::CompileDatabase,
    }
}

/// Returns the programs that a build with `settings` needs, besides its compilers.
pub fn list_required_tools(settings: &BuildSettings) -> &'static [&'static str] {
    select_build_system(settings).list_required_tools()
}

/// Starts the runner, locks the build directory, and configures it if necessary.
pub(super) fn open_session<'a>(
    settings: &'a BuildSettings,
    request: &'a Request,
) -> Result<(Session<'a>, Preparation)> {
    let system = select_build_system(settings);
    system.check_project(settings)?;
    let session = Session::open(settings, request, system.list_required_tools(), None)?;
    let (mut session, preparation) = system.prepare_build(session)?;
    session.fix_build_date();
    Ok((session, preparation))
}
