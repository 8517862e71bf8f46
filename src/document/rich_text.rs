//! One line of text with inline code, independent of the output format.

use super::markdown;
use super::sanitize::replace_control_characters;
use ck_build_profile::symbol;
use serde::Serialize;

/// One line of text in which backticks enclose code. `Display` and `Serialize` keep the backticks.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct RichText(String);

/// Replaces the backticks in external `text`, such as an error message, so that `text` cannot open or close inline
/// code.
pub fn replace_backticks(text: &str) -> String {
    text.replace('`', "'")
}

/// Quotes a name or a path as inline code.
pub fn quote_code(name: &str) -> String {
    format!("`{}`", replace_backticks(name))
}

/// Quotes the C++ `name`, shortened to `max_width` characters. Outer scopes are the least
/// informative part, so a long name loses those first.
pub fn quote_symbol(name: &str, max_width: usize, hidden_prefix: &str) -> String {
    let family = symbol::extract_family(name);
    let max_family_width = max_width * 2 / 3;
    let separator_offsets = family.match_indices("::").map(|(offset, _)| offset);
    let start_offset = separator_offsets.clone().find(|offset| family.len() - offset <= max_family_width);
    let start_offset = start_offset.or(separator_offsets.last()).filter(|_| family.len() > max_family_width);
    let name = start_offset.map_or_else(|| name.to_owned(), |offset| format!("…{}", &name[offset..]));
    quote_code(&symbol::shorten_name(&name, max_width, hidden_prefix))
}

impl RichText {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Returns inline Markdown for use outside a table.
    pub fn to_markdown(&self) -> String {
        let segments = self.0.split('`').zip([false, true].into_iter().cycle());
        segments
            .filter(|(segment, _)| !segment.is_empty())
            .map(
                |(segment, is_code)| {
                    if is_code { markdown::format_code_span(segment) } else { markdown::escape_text(segment) }
                },
            )
            .collect()
    }
}

impl<T: AsRef<str>> From<T> for RichText {
    fn from(text: T) -> Self {
        Self(replace_control_characters(text.as_ref()))
    }
}

impl From<&RichText> for RichText {
    fn from(text: &RichText) -> Self {
        text.clone()
    }
}

impl std::fmt::Display for RichText {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn backticks_in_a_name_do_not_close_inline_code() {
        let text = RichText::from(format!("Split {} <now>", quote_code("a`*b*\n.cpp")));
        assert_eq!(text.to_markdown(), "Split `a'*b* .cpp` &lt;now&gt;");
    }
}
