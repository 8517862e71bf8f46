//! Normalizes header paths lexically, because the files may exist only on another machine.

use std::borrow::Cow;

/// Removes `.`, `..` and repeated separators from `path`, and replaces `\` with `/`.
pub fn normalize_path(path: &str) -> Cow<'_, str> {
    let is_separator = |byte: &&u8| matches!(byte, b'/' | b'\\');
    let root = match path.as_bytes().iter().take_while(is_separator).count() {
        0 => "",
        // Exactly two separators start a network path.
        2 => "//",
        _ => "/",
    };
    let mut normalized = String::with_capacity(path.len() + 1);
    normalized.push_str(root);
    // The length of the root and of any leading `..` components, which a later `..` cannot remove.
    let mut fixed_length = root.len();
    let mut start = 0;
    for end in memchr::memchr2_iter(b'/', b'\\', path.as_bytes()).chain([path.len()]) {
        match &path[std::mem::replace(&mut start, end + 1)..end] {
            "" | "." => {}
            ".." if normalized.len() > fixed_length => {
                let previous_separator =
                    normalized.as_bytes()[fixed_length..normalized.len() - 1].iter().rposition(|&byte| byte == b'/');
                normalized.truncate(previous_separator.map_or(fixed_length, |slash| fixed_length + slash + 1));
            }
            ".." if !root.is_empty() => {}
            component => {
                normalized.push_str(component);
                normalized.push('/');
                if component == ".." {
                    fixed_length = normalized.len();
                }
            }
        }
    }
    if normalized.len() > root.len() {
        normalized.pop();
    }
    if normalized.is_empty() { ".".into() } else { normalized.into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_posix_normalization() {
        for (path, expected) in [
            ("/usr/bin/../lib/./a.h", "/usr/lib/a.h"),
            ("../../a//b.h", "../../a/b.h"),
            ("/../a.h", "/a.h"),
            ("C:\\x\\..\\y.h", "C:/y.h"),
            ("\\\\host\\share\\a.h", "//host/share/a.h"),
            ("a/..", "."),
            ("../a/../../b/c/../", "../../b"),
            ("/", "/"),
            ("", "."),
        ] {
            assert_eq!(normalize_path(path), expected);
        }
    }
}
