//! Puts the commit into `--version`, when it is known.

use std::path::Path;
use std::process::Command;

fn run_git(args: &[&str]) -> Option<String> {
    let output = Command::new("git").args(args).output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8(output.stdout).ok()?.trim().to_owned())
}

fn main() {
    println!("cargo::rerun-if-changed=packaging/commit");
    // Sources unpacked inside another checkout must not take its commit.
    let commit = if Path::new(".git").exists() {
        if let Some(moves) = run_git(&["rev-parse", "--git-path", "logs/HEAD"]).filter(|path| Path::new(path).exists())
        {
            println!("cargo::rerun-if-changed={moves}");
        }
        run_git(&["rev-parse", "--short=10", "HEAD"])
    } else {
        // `git archive` fills this file in.
        std::fs::read_to_string("packaging/commit").ok().filter(|text| !text.starts_with('$'))
    };
    let commit = commit.map(|commit| format!(" ({commit:.10})")).unwrap_or_default();
    println!("cargo::rustc-env=FULL_VERSION={}{commit}", env!("CARGO_PKG_VERSION"));
}
