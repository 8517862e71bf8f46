//! Advice on the before and after targets in `examples/advice`, built with real compilers.

use super::run_advise;
use crate::support::{Sandbox, find_clang, require_tools};
use serde_json::Value;

struct Examples {
    sandbox: Sandbox,
    flags: Vec<String>,
}

impl Examples {
    fn new(extra_flags: &[&str]) -> Option<Self> {
        let compiler = format!("-DCMAKE_CXX_COMPILER={}", find_clang()?);
        let sandbox = Sandbox::new();
        sandbox.run_tool("cp", &["-R", concat!(env!("CARGO_MANIFEST_DIR"), "/examples/advice/."), "."]);
        let flags =
            ["--host", "-j2", &compiler].into_iter().chain(extra_flags.iter().copied()).map(String::from).collect();
        Some(Self { sandbox, flags })
    }

    fn append_flags<'a>(&'a self, arguments: &[&'a str]) -> Vec<&'a str> {
        arguments.iter().copied().chain(self.flags.iter().map(String::as_str)).collect()
    }

    fn build_and_advise(&self, pair: &str, side: &str) -> Vec<Value> {
        self.sandbox.run_cli(&self.append_flags(&["run", &format!("{pair}-{side}")])).assert_success();
        run_advise(
            &self.sandbox,
            ["-O2", "-nvcc", "-templates"].iter().fold(pair, |name, suffix| name.trim_end_matches(suffix)),
            &[],
        )
    }

    /// Asserts that `PAIR-after` gets no advice, and returns the first item for `PAIR-before`.
    fn assert_advice_only_before_fix(&self, pair: &str) -> Value {
        assert_eq!(self.build_and_advise(pair, "after"), [] as [Value; 0]);
        self.build_and_advise(pair, "before")
            .into_iter()
            .next()
            .unwrap_or_else(|| panic!("{pair}-before got no advice"))
    }
}

#[test]
fn template_advice_is_given_only_before_the_fix() {
    let Some(examples) = Examples::new(&[]) else { return };
    assert_eq!(examples.assert_advice_only_before_fix("recursive-template")["subject"], "Sort");
    assert_eq!(examples.assert_advice_only_before_fix("lambda-per-call-site")["subject"], "generate");
    super::apply_snippet(&examples.sandbox, &examples.assert_advice_only_before_fix("extern-template"));
    for file in ["median.hpp", "median.cpp"] {
        let [edited, expected] =
            ["before", "after"].map(|side| examples.sandbox.read_file(&format!("extern-template/{side}/{file}")));
        assert_eq!(edited, expected);
    }
}

#[test]
fn advice_at_o2_includes_code_generation() {
    let Some(examples) = Examples::new(&[]) else { return };
    for (pair, subject) in [("recursive-template-O2", "add_taps"), ("lambda-per-call-site-O2", "std::sort")] {
        let item = examples.assert_advice_only_before_fix(pair);
        assert_eq!(item["subject"], subject);
        assert!(item["evidence"].to_string().contains("Code generation for these instantiations"), "{item}");
    }
}

#[test]
fn advice_under_nvcc_includes_untraced_tools() {
    let Some(examples) = Examples::new(&["-DWITH_CUDA=ON", "--gpu=80"]).filter(|_| require_tools(&["nvcc"])) else {
        return;
    };
    for pair in ["recursive-template-nvcc", "remove-include-nvcc"] {
        let item = examples.assert_advice_only_before_fix(pair);
        assert!(item["evidence"].to_string().contains("other tools"), "{item}");
    }
}

#[test]
fn include_backend_and_split_advice_is_given_only_before_the_fix() {
    let Some(examples) = Examples::new(&[]) else { return };
    let include = examples.assert_advice_only_before_fix("remove-include");
    assert!(include["subject"].as_str().unwrap().ends_with("/regex") && include["upper_bound"] == false, "{include}");
    let function = examples.assert_advice_only_before_fix("backend-function");
    assert_eq!([&function["subject"], &function["location"]], ["mix", "backend-function/before/mix.cpp:1"]);
    let unrolled = examples.assert_advice_only_before_fix("backend-function-templates");
    assert!(unrolled["evidence"].to_string().contains("If templates unroll its loops"), "{unrolled}");
    assert_eq!(examples.assert_advice_only_before_fix("split-unit")["subject"], "split-unit/before/instances.cpp");
}

#[test]
fn architecture_advice_is_given_only_before_the_fix() {
    let Some(examples) = Examples::new(&["-DWITH_CUDA=ON", "--gpu=80;90"]).filter(|_| require_tools(&["nvcc"])) else {
        return;
    };
    assert_eq!(examples.assert_advice_only_before_fix("parallel-architectures")["subject"], "--threads=2");
    assert!(examples.assert_advice_only_before_fix("fewer-architectures")["saving_us"].as_u64() > Some(0));
}

#[test]
fn verify_measures_a_precompiled_header_and_edits_nothing() {
    let Some(examples) = Examples::new(&[]) else { return };
    let (kind, sandbox) = ("precompiled-header", &examples.sandbox);
    assert_eq!(examples.assert_advice_only_before_fix(kind)["subject"], "precompiled-header-before");
    sandbox.commit_all("Add the examples");
    let last_profile = std::fs::read(sandbox.get_path(".ck-build-analysis/last.ckprofile")).unwrap();
    let verified = &run_advise(sandbox, kind, &examples.append_flags(&["--verify"]))[0]["verified"];
    assert_eq!(verified["outcome"], "measured", "{verified}");
    // The precompiled header is compiled as an additional unit.
    assert_eq!((&verified["before"]["units"], &verified["after"]["units"]), (&5.into(), &6.into()));
    assert_eq!(sandbox.run_tool("git", &["status", "--porcelain"]), "");
    assert!(std::fs::read(sandbox.get_path(".ck-build-analysis/last.ckprofile")).unwrap() == last_profile);
}

#[test]
fn verify_reports_a_change_that_the_project_overrides() {
    let Some(examples) = Examples::new(&["-DWITH_CUDA=ON"]).filter(|_| require_tools(&["nvcc"])) else { return };
    let (kind, sandbox) = ("fewer-architectures", &examples.sandbox);
    let override_command = "set_target_properties(fewer-architectures-before PROPERTIES CUDA_ARCHITECTURES \"80;90\")";
    sandbox.write_file("CMakeLists.txt", sandbox.read_file("CMakeLists.txt") + override_command);
    assert_eq!(examples.build_and_advise(kind, "before").len(), 1);
    assert_eq!(
        run_advise(sandbox, kind, &examples.append_flags(&["--verify"]))[0]["verified"]["outcome"],
        "overridden"
    );
}
