//! Finds trace files.

use anyhow::{Context, Result};
use std::path::{Path, PathBuf};

/// The assumed compression ratio. Real traces compress by a factor of 10 to 100.
const ASSUMED_COMPRESSION_RATIO: u64 = 30;

/// A file that may be a trace. Only its content can confirm that.
#[derive(Debug, Clone, PartialEq)]
pub struct TraceFile {
    pub path: PathBuf,
    /// The path relative to the searched directory, without `.gz` or `.zst`.
    pub relative_path: String,
    /// The file size, or for a compressed file an estimate of the decompressed size.
    pub estimated_bytes: u64,
}

/// Returns `name` without `.json`, `.json.gz` or `.json.zst`, or `None` if it has none of these extensions.
pub fn strip_trace_extension(name: &str) -> Option<&str> {
    [".json", ".json.gz", ".json.zst"].iter().find_map(|extension| name.strip_suffix(extension))
}

/// Returns true for a target triple such as `amdgcn-amd-amdhsa` or `amdgpu9.42-amd-amdhsa`.
pub fn is_gpu_triple(triple: &str) -> bool {
    ["amdgcn", "amdgpu", "nvptx", "spirv", "spir64"].iter().any(|prefix| triple.starts_with(prefix))
}

/// Splits clang's name for a device trace, `UNIT-KIND-TRIPLE-ARCH` without the extension, into UNIT and ARCH.
pub fn split_device_suffix(stem: &str) -> Option<(&str, &str)> {
    let kinds = ["-hip-", "-cuda-", "-openmp-", "-sycl-"];
    kinds.iter().flat_map(|kind| stem.rmatch_indices(kind)).find_map(|(start, kind)| {
        let target = Some(&stem[start + kind.len()..]).filter(|target| is_gpu_triple(target))?;
        let components: Vec<&str> = target.splitn(4, '-').collect();
        let arch = match components[..] {
            [_, _, _, arch] => arch,
            // SPIR-V targets have no processor.
            [architecture, _, _] if architecture.starts_with("spir") => architecture,
            _ => return None,
        };
        // A triple can have a fourth component, the environment.
        Some((&stem[..start], ["llvm-", "unknown-"].iter().find_map(|name| arch.strip_prefix(name)).unwrap_or(arch)))
    })
}

/// Returns `root` if it is a file, or else the JSON files under `root` in path order. A trace that exists both
/// uncompressed and compressed is listed once. An unreadable directory is listed too, so that the reader reports the
/// error and continues with the other files.
pub fn find_traces(root: &Path) -> Result<Vec<TraceFile>> {
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new(root) {
        let entry = match entry {
            Err(error) if error.depth() > 0 => {
                let path = error.path().unwrap_or(root);
                let relative = path.strip_prefix(root)?.to_string_lossy().into_owned();
                files.push(TraceFile { path: path.into(), relative_path: relative, estimated_bytes: 0 });
                continue;
            }
            entry => entry.with_context(|| format!("cannot read {}", root.display()))?,
        };
        let relative_name = match entry.depth() {
            0 => entry.file_name().to_string_lossy(),
            _ => entry.path().strip_prefix(root)?.to_string_lossy(),
        };
        let relative = match strip_trace_extension(&relative_name) {
            Some(stem) => format!("{stem}.json"),
            None if entry.depth() == 0 => relative_name.into_owned(),
            None => continue,
        };
        // `metadata` follows symbolic links. A dangling link is listed, so that the reader reports it. A pipe is listed
        // only if it is `root`, because reading it could block forever.
        let metadata = std::fs::metadata(entry.path()).ok();
        if metadata.as_ref().is_none_or(|target| target.is_file() || (entry.depth() == 0 && !target.is_dir())) {
            let is_compressed =
                entry.path().extension().is_some_and(|extension| extension == "gz" || extension == "zst");
            let size = metadata.map_or(0, |metadata| metadata.len());
            let bytes = size.saturating_mul(if is_compressed { ASSUMED_COMPRESSION_RATIO } else { 1 });
            files.push(TraceFile { path: entry.into_path(), relative_path: relative, estimated_bytes: bytes });
        }
    }
    files
        .sort_by(|a, b| Path::new(&a.relative_path).cmp(Path::new(&b.relative_path)).then_with(|| a.path.cmp(&b.path)));
    files.dedup_by(|later, first| later.relative_path == first.relative_path);
    Ok(files)
}
