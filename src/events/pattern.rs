//! Regexes in Python's syntax, which CCCL's scripts accept.

use fancy_regex::{Regex, RegexBuilder};

/// The limit is high because lookaround backtracks at each character, and names reach hundreds of KB.
const BACKTRACK_LIMIT: usize = 20_000_000;

#[derive(Debug, Clone)]
pub struct Pattern {
    text: String,
    regex: Regex,
}

impl Pattern {
    pub fn new(text: &str) -> Result<Self, String> {
        Self::compile_regex(text, "", "")
    }

    pub fn new_case_insensitive(text: &str) -> Result<Self, String> {
        Self::compile_regex(text, "(?i)", "")
    }

    /// Compiles a pattern that matches only an entire string.
    pub fn new_anchored(text: &str) -> Result<Self, String> {
        Self::compile_regex(text, "^(?:", ")$")
    }

    fn compile_regex(text: &str, prefix: &str, suffix: &str) -> Result<Self, String> {
        let translated = translate_python_syntax(text);
        let build = |source: &str| RegexBuilder::new(source).backtrack_limit(BACKTRACK_LIMIT).build();
        // Compiling without `prefix` first makes the position in an error refer to the user's text.
        match build(&translated).and_then(|_| build(&format!("{prefix}{translated}{suffix}"))) {
            Ok(regex) => Ok(Self { text: text.to_owned(), regex }),
            Err(error) => Err(format!("invalid regex `{text}`: {error}")),
        }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn is_match(&self, text: &str) -> Result<bool, String> {
        let make_error =
            |_| format!("the regex `{}` backtracks too much on the event names; simplify the regex", self.text);
        self.regex.is_match(text).map_err(make_error)
    }
}

/// Escapes what is literal in Python but special in fancy-regex: `\<` and `\>` (word boundaries), and `[`, `&` and `~`
/// inside a character class (set operators).
fn translate_python_syntax(text: &str) -> String {
    let (mut translated, mut characters, mut class_start) = (String::new(), text.chars(), None);
    while let Some(character) = characters.next() {
        let is_at_class_start = |start: usize| matches!(&translated[start..], "[" | "[^");
        match (character, class_start) {
            ('\\', _) => match characters.next() {
                Some(bracket @ ('<' | '>')) => translated += &format!("\\x{:X}", bracket as u8),
                escaped => translated.extend([character].into_iter().chain(escaped)),
            },
            ('[' | '&' | '~', Some(_)) => translated.extend(['\\', character]),
            _ => {
                class_start = match (character, class_start) {
                    ('[', _) => Some(translated.len()),
                    (']', Some(start)) if !is_at_class_start(start) => None,
                    _ => class_start,
                };
                translated.push(character);
            }
        }
    }
    translated
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.regex.as_str() == other.regex.as_str()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn accepts_python_syntax() {
        for (pattern, text, expected) in [
            (r"Box\<int\>", "Box<int>", true),
            (r"\<int", "a int", false),
            (r"[^\<]x", "<x", false),
            (r"a\\<", "a\\<", true),
            (r"(?<!std::)vector", "std::vector", false),
            (r"(?P<n>a)(?P=n)\Z", "baa", true),
            (r"operator[[]", "operator[]", true),
            (r"[]a&&b]$", "T&", true),
            (r"{lambda", "f::{lambda()#1}", true),
        ] {
            assert_eq!(Pattern::new(pattern).unwrap().is_match(text), Ok(expected), "{pattern}");
        }
    }
}
