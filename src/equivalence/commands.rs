//! Derives from a compile command the commands that print its unoptimized code.

use super::code::Format;
use super::snapshot::Compile;
use crate::runner::{Command, Runner};
use crate::toolchain::compiler::{CompileCommand, FrontendJob, probe_compiler, remove_flags};
use anyhow::Result;
use ck_build_profile::profile::{HOST, count_output_values};
use foldhash::HashMap;

/// Makes GCC's code for a function independent of the other definitions in its unit. GCC otherwise infers `nothrow`
/// and the stack alignment from a callee's body, and addresses a variable differently when it sees the definition.
const GCC_FLAGS: [&str; 4] =
    ["-fnon-call-exceptions", "-fdisable-rtl-nothrow", "-fno-ipa-stack-alignment", "-ftls-model=local-exec"];
/// GCC does not check whether a `.gch` file is up to date, but ignores one that has another value for any macro.
const IGNORE_GCH_FLAGS: [&str; 2] = ["-U__VERSION__", r#"-D__VERSION__="""#];
/// `-g1` tells which file each static initializer comes from.
const ASSEMBLY_FLAGS: [&str; 6] = ["-S", "-O0", "-g1", "-w", "-fno-pic", "-fno-pie"];
/// Prints the host's assembly and then each architecture's PTX. nvcc runs the host compiler with `-c -S`.
const NVCC_SCRIPT: &str = r#"directory=$(mktemp -d) || exit
trap 'rm -rf "$directory"' EXIT
trap 'exit 130' INT TERM
"$@" --keep --keep-dir "$directory" -o "$directory/host.s" >&2 || exit
cat "$directory/host.s"
find "$directory" -name '*.ptx' -exec cat {} +"#;

/// Prefixes of flags that instrument the code, or that change the form of the output but not the source's meaning.
const REMOVED_FLAG_PREFIXES: &str = "-flto -fwhole-program-vtables -ftime- --coverage -ftest-coverage -fprofile- \
    -fcoverage- -fcs-profile -fverbose-asm -fdump- -fstack-usage -fsave-optimization-record -fembed-bitcode -Werror";

#[derive(Debug, Clone, Copy, PartialEq)]
enum CompilerKind {
    Clang,
    Nvcc,
    Gcc,
}

/// A command that prints code to its standard output.
pub struct Job {
    pub command: Command,
    pub format: Format,
    pub arch: String,
}

pub struct JobPlanner<'a> {
    runner: &'a dyn Runner,
    /// False while a header that one may contain has other content.
    pub can_use_precompiled_headers: bool,
    compiler_kinds: HashMap<Vec<String>, CompilerKind>,
}

impl<'a> JobPlanner<'a> {
    pub fn new(runner: &'a dyn Runner, can_use_precompiled_headers: bool) -> Self {
        Self { runner, can_use_precompiled_headers, compiler_kinds: HashMap::default() }
    }

    /// The inner error is the reason why the compiler cannot print the code of `compile`.
    pub fn plan_jobs(&mut self, compile: &Compile) -> Result<Result<Vec<Job>, String>> {
        let kind = self.detect_compiler(compile)?;
        let create_command = |command: Command| {
            command.with_working_directory(&compile.directory).with_variable("SOURCE_DATE_EPOCH", "0")
        };
        let mut arguments = remove_output_flags(&compile.arguments);
        let command = match kind {
            CompilerKind::Clang => {
                let driver_command = Command::new(arguments).with_arguments(["-###", "-w", "-o", "unused.o"]);
                let output = self.runner.capture_output(&create_command(driver_command))?;
                let jobs: Vec<Job> = output
                    .stderr
                    .lines()
                    .filter_map(|line| shlex::split(line).filter(|job| job.get(1).is_some_and(|flag| flag == "-cc1")))
                    .map(|job| {
                        let arch = FrontendJob::parse(&job.iter().map(String::as_str).collect::<Vec<_>>()).arch;
                        let command = create_command(Command::new(self.rewrite_frontend_job(&job)));
                        Job { command, format: Format::LlvmIr, arch }
                    })
                    .collect();
                return Ok(if jobs.is_empty() { Err("clang runs no front end for it".into()) } else { Ok(jobs) });
            }
            CompilerKind::Gcc => {
                // A sanitizer adds one table and one initializer per unit.
                arguments.retain(|argument| !argument.starts_with("-fsanitize"));
                Command::new(arguments)
                    .with_arguments(ASSEMBLY_FLAGS)
                    .with_arguments(GCC_FLAGS)
                    .with_arguments(IGNORE_GCH_FLAGS)
                    .with_arguments(["-o", "-"])
            }
            CompilerKind::Nvcc => {
                let has_clang_host = arguments.iter().any(|argument| argument.contains("clang++"));
                let host_flags = [&ASSEMBLY_FLAGS[..], if has_clang_host { &[] } else { &GCC_FLAGS }].concat();
                // nvcc puts its own -O after the flags of -Xcompiler.
                arguments.retain(|argument| !matches!(&**argument, "-O1" | "-O2" | "-O3"));
                let flags = ["-w", "-Xptxas", "-O0", "-Xcompiler", &host_flags.join(",")];
                Command::from_script(NVCC_SCRIPT).with_arguments(arguments).with_arguments(flags)
            }
        };
        Ok(Ok(vec![Job { command: create_command(command), format: Format::Assembly, arch: HOST.into() }]))
    }

