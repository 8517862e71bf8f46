//! Checks how `record` and `[build] command` can intercept compilers.

use super::check::Check;
use super::scratch::create_scratch_directory;
use crate::build::find_filter_denial;
use crate::config::BuildSettings;
use crate::runner::Runner;

pub(super) fn check_recording(settings: &BuildSettings, runner: &dyn Runner) -> Check {
    let directory = create_scratch_directory(&settings.project, runner);
    match directory.and_then(|directory| find_filter_denial(runner, &directory)) {
        Ok(None) => Check::new_ok("record", "a seccomp filter sees every compiler"),
        Ok(Some(reason)) => Check::new_warning(
            "record",
            format!("uses wrappers in PATH, which miss a clang or nvcc that is named by its path ({reason})"),
            "use Linux 5.5 or later, and permit seccomp and ptrace; or name compilers without a directory",
        ),
        Err(error) => Check::new_warning(
            "record",
            format!("cannot run its supervisor: {error:#}"),
            "pass a --build-dir on a writable file system that permits executables",
        ),
    }
}
