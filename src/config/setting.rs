//! A setting's value with its origin.

/// The name of the settings file in the project root.
pub const SETTINGS_FILE_NAME: &str = "ck-build-analysis.toml";

/// The source of a setting's value.
#[derive(Debug, Clone, PartialEq)]
pub enum Origin {
    Flag(&'static str),
    Environment(&'static str),
    ProjectFile,
    Preset(String),
    Default,
}

impl Origin {
    /// Returns true for a flag or an environment variable, which apply to one invocation.
    pub fn is_explicit(&self) -> bool {
        matches!(self, Self::Flag(_) | Self::Environment(_))
    }
}

impl std::fmt::Display for Origin {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Flag(name) | Self::Environment(name) => formatter.write_str(name),
            Self::ProjectFile => formatter.write_str(SETTINGS_FILE_NAME),
            Self::Preset(name) => write!(formatter, "the {name} preset"),
            Self::Default => formatter.write_str("the default"),
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Setting<T> {
    pub value: T,
    pub origin: Origin,
}

impl<T> Setting<T> {
    pub fn from_default(value: T) -> Self {
        Self { value, origin: Origin::Default }
    }

    /// Returns `None` if the flag `name` was not given.
    pub(super) fn from_flag(name: &'static str, value: &Option<T>) -> Option<Self>
    where
        T: Clone,
    {
        value.clone().map(|value| Self { value, origin: Origin::Flag(name) })
    }
}

/// Reads the environment variable `name`. An empty value counts as unset, as in shell scripts.
pub fn read_environment_setting(name: &'static str) -> Option<Setting<String>> {
    let value = std::env::var(name).ok()?.trim().to_owned();
    (!value.is_empty()).then_some(Setting { value, origin: Origin::Environment(name) })
}
