//! Finds the tools that tests need, and records skipped tests.

use std::io::Write;

/// Records that the current test is skipped for lack of `requirement`. In CI this fails the test.
pub fn skip_test(requirement: &str) {
    record_missing_tool(std::thread::current().name().unwrap_or("unnamed"), requirement);
    // Written directly, because the test harness hides what `eprintln!` prints.
    std::io::stderr().write_all(format!("skipped: {requirement} is missing\n").as_bytes()).ok();
}

/// Returns those of `programs` that are installed, for a test that is useful with any subset. CI must have them all.
pub fn list_installed_programs<'a>(programs: &[&'a str]) -> Vec<&'a str> {
    let (installed, absent): (Vec<&str>, Vec<&str>) =
        programs.iter().partition(|program| which::which(program).is_ok());
    absent.iter().for_each(|program| record_missing_tool("", program));
    installed
}

/// Appends a line to the file from which `scripts/run-tests.sh` prints its summary.
fn record_missing_tool(skipped_test: &str, requirement: &str) {
    assert!(std::env::var_os("CI").is_none(), "{requirement} is missing, and CI must run every test");
    if let Some(path) = std::env::var_os("MISSING_TOOLS_FILE") {
        let mut file = std::fs::File::options().append(true).open(path).unwrap();
        file.write_all(format!("{skipped_test}\t{requirement}\n").as_bytes()).unwrap();
    }
}

/// Returns whether all `programs` are installed. If not, the caller returns, and the test counts as skipped.
pub fn require_tools(programs: &[&str]) -> bool {
    programs.iter().find(|program| which::which(program).is_err()).inspect(|program| skip_test(program)).is_none()
}

/// Returns a clang for a test that needs no particular version, if clang, CMake and Ninja are installed.
pub fn find_clang() -> Option<&'static str> {
    let installed = ["clang++-19", "clang++"].into_iter().find(|name| which::which(name).is_ok());
    Some(installed.unwrap_or("clang++")).filter(|clang| require_tools(&[clang, "cmake", "ninja"]))
}
