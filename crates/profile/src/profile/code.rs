//! The `[code]` settings, which classify namespaces and paths as project, library or system code.

use globset::{GlobBuilder, GlobSet};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CodeSection {
    /// A prefix that tables omit from names. JSON output keeps it.
    pub hidden_prefix: String,
    /// The project's own libraries. Their cost is attributed to the code that uses them.
    pub library_namespaces: Vec<Pattern>,
    pub library_paths: Vec<Pattern>,
    /// Code that is attributed like a library, but that the project cannot edit.
    pub system_namespaces: Vec<Pattern>,
    pub system_paths: Vec<Pattern>,
    /// Templates that only invoke their arguments. Call chains omit them.
    pub wrappers: Vec<Pattern>,
}

/// A glob for a name or a path. It also matches the members of a matching namespace or directory.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern(String);

impl TryFrom<String> for Pattern {
    type Error = String;
    fn try_from(text: String) -> Result<Self, String> {
        let with_forward_slashes = text.trim().replace('\\', "/");
        let pattern =
            with_forward_slashes.trim_start_matches("./").trim_start_matches("::").trim_end_matches(['/', ':']);
        if pattern.is_empty() {
            return Err(format!("the pattern `{text}` is empty; write a namespace, a template or a directory"));
        }
        globset::Glob::new(pattern).map_err(|error| error.to_string())?;
        Ok(Self(pattern.to_owned()))
    }
}

impl Pattern {
    pub fn compile_name_globs(patterns: &[Self]) -> Result<GlobSet, globset::Error> {
        build_glob_set(patterns.iter().flat_map(|Self(name)| [name.clone(), format!("{name}::*")]))
    }

    /// A relative pattern matches below any directory, because traces hold absolute paths.
    pub fn compile_path_globs(patterns: &[Self]) -> Result<GlobSet, globset::Error> {
        build_glob_set(patterns.iter().flat_map(|Self(path)| {
            let prefix = if path.starts_with('/') { "" } else { "**/" };
            [format!("{prefix}{path}"), format!("{prefix}{path}/**")]
        }))
    }
}

fn build_glob_set(globs: impl Iterator<Item = String>) -> Result<GlobSet, globset::Error> {
    let mut builder = GlobSet::builder();
    for glob in globs {
        builder.add(GlobBuilder::new(&glob).literal_separator(true).build()?);
    }
    builder.build()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_patterns(texts: &[&str]) -> Vec<Pattern> {
        texts.iter().map(|text| Pattern::try_from(text.to_string()).unwrap()).collect()
    }

    #[test]
    fn namespace_pattern_matches_members_but_not_longer_names() {
        let names = Pattern::compile_name_globs(&parse_patterns(&["lib::", "::app::seq_*"])).unwrap();
        let matches = ["lib::a::B", "library::B", "app::seq_sort", "app::Gemm"].map(|name| names.is_match(name));
        assert_eq!(matches, [true, false, true, false]);
    }

    #[test]
    fn relative_path_pattern_matches_in_any_directory() {
        let paths = Pattern::compile_path_globs(&parse_patterns(&["./include/util/", "/usr/include"])).unwrap();
        let files = ["/w/include/util/a/b.h", "/w/include/utility/b.h", "/usr/include/a.h", "/w/usr/include/a.h"];
        assert_eq!(files.map(|path| paths.is_match(path)), [true, false, true, false]);
    }
}
