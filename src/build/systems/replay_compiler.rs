//! Replaces GCC by clang in replayed commands, because only clang traces each template instantiation.

use crate::runner::{Command, Runner};
use crate::toolchain::compiler::{CompileCommand, Compiler, TraceSupport, get_short_name, probe_compiler};
use anyhow::{Result, ensure};
use ck_build_profile::profile::InputWarning;
use std::collections::{BTreeMap, BTreeSet};

pub(super) struct CompilerSubstitution<'a> {
    runner: &'a dyn Runner,
    clang_program: &'a str,
    clang: Compiler,
    /// For each original program: its name if it is GCC.
    gcc_names: BTreeMap<Vec<String>, Option<String>>,
    /// Whether clang rejects each flag that it has been given.
    rejections: BTreeMap<String, bool>,
}

impl<'a> CompilerSubstitution<'a> {
    pub fn new(runner: &'a dyn Runner, clang_program: &'a str) -> Result<Self> {
        let clang = probe_compiler(runner, &[clang_program], false)?;
        ensure!(
            matches!(clang.trace_support, TraceSupport::Clang(_)),
            "--replay-with: `{clang_program}` is not installed {}, or is not clang",
            runner.describe_location()
        );
        Ok(Self { runner, clang_program, clang, gcc_names: BTreeMap::new(), rejections: BTreeMap::new() })
    }

    /// Changes `command`, which runs in `directory`, if its compiler is GCC.
    pub fn replace_compiler(&mut self, command: &mut CompileCommand, directory: &str) -> Result<()> {
        let program = command.get_program().to_vec();
        if !self.gcc_names.contains_key(&program) {
            let Compiler { name, trace_support } = probe_compiler(self.runner, &program, false)?;
            self.gcc_names.insert(program.clone(), (trace_support == TraceSupport::Gcc).then_some(name));
        }
        if self.gcc_names[&program].is_none() {
            return Ok(());
        }
        // `g++` compiles a `.c` file as C++, and `gcc` does not.
        let mode = if command.get_compiler().contains("++") { "--driver-mode=g++" } else { "--driver-mode=gcc" };
        // GCC's warning options must not fail a compile.
        let mut arguments =
            [self.clang_program, mode, "-w", "-Qunused-arguments", "-Wno-error"].map(String::from).to_vec();
        let mut original_arguments = command.arguments[program.len()..].iter().cloned();
        while let Some(argument) = original_arguments.next() {
            match &*argument {
                // The driver would load GCC's precompiled form of the header.
                "-include" => {
                    arguments.extend(["-Xclang", "-include", "-Xclang"].map(String::from));
                    arguments.extend(original_arguments.next());
                }
                flag if self.is_rejected(flag, directory)? => {}
                _ => arguments.push(argument),
            }
        }
        command.arguments = arguments.into();
        Ok(())
    }

    fn is_rejected(&mut self, flag: &str, directory: &str) -> Result<bool> {
        // -frandom-seed has another value in each unit.
        if !["-f", "-m", "-g"].iter().any(|prefix| flag.starts_with(prefix)) || flag.starts_with("-frandom-seed") {
            return Ok(false);
        }
        if !self.rejections.contains_key(flag) {
            let command = Command::new([self.clang_program, "-###", flag, "-x", "c++", "-c", "/dev/null"]);
            let output = self.runner.capture_output(&command.with_working_directory(directory))?;
            let name = flag.split('=').next().unwrap_or(flag);
            let is_rejected = output.stderr.lines().any(|line| line.contains("error: un") && line.contains(name));
            self.rejections.insert(flag.to_owned(), is_rejected);
        }
        Ok(self.rejections[flag])
    }

    /// Returns the warning that labels the profile. Fails if no command used GCC.
    pub fn into_warning(self) -> Result<InputWarning> {
        let originals: BTreeSet<&str> = self.gcc_names.values().flatten().map(|name| get_short_name(name)).collect();
        ensure!(!originals.is_empty(), "--replay-with replaces GCC, which none of its commands runs");
        Ok(InputWarning::ReplayedWithOtherCompiler {
            original: Vec::from_iter(originals).join(", "),
            replacement: get_short_name(&self.clang.name).to_owned(),
            dropped_flags: self
                .rejections
                .into_iter()
                .filter_map(|(flag, is_rejected)| is_rejected.then_some(flag))
                .collect(),
        })
    }
}
