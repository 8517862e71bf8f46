//! A compile command, and queries about its flags.

use super::command_line::{
    expand_response_files, find_compiler_index, get_file_name, is_cache, is_option, split_arguments,
};
use super::flag_removal::remove_flags;
use super::object_path::get_trace_stem;
use ck_build_profile::profile::{Unit, count_output_values};
use regex::Regex;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::LazyLock;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Offload {
    Hip,
    Cuda,
    OpenMp,
}

#[derive(Debug, Clone, Default)]
pub struct CompileCommand {
    /// The arguments before the compiler, such as `ccache`.
    pub launchers: Vec<String>,
    /// The compiler and its arguments, with response files expanded.
    pub arguments: Arc<[String]>,
}

impl From<&Unit> for CompileCommand {
    fn from(unit: &Unit) -> Self {
        Self { launchers: Vec::new(), arguments: unit.command.clone() }
    }
}

impl CompileCommand {
    /// `read_response_file` returns the text of a response file.
    pub fn parse(command: &str, read_response_file: &dyn Fn(&str) -> Option<String>) -> Self {
        Self::parse_with_compiler(command, None, read_response_file)
    }

    /// `compiler_path` is the compiler that the build system reports, if any.
    pub fn parse_with_compiler(
        command: &str,
        compiler_path: Option<&str>,
        read_response_file: &dyn Fn(&str) -> Option<String>,
    ) -> Self {
        Self::from_arguments(split_arguments(command), compiler_path, read_response_file)
    }

    /// Like [`Self::parse_with_compiler`], for a command that is already split into `arguments`.
    pub fn from_arguments(
        arguments: Vec<String>,
        compiler_path: Option<&str>,
        read_response_file: &dyn Fn(&str) -> Option<String>,
    ) -> Self {
        let mut launchers = arguments;
        let compiler_arguments = launchers.split_off(find_compiler_index(&launchers, compiler_path));
        let own_arguments = compiler_arguments.into_iter().take_while(|argument| argument != "&&");
        let arguments = expand_response_files(own_arguments.collect(), read_response_file);
        Self { launchers, arguments: arguments.into() }
    }

    pub(super) fn insert_arguments(&mut self, index: usize, arguments: impl IntoIterator<Item = String>) {
        let (before, after) = self.arguments.split_at(index);
        self.arguments = before.iter().cloned().chain(arguments).chain(after.iter().cloned()).collect();
    }

    pub fn get_compiler(&self) -> &str {
        self.arguments.first().map_or("", String::as_str)
    }

    /// Returns the compiler and the arguments before its first option, such as `zig c++`.
    pub fn get_program(&self) -> &[String] {
        let length = self.arguments.iter().position(|argument| is_option(argument)).unwrap_or(self.arguments.len());
        &self.arguments[..length]
    }

    pub(super) fn is_named(&self, name: &str) -> bool {
        self.get_program().iter().any(|argument| get_file_name(argument).starts_with(name))
    }

    /// Returns true if the command compiles OpenMP target regions for a device.
    fn has_openmp_offload(&self) -> bool {
        let has_openmp = self.has_any_flag(&["-fopenmp"]) || self.get_joined_value("-fopenmp").is_some();
        has_openmp && self.get_flag_value(&["--offload-arch", "-fopenmp-targets", "--offload-targets"]).is_some()
    }

    /// Returns the offload model if clang runs device passes for this command.
    pub fn get_offload_model(&self) -> Option<Offload> {
        let separate_languages =
            self.arguments.array_windows().filter(|[flag, _]| flag == "-x").map(|[_, language]| &**language);
        let language = separate_languages
            .chain(self.arguments.iter().filter_map(|argument| argument.strip_prefix("-x")))
            .rfind(|language| !language.is_empty());
        let has_source = |extension| {
            self.arguments.iter().any(|argument| argument.ends_with(extension) && !argument.starts_with('-'))
        };
        match language {
            _ if self.is_named("nvcc") || self.has_any_flag(&["--cuda-host-only", "--offload-host-only"]) => None,
            Some("hip") => Some(Offload::Hip),
            Some("cuda") => Some(Offload::Cuda),
            Some(_) => self.has_openmp_offload().then_some(Offload::OpenMp),
            // hipcc reads every C++ source as HIP.
            None if has_source(".hip") || (self.is_named("hipcc") && !has_source(".c")) => Some(Offload::Hip),
            None if has_source(".cu") => Some(Offload::Cuda),
            None => self.has_openmp_offload().then_some(Offload::OpenMp),
        }
    }

