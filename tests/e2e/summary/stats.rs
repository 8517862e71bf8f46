//! The tables and CSV files of `stats`.

use super::*;
use crate::support::create_clang_trace;

fn create_sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    let instances =
        [(0, 100), (200, 200), (500, 600)].map(|(index, us)| create_span("InstantiateClass", "A<int>", index, us));
    let others = [create_span("ParseClass", "A<int>", 1200, 100), create_span("Source", "/x/a.h", 1400, 100)];
    sandbox.write_file("t/a.json", create_clang_trace(2900, instances.into_iter().chain(others)));
    sandbox
}

fn extract_titles(text: &str) -> Vec<&str> {
    text.lines().filter_map(|line| line.trim().strip_prefix("CK-BUILD-ANALYSIS ")).collect()
}

/// Returns the cells of each data row in `text`, joined by spaces.
fn extract_rows(text: &str) -> Vec<String> {
    let rows = text.lines().filter(|line| line.contains("| ") && !line.contains("STDDEV"));
    rows.map(|line| line.split('|').map(str::trim).collect::<Vec<_>>().join(" ").trim().to_owned()).collect()
}

#[test]
fn prints_one_table_of_all_domains() {
    // The standard deviation of 100, 200 and 600 is √70000.
    let expected = "
    CK-BUILD-ANALYSIS SUMMARY:
    Inclusive times: nested time repeats, so the sum is not wall time (see --self).

    |                   NAME                   |    DOMAIN    |      CALLS      | DURATION (nsec) | AVERAGE (nsec)  | PERCENT (INC) |   MIN (nsec)    |   MAX (nsec)    |     STDDEV      |
    |------------------------------------------|--------------|-----------------|-----------------|-----------------|---------------|-----------------|-----------------|-----------------|
    | ExecuteCompiler                          | OTHER        |               1 |         2900000 |       2.900e+06 |     72.500000 |         2900000 |         2900000 |       0.000e+00 |
    | A<int>                                   | INSTANTIATE  |               3 |          900000 |       3.000e+05 |     22.500000 |          100000 |          600000 |       2.646e+05 |
    | /x/a.h                                   | INCLUDE      |               1 |          100000 |       1.000e+05 |      2.500000 |          100000 |          100000 |       0.000e+00 |
    | A<int>                                   | PARSE        |               1 |          100000 |       1.000e+05 |      2.500000 |          100000 |          100000 |       0.000e+00 |

";
    let sandbox = create_sandbox();
    assert_eq!(run_command_line(&sandbox, "stats t").assert_success().stdout, expected);
    assert_eq!(
        run_command_line(&sandbox, "stats t t/a.json -S --summary-output-file stderr").assert_success().stderr,
        expected
    );
    assert_eq!(run_command_line(&sandbox, "stats t --summary-output-file s.txt").assert_success().stdout, "");
    assert_eq!(sandbox.read_file("s.txt"), expected.replace("\n    ", "\n"));
    assert_eq!(
        extract_rows(&run_command_line(&sandbox, "stats t --top 3").assert_success().stdout),
        extract_rows(expected)[..3]
    );
}

#[test]
fn tables_are_ordered_and_have_separate_percentages() {
    let sandbox = create_sandbox();
    let output = run_command_line(&sandbox, "stats t -S --summary-groups 'PARSE|INSTANTIATE|LINK' INCL -D")
        .assert_success()
        .assert_stderr_contains("`INCL` matches no domain");
    let expected = ["INCLUDE ", "PARSE ", "INSTANTIATE ", "OTHER ", "PARSE + INSTANTIATE ", ""];
    assert_eq!(extract_titles(&output.stdout), expected.map(|domains| format!("{domains}SUMMARY:")));
    assert!(extract_rows(&output.stdout)[4].contains(" 90.000000 "), "{output:?}");
    assert_eq!(
        extract_titles(&run_command_line(&sandbox, "stats t --summary-groups 'I.*'").assert_success().stdout),
        ["INCLUDE + INSTANTIATE SUMMARY:"]
    );
    run_command_line(&sandbox, "stats t --summary-groups '('")
        .assert_exit_code(2)
        .assert_stderr_contains("invalid regex");
    run_command_line(&sandbox, "stats t -u min").assert_exit_code(2);
    run_command_line(sandbox.write_file("none/a.json", "{}"), "stats none")
        .assert_exit_code(1)
        .assert_stderr_contains("no JSON traces found");
}

#[test]
fn units_scale_every_time() {
    let sandbox = create_sandbox();
    for (unit, expected) in [
        ("sec", "0.0009 3.000e-04 22.500000 0.0001 0.0006 2.646e-04"),
        ("msec", "0.9 3.000e-01 22.500000 0.1 0.6 2.646e-01"),
        ("usec", "900 3.000e+02 22.500000 100 600 2.646e+02"),
    ] {
        let output = run_command_line(&sandbox, &format!("stats t -u {unit}"))
            .assert_success()
            .assert_stdout_contains(&format!("MAX ({unit})"));
        assert_eq!(extract_rows(&output.stdout)[1], format!("A<int> INSTANTIATE 3 {expected}"));
    }
}

#[test]
fn long_name_widens_its_column() {
    let sandbox = create_sandbox_with_events([
        create_span(CLASS_EVENT, &"é".repeat(70_000), 0, 5),
        create_span(CLASS_EVENT, "short\u{1b}", 10, 5),
    ]);
    let text = run_command_line(&sandbox, "stats t").assert_success().stdout;
    let widths: Vec<_> = text.lines().filter(|line| line.contains('|')).map(|line| line.chars().count()).collect();
    assert_eq!(widths, [70_147; 4]);
    assert!(!text.contains('\u{1b}'));
}

