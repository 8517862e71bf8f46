//! Stops every process that a command started. Docker cannot signal an exec, and Ninja puts each compiler in its own
//! process group, so processes are found by a tag in their environment.

use super::{Command, Runner};
use anyhow::{Result, ensure};

const TAG_VARIABLE: &str = "CK_BUILD_ANALYSIS_JOB";

#[derive(Debug, Clone)]
pub struct ProcessTag(String);

impl ProcessTag {
    /// Equal values of `key` give equal tags, so a later run can find the processes of a killed run.
    pub fn from_key(key: &str) -> Self {
        Self(format!("{:016x}", xxhash_rust::xxh3::xxh3_64(key.as_bytes())))
    }

    /// A command keeps an earlier tag, whose owner stops it.
    pub fn tag_command(&self, command: Command) -> Command {
        let is_tagged = command.environment.iter().any(|(name, _)| name == TAG_VARIABLE);
        if is_tagged { command } else { command.with_variable(TAG_VARIABLE, &self.0) }
    }

    /// Waits until the tagged processes have exited, and returns whether there were any.
    pub fn stop_processes(&self, runner: &dyn Runner) -> Result<bool> {
        let output = runner.capture_output(
            &Command::from_script(include_str!("stop.sh")).with_arguments([format!("{TAG_VARIABLE}={}", self.0)]),
        )?;
        ensure!(
            output.exit_code == 0,
            "cannot stop the build's processes {}: {}",
            runner.describe_location(),
            output.stderr.trim()
        );
        Ok(!output.stdout.is_empty())
    }
}
