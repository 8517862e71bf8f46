use super::*;
use proptest::prelude::*;

fn list_declared_names(text: &str, is_selected: impl Fn(&Declaration) -> bool) -> String {
    let [names, outline_names] = [SyntaxTree::parse, SyntaxTree::parse_outline].map(|parse| {
        let declarations = parse(text.as_bytes()).list_declarations().into_iter().filter(&is_selected);
        declarations.map(|declaration| declaration.name).collect::<Vec<_>>().join(" ")
    });
    assert_eq!(names, outline_names);
    names
}

#[test]
fn directives_in_comments_and_literals_are_ignored() {
    let text = "\u{feff}#include <a>\r\n  # include\"b/c.h\" // d\n// #include <e>\n/*\n#include <f>\n*/\n\
                auto s = R\"x()\"\n#include <g>\n)x\"; int n = 1'000; char c = '\"';\n#include F\n#include_next <h.h>";
    let directives = list_directives(text.as_bytes());
    let names: Vec<_> = directives.iter().map(|directive| (directive.line, directive.get_included_name())).collect();
    assert_eq!(names, [(1, Some("a")), (2, Some("b/c.h")), (10, None), (11, Some("h.h"))]);
    assert_eq!(&text[directives[0].range.clone()], "#include <a>");
}

#[test]
fn include_guard_does_not_count_as_a_conditional() {
    let text = "// License\n#ifndef A_H\n#define A_H\n#include <a>\n#if X \\\n && Y\n#include <b>\n#endif\n#endif\n";
    let list_depths = |text: &str| {
        let includes =
            list_directives(text.as_bytes()).into_iter().filter(|inner| inner.kind == DirectiveKind::Include);
        includes.map(|directive| directive.depth).collect::<Vec<_>>()
    };
    assert_eq!((has_include_guard(text.as_bytes()), list_depths(text)), (true, vec![0, 1]));
    let unguarded = format!("{text}int outside;\n");
    assert_eq!((has_include_guard(unguarded.as_bytes()), list_depths(&unguarded)), (false, vec![1, 2]));
}

#[test]
fn each_kind_of_declaration_is_listed() {
    for (text, expected_names) in [
        ("namespace app VISIBLE(default) { extern \"C\" { int count(A& a); } }", "count"),
        ("template <class T = int> struct Button final : public Widget { int id; void draw(); };", "Button"),
        ("struct alignas(16) A {}; class [[nodiscard]] B {}; class API C : D<E> {}; struct ALIGN(8) F {};", "A B C F"),
        (
            "enum Level : int { Debug = LOW, Info }; enum class Side { Left }; enum { Size };",
            "Level Debug Info Side Size",
        ),
        ("typedef int (*callback)(int code); typedef struct { int x; } Point, *Pointer;", "callback Point Pointer"),
        (
            "extern int first, second[3]; const int limit = 2 * base, other{1}; DWORD flags;",
            "first second limit other flags",
        ),
        (
            "template <class T> concept Long = sizeof(T) > 4; template <int N> constexpr int twice = 2 * N;",
            "Long twice",
        ),
        ("BEGIN_NAMESPACE\nHOST_DEVICE std::vector<int> all() NO_THROW;\nTEST(a, b) {}\nEND_NAMESPACE\n", "all"),
        (
            "#if A\nint open(int a) {\n#else\nint open() {\n#endif\n}\n#if 0\nint dead;\n#else\nint live;\n#endif",
            "open live",
        ),
    ] {
        assert_eq!(list_declared_names(text, |_| true), expected_names, "{text}");
    }
}

#[test]
fn linkage_is_internal_for_static_anonymous_and_constant_names() {
    let text =
        "static int a; namespace { struct B {}; } const int c = 1; extern const int d = 1; const char* e; void f();";
    assert_eq!(list_declared_names(text, |declaration| declaration.is_internal), "a B c");
}

#[test]
fn kernel_signature_can_contain_directives() {
    let text = "namespace app {\ntemplate <class T, int N = 1, class... Rest>\n__global__ void\n#if BOUNDS\n\
                __launch_bounds__(256, N)\n#endif\n// comment\nrun(const T* __restrict__ data, int, Rest... rest)\n{\n}\n}";
    let [kernel] = &SyntaxTree::parse(text.as_bytes()).list_functions()[..] else { panic!("expected one function") };
    assert_eq!((&*kernel.format_qualified_name(), kernel.line, kernel.lines.clone()), ("app::run", 8, 2..=10));
    assert!(kernel.has_specifier("__global__"));
    let parameters: Vec<_> = kernel.parameters.iter().map(|inner| (inner.name.as_deref(), inner.is_pack)).collect();
    assert_eq!(parameters, [(Some("data"), false), (None, false), (Some("rest"), true)]);
}

#[test]
fn uses_omit_names_that_the_file_declares() {
    let text = "#define LIMIT (BASE + 1)
        struct Button : public Widget { std::chrono::seconds delay; Window* parent; int sort; };  // Commented x;
        bool Form::check(const app::Options& options, int level) {
            std::sort(options.filter, \"Quoted\");
            return compute(level) > MAXIMUM;
        }";
    let names = SyntaxTree::parse(text.as_bytes()).collect_names();
    let list_uses = |kind| {
        let uses = names.uses.iter().filter(|name_use| name_use.kind == kind);
        let format_use = |inner: &NameUse| format!("{}:{}", inner.qualifier.as_deref().unwrap_or_default(), inner.name);
        Vec::from_iter(uses.map(format_use).collect::<std::collections::BTreeSet<_>>()).join(" ")
    };
    let expected_uses = ":BASE :Form :MAXIMUM :Widget :app :compute :std Form:check chrono:seconds std:chrono std:sort";
    assert_eq!(list_uses(UseKind::Direct), expected_uses);
    assert_eq!(list_uses(UseKind::Indirect), ":Window app:Options");
    assert_eq!(Vec::from_iter(&names.accessed_members), ["filter"]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]
    #[test]
    fn malformed_code_keeps_its_last_directive(
        code in r#"((struct|enum|namespace|operator|template|typedef|using|a|A_B|5s|::|""|\n#if 0\n|\n#else\n|[(){}<>\[\]*&=,;:.#é']) ){0,40}"#,
    ) {
        let tree = SyntaxTree::parse(format!("\u{feff}{code}\r\n#define LAST\r\n").as_bytes());
        let _ = (tree.list_declarations(), tree.list_functions(), tree.collect_names());
        prop_assert_eq!(tree.directives.last().and_then(Directive::get_macro_name), Some("LAST"));
    }
}
