use super::{Variant, compare_variants, list_differences};
use crate::support::list_installed_programs;
use ck_build_analysis::testing::Equivalence;

const COMPILERS: [&str; 2] = ["clang++-19", "g++"];

/// Compares the sources among `files` with one unity file of all but `main.cpp`.
fn compare_with_unity(compiler: &[&str], files: &[(&str, &str)]) -> Vec<String> {
    let sources: Vec<&str> = files.iter().map(|(path, _)| *path).filter(|path| path.ends_with(".cpp")).collect();
    let members = sources.iter().filter(|path| **path != "main.cpp");
    let unity: String = members.map(|path| format!("#include \"{path}\"\n")).collect();
    let patched = Variant { files: &[("unity.cpp", &unity)], sources: &["main.cpp", "unity.cpp"], flags: &[] };
    list_differences(&compare_variants(compiler, Variant { files, sources: &sources, flags: &[] }, patched))
}

#[test]
fn a_unity_batch_of_ordinary_code_is_equivalent() {
    let header = "#pragma once\n\
        #define JOIN(a, b) a##b\n#define NAME(n) JOIN(entry, n)\n\
        int record(const char*, int); int get_one(); int call_all(int); extern int table[];\n\
        struct Base { virtual ~Base(); virtual int get() { return 1; } };\n\
        struct Guard { Guard(); ~Guard(); };\n\
        struct Label { Label(int value) : value(value) {} int value; };\n\
        static Label unused_label(3);\n\
        template <class T> struct Counter { static int id; };\n\
        template <class T> int Counter<T>::id = record(\"id\", sizeof(T));\n\
        template <class F> int apply(F function) { static int count; return function() + ++count; }\n";
    let first = "#include \"shared.h\"\n\
        static int NAME(__COUNTER__) = record(__FILE__, __LINE__);\n\
        int table[4] = {1, 2, 3, 4};\nBase::~Base() {}\nGuard::Guard() {}\nGuard::~Guard() {}\n\
        int get_one() { return 1; }\n\
        static auto first_lambda = [] { return Counter<int>::id; };\n\
        int use_first() { return apply(first_lambda); }\n";
    let second = "#include \"shared.h\"\n\
        static int NAME(__COUNTER__) = record(__FILE__, __LINE__);\n\
        struct Derived : Base { ~Derived() override; Guard guard; };\nDerived::~Derived() {}\n\
        static auto second_lambda = [] { return Counter<int>::id + Counter<long>::id; };\n\
        namespace { struct Local : Base { int get() override { return 2; } }; }\n\
        int call_all(int index) {\n  Guard guard;\n  Base* base = index ? new Local : new Base;\n\
          try { record(\"x\", get_one()); } catch (int code) { return code; }\n\
          return get_one() + table[index] + base->get() + apply(second_lambda);\n}\n";
    let main = "#include \"shared.h\"\nint main() { return call_all(1); }\n";
    let files = [("shared.h", header), ("a.cpp", first), ("b.cpp", second), ("main.cpp", main)];
    for compiler in list_installed_programs(&["clang++-14", "clang++-19", "clang++-23", "g++"]) {
        assert_eq!(compare_with_unity(&[compiler, "-O2", "-g", "-fPIC"], &files), [""; 0], "{compiler}");
    }
}

