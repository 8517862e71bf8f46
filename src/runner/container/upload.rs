//! Copies scratch checkouts into a container that does not mount the cache directory. An existing container cannot
//! gain a mount.

use super::Container;
use crate::config::Project;
use crate::runner::{Command, Mount, Runner};
use crate::system::cache::CHECKOUTS_DIRECTORY;
use anyhow::{Context, Result, ensure};
use bollard::query_parameters::UploadToContainerOptionsBuilder;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::Seek;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// `/tmp` is often a tmpfs, into which the engine cannot copy.
const UPLOAD_ROOT: &str = "/var/tmp";
/// Keeps one `rm` command line far below the kernel's limit.
const PATHS_PER_COMMAND: usize = 500;

/// The size, modification time and mode of each file, by relative path. The container keeps the manifest of the last
/// upload, so only changes are sent, and files that a build generated in its source directory stay.
type Manifest = BTreeMap<String, (u64, i64, i64, u32)>;

impl Container {
    /// Makes scratch checkouts addressable in the container, and uploads the one that contains `source_directory`.
    pub(super) fn provide_scratch_checkouts(&mut self, project: &Project, source_directory: &Path) -> Result<()> {
        let checkouts = project.create_cache_subdirectory("")?.join(CHECKOUTS_DIRECTORY);
        if self.to_runner_path(&checkouts).is_ok() {
            return Ok(());
        }
        let checkouts_hash = xxhash_rust::xxh3::xxh3_64(checkouts.as_os_str().as_encoded_bytes());
        let target = Path::new(UPLOAD_ROOT).join(format!("ck-build-analysis-{checkouts_hash:016x}"));
        let checkout = source_directory.ancestors().find(|directory| directory.parent() == Some(&checkouts));
        self.mounts.push(Mount { source: checkouts, target });
        let Some(checkout) = checkout else { return Ok(()) };
        // A container that mounts only the project does not need the project's siblings.
        let directory = if self.mounts[0].source == project.root { source_directory } else { checkout };
        self.upload_changes(directory)
            .with_context(|| format!("cannot copy {} into the container", directory.display()))
    }

    fn upload_changes(&self, directory: &Path) -> Result<()> {
        let target = self.to_runner_path(directory)?;
        let manifest_path = format!("{target}.manifest");
        let script = Command::from_script(r#"mkdir -p "$1" && { cat "$2" 2>/dev/null; exit 0; }"#);
        let previous = self.run_checked_command(&script.with_arguments([&target, &manifest_path]))?;
        let previous: Manifest = serde_json::from_str(&previous).unwrap_or_default();
        let current = create_manifest(directory)?;
        if current == previous {
            return Ok(());
        }
        // If this upload is interrupted, the next one finds no manifest and starts from an empty directory.
        let mut obsolete_paths = vec![manifest_path.clone()];
        obsolete_paths.extend(previous.is_empty().then(|| target.clone()));
        let removed_paths = previous.keys().filter(|path| !current.contains_key(*path));
        obsolete_paths.extend(removed_paths.map(|path| format!("{target}/{path}")));
        for paths in obsolete_paths.chunks(PATHS_PER_COMMAND) {
            self.run_checked_command(&Command::new(["rm", "-rf", "--"]).with_arguments(paths))?;
        }

        let changed_paths = current.iter().filter(|(path, stamp)| previous.get(*path) != Some(stamp));
        let mut archive = tar::Builder::new(tempfile::tempfile()?);
        let archive_root = Path::new(&target).strip_prefix(UPLOAD_ROOT)?;
        for (path, _) in changed_paths {
            self.append_entry(&mut archive, &directory.join(path), &archive_root.join(path))?;
        }
        let manifest = serde_json::to_vec(&current)?;
        let mut header = self.create_header()?;
        header.set_size(manifest.len() as u64);
        archive.append_data(&mut header, Path::new(&manifest_path).strip_prefix(UPLOAD_ROOT)?, &manifest[..])?;
        let mut file = archive.into_inner()?;
        file.rewind()?;
        let options = UploadToContainerOptionsBuilder::new().path(UPLOAD_ROOT).build();
        let body = bollard::body_try_stream(stream_file(file));
        self.engine.send_request(self.engine.docker.upload_to_container(&self.info.id, Some(options), body))
    }

    fn run_checked_command(&self, command: &Command) -> Result<String> {
        let output = self.capture_output(command)?;
        ensure!(output.exit_code == 0, "{}", output.stderr.trim());
        Ok(output.stdout)
    }

    /// Returns the header of a regular file that belongs to the container's user.
    fn create_header(&self) -> Result<tar::Header> {
        let (user_id, group_id) = self.user_ids.split_once(':').context("the container's user has no group")?;
        let mut header = tar::Header::new_gnu();
        header.set_uid(user_id.parse()?);
        header.set_gid(group_id.parse()?);
        header.set_mode(0o644);
        header.set_size(0);
        Ok(header)
    }

    fn append_entry(&self, archive: &mut tar::Builder<File>, path: &Path, archive_path: &Path) -> Result<()> {
        let metadata = fs_err::symlink_metadata(path)?;
        let mut header = self.create_header()?;
        header.set_mode(metadata.mode() & 0o777);
        // tar has whole seconds. Rounding down could make a changed file look older than its object.
        header.set_mtime(metadata.mtime().max(0) as u64 + 1);
        if metadata.is_symlink() {
            header.set_entry_type(tar::EntryType::Symlink);
            archive.append_link(&mut header, archive_path, fs_err::read_link(path)?)?;
        } else if metadata.is_dir() {
            header.set_entry_type(tar::EntryType::Directory);
            archive.append_data(&mut header, archive_path, std::io::empty())?;
        } else {
            header.set_size(metadata.len());
            archive.append_data(&mut header, archive_path, fs_err::File::open(path)?)?;
        }
        Ok(())
    }
}

fn create_manifest(directory: &Path) -> Result<Manifest> {
    let describe_entry = |entry: Result<walkdir::DirEntry, walkdir::Error>| {
        let entry = entry?;
        let metadata = fs_err::symlink_metadata(entry.path())?;
        let relative_path: PathBuf = entry.path().strip_prefix(directory)?.to_owned();
        let name = relative_path.to_str().with_context(|| format!("{} is not UTF-8", entry.path().display()))?;
        Ok((name.to_owned(), (metadata.len(), metadata.mtime(), metadata.mtime_nsec(), metadata.mode())))
    };
    walkdir::WalkDir::new(directory).into_iter().map(describe_entry).collect()
}

/// Reads `file` as the body of a request.
pub(super) fn stream_file(file: File) -> impl futures_util::Stream<Item = std::io::Result<bytes::Bytes>> {
    futures_util::stream::try_unfold(tokio::fs::File::from_std(file), |mut file| async move {
        let mut chunk = bytes::BytesMut::with_capacity(1 << 20);
        let length = tokio::io::AsyncReadExt::read_buf(&mut file, &mut chunk).await?;
        Ok((length > 0).then(|| (chunk.freeze(), file)))
    })
}
