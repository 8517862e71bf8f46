//! Renders a job in the syntax of each scheduler, from the files in `templates/`.

use super::job::{Job, Scheduler};

pub(super) struct SystemdUnit {
    pub file_name: String,
    pub text: String,
}

impl Job {
    pub fn render_schedule(&self, scheduler: Scheduler) -> String {
        match scheduler {
            Scheduler::Systemd => {
                self.render_systemd_units().map(|unit| format!("# {}\n{}", unit.file_name, unit.text)).join("\n")
            }
            Scheduler::Cron => self.format_cron_line(&self.format_shell_command()),
            Scheduler::Github => self
                .render_github_workflow(include_str!("../../../templates/nightly.yml"), &self.build_nightly_command()),
            Scheduler::PullRequest => self.render_github_workflow(
                include_str!("../../../templates/pull-request.yml"),
                &self.build_command(&["run"]),
            ),
            Scheduler::Jenkins => self.render_jenkins_pipeline(),
        }
    }

    /// Returns the program's path, `subcommand` and the job's arguments.
    fn build_command<'a>(&'a self, subcommand: &[&'a str]) -> Vec<&'a str> {
        let arguments = self.arguments.iter().map(String::as_str);
        std::iter::once(&*self.program_path).chain(subcommand.iter().copied()).chain(arguments).collect()
    }

    fn build_nightly_command(&self) -> Vec<&str> {
        self.build_command(&["nightly", "run", "--history", &self.history_directory])
    }

    /// Returns one line per environment variable, from `format_line(name, value)`.
    fn format_variables(&self, format_line: impl Fn(&str, &str) -> String) -> String {
        self.variables.iter().map(|(name, value)| format_line(name, value)).collect::<Vec<_>>().join("\n")
    }

    /// Replaces each `__NAME__` in `template` with its entry in `values`, or with the job's hour or minute.
    fn fill_template(&self, template: &str, values: &[(&str, String)]) -> String {
        let time_values = [("HOUR", self.time.hour().to_string()), ("MINUTE", self.time.minute().to_string())];
        let find_value = |captures: &regex::Captures| {
            let entry = values.iter().chain(&time_values).find(|(name, _)| *name == &captures[1]);
            entry.map(|(_, value)| value.clone()).unwrap_or_default()
        };
        // A single pass never searches an inserted value for placeholders.
        regex::Regex::new("__([A-Z]+)__").expect("a valid pattern").replace_all(template, find_value).into_owned()
    }

    /// Returns the service, then the timer.
    pub(super) fn render_systemd_units(&self) -> [SystemdUnit; 2] {
        let escape_specifiers = |text: &str| text.replace('%', "%%");
        let quote_text =
            |text: &str| format!("\"{}\"", escape_specifiers(text).replace('\\', "\\\\").replace('"', "\\\""));
        // systemd expands `$NAME` in the arguments, but not in the program's path.
        let quote_argument = |(index, argument): (usize, &str)| {
            if index == 0 { quote_text(argument) } else { quote_text(&argument.replace('$', "$$")) }
        };
        let values = [
            ("ROOT", escape_specifiers(&self.project_root)),
            (
                "COMMAND",
                self.build_nightly_command().into_iter().enumerate().map(quote_argument).collect::<Vec<_>>().join(" "),
            ),
            (
                "ENVIRONMENT",
                self.format_variables(|name, value| format!("Environment={}", quote_text(&format!("{name}={value}")))),
            ),
            ("TIME", self.time.to_string()),
        ];
        [
            ("service", include_str!("../../../templates/nightly.service")),
            ("timer", include_str!("../../../templates/nightly.timer")),
        ]
        .map(|(extension, template)| SystemdUnit {
            file_name: format!("{}.{extension}", self.compute_name()),
            text: self.fill_template(template, &values),
        })
    }

    pub(super) fn format_shell_command(&self) -> String {
        let variables =
            self.format_variables(|name, value| format!("{name}={}", quote_for_shell(&[value]))).replace('\n', " ");
        let (root, history) = (quote_for_shell(&[&self.project_root]), quote_for_shell(&[&self.history_directory]));
        let command = quote_for_shell(&self.build_nightly_command());
        format!("cd {root} && mkdir -p {history} && {variables} {command} >{history}/last-run.log 2>&1")
    }

    pub(super) fn format_cron_line(&self, command: &str) -> String {
        // cron ends the command at an unescaped `%`, and removes the backslash from `\%`.
        let command = command.replace('%', "\\%");
        format!("{} {} * * * {command} # {}\n", self.time.minute(), self.time.hour(), self.compute_name())
    }

    fn render_github_workflow(&self, template: &str, command: &[&str]) -> String {
        let escape_expressions = |text: &str| text.replace("${{", "${{ '${{' }}");
        let quote_text = |text: &str| serde_json::Value::from(escape_expressions(text)).to_string();
        let values = [
            ("DIRECTORY", quote_text(&format!("./{}", self.project_prefix))),
            ("COMMAND", escape_expressions(&quote_for_shell(command))),
            ("ENVIRONMENT", self.format_variables(|name, value| format!("          {name}: {}", quote_text(value)))),
        ];
        self.fill_template(template, &values)
    }

    fn render_jenkins_pipeline(&self) -> String {
        let quote_text = |text: &str| format!("'{}'", text.replace('\\', "\\\\").replace('\'', "\\'"));
        let command =
            quote_for_shell(&self.build_nightly_command()) + " --fail-on-regression --output compile-times.md";
        let values = [
            ("DIRECTORY", quote_text(&format!("./{}", self.project_prefix))),
            ("COMMAND", quote_text(&command)),
            (
                "ENVIRONMENT",
                self.format_variables(|name, value| format!("                {name} = {}", quote_text(value))),
            ),
        ];
        self.fill_template(include_str!("../../../templates/Jenkinsfile"), &values)
    }
}

pub(super) fn quote_for_shell(arguments: &[&str]) -> String {
    shlex::try_join(arguments.iter().copied()).expect("a job contains no control character")
}
