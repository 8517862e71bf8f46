//! Atomic writes of output files. The path `-` means stdout.

mod kind;
pub mod trace_copies;

pub use kind::{OutputKind, PATCH_HEADER};

use crate::system::error::UsageError;
use crate::system::interrupt;
use anyhow::{Context, Result, bail, ensure};
use ck_build_profile::profile::{Origin, Profile};
use serde::Serialize;
use std::fs::{self, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

const BUFFER_BYTES: usize = 64 << 10;

pub fn is_stdout(path: &Path) -> bool {
    path == Path::new("-")
}

/// Atomically replaces `path` with what `write_content` writes. `path` is a file of this program's own, or the value of
/// an output flag, which is validated before any command runs.
pub fn write_file(path: &Path, write_content: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let write_destination = || match Destination::from_path(path)? {
        Destination::Stdout => write_stream(&mut io::stdout().lock(), write_content),
        Destination::Stderr => write_stream(&mut io::stderr(), write_content),
        Destination::Device => write_stream(&mut fs::File::options().append(true).open(path)?, write_content),
        Destination::File(real_path) => {
            // Exiting immediately would leave the temporary file behind.
            let _guard = interrupt::defer_interrupts();
            let mut temp_file = create_sibling_temp_file(&real_path)?;
            write_buffered(&mut InterruptibleWriter(temp_file.as_file_mut()), write_content)?;
            temp_file.persist(real_path)?;
            Ok(interrupt::check_interrupt()?)
        }
    };
    write_destination().with_context(|| format!("cannot write {}", path.display()))
}

/// Writes a file of `kind` in a directory that the user named, and creates that directory.
pub fn write_result(
    path: &Path,
    kind: OutputKind,
    write_content: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<()> {
    check_replaceable(path, kind)?;
    crate::system::files::create_parent_directory(path)?;
    write_file(path, write_content)
}

/// Fails if `path` is an existing file that is read-only, or is not an earlier output of `kind`.
pub fn check_replaceable(path: &Path, kind: OutputKind) -> Result<()> {
    let Ok(Destination::File(real_path)) = Destination::from_path(path) else { return Ok(()) };
    let Ok(metadata) = real_path.metadata() else { return Ok(()) };
    let display_path = path.display();
    if !kind.matches_file(&real_path).with_context(|| format!("cannot read {display_path} before replacing it"))? {
        let description = kind.get_description();
        bail!(UsageError(format!(
            "{display_path} exists and is not {description} from ck-build-analysis, so it is not replaced; \
             name another output file, or delete this one"
        )));
    }
    // A rename needs no permission on the file that it replaces, and `access` allows root everything.
    let is_writable =
        !metadata.permissions().readonly() && rustix::fs::access(&real_path, rustix::fs::Access::WRITE_OK).is_ok();
    ensure!(is_writable, "cannot write {display_path}: it is read-only; make it writable, or name another file");
    Ok(())
}

fn write_buffered(writer: &mut dyn Write, write_content: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let mut writer = BufWriter::with_capacity(BUFFER_BYTES, writer);
    write_content(&mut writer)?;
    Ok(writer.flush()?)
}

/// A reader such as `head` may close the pipe early. The command's other outputs and its exit code are unaffected.
fn write_stream(writer: &mut dyn Write, write_content: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let mut stream = Stream { writer, is_closed: false };
    let result = write_buffered(&mut stream, write_content);
    if stream.is_closed { Ok(()) } else { result }
}

/// Records a closed pipe where it occurs, because each serializer wraps I/O errors in its own type.
struct Stream<'a> {
    writer: &'a mut dyn Write,
    is_closed: bool,
}

impl Write for Stream<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer.write(bytes).inspect_err(|error| self.is_closed |= error.kind() == io::ErrorKind::BrokenPipe)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush().inspect_err(|error| self.is_closed |= error.kind() == io::ErrorKind::BrokenPipe)
    }
}

