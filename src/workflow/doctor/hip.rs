//! Checks that the HIP compiler finds ROCm's headers and device libraries, and knows the GPU target.

use super::check::Check;
use crate::runner::{Command, Runner};
use anyhow::Result;

const TEST_SCRIPT: &str = r#"directory=$(mktemp -d) || exit
printf '#include <hip/hip_runtime.h>\n__global__ void kernel() {}\n' >"$directory/test.hip"
"$@" -fsyntax-only --cuda-device-only -x hip "$directory/test.hip"
status=$?
rm -r "$directory"
exit $status"#;

/// Parses a kernel for `arch`. `flags` is the value of `CMAKE_HIP_FLAGS`.
pub(super) fn check_hip_compile(runner: &dyn Runner, compiler: &str, flags: &str, arch: &str) -> Result<Check> {
    let command = Command::from_script(TEST_SCRIPT).with_arguments([compiler, &format!("--offload-arch={arch}")]);
    let output = runner.capture_output(&command.with_arguments(shlex::Shlex::new(flags)))?;
    if output.exit_code == 0 {
        return Ok(Check::new_ok("HIP", format!("{compiler} compiles a kernel for {arch}")));
    }
    let mut lines = output.stderr.lines();
    let cause = lines.clone().find(|line| line.contains("error")).or(lines.next()).unwrap_or_default();
    Ok(Check::new_warning(
        "HIP",
        format!("{compiler} cannot compile a kernel for {arch}: {cause}"),
        "pass a --gpu that this compiler supports, or name ROCm with -D CMAKE_HIP_FLAGS=--rocm-path=DIRECTORY",
    ))
}
