//! Expresses paths relative to the source and build directories of a build.
//!
//! Every operation is textual, because a profile may come from another machine or a container.

use super::Provenance;
use crate::symbol::normalize_path;
use std::path::Path;

/// A directory that the paths of a build are relative to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Root {
    Source,
    Build,
}

/// The source and build directories of one build, as its compiler saw them. Either can contain the other.
#[derive(Debug, Clone, Copy, Default)]
pub struct PathMapper<'r> {
    source_root: Option<&'r str>,
    build_root: Option<&'r str>,
}

/// Returns `path` relative to the directory `root`: `""` for `root` itself, and `None` for a path outside `root`.
/// Trailing slashes in `root` are ignored.
pub fn strip_root<'p>(path: &'p str, root: &str) -> Option<&'p str> {
    match path.strip_prefix(root.trim_end_matches('/'))? {
        "" => Some(""),
        suffix => suffix.strip_prefix('/'),
    }
}

impl<'r> From<&'r Provenance> for PathMapper<'r> {
    fn from(provenance: &'r Provenance) -> Self {
        Self::new(provenance.source_root.as_deref(), provenance.build_root.as_deref())
    }
}

impl<'r> PathMapper<'r> {
    pub fn new(source_root: Option<&'r str>, build_root: Option<&'r str>) -> Self {
        Self { source_root, build_root }
    }

    /// Returns the directory of `root` without trailing slashes. Returns `None` if the directory is unknown, or is
    /// `/`, which also contains the system headers.
    pub fn get_directory(&self, root: Root) -> Option<&'r str> {
        let directory = match root {
            Root::Source => self.source_root,
            Root::Build => self.build_root,
        };
        directory.map(|directory| directory.trim_end_matches('/')).filter(|directory| !directory.is_empty())
    }

    /// Iterates over the known roots, innermost first. In an in-source build, [`Root::Source`] is first.
    fn iter_roots(&self) -> impl Iterator<Item = (Root, &'r str)> + Clone + use<'r> {
        let mut roots = [Root::Source, Root::Build].map(|root| Some((root, self.get_directory(root)?)));
        roots.sort_by_key(|root| std::cmp::Reverse(root.map(|(_, directory)| directory.len())));
        roots.into_iter().flatten()
    }

    /// Returns `path` relative to the source directory, or `path` unchanged if it is outside that directory.
    pub fn to_source_relative(self, path: &str) -> &str {
        let relative_path = self.get_directory(Root::Source).and_then(|directory| strip_root(path, directory));
        relative_path.filter(|relative_path| !relative_path.is_empty()).unwrap_or(path)
    }

    /// Returns the innermost root that contains the file `path`, and `path` relative to that root.
    pub fn split_root<'p>(&self, path: &'p str) -> Option<(Root, &'p str)> {
        self.iter_roots().find_map(|(root, directory)| {
            Some((root, strip_root(path, directory).filter(|relative_path| !relative_path.is_empty())?))
        })
    }

    /// Returns the `source` of a unit whose compile command, run in the build directory, names the file `input`.
    /// The result is relative to the build directory or else the source directory, if either contains the file.
    pub fn resolve_source(&self, input: &str) -> String {
        let path = Path::new(self.build_root.unwrap_or_default()).join(input);
        let path = path.to_string_lossy();
        let path = normalize_path(&path);
        let mut directories = self.build_root.into_iter().chain(self.source_root);
        directories.find_map(|directory| strip_root(&path, directory)).unwrap_or(&path).to_owned()
    }

    /// Removes the roots from `object_path`. For a source outside the directory of its `CMakeLists.txt`, CMake
    /// appends the absolute source path to `CMakeFiles/TARGET.dir`.
    pub fn remove_roots_from_object_path(&self, object_path: &str) -> String {
        let remove_root = |path: String, (_, directory)| path.replace(&format!(".dir{directory}/"), ".dir/");
        self.iter_roots().fold(object_path.to_owned(), remove_root)
    }

    /// Returns `text` with `<source>` and `<build>` in place of the roots, so that it is equal in every checkout.
    pub fn replace_roots(&self, text: &str) -> String {
        self.replace_roots_with(text, |root| match root {
            Root::Source => Some("<source>"),
            Root::Build => Some("<build>"),
        })
    }

    /// Returns `text` with `get_replacement(root)` in place of each occurrence of a root, such as in `-I/source/a` or
    /// `(lambda at /source/a.h:1:2)`. A root whose replacement is `None` is not searched for.
    pub fn replace_roots_with<'t>(&self, text: &str, get_replacement: impl Fn(Root) -> Option<&'t str>) -> String {
        let replacements = self.iter_roots().filter_map(|(root, directory)| Some((directory, get_replacement(root)?)));
        let mut result = String::with_capacity(text.len());
        let mut copied_end = 0;
        for start in memchr::memchr_iter(b'/', text.as_bytes()) {
            let (prefix, suffix) = text.split_at(start);
            let matches_root = |directory: &str| {
                suffix.strip_prefix(directory).is_some_and(|rest| !rest.starts_with(is_file_name_character))
            };
            if start >= copied_end
                && let Some((directory, replacement)) = replacements.clone().find(|(path, _)| matches_root(path))
                && !ends_with_path_component(prefix)
            {
                result.push_str(&text[copied_end..start]);
                result.push_str(replacement);
                copied_end = start + directory.len();
            }
        }
        result + &text[copied_end..]
    }
}

