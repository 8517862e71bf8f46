//! Separates the files of a compiler driver's command line from its flags, for commands that no build system describes.

use super::CompileCommand;
use super::command_line::{get_file_name, is_option};
use ck_build_profile::profile::count_output_values;
use std::path::Path;

const SOURCE_EXTENSIONS: [&str; 23] = [
    "c", "cc", "cp", "cpp", "cxx", "c++", "cppm", "ccm", "cxxm", "ixx", "cu", "hip", "sycl", "m", "mm", "i", "ii", "h",
    "hh", "hpp", "hxx", "h++", "cuh",
];
/// The options of GCC, clang and nvcc whose value can be the next argument, apart from those in the other lists.
const VALUE_OPTIONS: &str = "-A -B -D -F -I -U -arch -aux-info -ccbin -code -cxx-isystem -gencode -idirafter \
    -iframework -imacros -imultilib -include -include-pch -iprefix -iquote -isysroot -isystem -isystem-after \
    -ivfsoverlay -iwithprefix -iwithprefixbefore -maxrregcount -mllvm -rdc -resource-dir -specs -std -target -wrapper \
    --compiler-bindir --compiler-options --config --default-stream --define-macro --diag-suppress --generate-code \
    --gpu-architecture --gpu-code --include --include-directory --include-path --options-file --param --pre-include \
    --ptxas-options --std --sysroot --system-include --threads";
const LINK_VALUE_OPTIONS: [&str; 8] = ["-L", "-l", "-T", "-u", "-z", "-Xlinker", "-rpath", "-framework"];
const LINK_PREFIXES: [&str; 4] = ["-L", "-l", "-Wl,", "-fuse-ld="];
const LINK_FLAGS: [&str; 7] = ["-shared", "-static", "-rdynamic", "-pie", "-no-pie", "-s", "--hip-link"];
const COMPILE_FLAGS: &str = "-c --compile -S --precompile -ptx --ptx -cubin --cubin -fatbin --fatbin";
/// nvcc's flags that stop before the link, and also affect code generation.
const DEVICE_COMPILE_FLAGS: &str = "-dc --device-c -dw --device-w";
const QUERY_FLAGS: &str = "-E --preprocess -M -MM -fsyntax-only -### -cc1 -cc1as -dryrun --dryrun --version --help \
    --analyze -dumpversion -dumpmachine";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum DriverMode {
    /// The command preprocesses, checks or prints information, and generates no code.
    Query,
    Compile,
    /// The command links, after it compiles its sources, if it has any.
    Link,
}

#[derive(Debug, Clone, PartialEq)]
pub struct SourceFile {
    pub path: String,
    /// The value of the `-x` option that applies to the file.
    language: Option<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct DriverInvocation {
    pub mode: DriverMode,
    /// Excludes assembly sources and standard input.
    pub sources: Vec<SourceFile>,
    pub output: Option<String>,
    /// The program and the flags that affect a compile.
    compile_arguments: Vec<String>,
    side_output_arguments: Vec<String>,
    /// Such as `-c`.
    compile_flag: Option<String>,
}

/// Returns true if `path` has the extension of a C, C++, Objective-C or GPU source or header.
pub fn is_source(path: &str) -> bool {
    let extension = Path::new(path).extension().unwrap_or_default();
    SOURCE_EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known))
}

impl SourceFile {
    pub fn get_stem(&self) -> &str {
        let name = get_file_name(&self.path);
        name.rsplit_once('.').map_or(name, |(stem, _)| stem)
    }

    pub fn is_header(&self) -> bool {
        let extension = || self.path.rsplit('.').next().unwrap_or_default();
        self.language
            .as_ref()
            .map_or_else(|| matches!(extension(), "h" | "hh" | "hpp" | "hxx" | "h++"), |name| name.ends_with("-header"))
    }
}

fn is_listed(list: &str, argument: &str) -> bool {
    list.split_ascii_whitespace().any(|name| name == argument)
}

