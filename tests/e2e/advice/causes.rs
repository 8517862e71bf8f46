//! The causes that `compare` names, and their agreement with `why`.

use super::{Instantiation, MS, create_instantiation, write_instantiations};
use crate::support::{CommandOutput, PROGRAM, Sandbox};
use serde_json::{Value, json};

const CODE_SETTINGS: &str = "[code]\nlibrary_namespaces = ['lib']\nwrappers = ['lib::static_for*', 'lib::applier']\n";

/// Saves the traces of both sides as `before.ckprofile` and `after.ckprofile`.
fn save_profiles(before: &[Instantiation], after: &[Instantiation]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write_file("ck-build-analysis.toml", CODE_SETTINGS);
    for (side, roots) in [("before", before), ("after", after)] {
        write_instantiations(&sandbox, &format!("{side}/a.cpp.json"), roots);
        sandbox.run_cli(&["analyze", side, "--granularity=1", "--save", &format!("{side}.ckprofile")]).assert_success();
    }
    sandbox
}

fn compare_profiles(sandbox: &Sandbox) -> Value {
    sandbox.run_cli(&["compare", "before.ckprofile", "after.ckprofile", "--json=-"]).assert_success().parse_json()
}

fn get_names(rows: &Value) -> Vec<&str> {
    rows.as_array().unwrap().iter().map(|row| row["name"].as_str().unwrap()).collect()
}

#[track_caller]
fn find_cause<'a>(comparison: &'a Value, name: &str) -> &'a Value {
    let causes = &comparison["causes"];
    let cause = causes.as_array().unwrap().iter().find(|cause| cause["name"] == name);
    cause.unwrap_or_else(|| panic!("{name} is not among the causes {:?}", get_names(causes)))
}

#[track_caller]
fn assert_change_ms(cause: &Value, expected_ms: f64) {
    let actual_ms = cause["change_us"].as_f64().unwrap() / MS as f64;
    assert!((actual_ms / expected_ms - 1.0).abs() < 0.02, "expected {expected_ms} ms in {cause}");
}

fn create_sequences(tag: &str, count: u64) -> impl Iterator<Item = Instantiation> {
    (0..count).map(move |index| create_instantiation(format!("lib::Sequence<{tag}, {index}>"), 10, []))
}

/// `app::Transfer` and `app::Store` call `lib::Curve` 3 times and once. `app::Gemm` never does, but is the main user
/// of the loop and the sequences that the old `lib::Curve` also used.
fn create_curve_users(is_rewritten: bool) -> Vec<Instantiation> {
    let create_curve = |index: u64| {
        let tag = index.to_string();
        let scan = create_instantiation(format!("lib::scan<{index}>"), 20, create_sequences(&tag, 5));
        let old_body = create_instantiation(format!("lib::static_for<{index}>"), 5, [scan]);
        create_instantiation(format!("lib::Curve<{index}>::get_index"), 2, (!is_rewritten).then_some(old_body))
    };
    let create_loop = |index| create_instantiation(format!("lib::static_for<{index}>"), 1, create_sequences("9", 3));
    vec![
        create_instantiation("app::Gemm<1>", 5, (10..20).map(create_loop)),
        create_instantiation("app::Transfer<1>", 5, (0..3).map(create_curve)),
        create_instantiation("app::Store<1>", 5, [create_curve(3)]),
    ]
}

#[test]
fn the_edited_library_family_ranks_first_and_its_callers_match_the_why_command() {
    let sandbox = save_profiles(&create_curve_users(false), &create_curve_users(true));
    let comparison = compare_profiles(&sandbox);
    let curve = &comparison["causes"][0];
    assert_eq!([&curve["name"], &curve["by"]], ["lib::Curve", "app::Transfer"]);
    assert_change_ms(curve, -4.0 * (5.0 + 20.0 + 5.0 * 10.0));
    assert_eq!(get_names(&curve["through"]), ["lib::Sequence", "lib::scan", "lib::static_for"]);
    let why = sandbox.run_cli(&["why", "lib::Curve", "before.ckprofile", "--json=-"]).assert_success().parse_json();
    assert_eq!(get_names(&curve["callers"]), get_names(&why["own_code"]));
    assert!(!get_names(&comparison["causes"]).contains(&"app::Gemm"));

    let scan = find_cause(&comparison, "lib::scan");
    assert_eq!([&scan["presence"], &scan["included_in"]], ["removed", "lib::Curve"]);
    assert_eq!(find_cause(&comparison, "lib::Sequence")["counts"], json!([50, 30]));
}

#[test]
fn results_do_not_depend_on_the_working_directory() {
    let sandbox = save_profiles(&create_curve_users(false), &create_curve_users(true));
    let [before, after] = ["before", "after"].map(|side| format!("{}/{side}.ckprofile", sandbox.root.display()));
    let (no_project, other_project) = (Sandbox::new(), Sandbox::new());
    other_project.write_file("ck-build-analysis.toml", "project = 'ck'\n[code]\nhidden_prefix = 'lib::'\n");
    for arguments in [["compare", &before, &after], ["why", "lib::Sequence", &before], ["analyze", &before, "--top=3"]]
    {
        let run_in_directory = |directory: &Sandbox| {
            CommandOutput::from_command(directory.create_command(PROGRAM).args(arguments).arg("--json=-"))
                .assert_success()
                .parse_json()
        };
        let expected = run_in_directory(&sandbox);
        assert_eq!(run_in_directory(&no_project), expected, "{arguments:?}");
        assert_eq!(run_in_directory(&other_project), expected, "{arguments:?}");
    }
    let why = no_project
        .run_cli(&["why", "lib::Sequence", &after, "--project=generic", "--json=-"])
        .assert_success()
        .parse_json();
    assert_eq!(get_names(&why["own_code"]), ["app::Gemm"]);
    let why = no_project
        .run_cli(&["why", "lib::Sequence", &before, "--project=generic", "--json=-"])
        .assert_success()
        .parse_json();
    assert_eq!(get_names(&why["own_code"]), ["app::Gemm", "lib::scan"]);
}

