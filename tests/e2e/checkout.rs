//! Scratch checkouts of other commits, through `--baseline-ref`.

use crate::support::{CommandOutput, PROGRAM, Sandbox, find_clang, generate_cmake_lists, generate_counting_source};
use std::path::{Path, PathBuf};
use std::process::Command;

pub fn find_scratch_checkout(project: &Sandbox, job: &str) -> PathBuf {
    let mut directories = project.get_cache_directory().join("ck-build-analysis").read_dir().unwrap();
    directories.next().unwrap().unwrap().path().join("checkouts").join(job)
}

/// Returns the number of template instantiations in the baseline's profile of the last comparison below `project_root`.
pub fn count_baseline_instantiations(project_root: &Path) -> u64 {
    let path = project_root.join(".ck-build-analysis/comparison/baseline/1.ckprofile");
    let report =
        Sandbox::new().run_cli(&["analyze", path.to_str().unwrap(), "--json", "-"]).assert_success().parse_json();
    report["totals"]["instantiations"].as_u64().unwrap()
}

/// Writes a project in `projects/app` whose CMake file and header come from the sibling directory `shared`.
pub fn write_monorepo(repository: &Sandbox) {
    repository
        .write_file("projects/app/CMakeLists.txt", generate_cmake_lists("include(../../shared/targets.cmake)"))
        .write_file("projects/app/a.cpp", "#include \"../../shared/count.hpp\"\n")
        .write_file("shared/targets.cmake", "add_library(app OBJECT a.cpp)\n")
        .write_file("shared/count.hpp", generate_counting_source("shared", 20));
}

/// Compares `app` with `reference`, once per side, running in `directory`.
fn compare_with_reference(
    project: &Sandbox,
    directory: &str,
    reference: &str,
    configure: impl Fn(&mut Command) -> &mut Command,
) -> CommandOutput {
    let mut command = project.create_command(PROGRAM);
    command.current_dir(project.get_path(directory)).env("CXX", find_clang().unwrap());
    command.args(["app", "--host", "--repeat", "1", "--baseline-ref", reference]);
    CommandOutput::from_command(configure(&mut command))
}

fn add_submodule(project: &Sandbox, library: &Sandbox, path: &str) {
    let url = library.root.to_str().unwrap();
    project.run_tool("git", &["-c", "protocol.file.allow=always", "submodule", "add", "-q", url, path]);
}

#[test]
fn a_sparse_monorepo_keeps_its_paths_submodules_and_git_directory() {
    let (Some(_), repository, library) = (find_clang(), Sandbox::new(), Sandbox::new()) else { return };
    library.write_file("library.hpp", generate_counting_source("library", 10)).commit_all("Add the library");
    write_monorepo(&repository);
    repository.write_file("projects/other/large.txt", "").commit_all("Add the projects");
    add_submodule(&repository, &library, "shared/library");
    add_submodule(&repository, &library, "shared/uninitialized");
    repository.write_file("shared/count.hpp", "#include \"library/library.hpp\"\n").commit_all("Use the library");
    library.write_file("library.hpp", generate_counting_source("library", 30)).commit_all("Enlarge the library");
    repository.run_tool("git", &["-C", "shared/library", "pull", "-q"]);
    repository.commit_all("Update the library");
    repository.run_tool("git", &["submodule", "deinit", "-q", "-f", "shared/uninitialized"]);
    repository.run_tool("git", &["sparse-checkout", "set", "projects/app", "shared"]);
    repository.run_tool("git", &["config", "submodule.recurse", "true"]);
    drop(library);
    let list_git_files = || repository.run_tool("sh", &["-c", "find .git -type f | sort | xargs cksum"]);
    let git_files = list_git_files();

    for (reference, expected_count) in [("HEAD~1", 10), ("HEAD", 30), ("HEAD~2", 20)] {
        compare_with_reference(&repository, "projects/app", reference, |command| command).assert_success();
        assert_eq!(count_baseline_instantiations(&repository.get_path("projects/app")), expected_count, "{reference}");
        let scratch_checkout = find_scratch_checkout(&repository, "comparison");
        assert!(!scratch_checkout.join("projects/other").exists());
        assert!(!scratch_checkout.join("shared/uninitialized/library.hpp").exists());
        assert_eq!(scratch_checkout.join("shared/library/library.hpp").exists(), reference != "HEAD~2");
    }
    assert_eq!(list_git_files(), git_files);
}

