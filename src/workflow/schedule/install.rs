//! Installs a job as a systemd user timer or as a line of the user's crontab.

use super::job::{Job, Scheduler};
use super::render::quote_for_shell;
use crate::system::error::UsageError;
use crate::system::output;
use anyhow::{Context, Result, ensure};
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

/// Debian's cron rejects a command of this length.
const MAX_CRON_LINE_BYTES: usize = 1000;

impl Job {
    /// Returns a message that tells the user what was installed.
    pub fn install_schedule(&self, scheduler: Scheduler) -> Result<String> {
        match scheduler {
            Scheduler::Systemd => self.install_timer(),
            Scheduler::Cron => self.install_cron_line(),
            Scheduler::Github | Scheduler::Jenkins | Scheduler::PullRequest => {
                let advice = "omit --install, and save the printed file in the repository";
                Err(UsageError(format!("--install supports only `systemd` and `cron`; {advice}")).into())
            }
        }
    }

    fn install_timer(&self) -> Result<String> {
        let directory = get_config_directory()?.join("systemd/user");
        which::which("systemctl").context("systemctl is not on PATH; use `nightly schedule cron` instead")?;
        fs_err::create_dir_all(&directory)?;
        let units = self.render_systemd_units();
        units.iter().try_for_each(|unit| output::write_text(&directory.join(&unit.file_name), &unit.text))?;
        let [_, timer] = units.map(|unit| unit.file_name);
        run_program("systemctl", &["--user", "daemon-reload"], "")?;
        run_program("systemctl", &["--user", "enable", "--now", &timer], "")?;
        Ok(format!(
            "Installed {timer} in {}.\n\
             To run the timer while you are logged out: loginctl enable-linger\n\
             To stop the timer: systemctl --user disable --now {timer}\n",
            directory.display()
        ))
    }

    fn install_cron_line(&self) -> Result<String> {
        let (name, command) = (self.compute_name(), self.format_shell_command());
        let mut line = self.format_cron_line(&command);
        if line.len() >= MAX_CRON_LINE_BYTES {
            let directory = get_config_directory()?.join("ck-build-analysis");
            fs_err::create_dir_all(&directory)?;
            let script_path = directory.join(format!("{name}.sh"));
            output::write_text(&script_path, &format!("#!/bin/sh\n{command}\n"))?;
            line = self.format_cron_line(&quote_for_shell(&["/bin/sh", &script_path.to_string_lossy()]));
        }
        let crontab = match run_program("crontab", &["-l"], "") {
            Err(error) if error.to_string().contains("no crontab") => String::new(),
            // Treating any other failure as an empty crontab would delete the user's entries.
            result => result?,
        };
        let marker = format!("# {name}");
        let other_lines: String =
            crontab.lines().filter(|line| !line.ends_with(&marker)).map(|line| format!("{line}\n")).collect();
        run_program("crontab", &["-"], &(other_lines + &line))?;
        Ok(format!("Installed in your crontab, as the line that ends in `{marker}`.\n"))
    }
}

fn get_config_directory() -> Result<PathBuf> {
    dirs::config_dir().context("cannot find the configuration directory; set HOME")
}

/// Runs `program` with `input` on stdin, and returns its stdout.
fn run_program(program: &str, arguments: &[&str], input: &str) -> Result<String> {
    let mut command = Command::new(program);
    command.args(arguments).env("LC_ALL", "C").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().with_context(|| format!("cannot run {program}; check that it is installed"))?;
    child.stdin.take().expect("stdin is piped").write_all(input.as_bytes())?;
    let output = child.wait_with_output()?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "`{program} {}` failed: {}", arguments.join(" "), stderr.trim());
    String::from_utf8(output.stdout).with_context(|| format!("the output of {program} is not valid UTF-8"))
}
