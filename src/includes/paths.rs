//! Header paths.

pub fn get_file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Returns the file name of `path` up to its first dot.
pub fn get_file_stem(path: &str) -> &str {
    get_file_name(path).split('.').next().unwrap_or_default()
}

/// Whether `path` belongs to the C++ standard library.
pub fn is_standard_header(path: &str) -> bool {
    path.contains("/c++/")
}

/// Whether the extension of `path` marks a textual part of its includer, which is not a self-contained header.
pub fn is_fragment(path: &str) -> bool {
    [".inc", ".def", ".cpp", ".ipp", ".inl", ".tcc", ".tpp"].iter().any(|extension| path.ends_with(extension))
}