#[test]
fn a_corrupt_or_edited_scratch_checkout_is_restored() {
    let (Some(_), repository) = (find_clang(), Sandbox::new()) else { return };
    write_monorepo(&repository);
    repository.commit_all("Add the projects");
    repository.run_tool("git", &["tag", "v1.2"]);
    compare_with_reference(&repository, "projects/app", "HEAD", |command| command).assert_success();
    let scratch_checkout = find_scratch_checkout(&repository, "comparison");
    for path in [".git/index", "shared/count.hpp"] {
        std::fs::write(scratch_checkout.join(path), "corrupt").unwrap();
        compare_with_reference(&repository, "projects/app", "HEAD", |command| command).assert_success();
        assert_eq!(count_baseline_instantiations(&repository.get_path("projects/app")), 20, "{path}");
    }
    let description =
        repository.run_tool("git", &["-C", scratch_checkout.to_str().unwrap(), "describe", "--tags", "--dirty"]);
    assert_eq!(description, "v1.2\n");
}

#[test]
fn the_baseline_reads_its_own_headers_through_absolute_paths() {
    let (Some(_), project) = (find_clang(), Sandbox::with_name("my project")) else { return };
    project
        .write_file(
            "CMakeLists.txt",
            generate_cmake_lists("add_library(app OBJECT a.cpp)\ninclude_directories(${HEADERS})"),
        )
        .write_file("a.cpp", "#include <count.hpp>\n#include <installed.hpp>\n")
        .write_file("include/count.hpp", generate_counting_source("count", 10))
        .write_file(".gitignore", "/installed\n")
        .write_file("installed/installed.hpp", "")
        .commit_all("Add the project");
    project.write_file("include/count.hpp", generate_counting_source("count", 40));
    let [include, installed] = ["include", "installed"].map(|name| project.get_path(name).display().to_string());

    compare_with_reference(&project, "", "HEAD", |command| command.arg(format!("-DHEADERS={include};{installed}")))
        .assert_success();
    assert_eq!(count_baseline_instantiations(&project.root), 10);
    compare_with_reference(&project, "", "HEAD", |command| command.env("CPATH", format!("{include}:{installed}")))
        .assert_success();
    assert_eq!(count_baseline_instantiations(&project.root), 10);

    let targets = format!("add_library(app OBJECT a.cpp)\ninclude_directories({include:?} {installed:?})");
    project.write_file("CMakeLists.txt", generate_cmake_lists(&targets)).commit_all("Use absolute paths");
    compare_with_reference(&project, "", "HEAD", |command| command).assert_success();
    project.write_file("include/count.hpp", generate_counting_source("count", 70));
    let stderr = compare_with_reference(&project, "", "HEAD", |command| command).assert_exit_code(1).stderr;
    assert!(stderr.contains(&format!("read {include}/count.hpp from your checkout")), "{stderr}");
}

#[test]
fn a_recursive_glob_finds_no_copy_of_the_sources() {
    let (Some(_), project) = (find_clang(), Sandbox::new()) else { return };
    project
        .write_file(
            "CMakeLists.txt",
            generate_cmake_lists("file(GLOB_RECURSE sources *.cc)\nadd_library(app OBJECT ${sources})"),
        )
        .write_file("a.cc", generate_counting_source("a", 10))
        .commit_all("Add the project");
    compare_with_reference(&project, "", "HEAD", |command| command).assert_success();
    CommandOutput::from_command(project.create_command(PROGRAM).args(["nightly", "run", "app", "--host"]))
        .assert_success();
    assert_eq!(project.run_tool("find", &[".", "-name", "*.cc"]), "./a.cc\n");
}

#[test]
fn the_cache_directory_of_a_deleted_project_is_removed() {
    let (Some(_), repository) = (find_clang(), Sandbox::new()) else { return };
    write_monorepo(&repository);
    repository.commit_all("Add the projects");
    compare_with_reference(&repository, "projects/app", "HEAD", |command| command).assert_success();
    let old_checkout = find_scratch_checkout(&repository, "comparison");
    repository.run_tool("git", &["mv", "projects/app", "projects/renamed"]);
    repository.commit_all("Rename the project");
    compare_with_reference(&repository, "projects/renamed", "HEAD", |command| command).assert_success();
    assert!(!old_checkout.exists() && find_scratch_checkout(&repository, "comparison").exists());
}