#[test]
fn csv_files_have_rocprofv3s_columns_and_number_formats() {
    // The square of one hour in ns overflows 64 bits. The standard deviation of x and x + 2 is √2.
    const HOUR: u64 = 3_600_000_000;
    let sandbox = create_sandbox_with_events([
        create_span(CLASS_EVENT, "a\"b", 0, HOUR),
        create_span(CLASS_EVENT, "a\"b", HOUR, HOUR + 2),
        create_span(CLASS_EVENT, "=1", 3 * HOUR, 3_600_000),
        create_span(CLASS_EVENT, "7", 4 * HOUR, 72),
        create_span(HEADER_EVENT, "/x/a.h", 5 * HOUR, 800_400_008),
    ]);
    assert_eq!(
        run_command_line(&sandbox, "stats t --csv out -u sec")
            .assert_success()
            .assert_stderr_contains("domain_stats.csv")
            .stdout,
        ""
    );
    assert_eq!(list_files(&sandbox, "out"), ["domain_stats.csv", "include_stats.csv", "instantiate_stats.csv"]);
    let expected = r#""Name","Calls","TotalDurationNs","AverageNs","Percentage","MinNs","MaxNs","StdDev"
"a""b",2,7200000002000,3600000001000.000000,99.95,3600000000000,3600000002000,1414.213562
"'=1",1,3600000000,3600000000.000000,0.0500,3600000000,3600000000,0.00000000e+00
"7",1,72000,72000.000000,9.995e-07,72000,72000,0.00000000e+00
"#;
    assert_eq!(sandbox.read_file("out/instantiate_stats.csv"), expected);
    let domains = select_cells(
        &read_csv(sandbox.get_path("out/domain_stats.csv")),
        "Name Calls TotalDurationNs Percentage MinNs",
    );
    assert_eq!(domains, ["INSTANTIATE 4 7203600074000 90.00 72000", "INCLUDE 1 800400008000 10.00 800400008000"]);
}

#[test]
fn self_times_add_up_to_the_compile_time() {
    let sandbox = Sandbox::new();
    // clang starts a header span while the preceding declaration is still open.
    let overlapping = [create_span("ParseClass", "A", 0, 10), create_span("InstantiateClass", "B", 20, 30)];
    sandbox.write_file(
        "t/a.json",
        create_clang_trace(200, create_header_pair("/x/a.h", 8, 92).into_iter().chain(overlapping)),
    );
    sandbox.write_file(
        "t/b.json",
        create_nvcc_trace("b.cu", [create_span("cudafe++", "", 5, 40), create_span("fatbinary", "", 50, 3)]),
    );
    run_command_line(&sandbox, "stats t --self -S --csv out").assert_success().assert_stdout_contains("Self times");
    let domains = select_cells(&read_csv(sandbox.get_path("out/domain_stats.csv")), "Name TotalDurationNs");
    assert_eq!(domains, ["OTHER 105000", "INCLUDE 62000", "HOST_TOOL 43000", "INSTANTIATE 30000", "PARSE 8000"]);
}

#[test]
fn events_are_assigned_to_domains() {
    // A case is a `/`-separated chain of nested events, and the expected domain of its last event.
    let assert_domains = |is_nvcc: bool, cases: &[(&str, &str)]| {
        let events = (0..).zip(cases).flat_map(|(index, (path, _))| {
            let depth = path.matches('/').count() as u64;
            (0..).zip(path.split('/')).map(move |(level, name)| {
                create_span(name, if level == depth { path } else { "" }, index * 100 + level, 50 - 2 * level)
            })
        });
        let sandbox = Sandbox::new();
        sandbox.write_file(
            "a.json",
            if is_nvcc { create_nvcc_trace("a.cu", events) } else { create_clang_trace(9000, events) },
        );
        let rows = extract_rows(&run_command_line(&sandbox, "stats a.json").assert_success().stdout);
        for (path, domain) in cases {
            assert!(rows.iter().any(|row| row.starts_with(&format!("{path} {domain} "))), "{path}: {rows:#?}");
        }
    };
    assert_domains(
        false,
        &[
            ("ParseTemplate", "PARSE"),
            ("ParseFunctionDefinition", "PARSE"),
            ("InstantiateFunction", "INSTANTIATE"),
            ("CheckConstraintSatisfaction", "INSTANTIATE"),
            ("EvaluateAsRValue", "CONSTEXPR"),
            ("isIntegerConstantExpr", "CONSTEXPR"),
            ("CodeGen Function", "CODEGEN"),
            ("Optimizer/AAManager", "OPTIMIZE"),
            ("InstCombinePass", "OPTIMIZE"),
            ("OptFunction", "MACHINE_CODE"),
            ("CodeGenPasses/RunPass/InstCombinePass", "MACHINE_CODE"),
            ("Frontend", "OTHER"),
            ("Frontend/Unheard Of", "OTHER"),
        ],
    );
    assert_domains(
        true,
        &[
            (HEADER_EVENT, "INCLUDE"),
            ("Scanning Function Body", "PARSE"),
            (FUNCTION_EVENT, "INSTANTIATE"),
            ("Generating Function IR", "CODEGEN"),
            ("OptFunction", "OPTIMIZE"),
            ("NVVM CodeGen", "MACHINE_CODE"),
            ("Total PTXAS Time/Post processing", "MACHINE_CODE"),
            ("gcc (compiling)", "HOST_TOOL"),
            ("nvlink", "LINK"),
            ("CUDA C++ Front-End", "OTHER"),
        ],
    );
}
