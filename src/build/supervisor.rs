//! Installs the embedded supervisor, which measures build steps and intercepts the programs of a recorded command.

use crate::system::output;
use anyhow::Result;
use ck_build_supervisor::EXECUTABLE;
use ck_build_supervisor::protocol::EXECUTABLE_NAME;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// Writes the supervisor into `directory`, and returns its path.
pub(super) fn install_executable(directory: &Path) -> Result<PathBuf> {
    let path = directory.join(EXECUTABLE_NAME);
    if !std::fs::read(&path).is_ok_and(|content| content == EXECUTABLE) {
        output::write_file(&path, |writer| Ok(writer.write_all(EXECUTABLE)?))?;
    }
    fs_err::set_permissions(&path, std::fs::Permissions::from_mode(0o755))?;
    Ok(path)
}
