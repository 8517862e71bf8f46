//! Flags that nvcc and hipcc take from environment variables.

use super::CompileCommand;
use crate::runner::{Command, Runner};
use anyhow::Result;

/// Each entry is a variable, the compiler that reads it, and whether its flags precede the command's.
const VARIABLES: [(&str, &str, bool); 3] = [
    ("NVCC_PREPEND_FLAGS", "nvcc", true),
    ("NVCC_APPEND_FLAGS", "nvcc", false),
    ("HIPCC_COMPILE_FLAGS_APPEND", "hipcc", false),
];

/// The values of `VARIABLES` in the build's environment.
pub struct FlagVariables(Vec<String>);

impl FlagVariables {
    pub fn read(runner: &dyn Runner) -> Result<Self> {
        let references = VARIABLES.map(|(name, ..)| format!("\"${name}\"")).join(" ");
        let output = runner.capture_output(&Command::from_script(&format!("printf '%s\\0' {references}")))?;
        Ok(Self(output.stdout.split('\0').map(str::to_owned).collect()))
    }

    pub fn from_environment<'e>(get_variable: impl Fn(&str) -> Option<&'e str>) -> Self {
        Self(VARIABLES.map(|(name, ..)| get_variable(name).unwrap_or_default().to_owned()).into())
    }

    /// Returns `command` with the variables' flags. An assignment in a launcher, such as
    /// `env NAME=VALUE`, overrides the build's environment.
    pub fn add_flags(&self, command: &CompileCommand) -> CompileCommand {
        let mut extended_command = command.clone();
        for ((name, compiler, is_prepended), value) in VARIABLES.into_iter().zip(&self.0) {
            if !command.is_named(compiler) {
                continue;
            }
            let assigned_value =
                command.launchers.iter().rev().find_map(|argument| argument.strip_prefix(name)?.strip_prefix('='));
            let index = if is_prepended { command.get_program().len() } else { extended_command.arguments.len() };
            extended_command.insert_arguments(index, shlex::Shlex::new(assigned_value.unwrap_or(value)));
        }
        extended_command
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn adds_flags_only_for_the_compiler_that_reads_them() {
        let variables = FlagVariables(["-t4", "--threads=2", "-fgpu-rdc"].map(String::from).into());
        for (command_line, expected) in [
            ("nvcc -c a.cu", "nvcc -t4 -c a.cu --threads=2"),
            ("env NVCC_APPEND_FLAGS=-G nvcc -c a.cu", "nvcc -t4 -c a.cu -G"),
            ("hipcc -c a.cpp", "hipcc -c a.cpp -fgpu-rdc"),
            ("clang++ -c a.cpp", "clang++ -c a.cpp"),
        ] {
            assert_eq!(
                variables.add_flags(&CompileCommand::parse(command_line, &|_| None)).arguments.join(" "),
                expected
            );
        }
    }
}
