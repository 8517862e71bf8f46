//! A CMake variable definition, as in `-DVAR=VALUE`.

#[derive(Debug, Clone, PartialEq)]
pub struct Define {
    /// The variable name, including any `:TYPE` suffix.
    pub variable: String,
    pub value: String,
}

impl Define {
    pub fn new(variable: impl Into<String>, value: impl Into<String>) -> Self {
        Self { variable: variable.into(), value: value.into() }
    }

    /// Returns `variable` without its `:TYPE` suffix.
    pub fn get_untyped_name(&self) -> &str {
        self.variable.split(':').next().unwrap_or_default()
    }
}

impl std::str::FromStr for Define {
    type Err = &'static str;
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parts = text.split_once('=').filter(|(variable, _)| !variable.is_empty());
        parts.map(|(variable, value)| Self::new(variable, value)).ok_or("expected VAR=VALUE")
    }
}

/// The value of a CMake variable in a settings file.
#[derive(Debug, Clone, serde::Deserialize)]
#[serde(untagged, expecting = "expected a string, a boolean, a whole number or a list of strings")]
pub enum CmakeValue {
    Text(String),
    Boolean(bool),
    Number(i64),
    List(Vec<String>),
}

impl std::fmt::Display for CmakeValue {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Text(text) => formatter.write_str(text),
            Self::Boolean(is_enabled) => formatter.write_str(if *is_enabled { "ON" } else { "OFF" }),
            Self::Number(number) => write!(formatter, "{number}"),
            Self::List(items) => formatter.write_str(&items.join(";")),
        }
    }
}
