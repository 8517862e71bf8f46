//! Builds and runs the project's tests.

use super::session::DevBuild;
use crate::build_system::cmake::ctest;
use crate::runner::Command;
use crate::system::spelling::format_suggestions;
use anyhow::{Result, bail, ensure};

/// The exit code with which a test reports that it was skipped, by automake's convention.
const SKIPPED_EXIT_CODE: i32 = 77;

/// A filter on CTest's tests.
#[derive(Debug, Clone, Default)]
pub struct TestSelection {
    pub label: Option<String>,
    pub name_pattern: Option<String>,
}

impl TestSelection {
    fn to_ctest_command(&self, config: Option<String>) -> Command {
        let flags = [("-L", &self.label), ("-R", &self.name_pattern), ("-C", &config)];
        Command::new(["ctest"])
            .with_arguments(flags.into_iter().filter_map(|(flag, value)| Some([flag, value.as_ref()?])).flatten())
    }
}

impl DevBuild {
    pub fn list_tests(&self, selection: &TestSelection) -> Result<Vec<String>> {
        self.require_configured()?;
        let command = selection.to_ctest_command(self.select_config()?).with_working_directory(&self.runner_path);
        Ok(ctest::list_tests(self.environment.as_runner(), command)?.into_iter().map(|test| test.name).collect())
    }

    /// Runs the tests in `selection` and returns CTest's exit code. `args` are passed to CTest.
    pub fn run_tests(&self, selection: &TestSelection, build_first: bool, args: &[String]) -> Result<i32> {
        if build_first {
            // Until an executable is built, `gtest_discover_tests` registers only the unlabeled test `NAME_NOT_BUILT`.
            let all_names = self.list_tests(&TestSelection::default())?;
            let unbuilt_targets = all_names.iter().filter_map(|name| Some(name.split_once("_NOT_BUILT")?.0.to_owned()));
            let unbuilt_targets: Vec<String> = unbuilt_targets.collect();
            if !unbuilt_targets.is_empty()
                && let exit_code @ 1.. = self.build_targets(&unbuilt_targets, false)?
            {
                return Ok(exit_code);
            }
        }
        let names = self.list_tests(selection)?;
        ensure!(
            !names.is_empty(),
            "CTest has no matching tests in {}; `container test --list` lists all tests",
            self.build_directory.display()
        );
        if build_first {
            // Test executables are often excluded from `all`, and a test usually has the name of its target.
            let graph = self.open_graph()?;
            let (mut targets, other_tests): (Vec<_>, Vec<_>) =
                names.into_iter().partition(|name| graph.find_producer(name).is_some());
            targets.extend((!other_tests.is_empty()).then(|| "all".to_owned()));
            if let exit_code @ 1.. = self.build_targets(&targets, false)? {
                return Ok(exit_code);
            }
        }
        self.environment.run_in_foreground(
            selection
                .to_ctest_command(self.select_config()?)
                .with_arguments(["--output-on-failure"])
                .with_arguments(args)
                .with_working_directory(&self.runner_path),
        )
    }

    /// Runs the executable of the target `name` with `args`, and returns its exit code.
    pub fn run_test(&self, name: &str, build_first: bool, args: &[String]) -> Result<i32> {
        self.require_configured()?;
        let graph = self.open_graph()?;
        let Some(edge) = graph.find_producer(name) else {
            bail!("the project has no target `{name}`{}", format_suggestions(name, graph.list_target_names()))
        };
        let edge_summary = graph.get_summary(edge);
        let program =
            edge_summary.first_input.as_ref().filter(|_| edge_summary.is_phony()).unwrap_or(&edge_summary.output);
        if build_first && let exit_code @ 1.. = self.build_targets(&[name.to_owned()], false)? {
            return Ok(exit_code);
        }
        let program = std::path::Path::new(".").join(program);
        ensure!(
            program.is_absolute() || self.build_directory.join(&program).is_file(),
            "{name} has no executable in {}; build it first",
            self.build_directory.display()
        );
        let exit_code = self.environment.run_in_foreground(
            Command::new([program.to_string_lossy()]).with_arguments(args).with_working_directory(&self.runner_path),
        )?;
        if exit_code == SKIPPED_EXIT_CODE {
            log_info!("{name} was skipped");
            return Ok(0);
        }
        Ok(exit_code)
    }
}
