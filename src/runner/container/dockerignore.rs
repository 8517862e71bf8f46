//! `.dockerignore`, with the matching rules of the Docker CLI (moby/patternmatcher). The engine does not apply the
//! file; each client must.

use anyhow::{Context, Result};
use regex::Regex;
use std::path::Path;

struct Rule {
    pattern: Regex,
    /// The line starts with `!`.
    is_exception: bool,
}

pub(super) struct IgnoreRules(Vec<Rule>);

impl IgnoreRules {
    pub fn parse(text: &str) -> Result<Self> {
        let parse_rule = |line: &str| {
            let exception = line.strip_prefix('!').map(str::trim);
            let pattern = Regex::new(&translate_pattern(&clean_pattern(exception.unwrap_or(line))))
                .with_context(|| format!("`{line}` in .dockerignore is not a valid pattern"))?;
            Ok(Rule { pattern, is_exception: exception.is_some() })
        };
        let lines = text.lines().filter(|line| !line.starts_with('#')).map(str::trim).filter(|line| !line.is_empty());
        Ok(Self(lines.map(parse_rule).collect::<Result<_>>()?))
    }

    pub fn has_exceptions(&self) -> bool {
        self.0.iter().any(|rule| rule.is_exception)
    }

    /// The last rule that matches `relative_path` or one of its parent directories decides.
    pub fn is_ignored(&self, relative_path: &Path) -> bool {
        let ancestors = || relative_path.ancestors().map(Path::to_string_lossy).filter(|path| !path.is_empty());
        let last_match = self.0.iter().rfind(|rule| ancestors().any(|path| rule.pattern.is_match(&path)));
        last_match.is_some_and(|rule| !rule.is_exception)
    }
}

/// Resolves `.` and `..`, and removes leading, trailing and repeated slashes. Backslashes are escapes and stay.
fn clean_pattern(pattern: &str) -> String {
    let mut components = Vec::new();
    for component in pattern.split('/') {
        match component {
            "" | "." => {}
            ".." if components.last().is_some_and(|last| *last != "..") => drop(components.pop()),
            _ => components.push(component),
        }
    }
    components.join("/")
}

/// Converts a pattern to a regular expression. Braces are literal, and `**` crosses directories wherever it stands.
fn translate_pattern(pattern: &str) -> String {
    if let Some(suffix) = pattern.strip_prefix("**")
        && !suffix.starts_with('/')
        && !suffix.contains(['*', '?', '[', ']', '\\'])
    {
        return format!("{}$", regex::escape(suffix));
    }
    let mut expression = String::from("^");
    let mut characters = pattern.chars().peekable();
    let mut is_in_class = false;
    while let Some(character) = characters.next() {
        match character {
            '\\' => expression += &regex::escape(&characters.next().unwrap_or('\\').to_string()),
            '[' | ']' if is_in_class == (character == ']') => {
                is_in_class = !is_in_class;
                expression.push(character);
            }
            '^' | '-' if is_in_class => expression.push(character),
            '*' if characters.next_if_eq(&'*').is_some() => {
                characters.next_if_eq(&'/');
                expression += if characters.peek().is_some() { "(?:.*/)?" } else { ".*" };
            }
            '*' if !is_in_class => expression += "[^/]*",
            '?' if !is_in_class => expression += "[^/]",
            _ => expression += &regex::escape(&character.to_string()),
        }
    }
    expression + "$"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_as_in_the_docker_cli() {
        for (text, ignored_path, included_path) in [
            ("# note\n/build/\r\n", "build/a/b.o", "src/build"),
            ("*.md\n!README.md", "notes.md", "README.md"),
            ("*.md", "notes.md", "docs/a.md"),
            ("**/*.key", "a/b/c.key", "a/c.keys"),
            ("**.env", "sub/deep/prod.env", "sub/env"),
            ("{a,b}.txt", "{a,b}.txt", "a.txt"),
            ("src/**/gen", "src/gen/a.h", "src/regen"),
            ("logs**", "logs-old/a", "src/logs"),
            ("[^a-c].o", "d.o", "b.o"),
            (r"\*.txt", "*.txt", "a.txt"),
            ("./a/../tmp?", "tmp1", "a/tmp1"),
        ] {
            let rules = IgnoreRules::parse(text).unwrap();
            assert!(rules.is_ignored(ignored_path.as_ref()), "{text} ignores {ignored_path}");
            assert!(!rules.is_ignored(included_path.as_ref()), "{text} includes {included_path}");
        }
    }
}
