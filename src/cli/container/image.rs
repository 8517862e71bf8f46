//! `container image`: builds a container image.

use crate::config::{Define, Project};
use crate::workflow::dev_container;
use anyhow::Result;

#[derive(clap::Args)]
pub struct Args {
    /// clang, rocm, cuda, or the path of a Dockerfile, whose directory is the build context [default: the project's
    /// Dockerfile, else clang]
    #[arg(value_name = "KIND|FILE")]
    dockerfile: Option<String>,
    /// Image name [default: ck-build-analysis-KIND, or PROJECT-dev for a Dockerfile path]
    #[arg(short, long)]
    tag: Option<String>,
    /// Base image of a built-in Dockerfile
    #[arg(long, value_name = "IMAGE")]
    base: Option<String>,
    /// Set a Dockerfile ARG; may be repeated
    #[arg(long, value_name = "NAME=VALUE")]
    build_arg: Vec<Define>,
    /// Network for the Dockerfile's RUN commands, such as host
    #[arg(long, value_name = "NAME", default_value = "default")]
    network: String,
}

impl Args {
    pub fn build_image(self, project: &Project) -> Result<()> {
        let arguments = self.build_arg.into_iter().map(|argument| (argument.variable, argument.value));
        let arguments = arguments.chain(self.base.map(|base| ("BASE".into(), base))).collect();
        let tag = dev_container::build_image(project, self.dockerfile, self.tag, arguments, self.network)?;
        crate::system::output::write_stdout(&format!("Built {tag}. Use it with --image {tag}\n"))
    }
}
