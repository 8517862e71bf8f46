//! Computes the input digest of each planned unit from a preprocessor run, without compiling the unit.

use super::digest::FileHasher;
use super::launcher::{Launcher, get_manifest_path};
use super::managed_directory::{STATE_DIRECTORY, hash_key};
use super::plan::{Plan, PlannedCompile};
use super::session::Session;
use crate::build_system::ninja::{escape_path, escape_value, quote_shell_argument};
use crate::runner::{Command, Runner};
use crate::system::{files, output};
use anyhow::Result;
use ck_build_profile::profile::{Provenance, StepKind};
use regex::Regex;
use std::io::Write;
use std::sync::LazyLock;

/// The target of the rules that the compiler prints.
const RULE_TARGET: &str = "scan";

pub struct ScannedUnit {
    pub key: String,
    /// `None` if an input is unknown, for example because the preprocessor failed.
    pub input_digest: Option<u64>,
}

/// Builds the generated files that the units of `plan` depend on, and runs `-M` on each unit.
pub(super) fn scan_units(session: &Session, plan: &Plan) -> Result<(Vec<ScannedUnit>, Provenance)> {
    let launcher = Launcher::new(session, plan)?;
    launcher.install_files(session, plan)?;
    let provenance = super::execute::create_provenance(session, plan, &launcher);
    let default_jobs = || session.resources.machine.core_count.max(1);
    let jobs = session.settings.jobs.as_ref().map_or_else(default_jobs, |jobs| jobs.value.get());
    let directory = session.build_directory.get_state_path("scan");
    files::remove_path(&directory)?;
    fs_err::create_dir_all(&directory)?;
    output::write_file(&directory.join("scan.ninja"), |writer| write_manifest(writer, session, plan))?;
    let command = Command::new([session.resources.get_ninja_program(), "-k0", "-j", &jobs.to_string()])
        .with_arguments(["-f", &format!("{STATE_DIRECTORY}/scan/scan.ninja"), &format!("{STATE_DIRECTORY}/scan/all")])
        .with_working_directory(&session.runner_build_path);
    // A unit whose scan fails is compiled afterwards, which reports the error.
    session.run_supervised(command, |command| session.create_build_runner().capture_output(command))?;
    let mut hasher = FileHasher::new(session, &provenance);
    let hash_unit = |planned: &PlannedCompile| {
        let read_output = |extension: &str| {
            std::fs::read_to_string(directory.join(hash_key(&planned.unit.key)).with_extension(extension)).ok()
        };
        let (rules, device_headers) = (read_output("d"), read_output("device").unwrap_or_default());
        let input_digest = rules.filter(|_| !uses_modules(session, planned)).and_then(|rules| {
            let inputs = parse_prerequisites(&rules);
            let inputs: Vec<&str> = inputs.iter().map(String::as_str).chain(device_headers.lines()).collect();
            hasher.hash_scanned_unit(&planned.command.get_preprocessor_arguments(), &inputs)
        });
        ScannedUnit { key: planned.unit.key.clone(), input_digest }
    };
    let units = plan.units.iter().map(hash_unit).collect();
    files::remove_path(&directory)?;
    Ok((units, provenance))
}

fn write_manifest(writer: &mut dyn Write, session: &Session, plan: &Plan) -> Result<()> {
    let graph = &session.graph;
    writeln!(writer, "include {}\nrule scan\n  command = false", get_manifest_path())?;
    let mut outputs = String::new();
    for planned in &plan.units {
        let (edge, stem) =
            (graph.parse_edge(planned.edge)?, format!("{STATE_DIRECTORY}/scan/{}", hash_key(&planned.unit.key)));
        let is_generated = |input: &&String| {
            graph.find_producer(input).is_some_and(|id| graph.get_summary(id).get_kind() != StepKind::Compile)
        };
        let inputs: Vec<_> = edge.iter_all_inputs().filter(is_generated).map(|input| escape_path(input)).collect();
        let arguments = planned.command.get_preprocessor_arguments();
        let compiler = arguments.iter().map(|argument| quote_shell_argument(argument)).collect::<Vec<_>>().join(" ");
        let mut command = format!("{compiler} -w -M -MT {RULE_TARGET} >{stem}.new");
        if planned.command.has_multiple_passes() {
            // From clang 23, -M covers only the host pass.
            command = format!(
                "{compiler} -w -Qunused-arguments --cuda-host-only -M -MT {RULE_TARGET} >{stem}.new && \
                 {compiler} -w -Qunused-arguments --cuda-device-only -E -Xclang -sys-header-deps \
                 -Xclang -header-include-file -Xclang {stem}.device >/dev/null"
            );
        }
        let command = escape_value(&format!("{command} && mv {stem}.new {stem}.d"));
        writeln!(writer, "build {stem}.d: scan || {}\n  command = {command}", inputs.join(" "))?;
        outputs += &format!(" {stem}.d");
    }
    Ok(writeln!(writer, "build {STATE_DIRECTORY}/scan/all: phony{outputs}")?)
}

/// The preprocessor does not report the modules that a unit imports.
fn uses_modules(session: &Session, planned: &PlannedCompile) -> bool {
    static DECLARATION: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?m)^\s*(export\s+)?(import|module)\b[^=(]*;").expect("the pattern is valid"));
    let summary = session.graph.get_summary(planned.edge);
    let read_source = || std::fs::read(session.to_host_path(summary.first_input.as_ref()?)?).ok();
    summary.dyndep.is_some() && read_source().is_none_or(|text| DECLARATION.is_match(&String::from_utf8_lossy(&text)))
}

/// Returns the prerequisites of the Make rules that `-M -MT scan` prints.
fn parse_prerequisites(rules: &str) -> Vec<String> {
    static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?:\\ |\S)+").expect("the pattern is valid"));
    let is_path = |word: &&str| !matches!(word.strip_suffix(':').unwrap_or(word), RULE_TARGET | "\\" | "");
    let words = WORD.find_iter(rules).map(|word| word.as_str()).filter(is_path);
    words.map(|word| word.replace("\\ ", " ").replace("\\#", "#").replace("$$", "$")).collect()
}
