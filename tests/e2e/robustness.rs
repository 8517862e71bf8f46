//! `optimize` and `record` after a signal or a full disk: the checkout is unchanged, and the next run works.

use crate::optimize::{set_test_command, write_slow_sources};
use crate::run::signals::send_signal_and_wait;
use crate::support::{CommandOutput, PROGRAM, Sandbox, find_clang, generate_cmake_lists, require_tools, skip_test};
use rustix::process::Signal;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

const SEED: u64 = 1;
const OPTIMIZE: &str = "optimize parts -j1 --gpu=gfx90a --time-limit=1h --candidate=../candidate.patch --apply";
const RECORD: &str = "record --output=- -- sh build.sh";
const CANDIDATE_STATUS: &str = " M a.cpp\n M slow.h\n";

/// Returns the element `index` of a fixed pseudo-random sequence, below `limit`.
fn draw_number(index: usize, limit: u64) -> u64 {
    xxhash_rust::xxh3::xxh3_64_with_seed(&index.to_le_bytes(), SEED) % limit
}

/// Returns a committed project of one unit, beside a faster candidate that edits two files.
fn create_project() -> Option<Sandbox> {
    let (project, clang) = (Sandbox::new(), find_clang()?);
    crate::support::use_compiler(&project, clang);
    // The command leaves one page free, which holds only one of the new files.
    set_test_command(
        &project,
        "[ -z \"$FILLER\" ] || { cat /dev/zero >\"$FILLER\" 2>&-; truncate -s -4096 \"$FILLER\"; }",
    );
    write_slow_sources(&project, "", &["a"]);
    let header = project.read_file("slow.h").replace("30000", "90000");
    let script = format!("for name in a b c; do echo $name >&2; {clang} -c fast.cpp -o ../$name.o; done\n");
    project.write_file("slow.h", &header).write_file("fast.cpp", "int fast;\n").write_file("build.sh", script);
    project.write_file("CMakeLists.txt", generate_cmake_lists("add_library(parts OBJECT a.cpp)")).commit_all("Start");
    project.write_file("slow.h", header.replace("90000", "10"));
    project.write_file("a.cpp", project.read_file("a.cpp") + "// Edited.\n");
    project.write_file("../candidate.patch", project.run_tool("git", &["diff"]));
    project.run_tool("git", &["checkout", "."]);
    Some(project)
}

#[test]
fn run_after_a_signal_at_a_random_step_succeeds() {
    let Some(project) = create_project() else { return };
    let read_status = || project.run_tool("git", &["status", "--porcelain"]);
    // Each command has this many steps that print a line, and that slower work follows.
    for (arguments, line_count, expected_status) in [(RECORD, 3, ""), (OPTIMIZE, 6, CANDIDATE_STATUS)] {
        let arguments = Vec::from_iter(arguments.split(' '));
        for (index, signal) in [Signal::KILL, Signal::INT, Signal::KILL, Signal::INT].into_iter().enumerate() {
            let mut command = project.create_command(PROGRAM);
            let mut child = command.args(&arguments).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
            let mut lines = BufReader::new(child.stderr.take().unwrap()).lines();
            let line = lines.nth(draw_number(index, line_count) as usize);
            let exit_code = send_signal_and_wait(child, signal);
            assert!(matches!(exit_code, None | Some(0 | 130)), "{signal:?} after {line:?}: {exit_code:?}");
            // On a loaded machine, the run can end before the signal arrives.
            assert!(["", expected_status].contains(&&*read_status()), "{signal:?} after {line:?}");
            project.run_tool("git", &["checkout", "."]);
        }
        project.run_cli(&arguments).assert_success();
        assert_eq!(read_status(), expected_status);
    }
}

/// Runs in a mount namespace, with the project, the cache and the temporary directory on one small file system. Its
/// arguments are the amounts of free space, in KiB.
const FULL_DISK_SCRIPT: &str = r#"
cd .. && mkdir disk && mount -t tmpfs -o size=16m tmpfs disk && cp -R project candidate.patch disk
export XDG_CACHE_HOME=$PWD/disk/cache TMPDIR=$PWD/disk
log=$PWD/log
cd disk/project
expect_full_disk() {
    if "$PROGRAM" $1 >/dev/null 2>"$log"; then exit 1; fi
    rm ../filler
    cat "$log" >&2
    grep -qE 'No space left on device|the disk is full' "$log"
    test -z "$(git status --porcelain)"
}
for free_kib; do
    for arguments in "$OPTIMIZE" "$RECORD"; do
        rm -rf .ck-build-analysis ../cache
        cat /dev/zero >../filler || truncate -s -"$free_kib"K ../filler
        expect_full_disk "$arguments"
    done
done
"$PROGRAM" $RECORD >/dev/null
FILLER=$TMPDIR/filler expect_full_disk "$OPTIMIZE"
grep -q 'the patch was not applied' "$log"
"$PROGRAM" $OPTIMIZE >/dev/null
git status --porcelain"#;

#[test]
fn full_disk_is_named_and_apply_changes_no_file() {
    let Some(project) = create_project().filter(|_| require_tools(&["unshare"])) else { return };
    let create_command = || {
        let mut command = project.create_command("unshare");
        command.args(["--map-root-user", "--mount"]);
        command
    };
    if CommandOutput::from_command(create_command().arg("true")).exit_code != 0 {
        return skip_test("a mount namespace");
    }
    let mut command = create_command();
    command.args(["sh", "-exc", FULL_DISK_SCRIPT, "sh"]).args((0..4).map(|index| draw_number(index, 300).to_string()));
    command.envs([("PROGRAM", PROGRAM), ("OPTIMIZE", OPTIMIZE), ("RECORD", RECORD)]);
    assert_eq!(CommandOutput::from_command(&mut command).assert_success().stdout, CANDIDATE_STATUS);
}
