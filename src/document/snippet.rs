//! A block of source code or preformatted text.

use serde::Serialize;

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Language {
    Cpp,
    Cmake,
    Diff,
    Text,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Snippet {
    pub language: Language,
    pub code: String,
}

impl Snippet {
    pub fn new(language: Language, code: impl Into<String>) -> Self {
        Self { language, code: code.into() }
    }
}
