//! Runs the documented commands, and checks the manual's links and flags.

use crate::support::{CommandOutput, PROGRAM, Sandbox, find_clang, require_tools};
use regex::Regex;
use std::path::{Path, PathBuf};

fn get_repository_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn read_pages() -> Vec<(PathBuf, String)> {
    let files = ["README.md", "docs", "skills"]
        .into_iter()
        .flat_map(|entry| walkdir::WalkDir::new(get_repository_root().join(entry)));
    let paths = files
        .map(|file| file.unwrap().into_path())
        .filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    paths.map(|path| (path.clone(), std::fs::read_to_string(path).unwrap())).collect()
}

/// The page that runs in an exact copy of `examples/demo`.
const INTRODUCTION_PAGE: &str = "first-profile.md";

/// Removes most of the demo's compile time. Its files, targets and templates stay, and `Insert` still dominates.
fn shrink_demo(project: &Sandbox) {
    project.write_file("tile.hpp", project.read_file("tile.hpp").replace("#include <random>\n", ""));
    project.write_file("gemm.cpp", "#include \"tile.hpp\"\nconstexpr int SIZE = tile::Layout<72, 3>::offsets.size();\nint gemm() { return SIZE; }\n");
    project.write_file("conv.cpp", "int conv() { return 0; }\n");
    project.write_file("main.cpp", "int gemm(), conv();\nint main() { return gemm() + conv(); }\n");
}

/// Runs each page's shell blocks that follow `<!-- tested -->`, in order, in a copy of `examples/demo`.
#[test]
fn tested_blocks_succeed() {
    if find_clang().is_none() || !require_tools(&["clang++", "jq"]) {
        return;
    }
    let block_pattern = Regex::new(r"(?s)<!-- tested -->\s*```sh\n(.*?)```").unwrap();
    let search_path = format!("{}:{}", Path::new(PROGRAM).parent().unwrap().display(), std::env::var("PATH").unwrap());
    let mut page_count = 0;
    for (page, text) in read_pages().iter().filter(|(_, text)| block_pattern.is_match(text)) {
        let project = Sandbox::new();
        for file in std::fs::read_dir(get_repository_root().join("examples/demo"))
            .unwrap()
            .flatten()
            .filter(|file| file.path().is_file())
        {
            project.write_file(&file.file_name().to_string_lossy(), std::fs::read(file.path()).unwrap());
        }
        if !page.ends_with(INTRODUCTION_PAGE) {
            shrink_demo(&project);
        }
        project.commit_all("demo");
        let script: String = block_pattern.captures_iter(text).map(|captures| captures[1].to_owned()).collect();
        let output =
            CommandOutput::from_command(project.create_command("sh").env("PATH", &search_path).args(["-exc", &script]));
        assert_eq!(output.exit_code, 0, "{}:\n{}", page.display(), output.stderr);
        // `make demo` needs a fix that `optimize` can write.
        assert!(
            !page.ends_with(INTRODUCTION_PAGE) || output.stdout.contains("-#include <random>"),
            "{}",
            output.stdout
        );
        page_count += 1;
    }
    assert!(page_count >= 5);
}

/// Also covers the commands that need a GPU library, a cluster or Docker, which `tested_blocks_succeed` cannot run.
#[test]
fn every_documented_flag_exists() {
    let project = Sandbox::new();
    let command_pattern = Regex::new(r"(?m)^\s*(?:\$ )?ck-build-analysis ((?:.*\\\n)*.*)").unwrap();
    let flag_pattern = Regex::new(r" (--[a-z][a-z-]*)").unwrap();
    let mut flag_count = 0;
    for (page, text) in read_pages() {
        let code_blocks: String = text.split("```").skip(1).step_by(2).collect();
        for line in command_pattern.captures_iter(&code_blocks).map(|captures| captures[1].to_owned()) {
            let arguments = line.split(" -- ").next().unwrap().split(['|', '#', ';']).next().unwrap();
            let command_names = arguments.split_whitespace().take_while(|name| !name.starts_with('-')).take(2);
            let help = project.run_cli(&command_names.chain(["--help"]).collect::<Vec<_>>());
            assert_eq!(help.exit_code, 0, "{}: --help fails for `{line}`:\n{}", page.display(), help.stderr);
            // The flags after `container exec` belong to the program that it runs.
            for flag in flag_pattern.captures_iter(arguments).filter(|_| !arguments.starts_with("container exec")) {
                assert!(help.stdout.contains(&flag[1]), "{}: no {} in `{line}`", page.display(), &flag[1]);
                flag_count += 1;
            }
        }
    }
    assert!(flag_count > 20);
}

#[test]
fn man_pages_cover_nested_commands() {
    let sandbox = Sandbox::new();
    sandbox.run_cli(&["man-pages", "man"]).assert_success();
    assert!(sandbox.read_file("man/ck-build-analysis.1").contains("bisect"));
    assert!(sandbox.read_file("man/ck-build-analysis-nightly-run.1").contains("granularity"));
}

#[test]
fn relative_links_resolve() {
    let link_pattern = Regex::new(r"\]\(([\w./-]+)[)#]").unwrap();
    for (page, text) in read_pages() {
        for captures in link_pattern.captures_iter(&text) {
            assert!(page.with_file_name(&captures[1]).exists(), "{}: {}", page.display(), &captures[1]);
        }
    }
}