#[test]
fn reports_every_source_that_a_unity_batch_changes() {
    let files = [
        ("state.h", "#pragma once\nstatic int counter;\n"),
        (
            "a.cpp",
            "#include \"state.h\"\n#define LIMIT 2\nstatic int pick(int) { return 1; }\nstruct Error {};\n\
                   int a() { return pick(1) + ++counter; }\n",
        ),
        ("overload.cpp", "static int pick(long) { return 2; }\nint b() { return pick(1); }\n"),
        ("macro.cpp", "#ifndef LIMIT\n#define LIMIT 5\n#endif\nint c() { return LIMIT; }\n"),
        (
            "handler.cpp",
            "int a();\nint d() { try { throw a(); } catch (int) {\n#if LIMIT == 2\nreturn 1;\n#endif\n} return 0; }\n",
        ),
        ("state.cpp", "#include \"state.h\"\nint e() { return ++counter; }\n"),
        ("same.cpp", "int f() { return 6; }\n"),
        ("plugin.cpp", "extern int count;\nstatic int plugin = ++count;\nint g() { return plugin; }\n"),
        ("plugin_user.cpp", "int g();\nint h() { return g(); }\n"),
        ("hook.cpp", "int hook() { return 1; }\n"),
        ("unlinked.cpp", "int f();\nstatic int six = f();\nint i() { return six; }\n"),
        (
            "main.cpp",
            "int count, a(), b(), c(), d(), e(), f();\n__attribute__((weak)) int hook() { return 0; }\n\
                      int main() { return a() + b() + c() + d() + e() + f() + hook(); }\n",
        ),
    ];
    let expected = [
        "handler.cpp: the definition of `d()` differs",
        "hook.cpp: app now links the archive member that overrides `hook()`",
        "macro.cpp: the definition of `c()` differs",
        "overload.cpp: the definition of `b()` differs",
        "plugin.cpp: app now links the archive member that initializes `plugin`",
        "plugin_user.cpp: app now links the archive member that initializes `plugin`",
        "state.cpp: the internal variable `counter` is merged with another unit's copy, or split",
    ];
    for compiler in list_installed_programs(&COMPILERS) {
        let mut differences = compare_with_unity(&[compiler], &files);
        // GCC passes an `int` and a `long` with the same instruction, so it first differs in the callee.
        differences.iter_mut().for_each(|line| *line = line.replace("`pick(long)`", "`b()`"));
        assert_eq!(differences, expected, "{compiler}");
    }
}

#[test]
fn an_include_can_be_removed_unless_it_has_an_effect() {
    let body = "#include \"size.h\"\nint log(const char*, int);\nint main() {\n#ifdef FAST\n  log(\"fast\", 0);\n#endif\n\
                return log(__FILE__, __LINE__) + size<int>();\n}\n";
    let primary = "#pragma once\ntemplate <class T> int size() { return 1; }\n";
    for (header, expected) in [
        ("inline int unused() { return 1; }\n", None),
        ("#define FAST\n", Some("the definition of `main` differs")),
        ("int add();\nstatic int entry = add();\n", Some("the initializer of `entry` differs or no longer runs")),
        ("int add();\ninline int entry = add();\n", Some("the initializer of `entry` differs or no longer runs")),
        (
            "__attribute__((used, section(\"list\"))) static const int entry = 1;\n",
            Some("the initializer of `entry` differs or no longer runs"),
        ),
        (
            "#include \"size.h\"\ntemplate <> inline int size<int>() { return 2; }\n",
            Some("the definition of `size<int>()` differs"),
        ),
        (
            "#include \"size.h\"\ntemplate <> int size<int>();\n",
            Some("`size<int>()` resolves to another unit's definition"),
        ),
    ] {
        let original = format!("#include \"removed.h\"\n{body}");
        let files = [("removed.h", header), ("size.h", primary), ("main.cpp", &original)];
        let baseline = Variant { files: &files, sources: &["main.cpp"], flags: &["-std=c++17"] };
        for compiler in list_installed_programs(&COMPILERS) {
            let verdict = compare_variants(&[compiler], baseline, Variant { files: &[("main.cpp", body)], ..baseline });
            let expected = Vec::from_iter(expected.map(|reason| format!("main.cpp: {reason}")));
            assert_eq!(list_differences(&verdict), expected, "{compiler}: {header}");
            assert_ne!(verdict.equivalence, Equivalence::Identical);
        }
    }
}

