//! A temporary directory to run the program in.

use super::output::CommandOutput;
use serde_json::Value;
use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::Command;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_ck-build-analysis");

pub struct Sandbox {
    temp_directory: tempfile::TempDir,
    pub root: PathBuf,
}

impl Sandbox {
    pub fn new() -> Self {
        Self::with_name("project")
    }

    pub fn with_name(name: &str) -> Self {
        let temp_directory = tempfile::tempdir().unwrap();
        let root = temp_directory.path().canonicalize().unwrap().join(name);
        std::fs::create_dir(&root).unwrap();
        Self { temp_directory, root }
    }

    pub fn get_path(&self, relative_path: &str) -> PathBuf {
        self.root.join(relative_path)
    }

    /// The user's cache directory for commands in this sandbox. It is outside `root`.
    pub fn get_cache_directory(&self) -> PathBuf {
        self.temp_directory.path().canonicalize().unwrap().join("cache")
    }

    pub fn write_file(&self, relative_path: &str, content: impl AsRef<[u8]>) -> &Self {
        std::fs::create_dir_all(self.get_path(relative_path).parent().unwrap()).unwrap();
        std::fs::write(self.get_path(relative_path), content).unwrap();
        self
    }

    pub fn read_file(&self, relative_path: &str) -> String {
        std::fs::read_to_string(self.get_path(relative_path)).unwrap_or_else(|error| panic!("{relative_path}: {error}"))
    }

    pub fn read_json(&self, relative_path: &str) -> Value {
        serde_json::from_str(&self.read_file(relative_path)).unwrap()
    }

    /// Creates a command that runs `program` in `root`, without the developer's own settings variables.
    pub fn create_command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.root).env("XDG_CACHE_HOME", self.get_cache_directory());
        let settings = ["CK_BUILD_ANALYSIS_GRANULARITY", "CK_CONTAINER_NAME", "CK_DOCKER_IMAGE", "CK_BUILD_DIR"];
        for variable in settings.into_iter().chain(["CK_GPU_TARGET", "GPU_TARGET", "CC", "CXX", "CXXFLAGS"]) {
            command.env_remove(variable);
        }
        command
    }

    pub fn run_cli(&self, arguments: &[&str]) -> CommandOutput {
        CommandOutput::from_command(self.create_command(PROGRAM).args(arguments))
    }

    /// Runs `program`, asserts that it succeeds, and returns its stdout.
    #[track_caller]
    pub fn run_tool(&self, program: &str, arguments: &[&str]) -> String {
        CommandOutput::from_command(self.create_command(program).args(arguments)).assert_success().stdout
    }

    /// Commits all files, creating the repository if necessary, and returns the commit's hash.
    pub fn commit_all(&self, message: &str) -> String {
        self.run_tool("git", &["init", "-q", "-b", "main"]);
        self.run_tool("git", &["add", "-A"]);
        let identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"];
        self.run_tool("git", &[&identity[..], &["commit", "-q", "--allow-empty", "-m", message]].concat());
        self.run_tool("git", &["rev-parse", "HEAD"]).trim().to_owned()
    }
}

/// Creates a command that runs the program in `sandbox`, with the directory of `cmake-4` first on `PATH`.
pub fn create_cmake_4_command(sandbox: &Sandbox) -> Command {
    let cmake = which::which("cmake-4").unwrap().canonicalize().unwrap();
    let mut command = sandbox.create_command(PROGRAM);
    command.env("PATH", format!("{}:{}", cmake.parent().unwrap().display(), std::env::var("PATH").unwrap()));
    command
}
