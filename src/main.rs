fn main() -> std::process::ExitCode {
    ck_build_analysis::main()
}