    pub fn has_device_code(&self) -> bool {
        self.is_named("nvcc") || self.get_offload_model().is_some()
    }

    /// Returns true if clang runs a host pass and at least one device pass, each of which can write a trace.
    pub fn has_multiple_passes(&self) -> bool {
        self.get_offload_model().is_some() && !self.has_any_flag(&["--cuda-device-only", "--offload-device-only"])
    }

    /// Returns true if the flags show that clang's driver can run several jobs. A module map's
    /// content is unknown until the build generates it, and can make the source a module interface.
    pub fn may_run_multiple_jobs(&self) -> bool {
        let has_module_map =
            self.arguments.iter().any(|argument| argument.ends_with(".modmap") || argument.starts_with("-fmodule-"));
        self.get_offload_model().is_some()
            || self.has_any_flag(&["-fsycl"])
            || self.saves_temporary_files()
            || self.runs_external_assembler()
            || has_module_map
    }

    pub fn saves_temporary_files(&self) -> bool {
        let is_save_temps =
            |argument: &String| argument.starts_with("-save-temps") || argument.starts_with("--save-temps");
        self.arguments.iter().any(is_save_temps) && !self.is_named("nvcc")
    }

    pub fn runs_external_assembler(&self) -> bool {
        let last_flag =
            self.arguments.iter().rfind(|argument| argument.starts_with('-') && argument.ends_with("integrated-as"));
        last_flag.is_some_and(|flag| flag.contains("no-"))
    }

    /// Returns true if clang's driver is asked to run device jobs in parallel.
    pub fn runs_jobs_in_parallel(&self) -> bool {
        let flags = ["--offload-jobs", "-parallel-jobs", "--parallel-jobs"];
        self.get_flag_value(&flags).is_some_and(|job_count| job_count != "1")
    }

    /// Returns true if nvcc emits device IR for the link step. CMake requests it as `code=[lto_80]`.
    pub fn has_nvcc_device_lto(&self) -> bool {
        static LTO_TARGET: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r#"(^|[=,\["])lto_\d+[a-z]?($|[,\]"])"#).expect("the pattern is valid"));
        let has_lto_target = || self.arguments.iter().any(|argument| LTO_TARGET.is_match(argument));
        self.has_any_flag(&["-dlto", "--dlink-time-opt"])
            || (self.is_named("nvcc") && (self.has_any_flag(&["-lto", "--lto"]) || has_lto_target()))
    }

    /// Returns how many architectures nvcc may compile at once.
    pub fn get_nvcc_thread_count(&self) -> usize {
        let find_joined_count =
            || self.arguments.iter().rev().find_map(|argument| argument.strip_prefix("-t")?.parse().ok());
        match self.get_flag_value(&["--threads", "-t"]).and_then(|count| count.parse().ok()).or_else(find_joined_count)
        {
            Some(0) if self.is_named("nvcc") => usize::MAX,
            Some(count) if self.is_named("nvcc") => count,
            _ => 1,
        }
    }

    /// Returns the compiler and its flags without the unit's own files, for a test compile. The source,
    /// a forced include or a precompiled header may not exist before the build.
    pub fn get_arguments_without_files(&self) -> Vec<&str> {
        remove_flags(&self.arguments, |flag| match flag {
            "-c" | "-include" | "-include-pch" => Some(1),
            // The test compile must show where the project's own flag puts the trace.
            _ if flag.starts_with("-ftime-trace") => None,
            _ => count_output_values(flag),
        })
    }

    /// Returns the compiler and the arguments that preprocess the source, without any output. A precompiled header and a
    /// module map are omitted, because only the build creates them.
    pub fn get_preprocessor_arguments(&self) -> Vec<String> {
        let kept_arguments = remove_flags(&self.arguments, |flag| match flag {
            "-include-pch" => Some(1),
            "-c" | "-dc" | "-emit-pch" => Some(0),
            _ => count_output_values(flag).or(flag.ends_with(".modmap").then_some(0)),
        });
        kept_arguments.into_iter().map(str::to_owned).collect()
    }

