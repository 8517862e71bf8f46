//! Classifies programs by their file names.

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ProgramKind {
    /// A compiler driver, which can also link.
    Compiler,
    /// Takes a compiler's command line as its arguments.
    Launcher,
    /// The program that GCC's driver runs for one source file.
    GccJob,
    Linker,
    Archiver,
    /// Can run compilers in a daemon or on another machine, where the supervisor does not see them.
    RemoteExecutor,
}

pub const GCC_JOBS: [&str; 4] = ["cc1", "cc1plus", "cc1obj", "cc1objplus"];

/// Classifies the program at `path`. A target prefix and a version suffix, as in `aarch64-linux-gnu-g++-12`, are
/// ignored.
pub fn classify_program(path: &str) -> Option<ProgramKind> {
    let name = path.rsplit('/').next()?;
    match name {
        "ccache" | "sccache" | "buildcache" | "distcc" | "icecc" => return Some(ProgramKind::Launcher),
        "bazel" | "bazelisk" | "buck2" | "gradle" | "gradlew" | "docker" | "podman" | "nix" | "nix-build" | "ssh"
        | "srun" | "sbatch" | "rewrapper" | "recc" | "gomacc" => return Some(ProgramKind::RemoteExecutor),
        _ if GCC_JOBS.contains(&name) => return Some(ProgramKind::GccJob),
        _ => {}
    }
    let is_version = |part: &&str| part.starts_with(|character: char| character.is_ascii_digit());
    match name.rsplit('-').find(|part| !is_version(part) && !matches!(*part, "posix" | "win32"))? {
        "cc" | "c++" | "gcc" | "g++" | "clang" | "clang++" | "amdclang" | "amdclang++" | "hipcc" | "nvcc" | "icx"
        | "icpx" => Some(ProgramKind::Compiler),
        "ld" | "ld.bfd" | "ld.gold" | "ld.lld" | "ld.mold" => Some(ProgramKind::Linker),
        "ar" => Some(ProgramKind::Archiver),
        _ => None,
    }
}
