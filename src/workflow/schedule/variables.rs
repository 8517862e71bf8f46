//! Selects the environment variables that a scheduled run needs.

use crate::config::COMPILER_VARIABLES;
use crate::system::git::run_git;
use crate::system::secrets::is_secret;
use globset::{Glob, GlobSet};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// Globs for the variables that affect the container engine, the toolchain or the build. Prefixes
/// under which CI systems commonly store credentials, such as `DOCKER_`, are listed name by name.
const PATTERNS: &[&str] = &[
    // This program.
    "CK_{CONTAINER_NAME,DOCKER_IMAGE,GPU_TARGET,BUILD_ANALYSIS_GRANULARITY}",
    "GPU_{TARGET,TARGETS,ARCHS}",
    "{TMPDIR,XDG_CACHE_HOME,XDG_CONFIG_HOME}",
    // Docker and Podman.
    "DOCKER_{HOST,CONTEXT,CONFIG,TLS,TLS_VERIFY,CERT_PATH,API_VERSION,DEFAULT_PLATFORM}",
    "CONTAINER_{HOST,CONNECTION,SSHKEY}",
    "{CONTAINERS_CONF,REGISTRY_AUTH_FILE,XDG_RUNTIME_DIR}",
    // git, and downloads during the configure step.
    "GIT_{SSH,SSH_COMMAND,CONFIG_GLOBAL,SSL_CAINFO}",
    "SSL_CERT_{FILE,DIR}",
    "{http,https,all,no}_proxy",
    "{HTTP,HTTPS,ALL,NO}_PROXY",
    // Search paths.
    "{PATH,LD_LIBRARY_PATH,LD_RUN_PATH,LIBRARY_PATH,COMPILER_PATH,GCC_EXEC_PREFIX,CPATH,PYTHONPATH}",
    "{C,CPLUS,OBJC,OBJCPLUS}_INCLUDE_PATH",
    "{PKG_CONFIG*,CONDA_PREFIX,VIRTUAL_ENV,SDKROOT,MKLROOT,*_ROOT}",
    // Compilers and build tools.
    "{AR,AS,ASM,LD,FC,OBJC,OBJCXX,RANLIB,*FLAGS,CCC_OVERRIDE_OPTIONS,SOURCE_DATE_EPOCH}",
    "{CMAKE,CLANG,LLVM,NINJA,CPM,CCACHE,DISTCC,ICECC,OMPI,MPICH}_*",
    "SCCACHE_{DIR,CONF,CACHE_SIZE,RECACHE}",
    // ROCm and CUDA.
    "{HIP*,HSA_*,HCC_*,ROCM_*,ROCR_*,AMDGPU_*,AMD_COMGR_*,DEVICE_LIB_PATH}",
    "{CUDA*,NVCC_*,NVIDIA_VISIBLE_DEVICES}",
];
/// Globs for the variables that the scheduler sets. They are omitted even if the project reads them.
const SCHEDULER_PATTERNS: &[&str] = &["{HOME,USER,LOGNAME,SHELL,PWD,TERM,CI}", "{GITHUB,RUNNER,JENKINS}_*"];

pub struct Variables {
    pub values: BTreeMap<String, String>,
    /// The names of the selected variables that hold a credential, and are therefore not in `values`.
    pub secret_names: Vec<String>,
}

pub fn select_variables(project_root: &Path) -> Variables {
    let [patterns, scheduler_patterns] = [PATTERNS, SCHEDULER_PATTERNS].map(|patterns| {
        GlobSet::new(patterns.iter().map(|pattern| Glob::new(pattern).expect("a valid glob"))).expect("valid globs")
    });
    let project_names = list_project_variables(project_root);
    let is_selected = |(name, value): &(String, String)| {
        let is_identifier = name.chars().all(|character| character.is_ascii_alphanumeric() || character == '_');
        is_identifier
            && (patterns.is_match(name)
                || COMPILER_VARIABLES.contains(&&**name)
                || (project_names.contains(name) && !scheduler_patterns.is_match(name))
                || is_package_directory(name, Path::new(value)))
    };
    let variables =
        std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    let (secrets, values): (BTreeMap<_, _>, _) =
        variables.filter(is_selected).partition(|(name, value)| is_secret(name, value));
    Variables { values, secret_names: secrets.into_keys().collect() }
}

/// Returns the names in `$ENV{NAME}`, `$env{NAME}` and `$penv{NAME}` in the project's CMake files and presets.
fn list_project_variables(project_root: &Path) -> BTreeSet<String> {
    let arguments = ["grep", "--no-color", "--no-line-number", "--no-column", "-ohE", r"(ENV|env)\{[A-Za-z0-9_]+\}"];
    let pathspecs = ["--", "*CMakeLists.txt", "*.cmake", "*Presets.json"];
    // `git grep` fails if nothing matches.
    let matches = run_git(project_root, arguments.into_iter().chain(pathspecs)).unwrap_or_default();
    matches.lines().filter_map(|line| Some(line.split_once('{')?.1.strip_suffix('}')?.to_owned())).collect()
}

/// Whether `name` is `PACKAGE_DIR`, and `directory` contains the file that `find_package(PACKAGE)` reads. The suffix
/// alone is not enough, because many unrelated variables have it.
fn is_package_directory(name: &str, directory: &Path) -> bool {
    name.strip_suffix("_DIR").is_some_and(|package| {
        let file_names = [format!("{package}Config.cmake"), format!("{}-config.cmake", package.to_lowercase())];
        let subdirectories = ["".to_owned(), "lib".to_owned(), "lib/cmake".to_owned(), format!("lib/cmake/{package}")];
        subdirectories.iter().any(|path| file_names.iter().any(|name| directory.join(path).join(name).is_file()))
    })
}
