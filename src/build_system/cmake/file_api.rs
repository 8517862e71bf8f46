//! CMake's File API: the compilers, and the files whose change requires a new configure.
//!
//! The code model is not requested. It maps no object file to its target, and it repeats each target's transitive
//! dependencies, so it grows as fast as `build.ninja`.

use anyhow::Result;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

const QUERY_DIRECTORY: &str = ".cmake/api/v1/query/client-ck-build-analysis";
const REPLY_DIRECTORY: &str = ".cmake/api/v1/reply";
const TOOLCHAINS: &str = "toolchains";
const CMAKE_FILES: &str = "cmakeFiles";
/// The major version of both object kinds.
const MAJOR_VERSION: u32 = 1;

#[derive(Deserialize)]
struct Index {
    objects: Vec<ObjectReference>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ObjectReference {
    kind: String,
    version: Version,
    json_file: PathBuf,
}

#[derive(Deserialize)]
struct Version {
    major: u32,
}

#[derive(Deserialize)]
struct Toolchains {
    toolchains: Vec<Toolchain>,
}

#[derive(Deserialize)]
struct Toolchain {
    language: String,
    compiler: Compiler,
}

#[derive(Deserialize)]
struct Compiler {
    path: Option<String>,
}

#[derive(Deserialize)]
struct CmakeFiles {
    paths: Roots,
    inputs: Vec<Input>,
}

#[derive(Deserialize)]
struct Roots {
    source: PathBuf,
}

/// A file that the configure step read.
#[derive(Deserialize)]
pub struct Input {
    /// The path as CMake sees it, which may be a path in a container.
    pub path: PathBuf,
    /// The file belongs to CMake's installation.
    #[serde(default, rename = "isCMake")]
    pub is_cmake_module: bool,
    /// The file is outside the source and build directories.
    #[serde(default, rename = "isExternal")]
    pub is_external: bool,
}

/// Makes the next configure of `build_directory` write the replies that this module reads.
pub fn write_queries(build_directory: &Path) -> Result<()> {
    let directory = build_directory.join(QUERY_DIRECTORY);
    fs_err::create_dir_all(&directory)?;
    for kind in [TOOLCHAINS, CMAKE_FILES] {
        fs_err::write(directory.join(format!("{kind}-v{MAJOR_VERSION}")), "")?;
    }
    Ok(())
}

/// Returns each language's compiler, or `None` if there is no reply.
pub fn read_compiler_paths(build_directory: &Path) -> Option<BTreeMap<String, String>> {
    let toolchains = read_reply::<Toolchains>(build_directory, TOOLCHAINS)?.toolchains;
    Some(toolchains.into_iter().filter_map(|toolchain| Some((toolchain.language, toolchain.compiler.path?))).collect())
}

/// Returns the inputs with absolute paths, or `None` if there is no reply.
pub fn read_inputs(build_directory: &Path) -> Option<Vec<Input>> {
    let CmakeFiles { paths, inputs } = read_reply(build_directory, CMAKE_FILES)?;
    Some(inputs.into_iter().map(|input| Input { path: paths.source.join(input.path), ..input }).collect())
}

fn read_reply<T: DeserializeOwned>(build_directory: &Path, kind: &str) -> Option<T> {
    let directory = build_directory.join(REPLY_DIRECTORY);
    let file_names = directory.read_dir().ok()?.flatten().filter_map(|entry| entry.file_name().into_string().ok());
    // The protocol defines the current index as the last one in lexicographic order.
    let index: Index = read_json(&directory.join(file_names.filter(|name| name.starts_with("index-")).max()?))?;
    let object = index.objects.iter().find(|object| object.kind == kind && object.version.major == MAJOR_VERSION)?;
    read_json(&directory.join(&object.json_file))
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_str(&crate::system::text::read_text(path).ok()?).ok()
}
