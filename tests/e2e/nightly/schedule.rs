//! Generated schedules, output by each scheduler's linter. Mock scripts replace `systemctl` and `crontab`.

use crate::support::{CommandOutput, PROGRAM, Sandbox, list_installed_programs, require_tools};

const NAME_WITH_METACHARACTERS: &str = "it's 100% \"a\" $HOME é";

fn create_project() -> Sandbox {
    let sandbox = Sandbox::with_name(NAME_WITH_METACHARACTERS);
    sandbox.write_file("ck-build-analysis.toml", "[nightly]\ntargets = ['app']\n").commit_all("Start");
    for (name, script) in [
        ("systemctl", r#"echo "$@" >>"$HOME/calls""#),
        (
            "crontab",
            r#"if [ "$1" = - ]; then cat >"$HOME/crontab"; elif ! cat "$HOME/crontab"; then echo "$LISTING_ERROR" >&2; exit 1; fi"#,
        ),
    ] {
        crate::support::write_script(&sandbox, &format!("bin/{name}"), script);
    }
    sandbox.write_file("home/calls", "");
    sandbox
}

fn run_schedule_command(sandbox: &Sandbox, arguments: &[&str], listing_error: &str) -> CommandOutput {
    let mut command = sandbox.create_command(PROGRAM);
    command.env_clear().env("PATH", format!("{}:/usr/bin:/bin", sandbox.get_path("bin").display()));
    command.env("HOME", sandbox.get_path("home"));
    command.env("LISTING_ERROR", listing_error).env("GPU_TARGET", "gfx90a;gfx942").env("CK_TOKEN", "secret");
    CommandOutput::from_command(command.args(["nightly", "schedule", "--at", "3:05"]).args(arguments))
}

fn generate_schedule(sandbox: &Sandbox, arguments: &[&str]) -> String {
    let text = run_schedule_command(sandbox, arguments, "no crontab for you").assert_success().stdout;
    assert!(!text.contains("secret"));
    text
}

#[test]
fn the_timer_is_installed_and_valid() {
    let sandbox = create_project();
    assert!(generate_schedule(&sandbox, &["systemd"]).contains("OnCalendar=*-*-* 03:05:00"));
    generate_schedule(&sandbox, &["systemd", "--install"]);
    assert!(sandbox.read_file("home/calls").contains("--user enable --now ck-build-analysis-"));
    let files = sandbox.get_path("home/.config/systemd/user").read_dir().unwrap();
    let units: Vec<_> = files.map(|file| file.unwrap().path()).collect();
    assert_eq!(units.len(), 2);
    if require_tools(&["systemd-analyze"]) {
        let output = CommandOutput::from_command(
            sandbox.create_command("systemd-analyze").args(["verify", "--man=no"]).args(units),
        )
        .assert_success();
        assert!(!output.stderr.contains("ck-build-analysis-"), "{}", output.stderr);
    }
}

#[test]
fn the_cron_line_replaces_only_itself_and_runs() {
    let sandbox = create_project();
    run_schedule_command(&sandbox, &["cron", "--install"], "permission denied").assert_exit_code(1);
    assert!(!sandbox.get_path("home/crontab").exists());
    generate_schedule(&sandbox, &["cron", "--install"]);
    sandbox.write_file("home/crontab", sandbox.read_file("home/crontab") + "0 0 * * * backup\n");
    generate_schedule(&sandbox, &["cron", "--install", "--", "--ref", "nowhere"]);
    let crontab = sandbox.read_file("home/crontab");
    let (existing_line, installed_line) = crontab.split_once('\n').unwrap();
    assert_eq!((existing_line, installed_line.lines().count()), ("0 0 * * * backup", 1));
    let command = installed_line.strip_prefix("5 3 * * * ").unwrap();
    assert!(!command.replace("\\%", "").contains('%'));
    CommandOutput::from_command(
        sandbox.create_command("/bin/sh").current_dir("/").env_clear().args(["-c", &command.replace("\\%", "%")]),
    )
    .assert_exit_code(1);
    assert!(sandbox.read_file(".ck-build-analysis/history/last-run.log").contains("`nowhere` is not a commit"));
}

#[test]
fn the_workflows_pass_actionlint() {
    let sandbox = create_project();
    for kind in ["github", "pull-request"] {
        let workflow = generate_schedule(&sandbox, &[kind]);
        assert!(workflow.contains(PROGRAM) && workflow.contains(r#"GPU_TARGET: "gfx90a;gfx942""#), "{workflow}");
        assert!(serde_saphyr::from_str::<serde_json::Value>(&workflow).unwrap()["jobs"].is_object());
        sandbox.write_file(&format!(".github/workflows/{kind}.yml"), workflow);
    }
    for linter in list_installed_programs(&["actionlint"]) {
        // The note on `$HOME` in single quotes refers to the sandbox directory's name.
        sandbox.run_tool(linter, &["-ignore", "SC2016"]);
    }
    assert!(generate_schedule(&sandbox, &["jenkins"]).contains("cron('5 3 * * *')"));
    run_schedule_command(&sandbox, &["jenkins", "--install"], "").assert_exit_code(2);
}

#[test]
fn a_command_that_would_fail_is_not_scheduled() {
    let sandbox = create_project();
    run_schedule_command(&sandbox, &["cron", "--", "--hots"], "").assert_exit_code(2).assert_stderr_contains("--hots");
    sandbox.write_file("ck-build-analysis.toml", "[nightly]\ntargets = ['app', 'other']\n");
    run_schedule_command(&sandbox, &["pull-request"], "").assert_exit_code(2).assert_stderr_contains("one target");
    assert!(generate_schedule(&sandbox, &["pull-request", "--", "other", "--host"]).contains(" run other --host "));
    sandbox.write_file("ck-build-analysis.toml", "");
    run_schedule_command(&sandbox, &["cron", "--", "--host"], "")
        .assert_exit_code(2)
        .assert_stderr_contains("no target");
}

#[test]
fn build_variables_are_kept_and_credentials_are_not() {
    let sandbox = create_project();
    sandbox
        .write_file("CMakeLists.txt", "set(a $ENV{VENDOR_SDK} $ENV{VENDOR_TOKEN})")
        .write_file("fmt/fmt-config.cmake", "");
    sandbox.commit_all("Read the environment");
    let kept_names = "DOCKER_TLS_VERIFY DOCKER_CONFIG HSA_OVERRIDE_GFX_VERSION LDFLAGS HIPHOSTCXX CPATH \
                      NVCC_APPEND_FLAGS HIPCC_COMPILE_FLAGS_APPEND XDG_CACHE_HOME Boost_ROOT fmt_DIR VENDOR_SDK";
    let value = sandbox.get_path("fmt").to_str().unwrap().to_owned();
    let credentials = [
        ("DOCKER_AUTH_CONFIG", "hunter2"),
        ("VENDOR_TOKEN", "hunter2"),
        ("CMAKE_API_KEY", "hunter2"),
        ("https_proxy", "http://user:hunter2@proxy.invalid"),
    ];
    let run_schedule = |arguments: &[&str]| {
        let mut command = sandbox.create_command(PROGRAM);
        command.env_clear().env("PATH", format!("{}:/usr/bin:/bin", sandbox.get_path("bin").display()));
        command.env("HOME", sandbox.get_path("home")).env("LISTING_ERROR", "no crontab").env("UNRELATED_DIR", &value);
        command.envs(kept_names.split(' ').map(|name| (name, &value))).envs(credentials);
        CommandOutput::from_command(command.args(["nightly", "schedule"]).args(arguments))
    };
    let assert_variables = |text: &str| {
        kept_names.split(' ').for_each(|name| assert!(text.contains(name), "{name} is missing from {text}"));
        assert!(!text.contains("hunter2") && !text.contains("UNRELATED_DIR"), "{text}");
    };
    for scheduler in ["systemd", "cron", "github", "jenkins", "pull-request"] {
        let output =
            run_schedule(&[scheduler]).assert_success().assert_stderr_contains("https_proxy contains a credential");
        assert_variables(&output.stdout);
        assert!(!output.stderr.contains("hunter2"));
    }
    run_schedule(&["cron", "--", "-DAPI_TOKEN=hunter2"]).assert_exit_code(2).assert_stderr_contains("argument 1");

    // The command is now too long for a crontab line.
    run_schedule(&["cron", "--install"]).assert_success();
    let script = sandbox.get_path("home/.config/ck-build-analysis").read_dir().unwrap().next().unwrap().unwrap();
    assert_variables(&std::fs::read_to_string(script.path()).unwrap());
    let crontab = sandbox.read_file("home/crontab");
    assert!(crontab.len() < 1000 && crontab.contains(script.file_name().to_str().unwrap()), "{crontab}");
}
