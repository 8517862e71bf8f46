//! Selects a Dockerfile and builds an image from it.

use crate::config::Project;
use crate::runner::container::{Engine, ImageBuildOptions};
use crate::system::error::UsageError;
use anyhow::Result;
use std::collections::HashMap;
use std::path::Path;

/// The first is the default for a project without a Dockerfile.
const BUILT_IN_DOCKERFILES: [(&str, &str); 3] = [
    ("clang", include_str!("../../../docker/clang.Dockerfile")),
    ("rocm", include_str!("../../../docker/rocm.Dockerfile")),
    ("cuda", include_str!("../../../docker/cuda.Dockerfile")),
];

/// Builds an image and returns its tag. `kind_or_path` is the name of a built-in Dockerfile or a path.
pub fn build_image(
    project: &Project,
    kind_or_path: Option<String>,
    tag: Option<String>,
    arguments: HashMap<String, String>,
    network: String,
) -> Result<String> {
    let project_dockerfile = Some(project.root.join("Dockerfile")).filter(|path| path.is_file());
    let kind_or_path = kind_or_path
        .or_else(|| Some(project_dockerfile?.to_string_lossy().into_owned()))
        .unwrap_or_else(|| BUILT_IN_DOCKERFILES[0].0.into());
    let built_in = BUILT_IN_DOCKERFILES.iter().find(|(kind, _)| *kind == kind_or_path);
    let (dockerfile, context_directory, default_tag) = match built_in {
        Some((kind, text)) => ((*text).to_owned(), None, format!("ck-build-analysis-{kind}")),
        None if Path::new(&kind_or_path).is_file() => {
            let path = std::path::absolute(&kind_or_path)?;
            (crate::system::text::read_text(&path)?, path.parent().map(Path::to_owned), format_project_tag(project))
        }
        None => {
            return Err(UsageError(format!("`{kind_or_path}` is neither clang, rocm, cuda nor a Dockerfile")).into());
        }
    };
    let options =
        ImageBuildOptions { dockerfile, context_directory, tag: tag.unwrap_or(default_tag), arguments, network };
    Engine::connect()?.build_image(&options)?;
    Ok(options.tag)
}

/// Returns the name of the project root as a valid image name, with the suffix `-dev`.
fn format_project_tag(project: &Project) -> String {
    let name = project.root.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let parts = name.split(|character: char| !character.is_ascii_alphanumeric()).filter(|part| !part.is_empty());
    parts.chain(["dev"]).collect::<Vec<_>>().join("-")
}
