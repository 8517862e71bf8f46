//! `ci`: the steps of a pull request's compile-time benchmark.

mod bench;

pub use bench::expand_single_dash_flags;

use crate::cli::exit::Exit;
use crate::cli::project::ProjectFlag;
use crate::config::read_environment_setting;
use crate::system::files::create_parent_directory;
use crate::system::git::run_git;
use crate::system::output;
use crate::workflow::ci::comment::CommentRenderer;
use crate::workflow::ci::matrix::{Matrix, SKIP_TAG};
use anyhow::Result;
use std::io::Write;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    step: Step,
}

#[derive(clap::Subcommand)]
enum Step {
    /// Validate the benchmarks in a YAML file, and print them as a GitHub Actions job matrix
    Matrix(MatrixArgs),
    /// Build with time traces, optionally against a baseline commit, and write the event reports
    Bench(Box<bench::Args>),
    /// Render a summary.json as a pull-request comment
    Comment(CommentArgs),
}

#[derive(clap::Args)]
struct MatrixArgs {
    /// A YAML file with a `compile_time` section
    file: PathBuf,
    /// Key of the benchmark list under `compile_time`
    #[arg(long, value_name = "NAME", default_value = "pull_request")]
    workflow: String,
    /// Print an empty matrix if this commit's message contains [skip-compile-time-bench] [default: HEAD]
    #[arg(long, value_name = "COMMIT")]
    head: Option<String>,
    /// Append the step outputs compile_time_enabled and compile_time_matrix to this file [env: GITHUB_OUTPUT]
    #[arg(long, value_name = "FILE")]
    github_output: Option<PathBuf>,
}

#[derive(clap::Args)]
struct CommentArgs {
    /// The summary.json of a comparison; if the file is missing, the comment reports a failed run
    #[arg(long, value_name = "FILE")]
    summary: PathBuf,
    /// A JSON file with the fields of the matrix entry; only `id` is required
    #[arg(long, value_name = "FILE")]
    config: PathBuf,
    /// URL of the run's artifacts, which the comment links to
    #[arg(long, value_name = "URL")]
    artifacts_url: String,
    /// Output Markdown file; `-` is standard output
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,
    #[command(flatten)]
    project: ProjectFlag,
}

pub fn run_ci(args: Args) -> Result<Exit> {
    match args.step {
        Step::Matrix(args) => print_matrix(args),
        Step::Bench(args) => bench::run_bench(*args),
        Step::Comment(args) => write_comment(args),
    }
}

fn print_matrix(args: MatrixArgs) -> Result<Exit> {
    let mut matrix = Matrix::from_file(&args.file, &args.workflow)?;
    let working_directory = Path::new(".");
    let read_commit_message = |commit: &str| {
        run_git(
            working_directory,
            ["log", "-1", "--format=%B", &crate::system::git::resolve_commit(working_directory, commit)?],
        )
    };
    // Without --head, a missing git repository is not an error.
    let message = args
        .head
        .as_deref()
        .map_or_else(|| Ok(read_commit_message("HEAD").unwrap_or_default()), read_commit_message)?;
    if message.to_lowercase().contains(SKIP_TAG) {
        log_info!("note: the commit message contains {SKIP_TAG}, so the matrix is empty");
        matrix = Matrix::default();
    }
    if let Some(path) =
        args.github_output.or_else(|| read_environment_setting("GITHUB_OUTPUT").map(|path| path.value.into()))
    {
        let outputs = matrix.format_step_outputs()?;
        fs_err::File::options().append(true).create(true).open(path)?.write_all(outputs.as_bytes())?;
    }
    output::write_stdout(&matrix.format_json_line()?).map(|()| Exit::Done)
}

fn write_comment(args: CommentArgs) -> Result<Exit> {
    let project = args.project.locate_project()?;
    let comment = CommentRenderer::new(&project, args.project.project.is_some(), &args.config, &args.artifacts_url)?;
    let rendered = comment.render_summary(&args.summary);
    // A failed render writes a comment too, which replaces the stale comment of an earlier run.
    create_parent_directory(&args.output)?;
    output::write_text(&args.output, rendered.as_ref().unwrap_or(&comment.render_failure()))?;
    rendered.map(|_| Exit::Done)
}
