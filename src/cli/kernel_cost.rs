//! `kernel-cost`: lists the compile time and machine code of each GPU kernel instance.

use super::exit::Exit;
use super::load::LoadFlags;
use super::project::ProjectFlag;
use super::report::{PageFlags, log_warnings};
use crate::attribution::kernels::{GroupBy, KernelQuery, compute_kernel_costs, explain_missing_kernels};
use crate::input;
use crate::report::{self, KernelsView};
use crate::system::output;
use anyhow::{Result, bail};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Args {
    /// List only the kernels whose name or launcher contains this text or matches this regular expression
    #[arg(value_name = "PATTERN")]
    pattern: Option<PathBuf>,
    /// A build directory, profiles, or traces beside their objects [default: the project's latest profile]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Sum the kernels by `family`, by `launcher`, or by a template argument: 2 is the second, 1.4 the fourth of the
    /// first, and launcher.3 the launcher's third; may be repeated
    #[arg(long, value_name = "KEY")]
    group_by: Vec<GroupBy>,
    #[command(flatten)]
    page: PageFlags,
    /// Write the result as a self-contained HTML page to this file
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Rows in each table; JSON lists every kernel
    #[arg(long, value_name = "N", default_value = "10")]
    top: NonZeroUsize,
    #[command(flatten)]
    input: LoadFlags,
    #[command(flatten)]
    project: ProjectFlag,
}

/// Whether the first positional argument is a PATH. A source directory such as `gemm` is a pattern.
fn is_input_path(argument: &Path) -> bool {
    let is_bare_name = argument.file_name() == Some(argument.as_os_str());
    (argument.exists() && !(is_bare_name && argument.join("CMakeLists.txt").exists()))
        || argument.extension().is_some_and(|extension| extension == ck_build_profile::profile::EXTENSION)
}

pub fn run_kernel_cost(mut args: Args) -> Result<Exit> {
    args.paths.splice(..0, args.pattern.take_if(|argument| is_input_path(argument)));
    let pattern = args.pattern.as_ref().map(|pattern| pattern.to_string_lossy());
    let project = args.project.locate_profiled_project()?;
    let profile = input::load_profile(&project, &args.paths, &args.input.to_options())?;
    let project = project.with_profile_settings(&profile.provenance);
    let hidden_prefix = &project.settings.code.hidden_prefix;
    let query = KernelQuery {
        pattern: pattern.as_deref(),
        group_by: &args.group_by,
        max_kernels: None,
        groups_by_arguments: false,
    };
    let Some(costs) = compute_kernel_costs(&profile, &query)? else {
        log_warnings(&report::detect_warnings(&profile));
        bail!(explain_missing_kernels(&profile));
    };
    let page = args.page.with_other_output(args.html.as_deref());
    page.write_outputs(costs.to_document(hidden_prefix, args.top.get()), &costs, &profile)?;
    // The page has its own costs, with more groupings.
    drop(costs);
    if let Some(path) = &args.html {
        let view = KernelsView::new(&profile, query, hidden_prefix)?;
        output::write_text(path, &report::html::render_kernels(&view, &profile)?)?;
    }
    Ok(Exit::Done)
}