impl DriverInvocation {
    pub fn parse(command: &CompileCommand) -> Self {
        // `zig c++` has a subcommand, where `c++ a.cpp` has a file.
        let is_subcommand = |argument: &&String| !is_option(argument) && !argument.contains(['.', '/']);
        let subcommand_count = command.arguments.iter().skip(1).take_while(is_subcommand).count();
        let (program, arguments) = command.arguments.split_at(command.arguments.len().min(1 + subcommand_count));
        let mut invocation = Self {
            mode: DriverMode::Link,
            sources: Vec::new(),
            output: None,
            compile_arguments: program.to_vec(),
            side_output_arguments: Vec::new(),
            compile_flag: None,
        };
        let (is_nvcc, mut language, mut is_query) = (command.is_named("nvcc"), None, false);
        let mut arguments = arguments.iter().cloned();
        while let Some(argument) = arguments.next() {
            let has_prefix = |prefix: &str| argument.starts_with(prefix);
            match &*argument {
                "-o" | "--output-file" => invocation.output = arguments.next(),
                "-x" | "--x" => language = arguments.next(),
                name if is_listed(QUERY_FLAGS, name) || has_prefix("-print-") || has_prefix("--print-") => {
                    is_query = true
                }
                name if is_listed(COMPILE_FLAGS, name) => {
                    // `-c -S` stops at the earlier stage.
                    invocation.compile_flag.take_if(|flag| flag == "-c");
                    invocation.compile_flag.get_or_insert(argument);
                }
                name if is_listed(DEVICE_COMPILE_FLAGS, name) => {
                    invocation.compile_flag.get_or_insert_with(|| "-c".into());
                    invocation.compile_arguments.push(argument);
                }
                name if LINK_VALUE_OPTIONS.contains(&name) => drop(arguments.next()),
                name if has_prefix("--output-file=") => {
                    invocation.output = name.split_once('=').map(|pair| pair.1.into())
                }
                name if !has_prefix("-o")
                    && let Some(value_count) = count_output_values(name) =>
                {
                    let values = arguments.by_ref().take(value_count);
                    invocation.side_output_arguments.extend([argument].into_iter().chain(values));
                }
                name if is_listed(VALUE_OPTIONS, name)
                    || (has_prefix("-X") && !name.contains('='))
                    || (is_nvcc && matches!(name, "-t" | "-Werror" | "--Werror" | "-O")) =>
                {
                    invocation.compile_arguments.extend([argument].into_iter().chain(arguments.next()));
                }
                "-lineinfo" | "-lto" | "-ltoir" | "-objc-arc" => invocation.compile_arguments.push(argument),
                name if LINK_FLAGS.contains(&name) || LINK_PREFIXES.into_iter().any(has_prefix) => {}
                name if has_prefix("-o") => invocation.output = Some(name[2..].trim_start_matches('=').to_owned()),
                name if has_prefix("-x") && !has_prefix("-xHost") && !name.contains("AVX") => {
                    language = Some(name[2..].trim_start_matches('=').to_owned());
                }
                "-" | "/dev/null" | "/dev/stdin" => is_query = true,
                name if is_option(name) => invocation.compile_arguments.push(argument),
                name => {
                    let language = language.clone().filter(|language| language != "none");
                    let is_compiled = language.as_ref().map_or(is_source(name), |name| !name.starts_with("assembler"));
                    invocation.sources.extend(is_compiled.then_some(SourceFile { path: argument, language }));
                }
            }
        }
        // nvcc applies `-x` to every file, wherever it is.
        for source in invocation.sources.iter_mut().filter(|_| is_nvcc) {
            source.language.clone_from(&language);
        }
        let has_only_headers = !invocation.sources.is_empty() && invocation.sources.iter().all(SourceFile::is_header);
        let is_device_link = command.arguments.iter().any(|argument| matches!(&**argument, "-dlink" | "--device-link"));
        invocation.mode = match () {
            () if is_query || invocation.output.as_deref() == Some("/dev/null") => DriverMode::Query,
            () if has_only_headers || (invocation.compile_flag.is_some() && !is_device_link) => DriverMode::Compile,
            () => DriverMode::Link,
        };
        invocation
    }