#[test]
fn an_explicit_instantiation_must_have_the_code_of_the_implicit_ones() {
    let header = "#ifndef STEP\n#define STEP 1\n#endif\n\
                  template <class T> struct Box { Box(); T get() { return value + STEP; } T value; };\n\
                  template <class T> Box<T>::Box() : value(2) {}\n";
    let files = [("box.h", header), ("main.cpp", "#include \"box.h\"\nint main() { return Box<int>().get(); }\n")];
    let baseline = Variant { files: &files, sources: &["main.cpp"], flags: &["-O1"] };
    let extern_header = format!("{header}extern template struct Box<int>;\n");
    for compiler in list_installed_programs(&COMPILERS) {
        for (prefix, expected) in [("", Equivalence::Equivalent), ("#define STEP 2\n", Equivalence::Different)] {
            let definition = format!("{prefix}#include \"box.h\"\ntemplate struct Box<int>;\n");
            let files = [("box.h", &*extern_header), ("box.cpp", &definition)];
            let verdict = compare_variants(
                &[compiler],
                baseline,
                Variant { files: &files, sources: &["main.cpp", "box.cpp"], ..baseline },
            );
            assert_eq!(verdict.equivalence, expected, "{compiler}: {verdict:?}");
        }
    }
}

/// Only the unit with the explicit instantiation sees that the `try` block of `_M_construct_node` cannot throw.
#[test]
fn an_explicit_instantiation_may_drop_a_handler_that_no_exception_reaches() {
    let main =
        "#include \"ids.h\"\nint main() { std::set<int> ids; const int id = 1; ids.insert(id); return ids.size(); }\n";
    let files = [("ids.h", "#include <set>\n"), ("main.cpp", main)];
    let baseline = Variant { files: &files, sources: &["main.cpp"], flags: &[] };
    let files = [
        ("ids.h", "#include <set>\nextern template class std::set<int>;\n"),
        ("ids.cpp", "#include \"ids.h\"\ntemplate class std::set<int>;\n"),
    ];
    let patched = Variant { files: &files, sources: &["main.cpp", "ids.cpp"], ..baseline };
    for compiler in list_installed_programs(&["clang++-14", "clang++-19", "g++"]) {
        assert_eq!(list_differences(&compare_variants(&[compiler], baseline, patched)), [""; 0], "{compiler}");
    }
}

#[test]
fn a_change_that_only_an_exception_shows_is_different() {
    // The two versions of each source have the same normal paths.
    let constructor =
        "struct Guard { Guard(); DESTRUCTOR };\nstruct Job { Job(); Guard guard; };\nJob::Job() { run(); }";
    let [with_cleanup, without_cleanup] = ["~Guard();", ""].map(|text| constructor.replace("DESTRUCTOR", text));
    for (before, after) in [
        (&*with_cleanup, &*without_cleanup),
        ("void f() { run(); }", "void f() noexcept { run(); }"),
        ("void f() { try { run(); run(); } catch (int) {} }", "void f() { try { run(); run(); } catch (long) {} }"),
        (
            "void f() { try { run(); run(); } catch (...) { throw 1; } }",
            "void f() { run(); try { run(); } catch (...) { throw 1; } }",
        ),
        (
            "void f() { try { run(); } catch (...) {} run(); }",
            "void f() { try { run(); } catch (...) { return; } run(); }",
        ),
    ] {
        let [before, after] = [before, after].map(|code| format!("void run();\n{code}\n"));
        let baseline = Variant { files: &[("main.cpp", &before)], sources: &["main.cpp"], flags: &[] };
        let patched = Variant { files: &[("main.cpp", &after)], ..baseline };
        for compiler in list_installed_programs(&COMPILERS) {
            let differences = list_differences(&compare_variants(&[compiler], baseline, patched));
            assert!(differences.concat().contains("the definition of"), "{compiler}: {after}: {differences:?}");
        }
    }
}

#[test]
fn equal_objects_are_identical_and_another_optimization_level_is_different() {
    let baseline = Variant { files: &[("main.cpp", "int main() { return 0; }\n")], sources: &["main.cpp"], flags: &[] };
    for compiler in list_installed_programs(&COMPILERS) {
        assert_eq!(compare_variants(&[compiler], baseline, baseline).equivalence, Equivalence::Identical);
    }
    for compiler in list_installed_programs(&["g++"]) {
        let verdict = compare_variants(&[compiler], baseline, Variant { flags: &["-O2"], ..baseline });
        assert_eq!(list_differences(&verdict), ["main.cpp: only one side compiles it with -O2"]);
    }
}
