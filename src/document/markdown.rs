//! Escapes names, paths and other plain text for Markdown.

use super::sanitize::replace_control_characters;

/// Escapes `plain_text` for a paragraph or a table cell.
pub fn escape_text(plain_text: &str) -> String {
    let mut escaped = String::with_capacity(plain_text.len());
    let plain_text = replace_control_characters(plain_text);
    for (index, character) in plain_text.char_indices() {
        match character {
            '&' => escaped.push_str("&amp;"),
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '_' if is_inside_word(&plain_text, index) => escaped.push('_'),
            '|' | '`' | '*' | '_' | '~' | '$' | '[' | ']' | '\\' => escaped.extend(['\\', character]),
            _ => escaped.push(character),
        }
    }
    escaped
}

/// Whether the underscore at `index` is in a run between two alphanumeric characters, which is never emphasis.
fn is_inside_word(text: &str, index: usize) -> bool {
    // An underscore at the end of a longer run is escaped, which is harmless and keeps the scan linear.
    const MAX_RUN_LENGTH: usize = 4;
    fn is_run_followed_by_word(characters: impl Iterator<Item = char>) -> bool {
        characters.take(MAX_RUN_LENGTH).find(|&character| character != '_').is_some_and(char::is_alphanumeric)
    }
    is_run_followed_by_word(text[..index].chars().rev()) && is_run_followed_by_word(text[index + 1..].chars())
}

/// Escapes a prefix of `line` that would start a heading, a list or a horizontal rule.
pub(super) fn escape_block_marker(line: &str) -> String {
    // Four leading spaces would start a code block.
    let line = line.trim_start();
    let first_word = line.split(' ').next().unwrap_or_default();
    let digit_count = first_word.bytes().take_while(u8::is_ascii_digit).count();
    let (digits, marker) = first_word.split_at(digit_count);
    let is_marker = match marker {
        "" => false,
        _ if digit_count > 0 => matches!(marker, "." | ")"),
        _ => marker.bytes().all(|byte| b"#-+".contains(&byte)),
    };
    if is_marker { format!("{digits}\\{}", &line[digit_count..]) } else { line.to_owned() }
}

/// Formats `plain_text` as a code span outside a table.
pub fn format_code_span(plain_text: &str) -> String {
    let plain_text = replace_control_characters(plain_text);
    let fence = make_fence(&plain_text, 1);
    let padding = if plain_text.starts_with('`') || plain_text.ends_with('`') { " " } else { "" };
    format!("{fence}{padding}{plain_text}{padding}{fence}")
}

/// Formats `plain_text` as a code span in a table cell, where an unescaped pipe ends the cell even inside code.
pub fn format_code_cell(plain_text: &str) -> String {
    format_code_span(plain_text).replace('|', "\\|")
}

/// Formats `plain_text` as a fenced code block, without a final newline.
pub(super) fn format_code_block(language: &str, plain_text: &str) -> String {
    let lines: Vec<String> = plain_text.lines().map(replace_control_characters).collect();
    format!("{0}{language}\n{1}\n{0}", make_fence(plain_text, 3), lines.join("\n"))
}

/// Returns at least `min_length` backticks, and more than any run of backticks in `plain_text`.
fn make_fence(plain_text: &str, min_length: usize) -> String {
    let longest_run = plain_text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(min_length.max(longest_run + 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn inline_markup_is_escaped() {
        assert_eq!(escape_text("a|<b>&\n`c`"), "a\\|&lt;b&gt;&amp; \\`c\\`");
        assert_eq!(escape_text("__x__ _y_ a_b c__d ~~e~~"), r"\_\_x\_\_ \_y\_ a_b c__d \~\~e\~\~");
        assert_eq!(format_code_cell("operator|"), "`operator\\|`");
        assert_eq!(format_code_span("`a``"), "``` `a`` ```");
    }

    #[test]
    fn block_markers_are_escaped_and_numbers_are_not() {
        let actual = ["# a", "- a", "---", "12. a", "    a", "+5.0 s", "1.5 s", "3 units"].map(escape_block_marker);
        assert_eq!(actual, [r"\# a", r"\- a", r"\---", r"12\. a", "a", "+5.0 s", "1.5 s", "3 units"]);
    }
}
