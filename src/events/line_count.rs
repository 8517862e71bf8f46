//! Counts the code lines of C++ source, as `cloc` does.

use std::io::BufRead;

/// Returns the number of lines that are neither blank nor comment. Preprocessor line markers count as code.
pub(super) fn count_code_lines(mut source: impl BufRead) -> std::io::Result<u64> {
    let (mut count, mut in_comment, mut line) = (0, false, Vec::new());
    while source.read_until(b'\n', &mut line)? > 0 {
        count += u64::from(has_code(line.trim_ascii(), &mut in_comment));
        line.clear();
    }
    Ok(count)
}

/// Returns whether `line` has code outside comments. `in_comment` carries the block comment state between lines.
fn has_code(mut line: &[u8], in_comment: &mut bool) -> bool {
    if !*in_comment && memchr::memchr(b'/', line).is_none() {
        return !line.is_empty();
    }
    let (mut contains_code, mut quote) = (false, None);
    loop {
        line = match (line, quote) {
            ([], _) => return contains_code,
            ([b'*', b'/', rest @ ..], _) if *in_comment => {
                *in_comment = false;
                rest
            }
            ([_, rest @ ..], _) if *in_comment => rest,
            ([b'/', b'/', ..], None) => return contains_code,
            ([b'/', b'*', rest @ ..], None) => {
                *in_comment = true;
                rest
            }
            // A quote in an escape sequence or a character literal does not start or end a string.
            ([b'\\', _, rest @ ..], Some(_)) | ([b'\'', b'"' | b'\\', rest @ ..], None) => {
                contains_code = true;
                rest.strip_prefix(b"\"").filter(|_| line.starts_with(b"'\\")).unwrap_or(rest)
            }
            ([byte, rest @ ..], _) => {
                if *byte == b'"' {
                    quote = quote.xor(Some(()));
                }
                contains_code |= !byte.is_ascii_whitespace();
                rest
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_and_blank_lines_are_not_counted() {
        for (source, expected) in [
            ("# 1 \"/a/b.h\"\n\n  \t\r\nint a;", 2),
            ("// one\n/* two\nthree */\n/* four */ int a; /* five\n*/", 1),
            ("auto a = \"/*\";\nint b;\nauto c = \"\\\"*/\";", 3),
            ("char a = '\"'; /*\nno\n*/ char b = '\\\"'; /*\nno */", 2),
        ] {
            assert_eq!(count_code_lines(source.as_bytes()).unwrap(), expected, "{source}");
        }
    }
}
