//! `remove-include` advice, including the edges and symbol uses that a trace does not record.

use super::{MS, create_event, create_function_span, run_advise, with_definition, write_trace};
use crate::support::Sandbox;

/// Writes the traces of two units that include `heavy.hpp` through `first.hpp`, and then include `second.hpp`.
fn write_header_traces() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write_file("first.hpp", "#include \"heavy.hpp\"\nint first();\n").write_file("heavy.hpp", "");
    for unit in ["a.cpp", "b.cpp"] {
        let create_source_span = |name, start_ms, duration_ms| {
            create_event("Source", sandbox.get_path(name).to_str().unwrap(), start_ms, duration_ms)
        };
        let spans = [
            create_source_span("shared.hpp", 2, 200),
            create_source_span("heavy.hpp", 1, 600),
            create_source_span("first.hpp", 0, 610),
            create_source_span("second.hpp", 700, 5),
        ];
        write_trace(&sandbox, unit, 1000, spans);
    }
    sandbox
}

fn find_heavy_header_saving_ms(sandbox: &Sandbox) -> Option<u64> {
    let items = run_advise(sandbox, "remove-include", &["traces"]);
    let heavy = items.iter().find(|item| item["subject"].as_str().unwrap().ends_with("heavy.hpp"))?;
    Some(heavy["saving_us"].as_u64()? / MS)
}

#[test]
fn saving_excludes_headers_that_other_directives_include() {
    let sandbox = write_header_traces();
    assert_eq!(find_heavy_header_saving_ms(&sandbox), Some(1200));
    sandbox.write_file("second.hpp", "#include \"shared.hpp\"\n// #include \"heavy.hpp\"\n");
    assert_eq!(find_heavy_header_saving_ms(&sandbox), Some(800));
    sandbox.write_file("second.hpp", "#include <heavy.hpp>\n");
    assert_eq!(find_heavy_header_saving_ms(&sandbox), None);
}

#[test]
fn header_is_retained_if_the_trace_shows_a_use_of_its_templates() {
    let sandbox = write_header_traces();
    let [heavy, first] = ["heavy.hpp", "first.hpp"].map(|name| sandbox.get_path(name).display().to_string());
    for unit in ["a.cpp", "b.cpp"] {
        let uses = [
            with_definition(create_function_span("heavy<int>", 810, 10), &heavy, 1),
            with_definition(create_function_span("first<int>", 800, 30), &first, 1),
        ];
        let headers = [create_event("Source", &heavy, 1, 600), create_event("Source", &first, 0, 610)];
        write_trace(&sandbox, unit, 1000, headers.into_iter().chain(uses));
    }
    assert_eq!(find_heavy_header_saving_ms(&sandbox), None);
}

#[test]
fn system_header_is_retained_if_its_type_is_named() {
    let sandbox = Sandbox::new();
    for unit in ["a.cpp", "b.cpp"] {
        let includer = create_event("Source", sandbox.get_path("own.hpp").to_str().unwrap(), 0, 610);
        write_trace(&sandbox, unit, 1000, [create_event("Source", "/usr/include/c++/0/string", 1, 600), includer]);
    }
    let count_items = |text| run_advise(sandbox.write_file("own.hpp", text), "remove-include", &["traces"]).len();
    assert_eq!(["#include <string>\nint name;", "#include <string>\nstd::string name;"].map(count_items), [1, 0]);
}

#[test]
fn unreadable_system_header_is_matched_by_its_file_stem() {
    let sandbox = Sandbox::new();
    for unit in ["a.cpp", "b.cpp"] {
        let includer = create_event("Source", sandbox.get_path("own.hpp").to_str().unwrap(), 0, 610);
        write_trace(&sandbox, unit, 1000, [create_event("Source", "/usr/include/absent/json.hpp", 1, 600), includer]);
    }
    let count_items = |text| run_advise(sandbox.write_file("own.hpp", text), "remove-include", &["traces"]).len();
    assert_eq!(
        ["#include <absent/json.hpp>\nint settings;", "#include <absent/json.hpp>\nabsent::json settings;"]
            .map(count_items),
        [1, 0]
    );
}

#[test]
fn used_header_is_retained_unless_forward_declarations_suffice() {
    let sandbox = write_header_traces();
    sandbox.write_file("heavy.hpp", "namespace ui { struct Widget { int id; }; int count(); }\n#define LIMIT 3\n");
    for (text, expected) in [
        ("struct Button : ui::Widget {};", None),
        ("inline int twice() { return 2 * ui::count(); }", None),
        ("#if LIMIT > 2\n#endif", None),
        ("void draw(const ui::Widget& widget);", Some(true)),
        ("struct Row { int count; int id; };  // Widget", Some(false)),
    ] {
        let text = format!("#include \"heavy.hpp\"\n{text}");
        let items = run_advise(sandbox.write_file("first.hpp", &text), "remove-include", &["traces"]);
        let heavy = items.iter().find(|item| item["subject"].as_str().unwrap().ends_with("heavy.hpp"));
        assert_eq!(
            heavy.map(|item| item["evidence"].to_string().contains("Forward declarations suffice")),
            expected,
            "{text}"
        );
    }
}

