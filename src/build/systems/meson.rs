//! Meson, with its Ninja back end.

use super::system::{BuildSystem, Preparation};
use crate::build::managed_directory::hash_key;
use crate::build::progress::Spinner;
use crate::build::session::Session;
use crate::build_system::ninja::{self, Graph};
use crate::config::{BuildSettings, Origin, iter_first_configure_variables};
use crate::runner::{Command, Runner, read_lines};
use crate::system::{files, output};
use anyhow::{Result, ensure};
use ck_build_profile::profile::strip_root;
use serde::Deserialize;

/// In the state directory: a hash of the inputs of the last successful `meson setup`.
const SIGNATURE_FILE: &str = "meson-setup";
/// The number of output lines that a failed setup shows.
const FAILURE_LINE_COUNT: usize = 20;

pub(super) struct Meson;

/// An element of `meson-info/intro-targets.json`.
#[derive(Deserialize)]
struct IntrospectedTarget {
    name: String,
    filename: Vec<String>,
}

impl BuildSystem for Meson {
    fn list_required_tools(&self) -> &'static [&'static str] {
        &["meson", "ninja"]
    }

    fn prepare_build<'a>(&self, mut session: Session<'a>) -> Result<(Session<'a>, Preparation)> {
        session.use_plain_configuration()?;
        let has_manifest = session.build_directory.path.join(ninja::MANIFEST).exists();
        if !(session.request.skip_configure && has_manifest) {
            run_setup(&session)?;
        }
        let directory = &session.build_directory.path;
        let targets = crate::system::text::read_text(&directory.join("meson-info/intro-targets.json"))?;
        for IntrospectedTarget { name, filename } in serde_json::from_str::<Vec<_>>(&targets)? {
            let outputs = filename.iter().filter_map(|path| strip_root(path, &session.runner_build_path));
            session.target_aliases.entry(name).or_default().extend(outputs.map(str::to_owned));
        }
        session.graph = Graph::open(directory)?.into();
        Ok((session, Preparation::Graph))
    }
}

/// Translates the settings: `--config` is the build type, `-D` a Meson option, and `compiler` the variable `CXX`.
fn create_setup_command(settings: &BuildSettings) -> Command {
    let mut command = Command::new(["meson", "setup", "--backend=ninja"]);
    let build_type = settings.get_config().map(|config| match &*config.to_lowercase() {
        "relwithdebinfo" => "debugoptimized".to_owned(),
        "minsizerel" => "minsize".to_owned(),
        other => other.to_owned(),
    });
    command = command.with_arguments(build_type.map(|name| format!("--buildtype={name}")));
    for define in settings.defines.iter().filter(|define| !matches!(define.origin, Origin::Preset(_))) {
        let (name, value) = (define.value.get_untyped_name(), &define.value.value);
        command = match name {
            "CMAKE_C_COMPILER" => command.with_variable("CC", value),
            "CMAKE_CXX_COMPILER" => command.with_variable("CXX", value),
            "CMAKE_BUILD_TYPE" => command,
            _ => command.with_arguments([format!("-D{}={value}", define.value.variable)]),
        };
    }
    command
}

fn run_setup(session: &Session) -> Result<()> {
    let (source, directory) = (&session.configuration.source, &session.build_directory);
    let command = create_setup_command(session.settings).with_arguments([&session.runner_build_path, source]);
    let variables: Vec<_> = iter_first_configure_variables().map(std::env::var_os).collect();
    let signature = hash_key(&format!("{command:?} {variables:?} {:?}", session.configuration.build_environment));
    let signature_path = directory.get_state_path(SIGNATURE_FILE);
    // Meson keeps the compilers and the options of a directory's first setup.
    let is_reusable = !session.request.configure_from_scratch
        && std::fs::read_to_string(&signature_path).is_ok_and(|previous| previous == signature);
    files::remove_path(&signature_path)?;
    files::remove_path(&directory.path.join(ninja::MANIFEST))?;
    if !is_reusable {
        files::remove_path(&directory.path.join("meson-private"))?;
    }
    let command = command.with_arguments(is_reusable.then_some("--reconfigure")).with_working_directory(source);
    session.request.log_progress(&format!("Configuring with Meson {}", session.get_runner().describe_location()));
    let (spinner, mut lines) = (Spinner::new(session.request.quiet), Vec::new());
    let exit_code = session.run_supervised(command, |command| {
        read_lines(&session.create_build_runner().start_command(command)?, |line| {
            lines.extend(line.inspect(|line| spinner.show_line(line)).map(str::to_owned));
            Ok(())
        })
    })?;
    let last_lines = lines[lines.len().saturating_sub(FAILURE_LINE_COUNT)..].join("\n");
    ensure!(exit_code == 0, "`meson setup` failed with exit code {exit_code}:\n{last_lines}");
    output::write_text(&signature_path, &signature)
}