fn is_file_name_character(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '-' | '.' | '+')
}

/// Whether a `/` after `text` continues a path, as in `/usr` + `/src`, instead of starting one, as in `-I` + `/src`.
/// CMake starts an absolute path after `TARGET.dir`.
fn ends_with_path_component(text: &str) -> bool {
    let parent = text.trim_end_matches(is_file_name_character);
    parent.len() < text.len() && parent.ends_with('/') && !text.ends_with(".dir")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn selects_the_innermost_root() {
        let mapper = PathMapper::new(Some("/src/"), Some("/src/out"));
        assert_eq!(mapper.split_root("/src/a.h"), Some((Root::Source, "a.h")));
        assert_eq!(mapper.split_root("/src/out/a.h"), Some((Root::Build, "a.h")));
        assert_eq!(mapper.split_root("/src2/a.h"), None);
        assert_eq!(mapper.to_source_relative("/src/out/a.h"), "out/a.h");
        assert_eq!(PathMapper::new(Some("/b/src"), Some("/b")).split_root("/b/src/a.h"), Some((Root::Source, "a.h")));
        assert_eq!(PathMapper::new(Some("/b"), Some("/b")).split_root("/b/a.h"), Some((Root::Source, "a.h")));
    }

    #[test]
    fn keeps_headers_absolute_under_the_filesystem_root() {
        let mapper = PathMapper::new(Some("/"), Some("/build"));
        assert_eq!(mapper.to_source_relative("/usr/include/a.h"), "/usr/include/a.h");
        assert_eq!(mapper.replace_roots("-I/usr"), "-I/usr");
        assert_eq!(mapper.resolve_source("../src/a.cpp"), "src/a.cpp");
    }

    #[test]
    fn resolves_sources_and_object_paths() {
        let mapper = PathMapper::new(Some("/src"), Some("/src/out"));
        for (input, expected) in [("../a.cpp", "a.cpp"), ("gen/a.cpp", "gen/a.cpp"), ("/opt/a.cpp", "/opt/a.cpp")] {
            assert_eq!(mapper.resolve_source(input), expected);
        }
        assert_eq!(mapper.remove_roots_from_object_path("CMakeFiles/t.dir/src/out/a.o"), "CMakeFiles/t.dir/a.o");
    }

    #[test]
    fn replaces_only_whole_roots_at_the_start_of_a_path() {
        let mapper = PathMapper::new(Some("/src"), Some("/src/out"));
        for (text, expected) in [
            ("-I/src/src -I/src/out", "-I<source>/src -I<build>"),
            ("-ffile-prefix-map=/src=.", "-ffile-prefix-map=<source>=."),
            ("/src/output /src-old /usr/src/a.h", "<source>/output /src-old /usr/src/a.h"),
            ("f<(lambda at /src/a.h:1:2)>", "f<(lambda at <source>/a.h:1:2)>"),
            ("CMakeFiles/t.dir/src/a.o", "CMakeFiles/t.dir<source>/a.o"),
        ] {
            assert_eq!(mapper.replace_roots(text), expected);
        }
    }
}
