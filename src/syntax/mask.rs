//! Replaces comments, literals and directives by spaces, so that byte offsets and line numbers stay valid.

use foldhash::HashSet;
use regex::bytes::Regex;
use std::ops::Range;
use std::sync::LazyLock;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// A copy of a file in which comments and the contents of literals are spaces.
pub(super) struct MaskedText {
    pub code: Vec<u8>,
    /// Each range starts at a `#`, and ends before the line ending of the directive's last line.
    pub directive_ranges: Vec<Range<usize>>,
}

impl MaskedText {
    /// The literals of directives are kept, because they name included files.
    pub fn new(text: &[u8]) -> Self {
        const COMMENT: &str = r"//(?:\\\r?\n|[^\r\n])*|/\*(?s:.*?)(?:\*/|\z)";
        const STRING: &str = r#""(?:\\\r?\n|\\.|[^"\\\n])*""#;
        // `\B` rejects a digit separator.
        const CHARACTER: &str = r"(?:\B|\b(?:L|U|u8?))'(?:\\.|[^'\\\n])+'";
        const RAW_STRING_START: &str = r#"\b(?:L|U|u8?)?R"[^\s()\\"]{0,16}\("#;
        static IN_FILE: LazyLock<Regex> = LazyLock::new(|| {
            let directive = format!(r"(?m:^)[ \t]*#(?:\\\r?\n|{COMMENT}|{STRING}|[^\r\n])*");
            compile_pattern(&format!("{directive}|{COMMENT}|{RAW_STRING_START}|{STRING}|{CHARACTER}"))
        });
        static IN_DIRECTIVE: LazyLock<Regex> =
            LazyLock::new(|| compile_pattern(&format!(r"{COMMENT}|{STRING}|\\\r?\n")));

        let mut masked = Self { code: text.to_vec(), directive_ranges: Vec::new() };
        if text.starts_with(BYTE_ORDER_MARK) {
            blank_bytes(&mut masked.code[..BYTE_ORDER_MARK.len()]);
        }
        let mut offset = 0;
        while let Some(mut range) = IN_FILE.find_at(&masked.code, offset).map(|token| token.range()) {
            range.start = range.end - masked.code[range.clone()].trim_ascii_start().len();
            match &text[range.clone()] {
                [b'#', ..] => {
                    let comments = IN_DIRECTIVE.find_iter(&text[range.clone()]);
                    for comment in comments.filter(|token| !token.as_bytes().starts_with(b"\"")) {
                        blank_bytes(&mut masked.code[range.clone()][comment.range()]);
                    }
                    masked.directive_ranges.push(range.clone());
                }
                [b'/', ..] => blank_bytes(&mut masked.code[range.clone()]),
                [.., b'\''] => masked.replace_literal(range.clone(), b"0"),
                [prefix @ .., b'('] => {
                    let delimiter = prefix.rsplit(|&byte| byte == b'"').next().unwrap_or_default();
                    let terminator = [b")", delimiter, b"\""].concat();
                    let length = memchr::memmem::find(&text[range.end..], &terminator);
                    range.end = length.map_or(text.len(), |length| range.end + length + terminator.len());
                    masked.replace_literal(range.clone(), b"\"\"");
                }
                _ => masked.replace_literal(range.clone(), b"\"\""),
            }
            offset = range.end;
        }
        masked
    }

    /// Writes `replacement` at the end of `range`, next to any literal suffix, unless a line ends there.
    fn replace_literal(&mut self, range: Range<usize>, replacement: &[u8]) {
        let literal = &mut self.code[range];
        blank_bytes(literal);
        let end_index = literal.len() - replacement.len();
        let index = if literal[end_index..].contains(&b'\n') { 0 } else { end_index };
        literal[index..index + replacement.len()].copy_from_slice(replacement);
    }
}

/// Compiles `pattern` to match bytes, so that a file need not be UTF-8.
pub(super) fn compile_pattern(pattern: &str) -> Regex {
    Regex::new(&format!("(?-u){pattern}")).expect("the pattern is valid")
}

/// Replaces all of `bytes` except line feeds by spaces.
pub(super) fn blank_bytes(bytes: &mut [u8]) {
    bytes.iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
}

/// Returns `code` without repeated spaces, and with only line feeds in the bodies of functions and classes.
pub(super) fn remove_bodies(code: &[u8]) -> Vec<u8> {
    let (mut outline, mut head_start, mut body_depth) = (Vec::new(), 0, 0);
    for &byte in code {
        match byte {
            b'{' if body_depth > 0 => body_depth += 1,
            b'}' if body_depth > 1 => body_depth -= 1,
            b'{' | b'}' | b';' if body_depth == 0 || byte == b'}' => {
                let head: &[u8] = &outline[head_start..];
                let has_declarations = || {
                    head.trim_ascii_end().ends_with(b"\"")
                        || iter_identifiers(head).any(|word| matches!(word, "namespace" | "enum"))
                };
                body_depth = usize::from(byte == b'{' && !has_declarations());
                outline.push(byte);
                head_start = outline.len();
            }
            b' ' if outline.last() == Some(&b' ') => {}
            _ if body_depth == 0 || byte == b'\n' => outline.push(byte),
            _ => {}
        }
    }
    outline
}

/// Yields the identifiers and keywords in `code`, which must have no comments.
pub fn iter_identifiers(code: &[u8]) -> impl Iterator<Item = &str> {
    let words = code.split(|&byte| !is_identifier_byte(byte));
    words.filter(|word| word.first().is_some_and(|first| !first.is_ascii_digit())).flat_map(str::from_utf8)
}

pub(super) fn is_identifier_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

/// Returns the identifiers and keywords of `text` that are outside comments, literals and `#include` directives.
pub fn collect_identifiers(text: &[u8]) -> HashSet<String> {
    let MaskedText { mut code, directive_ranges } = MaskedText::new(text);
    for range in directive_ranges {
        if iter_identifiers(&code[range.clone()]).next().is_some_and(|keyword| keyword.starts_with("include")) {
            blank_bytes(&mut code[range]);
        }
    }
    iter_identifiers(&code).collect::<HashSet<_>>().into_iter().map(String::from).collect()
}
