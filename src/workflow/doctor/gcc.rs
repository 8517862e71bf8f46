//! Checks that the library which traces GCC can be built and preloaded.

use super::check::Check;
use super::scratch::create_scratch_directory;
use crate::build::can_trace_gcc;
use crate::config::Project;
use crate::runner::Runner;

pub(super) fn check_gcc_tracing(project: &Project, runner: &dyn Runner, program: &str) -> Check {
    let directory = create_scratch_directory(project, runner);
    match directory.and_then(|directory| can_trace_gcc(runner, &directory, program)) {
        Ok(true) => Check::new_ok("GCC", "a preloaded library records its phases and includes"),
        Ok(false) => Check::new_warning(
            "GCC",
            format!(
                "the tracing library does not build or load for {program}, so only the total time of each translation \
                 unit is measured"
            ),
            "install a native C compiler and the C library's headers, and use a dynamically linked GCC with plugin support",
        ),
        Err(error) => Check::new_warning(
            "GCC",
            format!("cannot test the tracing library: {error:#}"),
            "make the cache directory or the project writable",
        ),
    }
}
