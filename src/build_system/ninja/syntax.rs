//! Ninja's lexical syntax: lines, paths, `$` escapes and variables.

use std::borrow::Cow;
use std::io::BufRead;

/// Expands `text` up to the first unescaped character in `terminators`. Returns the expansion and the rest of `text`.
pub(super) fn expand_variables<'t>(
    mut text: &'t str,
    terminators: &[char],
    get_variable: &mut dyn FnMut(&str) -> String,
) -> (String, &'t str) {
    let mut expanded = String::new();
    loop {
        let end = match terminators {
            [] => text.find('$'),
            _ => text.find(|character| character == '$' || terminators.contains(&character)),
        };
        let (literal, rest) = text.split_at(end.unwrap_or(text.len()));
        expanded.push_str(literal);
        let Some(rest) = rest.strip_prefix('$') else { return (expanded, rest) };
        text = if rest.starts_with(['$', ' ', ':']) {
            expanded.push_str(&rest[..1]);
            &rest[1..]
        } else if let Some((name, remainder)) = rest.strip_prefix('{').and_then(|braced| braced.split_once('}')) {
            expanded.push_str(&get_variable(name));
            remainder
        } else {
            let is_name_character =
                |character: char| character.is_ascii_alphanumeric() || character == '_' || character == '-';
            let (name, remainder) =
                rest.split_at(rest.find(|character| !is_name_character(character)).unwrap_or(rest.len()));
            expanded.push_str(&get_variable(name));
            remainder
        };
    }
}

/// Parses up to `limit` paths at the start of `text`. Returns the paths and the rest of `text`.
pub(super) fn parse_paths<'t>(
    mut text: &'t str,
    limit: usize,
    get_variable: &mut dyn FnMut(&str) -> String,
) -> (Vec<String>, &'t str) {
    let mut paths = Vec::new();
    loop {
        text = text.trim_start_matches(' ');
        if text.is_empty() || text.starts_with([':', '|']) || paths.len() == limit {
            return (paths, text);
        }
        let (path, rest) = expand_variables(text, &[' ', ':', '|'], get_variable);
        paths.push(path);
        text = rest;
    }
}

/// Splits `name = value`.
pub(super) fn parse_binding(line: &str) -> Option<(&str, &str)> {
    line.split_once('=').map(|(name, value)| (name.trim(), value.trim_start_matches(' ')))
}

pub fn escape_value(value: &str) -> String {
    value.replace('$', "$$")
}

pub fn escape_path(path: &str) -> Cow<'_, str> {
    if path.contains(['$', ' ', ':']) {
        escape_value(path).replace(' ', "$ ").replace(':', "$:").into()
    } else {
        path.into()
    }
}

/// Quotes `argument` for `sh`, as Ninja does in `$in` and `$out`.
pub fn quote_shell_argument(argument: &str) -> Cow<'_, str> {
    let is_safe = |character: char| character.is_ascii_alphanumeric() || "_+-./".contains(character);
    if !argument.is_empty() && argument.chars().all(is_safe) {
        argument.into()
    } else {
        format!("'{}'", argument.replace('\'', "'\\''")).into()
    }
}

/// Removes `.`, empty components and `name/..` without reading the file system, as Ninja's `CanonicalizePath` does.
/// Unlike in a trace's paths, a backslash is no separator here.
pub(super) fn canonicalize_path<'p>(path: impl Into<Cow<'p, str>>) -> Cow<'p, str> {
    let path = path.into();
    let (root, relative_path) = path.split_at(usize::from(path.starts_with('/')));
    if relative_path.is_empty() || relative_path.split('/').all(|component| !matches!(component, "" | "." | "..")) {
        return path;
    }
    let mut components = Vec::new();
    for component in relative_path.split('/') {
        match component {
            "" | "." => {}
            ".." if components.pop_if(|last| *last != "..").is_some() => {}
            _ => components.push(component),
        }
    }
    let canonical = root.to_owned() + &components.join("/");
    if canonical.is_empty() { ".".into() } else { canonical.into() }
}

/// Validates with SIMD first, which is faster than the lossy conversion and nearly always succeeds.
pub(super) fn decode_line(line: &[u8]) -> Cow<'_, str> {
    simdutf8::basic::from_utf8(line).map_or_else(|_| String::from_utf8_lossy(line), Cow::Borrowed)
}

/// Reads one line and its `$` continuation lines into `line`. Returns the number of bytes consumed.
pub(super) fn read_line(reader: &mut impl BufRead, line: &mut Vec<u8>) -> std::io::Result<u64> {
    line.clear();
    let mut consumed_bytes = 0;
    loop {
        let start = line.len();
        let length = reader.read_until(b'\n', line)?;
        if consumed_bytes > 0 {
            let indent = line[start..].iter().take_while(|&&byte| byte == b' ').count();
            line.drain(start..start + indent);
        }
        consumed_bytes += length as u64;
        while line.len() > start && line.pop_if(|byte| matches!(byte, b'\n' | b'\r')).is_some() {}
        let dollar_count = line[start..].iter().rev().take_while(|&&byte| byte == b'$').count();
        if length == 0 || dollar_count % 2 == 0 || line.starts_with(b"#") {
            return Ok(consumed_bytes);
        }
        line.pop();
    }
}