    /// Returns a key that is equal for commands with the same compiler and the same kinds of jobs.
    pub fn get_flag_signature(&self) -> BTreeSet<String> {
        let is_irrelevant =
            |argument: &str| ["-I", "-D", "-U", "-W", "-O", "-i"].iter().any(|flag| argument.starts_with(flag));
        let flags = self.arguments.iter().filter(|argument| argument.starts_with('-') && !is_irrelevant(argument));
        // The values of other flags, such as -frandom-seed, can differ for every unit.
        let names = flags.filter_map(|flag| flag.split('=').next());
        let values =
            ["--config", "--target", "-target", "-x"].into_iter().filter_map(|flag| self.get_flag_value(&[flag]));
        names.chain(values).map(str::to_owned).chain([self.get_program().join(" ")]).collect()
    }

    fn has_any_flag(&self, flags: &[&str]) -> bool {
        self.arguments.iter().any(|argument| flags.contains(&&**argument))
    }

    /// Returns the value of the last `flag=VALUE`.
    fn get_joined_value(&self, flag: &str) -> Option<&str> {
        self.arguments.iter().rev().find_map(|argument| argument.strip_prefix(flag)?.strip_prefix('='))
    }

    /// Returns the value of one of `flags`, written as `FLAG=VALUE` or as `FLAG VALUE`.
    fn get_flag_value(&self, flags: &[&str]) -> Option<&str> {
        let find_separate_value =
            || self.arguments.array_windows().rfind(|[flag, _]| flags.contains(&&**flag)).map(|[_, value]| &**value);
        flags.iter().find_map(|flag| self.get_joined_value(flag)).or_else(find_separate_value)
    }

    /// Returns the path, without `.json`, at which the command's own flags write the trace of `object_path`.
    pub fn get_requested_trace_stem(&self, object_path: &str) -> Option<String> {
        match (
            self.get_flag_value(&["--fdevice-time-trace", "-fdevice-time-trace"]),
            self.get_joined_value("-ftime-trace"),
        ) {
            (Some("-"), _) => Some(object_path.to_owned()),
            (Some(name), _) => Some(name.to_owned()),
            (None, Some(path)) => Some(match path.strip_suffix(".json") {
                Some(stem) => stem.to_owned(),
                None => format!("{}/{}", path.trim_end_matches('/'), get_file_name(get_trace_stem(object_path))),
            }),
            (None, None) => self.has_any_flag(&["-ftime-trace"]).then(|| get_trace_stem(object_path).to_owned()),
        }
    }

    /// Returns clang's trace granularity, or `None` if the command has no `-ftime-trace` flag.
    pub fn get_granularity_us(&self) -> Option<u32> {
        const CLANG_DEFAULT_US: u32 = 500;
        let has_trace_flag = self.has_any_flag(&["-ftime-trace"]) || self.get_joined_value("-ftime-trace").is_some();
        has_trace_flag.then(|| {
            self.get_joined_value("-ftime-trace-granularity")
                .and_then(|value| value.parse().ok())
                .unwrap_or(CLANG_DEFAULT_US)
        })
    }

    pub fn is_gcc(&self) -> bool {
        let name = get_file_name(self.get_compiler());
        name.contains("gcc") || (name.contains("g++") && !name.contains("clang"))
    }

    /// Returns true if the launchers are known to run the compiler on this machine, as their own child process.
    pub fn runs_compiler_locally(&self) -> bool {
        let launchers = &self.launchers[..self.launchers.len() - usize::from(self.get_direct_cache().is_some())];
        launchers.iter().all(|argument| {
            matches!(get_file_name(argument), "ccache" | "cmake" | "-E" | "env" | "nice" | "time")
                || (argument.contains('=') && !is_option(argument))
        })
    }

    /// Returns true if the command requests a dependency file without system headers.
    pub fn omits_system_dependencies(&self) -> bool {
        self.has_any_flag(&["-MMD", "--write-user-dependencies"])
            || self.arguments.iter().any(|argument| argument.starts_with("-Wp,-MMD"))
    }

    /// Returns nvcc with the flag that selects its host compiler.
    pub fn get_nvcc_host_program(&self) -> Vec<String> {
        let flag = self.get_flag_value(&["-ccbin", "--compiler-bindir"]).map(|path| format!("-ccbin={path}"));
        self.get_program().iter().cloned().chain(flag).collect()
    }

    pub fn iter_caches(&self) -> impl Iterator<Item = &str> {
        self.launchers.iter().map(String::as_str).filter(|argument| is_cache(argument))
    }

