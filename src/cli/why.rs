//! `why`: explains the cost of a template, a header, a function, a unit, an LLVM pass or a constant.

use super::exit::Exit;
use super::load::LoadFlags;
use super::project::ProjectFlag;
use super::report::{PageFlags, log_warnings};
use crate::attribution;
use crate::input;
use crate::report::{detect_warnings, html};
use crate::system::output;
use crate::warning::Warning;
use crate::workflow::source_lines::map_code_to_sources;
use anyhow::{Context, Result};
use std::num::NonZeroUsize;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// A template, header, kernel, function, unit, LLVM pass, constexpr variable or concept: its full name, a substring
    /// or a regular expression
    name: String,
    /// Trace files (.json, .json.gz, .json.zst), directories of traces, a build directory or profiles [default: the
    /// project's latest profile]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// For a kernel or a function, compile its slowest pass once more with the profile's command, and list the source
    /// lines and inlined functions that make up its code
    #[arg(long)]
    lines: bool,
    #[command(flatten)]
    page: PageFlags,
    /// Write the result as a self-contained HTML page to this file
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Rows in each table; a larger N also shows cheaper instantiation chains
    #[arg(long, value_name = "N", default_value = "8")]
    top: NonZeroUsize,
    #[command(flatten)]
    input: LoadFlags,
    #[command(flatten)]
    project: ProjectFlag,
}

pub fn run_why(args: Args) -> Result<Exit> {
    let project = args.project.locate_profiled_project()?;
    let profile = input::load_profile(&project, &args.paths, &args.input.to_options())?;
    let project = project.with_profile_settings(&profile.provenance);
    // A warning about missing data may explain why nothing matches `args.name`.
    let mut answer = attribution::explain_cost(&profile, &project, &args.name, args.top.get())
        .inspect_err(|_| log_warnings(&detect_warnings(&profile)))?;
    if args.lines {
        let function = answer.get_backend_mut().with_context(|| {
            format!(
                "--lines needs a kernel or a function with back-end time in the profile, and `{}` names none",
                args.name
            )
        })?;
        function.source = Some(map_code_to_sources(&profile, &project, function, args.top.get())?);
    }
    let create_document = || answer.to_document(&project.settings.code.hidden_prefix, args.top.get());
    if let Some(path) = &args.html {
        let mut document = create_document();
        document.push_warnings(detect_warnings(&profile).iter().map(Warning::format_message));
        output::write_text(path, &html::render_document(&format!("why {}", args.name), &document)?)?;
    }
    args.page.with_other_output(args.html.as_deref()).write_outputs(create_document(), &answer, &profile)?;
    Ok(Exit::Done)
}
