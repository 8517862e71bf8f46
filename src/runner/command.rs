//! A command line with its working directory and environment.

/// All paths in a command are the runner's paths.
#[derive(Debug, Clone, Default)]
pub struct Command {
    pub arguments: Vec<String>,
    pub working_directory: Option<String>,
    pub environment: Vec<(String, String)>,
}

impl Command {
    pub fn new(arguments: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self::default().with_arguments(arguments)
    }

    /// Creates a command that runs `source` with `sh`. Further arguments become `$1`, `$2` and so on.
    pub fn from_script(source: &str) -> Self {
        Self::new(["sh", "-c", source, "sh"])
    }

    pub fn with_arguments(mut self, arguments: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.arguments.extend(arguments.into_iter().map(|argument| argument.as_ref().to_owned()));
        self
    }

    pub fn with_working_directory(self, directory: &str) -> Self {
        Self { working_directory: Some(directory.to_owned()), ..self }
    }

    pub fn with_variable(mut self, name: &str, value: impl Into<String>) -> Self {
        self.environment.push((name.to_owned(), value.into()));
        self
    }
}
