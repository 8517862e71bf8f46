//! The prompt before a command removes a container or a build directory.

use anyhow::{Result, bail};

/// Prints `question` and fails unless the user answers yes. `force` skips the prompt.
pub(super) fn confirm_removal(question: &str, force: bool) -> Result<()> {
    if force {
        return Ok(());
    }
    crate::system::output::write_stderr(&format!("{question} [y/N] "));
    let mut answer = String::new();
    if std::io::stdin().read_line(&mut answer)? == 0 {
        log_info!("");
    }
    if !matches!(&*answer.trim().to_lowercase(), "y" | "yes") {
        bail!("nothing was removed; answer y, or pass --force");
    }
    Ok(())
}
