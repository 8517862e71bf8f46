//! Compiles `src/main.rs` to a static executable, which the library embeds. The program has no dependencies, so
//! `rustc` and the target's standard library are sufficient.

use std::process::{Command, Output};

fn compile_program(is_static: bool) -> Output {
    let get_variable = |name: &str| std::env::var(name).unwrap_or_else(|_| panic!("Cargo sets {name}"));
    let mut rustc = Command::new(get_variable("RUSTC"));
    rustc.args(["src/main.rs", "--edition=2024", "--crate-name=supervisor", "--target", &get_variable("TARGET")]);
    rustc.args(["-Copt-level=s", "-Cpanic=abort", "-Cstrip=symbols", "-Ccodegen-units=1", "-Crelocation-model=static"]);
    rustc.args(is_static.then_some("-Ctarget-feature=+crt-static"));
    rustc.args(std::env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc.arg("-o").arg(get_variable("OUT_DIR") + "/supervisor").output().expect("rustc starts")
}

fn main() {
    println!("cargo::rerun-if-changed=src");
    if compile_program(true).status.success() {
        return;
    }
    let output = compile_program(false);
    assert!(output.status.success(), "cannot compile the supervisor:\n{}", String::from_utf8_lossy(&output.stderr));
    println!(
        "cargo::warning=the static C library (Fedora: glibc-static) is missing, so `record` works only in containers \
         whose C library is compatible with this machine's"
    );
}
