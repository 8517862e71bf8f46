//! Measures every command that operates on a project, on a small and a large project.

use crate::inputs::{SOURCE_DIRECTORY, find_clang};
use crate::measure::{format_table, measure_fastest, measure_once};
use crate::options::Options;
use crate::project::{TRIVIAL_SOURCE, write_makefile, write_project};
use anyhow::Result;
use ck_build_analysis::testing::run_git;
use serde_json::json;
use std::fs;
use std::path::Path;
use std::process::Command;

const UNIT_COUNTS: [usize; 2] = [4, 400];
const COMMIT_COUNT: usize = 8;
/// The image that `make test-image` builds.
const IMAGE: &str = "ck-build-analysis-test";

/// The order matters: a command may read the outputs of earlier commands.
const HOST_COMMANDS: [&str; 16] = [
    "doctor",
    "run units --dry-run",
    "run units",
    "run units --no-reconfigure",
    "run units --baseline-ref good",
    "nightly run units",
    "nightly schedule cron",
    "history",
    "bisect good HEAD units",
    "ci matrix matrix.yaml",
    "ci bench --target units --baseline-ref good -- --slices slices.json",
    "ci comment --summary build/default/compile_time/event_reports/summary.json --config entry.json --artifacts-url x",
    "summarize-tus --build-dir preprocessed --output-csv sizes.csv",
    "completions bash",
    "optimize units",
    "record -- make -B -j2",
];
const CONTAINER_COMMANDS: [&str; 4] = ["container start", "container status", "container exec true", "container build"];

pub fn measure_workflows(options: &Options) -> Result<String> {
    let has_image = measure_once(Command::new("docker").args(["image", "inspect", IMAGE])).is_ok();
    let container_commands = if has_image { &CONTAINER_COMMANDS[..] } else { &[] };
    let compiler = find_clang()?;
    let mut columns = Vec::new();
    for unit_count in UNIT_COUNTS {
        let directory = tempfile::tempdir_in(&options.work_directory)?;
        let root = directory.path();
        create_repository(root, unit_count)?;
        let measure_command = |arguments: &&str| {
            let mut command = options.create_command(arguments);
            Ok(measure_fastest(options.run_count, command.current_dir(root).env("CXX", &compiler))?.format_time())
        };
        let mut times = HOST_COMMANDS.iter().map(measure_command).collect::<Result<Vec<_>>>()?;
        if has_image {
            let container_name = format!("ck-build-analysis-bench-{}", std::process::id());
            let settings = format!("[build]\nimage = '{IMAGE}'\ncontainer = '{container_name}'\n");
            fs::write(root.join("ck-build-analysis.toml"), settings)?;
            let container_times = container_commands.iter().map(measure_command).collect::<Result<Vec<_>>>();
            measure_once(options.create_command("container stop --force").current_dir(root))?;
            times.extend(container_times?);
        }
        columns.push(times);
    }
    let format_row = |(index, arguments): (usize, &&str)| {
        let label = arguments.split(" --summary ").next().unwrap_or(arguments);
        [label.to_owned(), columns[0][index].clone(), columns[1][index].clone()]
    };
    let rows = HOST_COMMANDS.iter().chain(container_commands).enumerate().map(format_row).collect();
    let note = if has_image { "" } else { " `container` is skipped: it needs the image of `make test-image`." };
    let [small, large] = UNIT_COUNTS;
    let table = format_table(["Command", "Small", "Large"], rows);
    Ok(format!("Small is {small} trivial units, and large is {large}, with {COMMIT_COUNT} commits.{note}\n\n{table}"))
}

/// Creates a git repository whose first commit has the tag `good`, and whose middle commit makes one unit slower.
fn create_repository(root: &Path, unit_count: usize) -> Result<()> {
    write_project(root, "", TRIVIAL_SOURCE, unit_count)?;
    write_makefile(root, &find_clang()?, 0)?;
    fs::write(root.join("ck-build-analysis.toml"), "[nightly]\ntargets = ['units']\n")?;
    let slices = json!([{"id": "all", "title": "All", "filter": "all", "timing": "exclusive", "sort": "total", "top": 15, "threshold": 0}]);
    let entry = json!({"id": "units", "name": "Units", "gpu": "none", "launch_args": "none", "baseline_ref": "good", "preset": "none", "targets": ["units"], "slices": slices});
    fs::write(root.join("slices.json"), json!({ "slices": slices }).to_string())?;
    fs::write(root.join("entry.json"), entry.to_string())?;
    fs::write(root.join("matrix.yaml"), json!({"compile_time": {"pull_request": [entry]}}).to_string())?;

    run_git(root, ["init", "--quiet"])?;
    for commit_index in 0..COMMIT_COUNT {
        if commit_index == COMMIT_COUNT / 2 {
            let assertions: String =
                (0..2000).map(|slot| format!("static_assert(sizeof(Slot<{slot}>), \"\");\n")).collect();
            fs::write(
                root.join("unit0.cpp"),
                format!("template <int N> struct Slot {{ int a[N + 1]; }};\n{assertions}"),
            )?;
        }
        run_git(root, ["add", "--all"])?;
        let identity = ["-c", "user.name=bench", "-c", "user.email=bench@example.invalid"];
        run_git(root, identity.into_iter().chain(["commit", "--quiet", "--allow-empty", "-m", "A change"]))?;
    }
    run_git(root, ["tag", "good", &format!("HEAD~{}", COMMIT_COUNT - 1)])?;

    let headers = root.join("preprocessed/headers");
    fs::create_dir_all(&headers)?;
    let source = Path::new(SOURCE_DIRECTORY).join("application.cpp");
    measure_once(Command::new(find_clang()?).args(["-std=c++17", "-E", "-o"]).arg(headers.join("0.ii")).arg(source))?;
    Ok((1..unit_count).try_for_each(|unit| fs::hard_link(headers.join("0.ii"), headers.join(format!("{unit}.ii"))))?)
}