#[test]
fn project_code_that_calls_a_library_more_often_is_first() {
    let create_roots = |conv_sort_count: u64| {
        let create_sort = |index: u64| {
            create_instantiation(
                format!("lib::sort<{index}>"),
                5,
                create_sequences(&index.to_string(), 2).collect::<Vec<_>>(),
            )
        };
        [
            create_instantiation("app::Gemm<1>", 5, (100..130).map(create_sort)),
            create_instantiation("app::Conv<1>", 5, (0..conv_sort_count).map(create_sort)),
        ]
    };
    let comparison = compare_profiles(&save_profiles(&create_roots(2), &create_roots(12)));
    assert_eq!(comparison["causes"][0]["name"], "app::Conv");
    assert_change_ms(&comparison["causes"][0], 10.0 * 25.0);
    let sort = find_cause(&comparison, "lib::sort");
    assert_eq!([&sort["by"], &sort["included_in"]], ["app::Conv", "app::Conv"]);
}

#[test]
fn no_cause_exceeds_the_change_of_its_unit() {
    let create_roots = |name: &str, count: u64| -> Vec<_> {
        (0..count).map(|index| create_instantiation(format!("app::{name}<{index}>"), 10, [])).collect()
    };
    let comparison = compare_profiles(&save_profiles(&create_roots("Old", 50), &create_roots("New", 30)));
    assert_eq!(get_names(&comparison["causes"]), ["app::Old", "app::New"]);
    assert_change_ms(&comparison["causes"][0], -200.0);
    assert_change_ms(&comparison["causes"][1], 200.0);
}

const RECURSIVE_LOOP: &str = "
template <int... Is> struct Sequence {};
template <class A, class B> struct merge;
template <int... A, int... B> struct merge<Sequence<A...>, Sequence<B...>> { using type = Sequence<A..., B...>; };
template <int Begin, int End> struct generate : merge<Sequence<Begin>, typename generate<Begin + 1, End>::type> {};
template <int End> struct generate<End, End> { using type = Sequence<>; };
template <class> struct static_for_impl { template <class F> void operator()(F) const {} };
template <int I, int... Is> struct static_for_impl<Sequence<I, Is...>> {
    template <class F> void operator()(F f) const { f(I); static_for_impl<Sequence<Is...>>{}(f); }
};
template <int N> struct static_for {
    template <class F> void operator()(F f) const { static_for_impl<typename generate<0, N>::type>{}(f); }
};";

const FLAT_LOOP: &str = "
template <class T, T... Is> struct applier { template <class F> void operator()(F f) const { (f(Is), ...); } };
template <int N> struct static_for : __make_integer_seq<applier, int, N> {};";

/// A recursive `static_for` is replaced by a pack expansion in a base class, as Composable Kernel did.
#[test]
fn a_replaced_loop_implementation_names_its_old_and_new_helpers() {
    let Some(clang) = crate::support::find_clang() else { return };
    let sandbox = Sandbox::new();
    let create_kernel = |index: u64| {
        format!(
            "template <class T> void kernel{index}(T& sum) {{ lib::static_for<{}>{{}}([&](int i) {{ sum += i; }}); }}\n\
             void run{index}(int& sum) {{ kernel{index}(sum); }}\n",
            40 + index
        )
    };
    let kernels: String = (0..12).map(create_kernel).collect();
    for (side, library) in [("before", RECURSIVE_LOOP), ("after", FLAT_LOOP)] {
        let (source, object) = (format!("{side}/a.cpp"), format!("{side}/a.o"));
        sandbox.write_file(&source, format!("namespace lib {{{library}\n}}\n{kernels}"));
        sandbox.run_tool(
            clang,
            &["-std=c++17", "-ftime-trace", "-ftime-trace-granularity=1", "-c", &source, "-o", &object],
        );
    }
    // The default `wrappers` setting matches `static_for` and `static_for_impl`, but not `applier`.
    for settings in [CODE_SETTINGS, ""] {
        sandbox.write_file("ck-build-analysis.toml", settings);
        let comparison = sandbox
            .run_cli(&["compare", "before", "after", "--granularity=1", "--json=-"])
            .assert_success()
            .parse_json();
        for (name, presence) in [("static_for_impl", "removed"), ("generate", "removed"), ("applier", "added")] {
            assert_eq!(find_cause(&comparison, &format!("lib::{name}"))["presence"], presence);
        }
        let causes = comparison["causes"].as_array().unwrap();
        let first_family = causes.iter().find(|cause| cause["kind"] == "template").unwrap();
        assert!(first_family["name"].as_str().unwrap().starts_with("lib::"), "{first_family}");
        assert!(settings.is_empty() || first_family["name"] == "lib::static_for", "{first_family}");
    }
}
