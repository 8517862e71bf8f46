//! Makes the paths in traces relative to the repository root, so that two checkouts give equal keys.

use anyhow::{Context, Result};
use ck_build_profile::profile::strip_root;
use foldhash::HashMap;
use memchr::memmem::Finder;
use std::borrow::Cow;
use std::path::{Component, Path, PathBuf};
use std::sync::{Mutex, RwLock};
use xxhash_rust::xxh3::xxh3_64;

/// A longer detail is not treated as a path.
const MAX_PATH_BYTES: usize = 4096;
const PATH_CACHE_SHARDS: usize = 64;
const MAX_PATHS_PER_SHARD: usize = 7_000;
const BUILD_DIRECTORY_FILES: [&str; 3] = ["CMakeCache.txt", "build.ninja", "compile_commands.json"];
const SOURCE_EXTENSIONS: [&str; 5] = [".cu", ".cpp", ".cxx", ".cc", ".c"];

/// Returns `path` as an absolute path without symbolic links or `..`. The path does not have to exist.
pub fn resolve_path(path: &Path) -> Result<PathBuf> {
    let absolute = std::path::absolute(path).with_context(|| format!("cannot use the path `{}`", path.display()))?;
    Ok(absolute.components().fold(PathBuf::new(), append_component))
}

fn append_component(mut resolved: PathBuf, component: Component) -> PathBuf {
    if component == Component::ParentDir {
        resolved.pop();
        return resolved;
    }
    resolved.push(component);
    if resolved.is_symlink() { resolved.canonicalize().unwrap_or(resolved) } else { resolved }
}

pub struct RepoRoot {
    path: PathBuf,
    /// Resolved directories. Resolving takes a system call per component, and most paths share their directories.
    resolved_directories: RwLock<HashMap<PathBuf, PathBuf>>,
    /// The text that starts a source location under the root in a name, as in `(lambda at /root/a.h:1:2)`.
    location_prefix: String,
    location_finder: Finder<'static>,
    /// The results of `relativize_path`, by the hash of its arguments. It avoids the system calls that resolve a path.
    path_cache: Vec<Mutex<HashMap<u64, Option<Box<str>>>>>,
    build_directory: Option<BuildDirectory>,
}

/// The working directory of the compilers.
struct BuildDirectory {
    path: PathBuf,
    /// Replaces `path` in keys if `path` is outside the repository root.
    display_path: PathBuf,
}

impl RepoRoot {
    /// Without `explicit_root`, the root is the checkout that contains the current directory, or else that directory.
    pub fn new(explicit_root: Option<&Path>) -> Result<Self> {
        let start = resolve_path(explicit_root.unwrap_or(Path::new(".")))?;
        let checkout = start.ancestors().find(|directory| explicit_root.is_none() && directory.join(".git").exists());
        let path = checkout.unwrap_or(&start).to_owned();
        let location_prefix = format!(" at {}", path.join("").display());
        Ok(Self {
            location_finder: Finder::new(&location_prefix).into_owned(),
            location_prefix,
            path_cache: (0..PATH_CACHE_SHARDS).map(|_| Mutex::default()).collect(),
            path,
            resolved_directories: RwLock::default(),
            build_directory: None,
        })
    }

    /// Sets the working directory of the compilers. If `path` is outside the root, keys show `display_path` instead.
    pub fn with_build_directory(self, path: &Path, display_path: &Path) -> Self {
        let build_directory = BuildDirectory { path: path.to_owned(), display_path: display_path.to_owned() };
        Self { build_directory: Some(build_directory), ..self }
    }

