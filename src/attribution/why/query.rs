//! The user's query, and the ways in which a name can match it.

use regex::{Regex, RegexBuilder};

pub struct Query<'q> {
    pub text: &'q str,
    /// `None` if a name must match as a whole. Otherwise, a name need only contain the text or match it as a pattern.
    regex: Option<Regex>,
}

impl<'q> Query<'q> {
    pub fn from_whole_name(text: &'q str) -> Self {
        Self { text: text.trim().trim_start_matches("::").trim_start_matches("./"), regex: None }
    }

    pub fn from_pattern(text: &'q str) -> Self {
        let text = text.trim();
        let compile = |pattern: &str| RegexBuilder::new(pattern).case_insensitive(true).build().ok();
        let literal = regex::escape(text);
        Self { text, regex: compile(&format!("{literal}|(?:{text})")).or_else(|| compile(&literal)) }
    }

    pub fn is_pattern(&self) -> bool {
        self.regex.is_some()
    }

    /// A whole name may omit leading scopes or directories, and its spaces are ignored.
    pub fn is_match(&self, name: &str) -> bool {
        if let Some(regex) = &self.regex {
            return regex.is_match(name);
        }
        let mut name_characters = name.chars().rev().filter(|&character| character != ' ');
        let mut query_characters = self.text.chars().rev().filter(|&character| character != ' ');
        query_characters.all(|character| name_characters.next() == Some(character))
            && name_characters.next().is_none_or(|previous| matches!(previous, ':' | '/'))
    }
}