    fn detect_compiler(&mut self, compile: &Compile) -> Result<CompilerKind> {
        let command = CompileCommand { launchers: Vec::new(), arguments: compile.arguments[..].into() };
        let program = command.get_program();
        if let Some(&kind) = self.compiler_kinds.get(program) {
            return Ok(kind);
        }
        let kind = match probe_compiler(self.runner, program, command.has_device_code())?.name {
            name if name.starts_with("nvcc") => CompilerKind::Nvcc,
            name if name.starts_with("GCC") => CompilerKind::Gcc,
            _ => CompilerKind::Clang,
        };
        self.compiler_kinds.insert(program.to_vec(), kind);
        Ok(kind)
    }

    /// Makes a `clang -cc1` job print IR before any LLVM pass. The optimization level stays, so the predefined macros
    /// and the precompiled header are those of the build.
    fn rewrite_frontend_job<'j>(&self, job: &'j [String]) -> Vec<&'j str> {
        let mut rewritten = Vec::new();
        let mut arguments = job.iter().map(String::as_str);
        while let Some(argument) = arguments.next() {
            match argument {
                "-o" | "-fcuda-include-gpubinary" | "-foffload-include-binary" => drop(arguments.next()),
                "-fopenmp-host-ir-file-path" => drop(arguments.next()),
                "-include-pch" if !self.can_use_precompiled_headers => {
                    let header = arguments.next().and_then(|path| Some(path.rsplit_once('.')?.0)).unwrap_or_default();
                    if !job.iter().any(|argument| argument == header) {
                        rewritten.extend(["-include", header]);
                    }
                }
                // Whether a destructor becomes an alias depends on the other definitions in its unit.
                "-mconstructor-aliases" | "-emit-obj" | "-emit-llvm-bc" | "-emit-llvm-uselists" | "-S" => {}
                _ if argument.starts_with("-fembed-offload-object=") || argument.starts_with("-debug-info-kind=") => {}
                _ if argument.starts_with("-cuid=") => rewritten.push("-cuid=0"),
                _ => rewritten.push(argument),
            }
        }
        rewritten.extend(["-emit-llvm", "-disable-llvm-passes", "-disable-lifetime-markers", "-discard-value-names"]);
        // clang 15 and older ignore SOURCE_DATE_EPOCH.
        if !job.iter().any(|argument| argument.contains("__TIME__")) {
            rewritten.extend([r#"-D__DATE__="Jan  1 1970""#, r#"-D__TIME__="00:00:00""#]);
        }
        rewritten.extend(["-o", "-"]);
        rewritten
    }
}

fn is_debug_flag(argument: &str) -> bool {
    argument.starts_with("-g") && !["-gcc", "-gen", "-gpu"].iter().any(|prefix| argument.starts_with(prefix))
}

fn remove_output_flags(arguments: &[String]) -> Vec<String> {
    // nvcc's -Werror takes a separate value.
    let mut arguments = arguments.to_vec();
    arguments.dedup_by(|value, flag| {
        matches!(&**flag, "-Werror" | "--Werror") && !value.starts_with('-') && !value.contains('.')
    });
    let kept_arguments = remove_flags(&arguments, |flag| {
        let is_removed = is_debug_flag(flag) || REMOVED_FLAG_PREFIXES.split(' ').any(|prefix| flag.starts_with(prefix));
        count_output_values(flag).or((is_removed || flag == "--Werror").then_some(0))
    });
    kept_arguments.into_iter().map(str::to_owned).collect()
}

/// Returns the flags that affect the object but not its unoptimized code, sorted. A fix must not change them.
pub fn list_back_end_flags(arguments: &[String]) -> Vec<&str> {
    let previous_arguments = std::iter::once("").chain(arguments.iter().map(String::as_str));
    let is_back_end_flag = |(previous, argument): &(&str, &String)| {
        matches!(*previous, "-mllvm" | "-Xptxas")
            || is_debug_flag(argument)
            || ["-m", "-flto", "-fsanitize", "-Xptxas=", "--split-compile", "-fno-exceptions", "-fignore-exceptions"]
                .iter()
                .any(|flag| argument.starts_with(flag))
    };
    let mut flags: Vec<&str> =
        previous_arguments.zip(arguments).filter(is_back_end_flag).map(|(_, argument)| &**argument).collect();
    flags.extend(arguments.iter().map(String::as_str).rfind(|argument| argument.starts_with("-O")));
    flags.sort_unstable();
    flags.dedup();
    flags
}