    /// Returns `name` with the source locations of its lambdas and unnamed types relative to the root.
    fn relativize_name<'t>(&self, name: &'t str) -> Cow<'t, str> {
        match self.location_finder.find(name.as_bytes()).is_some() {
            true => name.replace(&self.location_prefix, " at ").into(),
            false => name.into(),
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Returns `detail` relative to the root if it is a path under the root. If `is_header`, `detail` can be relative
    /// to the working directory of the compiler that wrote `trace_path`.
    pub fn relativize_path(&self, detail: &str, is_header: bool, trace_path: &Path) -> Option<String> {
        let is_absolute = detail.starts_with('/');
        if !(if is_absolute { detail.len() <= MAX_PATH_BYTES } else { is_header && is_relative_path(detail) }) {
            return None;
        }
        let mut hash = xxh3_64(detail.as_bytes());
        if !is_absolute {
            // The same relative path can name different files in different trace directories.
            hash ^= xxh3_64(trace_path.parent().unwrap_or("".as_ref()).as_os_str().as_encoded_bytes());
        }
        let lock_shard =
            || self.path_cache[hash as usize % PATH_CACHE_SHARDS].lock().expect("the lock is not poisoned");
        if let Some(cached) = lock_shard().get(&hash) {
            return cached.as_deref().map(str::to_owned);
        }
        let relative_path = match is_absolute {
            true => self.relativize_absolute_path(Path::new(detail)),
            false => self.find_header(Path::new(detail), trace_path),
        };
        let mut shard = lock_shard();
        if shard.len() < MAX_PATHS_PER_SHARD {
            shard.insert(hash, relative_path.as_deref().map(Into::into));
        }
        relative_path
    }

    /// Returns the key of an event with a non-empty `detail`: the detail with its paths relative to the root. The key of
    /// any other event is its name. See [`Self::relativize_path`] for the other arguments.
    pub(super) fn compute_key<'t>(&self, detail: &'t str, is_header: bool, trace_path: &Path) -> Cow<'t, str> {
        self.relativize_path(detail, is_header, trace_path).map_or_else(|| self.relativize_name(detail), Cow::Owned)
    }

    fn relativize_absolute_path(&self, absolute: &Path) -> Option<String> {
        let (directory, file_name) = (absolute.parent()?, absolute.components().next_back()?);
        let cached = self.resolved_directories.read().expect("the lock is not poisoned").get(directory).cloned();
        let directory = cached.unwrap_or_else(|| {
            let resolved = directory.components().fold(PathBuf::new(), append_component);
            self.resolved_directories
                .write()
                .expect("the lock is not poisoned")
                .insert(directory.to_owned(), resolved.clone());
            resolved
        });
        let resolved = append_component(directory, file_name);
        let resolved = resolved.to_string_lossy();
        let strip_build_directory = || {
            let BuildDirectory { path, display_path } = self.build_directory.as_ref()?;
            Some(display_path.join(strip_root(&resolved, &path.to_string_lossy())?).to_string_lossy().into_owned())
        };
        let relative_path =
            strip_root(&resolved, &self.path.to_string_lossy()).map(str::to_owned).or_else(strip_build_directory)?;
        Some(if relative_path.is_empty() { ".".to_owned() } else { relative_path })
    }

    /// Resolves a relative `header` path. A trace does not record the compiler's working directory, so this tries the
    /// build directory above `trace_path`, then the root, then the ancestors of `trace_path`.
    fn find_header(&self, header: &Path, trace_path: &Path) -> Option<String> {
        if let Some(build_directory) = &self.build_directory {
            return self.relativize_absolute_path(&build_directory.path.join(header));
        }
        let iter_ancestors = || trace_path.ancestors().skip(1);
        let build_directory =
            iter_ancestors().find(|directory| BUILD_DIRECTORY_FILES.iter().any(|file| directory.join(file).exists()));
        let iter_candidates = || {
            build_directory
                .into_iter()
                .chain([&*self.path])
                .chain(iter_ancestors())
                .map(|directory| directory.join(header))
        };
        match iter_candidates().find(|path| path.is_file()).or_else(|| Some(build_directory?.join(header))) {
            Some(path) => self.relativize_absolute_path(&path),
            None => iter_candidates().find_map(|path| self.relativize_absolute_path(&path)),
        }
    }

    /// Returns the name of the translation unit that compiles `input`. For a generated `…/headers/TARGET/REST.cu`, the
    /// name is the tested header `REST`.
    pub fn derive_root_tu(&self, input: &str) -> String {
        let relative_input = self.relativize_path(input, false, Path::new(""));
        let path = Path::new(relative_input.as_deref().unwrap_or(input));
        // Skip the components shared with the root, so that a `headers` directory above the repository is ignored.
        let shared_count = path.components().zip(self.path.components()).take_while(|(a, b)| a == b).count();
        let mut components = path
            .components()
            .skip(shared_count)
            .skip_while(|component| component.as_os_str() != "headers")
            .skip(2)
            .peekable();
        if components.peek().is_none() {
            return relative_input.unwrap_or_else(|| input.to_owned());
        }
        let rest = components.collect::<PathBuf>().to_string_lossy().into_owned();
        SOURCE_EXTENSIONS.iter().find_map(|extension| rest.strip_suffix(extension)).unwrap_or(&rest).to_owned()
    }
}

/// Returns false for `<built-in>` and for absolute Windows paths.
fn is_relative_path(detail: &str) -> bool {
    (1..=MAX_PATH_BYTES).contains(&detail.len())
        && !detail.starts_with(['<', '\\'])
        && detail.as_bytes().get(1) != Some(&b':')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn generated_unit_is_named_after_its_header() {
        let root = RepoRoot::new(Some(Path::new("/no/headers/such/repo"))).unwrap();
        for (input, expected) in [
            ("/no/headers/such/repo/build/headers/lib.base/lib/a.cuh.cu", "lib/a.cuh"),
            ("/no/headers/such/repo/headers/lib.base/lib/headers/x/a.c.cpp", "lib/headers/x/a.c"),
            ("/no/headers/such/repo/src/a.cu", "src/a.cu"),
            ("/no/headers/such/repo/headers/a.cu", "headers/a.cu"),
            ("/no/headers/such/tree/headers/lib.base/a.h.cc", "a.h"),
            ("/no/headers/such/other/a.cu", "/no/headers/such/other/a.cu"),
        ] {
            assert_eq!(root.derive_root_tu(input), expected);
        }
    }
}