    /// Returns the object file of `source`, relative to the working directory. The temporary object of a command that
    /// links gets a name as GCC's auxiliary files do: `OUTPUT-STEM.o`.
    pub fn get_object_path(&self, source: &SourceFile) -> String {
        let stem = source.get_stem();
        match (self.mode, &self.output) {
            (DriverMode::Link, output) => format!("{}-{stem}.o", output.as_deref().unwrap_or("a.out")),
            (_, Some(output)) => output.clone(),
            (_, None) if source.is_header() => format!("{}.gch", source.path),
            (_, None) => format!("{stem}.{}", if self.compile_flag.as_deref() == Some("-S") { "s" } else { "o" }),
        }
    }

    /// Returns the command that compiles only `source`, to `object_path`, in the form that CMake generates:
    /// `PROGRAM FLAGS -o OBJECT -c SOURCE`. It writes no other file, unless `keeps_side_outputs` is set.
    pub fn create_compile_command(
        &self,
        source: &SourceFile,
        object_path: &str,
        keeps_side_outputs: bool,
    ) -> CompileCommand {
        let mut arguments = self.compile_arguments.clone();
        arguments.extend(self.side_output_arguments.iter().filter(|_| keeps_side_outputs).cloned());
        arguments.extend(source.language.iter().flat_map(|language| ["-x".to_owned(), language.clone()]));
        let compile_flag = self.compile_flag.as_deref().filter(|flag| *flag != "--compile").unwrap_or("-c");
        arguments.extend(["-o", object_path, compile_flag, &source.path].map(str::to_owned));
        CompileCommand { launchers: Vec::new(), arguments: arguments.into() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_invocation(command: &str) -> DriverInvocation {
        DriverInvocation::parse(&CompileCommand::parse(command, &|_| None))
    }

    #[test]
    fn lists_one_command_for_each_source() {
        for (command, expected) in [
            ("cc a.c -c -MD -MF a.d -include b.h -Wp,-MMD,x.d", &["cc -include b.h -o a.o -c a.c"][..]),
            (
                "c++ a.cc x.o -x c b.txt -lm -L lib -O2 -oapp",
                &["c++ -O2 -o app-a.o -c a.cc", "c++ -O2 -x c -o app-b.o -c b.txt"],
            ),
            (
                "zig c++ -Xclang -load -Xclang p.cc -c src/a.cpp b.S",
                &["zig c++ -Xclang -load -Xclang p.cc -o a.o -c src/a.cpp"],
            ),
            (
                "nvcc -dc a.cpp -x cu -lineinfo -Xcompiler -fPIC -o o/a.o",
                &["nvcc -dc -lineinfo -Xcompiler -fPIC -x cu -o o/a.o -c a.cpp"],
            ),
            ("g++ all.hpp", &["g++ -o all.hpp.gch -c all.hpp"]),
        ] {
            let invocation = parse_invocation(command);
            let format_command = |source| {
                invocation
                    .create_compile_command(source, &invocation.get_object_path(source), false)
                    .arguments
                    .join(" ")
            };
            assert_eq!(invocation.sources.iter().map(format_command).collect::<Vec<_>>(), expected);
        }
    }

    #[test]
    fn detects_commands_that_generate_no_code() {
        for command in
            ["cc -MM a.c", "cc -E a.c -o a.i", "cc -x c -c -", "cc -c a.c -o /dev/null", "cc -print-file-name=a.c"]
        {
            assert_eq!(parse_invocation(command).mode, DriverMode::Query, "{command}");
        }
    }
}