pub fn save_profile(profile: &Profile, path: &Path) -> Result<()> {
    write_file(path, |writer| profile.write_to(writer))
}

/// Saves to the value of `--save`. A derived profile never replaces a measured one: in
/// `merge --save shard-*.ckprofile`, the shell makes the first shard the output.
pub fn save_requested_profile(profile: &Profile, path: &Path) -> Result<()> {
    let replaces_measurements = || path.is_file() && Profile::open(path).is_ok_and(|existing| existing.is_measured());
    if profile.origin == Some(Origin::Derived) && replaces_measurements() {
        bail!(UsageError(format!(
            "{} holds the measurements of a build, so a profile made from other profiles does not replace it; \
             give --save another file, or delete this one",
            path.display()
        )));
    }
    save_profile(profile, path)
}

pub fn write_text(path: &Path, text: &str) -> Result<()> {
    write_file(path, |writer| Ok(writer.write_all(text.as_bytes())?))
}

/// Writes `value` as one line of JSON.
pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    write_file(path, |writer| {
        // The serializer makes many small writes, which only a concrete buffer type inlines.
        let mut writer = BufWriter::with_capacity(BUFFER_BYTES, writer);
        serde_json::to_writer(&mut writer, value)?;
        writer.write_all(b"\n")?;
        Ok(writer.flush()?)
    })
}

/// Writes `text` to stdout. Unlike `print!`, this does not panic on a closed pipe.
pub fn write_stdout(text: &str) -> Result<()> {
    write_text(Path::new("-"), text)
}

/// Writes `text` to stderr, and ignores a write error.
pub fn write_stderr(text: &str) {
    std::io::stderr().write_all(text.as_bytes()).ok();
}

/// Fails if `path` cannot be written. Commands call this before a long build.
pub fn check_path_writable(path: &Path) -> Result<()> {
    let check_destination = || match Destination::from_path(path)? {
        Destination::File(real_path) => create_sibling_temp_file(&real_path).map(drop),
        Destination::Stdout | Destination::Stderr | Destination::Device => Ok(()),
    };
    check_destination().with_context(|| format!("cannot write {}", path.display()))
}

struct InterruptibleWriter<'a>(&'a mut fs::File);

impl Write for InterruptibleWriter<'_> {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        interrupt::check_interrupt().map_err(std::io::Error::other)?;
        self.0.write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        self.0.flush()
    }
}

enum Destination {
    Stdout,
    Stderr,
    /// A device or pipe, such as `/dev/null`, which a rename would replace.
    Device,
    /// A regular file. Symbolic links are resolved, so that a link is not replaced by a file.
    File(PathBuf),
}

impl Destination {
    fn from_path(path: &Path) -> Result<Self> {
        Ok(match fs::metadata(path) {
            _ if is_stdout(path) || path == Path::new("/dev/stdout") => Self::Stdout,
            _ if path == Path::new("/dev/stderr") => Self::Stderr,
            Ok(metadata) if metadata.is_dir() => bail!("it is a directory; name a file"),
            Ok(metadata) if !metadata.is_file() || path.starts_with("/dev/fd") => Self::Device,
            Ok(_) => Self::File(fs::canonicalize(path)?),
            Err(_) => Self::File(std::path::absolute(path)?),
        })
    }
}

fn create_sibling_temp_file(path: &Path) -> Result<NamedTempFile> {
    let directory = path.parent().context("name a file")?;
    if !directory.is_dir() {
        bail!("the directory {} does not exist; create it, or choose another path", directory.display());
    }
    let permissions = fs::metadata(path).map_or(Permissions::from_mode(0o666), |metadata| metadata.permissions());
    let temp_file = tempfile::Builder::new().prefix(".tmp").permissions(permissions).tempfile_in(directory);
    temp_file.map_err(|error| anyhow::anyhow!("{} in {}; choose another path", error.kind(), directory.display()))
}