/// The compiler is the oracle: removal is advised only if the code compiles without `heavy.hpp`.
#[test]
fn header_is_retained_if_its_removal_breaks_the_build() {
    let Some(compiler) = crate::support::find_clang() else { return };
    let sandbox = write_header_traces();
    let retained_declarations =
        "struct Vec { int x; }; template <class T> struct Box { int get() const; }; void print(int);
                 template <class T> struct Traits; class Logger; Logger& logger();";
    sandbox.write_file("second.hpp", format!("#pragma once\n{retained_declarations}"));
    for (heavy, usage) in [
        ("enum Level { Debug, Info };", "return Info;"),
        ("enum { limit = 3 };", "return Vec{}.x > limit;"),
        ("#define MASK 3", "return MASK & 1;"),
        ("inline int operator+(Vec, Vec) { return 0; }", "return Vec{} + Vec{};"),
        ("constexpr int operator\"\"_kb(unsigned long long) { return 0; }", "return 4_kb;"),
        ("namespace units { int other(); }", "using namespace units; return 0;"),
        ("typedef int (*callback)(int);", "callback call = nullptr; return !call;"),
        ("struct alignas(16) Widget {};", "return sizeof(Widget);"),
        ("template <class T> int Box<T>::get() const { return 0; }", "return Box<int>{}.get();"),
        ("template <> struct Traits<Vec> { enum { size }; };", "return Traits<Vec>::size;"),
        (
            "#define VECTOR(size) using Vector##size = int[size];\nnamespace la { VECTOR(3) }",
            "return sizeof(la::Vector3);",
        ),
        ("void print(Vec);", "print(Vec{}); return 0;"),
        ("class Logger { public: int write(int); };", "Logger& log = logger(); return log.write(1);"),
    ] {
        sandbox.write_file("heavy.hpp", heavy);
        for usage in [usage, "return 0;"] {
            let first = format!("#include \"second.hpp\"\ninline int use() {{ {usage} }}\n");
            sandbox.write_file("first.hpp", format!("#include \"heavy.hpp\"\n{first}")).write_file("alone.cpp", first);
            let mut command = std::process::Command::new(compiler);
            command.args(["-fsyntax-only", "-Werror=undefined-func-template"]).arg(sandbox.get_path("alone.cpp"));
            assert_eq!(
                find_heavy_header_saving_ms(&sandbox).is_some(),
                command.output().unwrap().status.success(),
                "{heavy} {usage}"
            );
        }
    }
}

#[test]
fn standard_header_is_retained_for_aliases_literals_and_specializations() {
    for (headers, usage) in [
        // `<string>` declares the alias `ifstream`, but does not define its class.
        (&["string", "fstream"][..], "bool opens(std::string path) { return std::ifstream(path).good(); }"),
        (&["chrono"], "using namespace std::chrono_literals; auto delay = 5ms;"),
        (&["functional"], "std::function<void()> action;"),
    ] {
        let directives: String = headers.iter().map(|header| format!("#include <{header}>\n")).collect();
        let source = format!("#include \"app.h\"\nint number = id();\n{usage}\n");
        let Some(project) = super::build_six_units(&source, &[("app.h", &format!("{directives}int id();\n"))]) else {
            return;
        };
        // A narrower header may suffice, so only the result of the edit is checked.
        for item in run_advise(&project, "remove-include", &[]).iter().take(1) {
            super::apply_snippet(&project, item);
            project.run_tool(crate::support::find_clang().unwrap(), &["-fsyntax-only", "unit0.cpp"]);
        }
    }
}

#[test]
fn saving_includes_the_instantiations_of_an_unused_header() {
    let headers = [("app.h", "#pragma once\n#include \"valid.h\"\nint id();\n"), ("valid.h", super::REGEX_HEADER)];
    let Some(project) = super::build_six_units("#include \"app.h\"\nstatic int next = id();\n", &headers) else {
        return;
    };
    let report = project.run_cli(&["analyze", "--json", "-"]).assert_success().parse_json();
    let first = &report["advice"][0];
    assert!(first["subject"].as_str().unwrap().ends_with("valid.h"), "{first}");
    let header = project.run_cli(&["why", "app.h", "--json", "-"]).assert_success().parse_json();
    assert!(first["saving_us"].as_u64().unwrap() > header["total_us"].as_u64().unwrap(), "{first}");
    project
        .write_file("unit0.cpp", "#include \"app.h\"\nbool is_valid = valid(\"a\");\n")
        .run_cli(&["units"])
        .assert_success();
    super::apply_snippet(&project, &run_advise(&project, "remove-include", &[])[0]);
    assert_eq!(
        project.read_file("unit0.cpp"),
        "#include \"app.h\"\n#include \"valid.h\"\nbool is_valid = valid(\"a\");\n"
    );
}

#[test]
fn unused_outer_directive_is_preferred_to_an_inner_one() {
    let headers = [
        ("app.h", "#pragma once\n#include \"other.h\"\n#include \"unused.h\"\n"),
        ("other.h", "#pragma once\n#ifdef NEVER\nint number = shuffle();\n#endif\n"),
        ("unused.h", "#pragma once\n#include <regex>\nint shuffle();\n"),
    ];
    let Some(project) = super::build_six_units("#include \"app.h\"\n", &headers) else { return };
    let titles: Vec<_> = run_advise(&project, "remove-include", &[]).iter().map(|item| item["title"].clone()).collect();
    assert_eq!(titles, ["Stop including `unused.h` from `app.h`"]);
}
