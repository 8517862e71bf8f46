//! Pulls and builds images, with progress.

use super::engine::unwrap_engine_error;
use super::{Engine, context, credentials};
use anyhow::{Context, Result};
use bollard::query_parameters::{BuildImageOptionsBuilder, CreateImageOptionsBuilder, InspectImageOptions};
use futures_util::StreamExt;
use indicatif::{ProgressBar, ProgressStyle};
use std::collections::HashMap;

pub struct ImageBuildOptions {
    /// The Dockerfile's content.
    pub dockerfile: String,
    /// The build context, or `None` if the Dockerfile copies no files.
    pub context_directory: Option<std::path::PathBuf>,
    pub tag: String,
    pub arguments: HashMap<String, String>,
    pub network: String,
}

impl Engine {
    pub fn find_image_id(&self, image: &str) -> Result<Option<String>> {
        let image_info = self
            .send_lookup(self.docker.inspect_image(image, None::<InspectImageOptions>))
            .with_context(|| format!("cannot look up the image `{image}`"))?;
        Ok(image_info.and_then(|image_info| image_info.id))
    }

    pub(super) fn pull_if_missing(&self, image: &str) -> Result<()> {
        if self.find_image_id(image)?.is_some() {
            return Ok(());
        }
        log_info!("Pulling {image}");
        let (name, tag) = split_name_and_tag(image);
        let options = CreateImageOptionsBuilder::new().from_image(name).tag(tag).build();
        let mut updates = self.docker.create_image(Some(options), None, credentials::find_image_credentials(name));
        let style = ProgressStyle::with_template("{elapsed_precise} [{bar:30}] {bytes}/{total_bytes} {wide_msg}")?;
        let bar = ProgressBar::new(0).with_style(style.progress_chars("=> "));
        let mut layers: HashMap<String, (i64, i64)> = HashMap::new();
        while let Some(update) = self.runtime.block_on(updates.next()) {
            crate::system::interrupt::check_interrupt()?;
            let update = update.map_err(|error| {
                bar.finish_and_clear();
                anyhow::anyhow!(
                    "the image {image} is not on this machine, and pulling it failed: {:#}. \
                     Check its name, log in with `docker login`, or build one with `container image`",
                    unwrap_engine_error(error)
                )
            })?;
            let (layer, status) = (update.id.unwrap_or_default(), update.status.unwrap_or_default());
            match update.progress_detail.and_then(|detail| detail.current.zip(detail.total)) {
                Some(bytes) if status == "Downloading" => drop(layers.insert(layer, bytes)),
                None if bar.is_hidden() && status.ends_with("complete") => log_info!("  {layer}: {status}"),
                _ => {}
            }
            bar.set_position(layers.values().map(|(downloaded, _)| downloaded.unsigned_abs()).sum());
            bar.set_length(layers.values().map(|(_, total)| total.unsigned_abs()).sum());
            bar.set_message(status);
        }
        bar.finish_and_clear();
        Ok(())
    }

    pub fn build_image(&self, build_options: &ImageBuildOptions) -> Result<()> {
        let (context, tag) = (
            context::create_archive(&build_options.dockerfile, build_options.context_directory.as_deref())?,
            &build_options.tag,
        );
        let options =
            BuildImageOptionsBuilder::new().dockerfile(context::DOCKERFILE).t(tag).buildargs(&build_options.arguments);
        let options = options.networkmode(&build_options.network).rm(true).forcerm(true);
        let credentials = Some(credentials::list_credentials());
        let mut updates = self.docker.build_image(
            options.build(),
            credentials,
            Some(bollard::body_try_stream(super::upload::stream_file(context))),
        );
        while let Some(update) = self.runtime.block_on(updates.next()) {
            let update =
                update.map_err(unwrap_engine_error).with_context(|| format!("cannot build the image {tag}"))?;
            crate::system::output::write_stderr(&update.stream.unwrap_or_default());
        }
        Ok(())
    }
}

/// The tag defaults to `latest`, because the engine pulls every tag if none is given.
fn split_name_and_tag(image: &str) -> (&str, &str) {
    let tagged = || image.rsplit_once(':').filter(|(_, tag)| !tag.contains('/'));
    image.split_once('@').or_else(tagged).unwrap_or((image, "latest"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_registry_port_is_not_a_tag() {
        assert_eq!(split_name_and_tag("localhost:5000/dev"), ("localhost:5000/dev", "latest"));
        assert_eq!(split_name_and_tag("localhost:5000/dev:v1"), ("localhost:5000/dev", "v1"));
        assert_eq!(split_name_and_tag("dev@sha256:ab"), ("dev", "sha256:ab"));
    }
}
