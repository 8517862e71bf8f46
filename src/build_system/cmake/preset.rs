//! Reads a CMake configure preset by asking CMake to resolve it.

use crate::config::Define;
use crate::runner::{Command, Runner};
use anyhow::{Result, bail};

/// `cmake -N` prints a preset's variables without configuring (newer versions only if verbose), but not its generator.
/// An initial-cache script can ask for that.
const SCRIPT: &str = r#"probe=$(mktemp) || exit
trap 'rm -f "$probe"' EXIT
printf '%s\n' 'get_property(value GLOBAL PROPERTY GENERATOR_IS_MULTI_CONFIG)' 'message(STATUS "multi-config=${value}")' >"$probe"
cmake -N --log-level=VERBOSE "--preset=$1" -C "$probe""#;
const MULTI_CONFIG_LINE: &str = "-- multi-config=1";

#[derive(Default)]
pub struct Preset {
    pub variables: Vec<Define>,
    pub environment: Vec<(String, String)>,
    pub is_multi_config: bool,
}

impl Preset {
    /// Resolves the preset `name`. `source_path` is the source directory as `runner` sees it.
    pub fn read(runner: &dyn Runner, source_path: &str, name: &str) -> Result<Self> {
        let output = runner
            .capture_output(&Command::from_script(SCRIPT).with_arguments([name]).with_working_directory(source_path))?;
        if output.exit_code != 0 {
            bail!("CMake cannot use the preset `{name}`:\n{}{}", output.stderr, output.stdout.trim_end());
        }
        let (variables, environment) =
            output.stdout.split_once("Preset environment variables:").unwrap_or((&output.stdout, ""));
        Ok(Self {
            variables: parse_variables(variables).collect(),
            environment: parse_variables(environment).map(|define| (define.variable, define.value)).collect(),
            is_multi_config: output.stdout.lines().any(|line| line == MULTI_CONFIG_LINE),
        })
    }
}

fn parse_variables(section: &str) -> impl Iterator<Item = Define> {
    let strip_quotes = |value: &str| Some(value.strip_prefix('"')?.strip_suffix('"')?.to_owned());
    let defines = section.lines().filter_map(|line| line.strip_prefix("  ")?.parse::<Define>().ok());
    defines.map(move |define| Define { value: strip_quotes(&define.value).unwrap_or(define.value), ..define })
}
