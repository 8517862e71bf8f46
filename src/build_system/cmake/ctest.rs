//! Asks CTest for a build directory's tests.

use crate::runner::{Command, Runner};
use anyhow::{Context, Result};
use serde::Deserialize;

/// CMake writes this file into a build directory that enables testing.
pub const TEST_FILE: &str = "CTestTestfile.cmake";

#[derive(Deserialize)]
pub struct Test {
    pub name: String,
    /// Empty if the test's executable does not exist.
    #[serde(default)]
    pub command: Vec<String>,
}

#[derive(Deserialize)]
struct TestList {
    tests: Vec<Test>,
}

/// Returns the tests that `ctest_command` would run.
pub fn list_tests(runner: &dyn Runner, ctest_command: Command) -> Result<Vec<Test>> {
    let output = runner.capture_output(&ctest_command.with_arguments(["--show-only=json-v1"]))?;
    let list: TestList = serde_json::from_str(&output.stdout)
        .with_context(|| format!("CTest cannot list the tests: {}", output.stderr))?;
    Ok(list.tests)
}