    /// Returns the compiler cache that directly precedes the compiler.
    pub fn get_direct_cache(&self) -> Option<&str> {
        self.launchers.last().map(String::as_str).filter(|argument| is_cache(argument))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_command(command: &str) -> CompileCommand {
        CompileCommand::parse(command, &|file| (file == "flags.rsp").then(|| "-x hip '-DA=b c'".to_owned()))
    }

    #[test]
    fn finds_the_compiler_after_launchers() {
        for (command, compiler) in [
            ("/usr/bin/ccache /usr/bin/clang++-19 -c a.cpp", "/usr/bin/clang++-19"),
            ("cmake -E env CC=/bin/cc distcc x86_64-linux-gnu-g++-12 -c a.cpp", "x86_64-linux-gnu-g++-12"),
            (
                "cmake -E __run_co_compile --tidy=clang-tidy --source=a.cpp -- '/a b/amdclang++' -c a.cpp",
                "/a b/amdclang++",
            ),
            ("launch /opt/mpicxx -O2 -c src/cc", "/opt/mpicxx"),
            ("ctest --launch --build-dir /src/build-clang -- /opt/mpicxx -c a.cpp", "/opt/mpicxx"),
        ] {
            assert_eq!(parse_command(command).get_compiler(), compiler);
        }
    }

    #[test]
    fn prefers_the_compiler_that_the_build_system_reports() {
        for (command, compiler_path, expected) in [
            ("launch --directory /src/clang /opt/mpicxx -c a.cpp", "/opt/mpicxx", "/opt/mpicxx"),
            ("/bin/zig c++ -O2 -c a.cpp", "/bin/zig", "/bin/zig c++"),
            ("/bin/ccache clang++ -c a.cpp", "/bin/ccache", "clang++"),
        ] {
            let command = CompileCommand::parse_with_compiler(command, Some(compiler_path), &|_| None);
            assert_eq!(command.get_program().join(" "), expected);
        }
    }

    #[test]
    fn removes_the_files_of_the_unit() {
        let command =
            parse_command("c++ -O2 -Xclang -include-pch -Xclang a.pch -Xclang -v -MD -MF a.d -o a.o -c a.cpp");
        assert_eq!(command.get_arguments_without_files(), ["c++", "-O2", "-Xclang", "-v"]);
    }

    #[test]
    fn detects_nvcc_device_lto() {
        for (flags, expected) in [
            ("--generate-code=arch=compute_80,code=[compute_80,lto_80]", true),
            ("-gencode arch=compute_90a,code=lto_90a", true),
            ("-dlto", true),
            ("-gencode arch=compute_80,code=sm_80 -o lto_80.o", false),
        ] {
            assert_eq!(parse_command(&format!("nvcc {flags}")).has_nvcc_device_lto(), expected, "{flags}");
        }
    }

    #[test]
    fn detects_device_code_from_response_files_and_file_names() {
        assert_eq!(
            *parse_command("clang++ @flags.rsp -c a.cpp").arguments,
            ["clang++", "-x", "hip", "-DA=b c", "-c", "a.cpp"]
        );
        for (command, offload) in [
            ("clang++ @flags.rsp -c a.cpp", Some(Offload::Hip)),
            ("hipcc -c a.cpp", Some(Offload::Hip)),
            ("clang++ -o a.cu.o -c a.cu", Some(Offload::Cuda)),
            ("clang++ -x c++ -c a.hip", None),
            ("nvcc -x cu -c a.cu", None),
            ("clang++ -fopenmp=libomp --offload-arch=gfx90a -c a.cpp", Some(Offload::OpenMp)),
            ("clang++ -fopenmp -c a.cpp", None),
        ] {
            assert_eq!(parse_command(command).get_offload_model(), offload, "{command}");
        }
    }

    #[test]
    fn derives_the_trace_stem_from_the_flags() {
        for (flags, stem) in [
            ("-ftime-trace", Some("d/a.cpp")),
            ("-ftime-trace=traces/", Some("traces/a.cpp")),
            ("--fdevice-time-trace=-", Some("d/a.cpp.o")),
            ("--fdevice-time-trace x.json", Some("x.json")),
            ("-O2", None),
        ] {
            assert_eq!(parse_command(&format!("cc {flags}")).get_requested_trace_stem("d/a.cpp.o").as_deref(), stem);
        }
    }
}
