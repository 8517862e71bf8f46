//! The equivalence check on its own, with builds that the tests run by hand.

mod device;
mod host;

use crate::support::Sandbox;
use ck_build_analysis::testing::{
    Compile, EditedFile, Host, Link, Snapshot, SummaryOptions, Verdict, compare_snapshots,
};

/// One side of a comparison. `main.cpp` belongs to the executable, and the other sources to an archive.
#[derive(Clone, Copy, Default)]
struct Variant<'a> {
    files: &'a [(&'a str, &'a str)],
    sources: &'a [&'a str],
    flags: &'a [&'a str],
}

fn build_variant(project: &Sandbox, compiler: &[&str], variant: Variant) -> Snapshot {
    for (path, content) in variant.files {
        project.write_file(path, content);
    }
    let directory = project.root.to_str().unwrap();
    let to_strings = |arguments: &[&str]| arguments.iter().map(|&argument| argument.to_owned()).collect::<Vec<_>>();
    let compile_source = |source: &&str| {
        let (object, source) = (format!("{source}.o"), format!("{directory}/{source}"));
        let arguments = [compiler, variant.flags, &["-o", &object, "-c", &source]].concat();
        project.run_tool(arguments[0], &arguments[1..]);
        Compile { arguments: to_strings(&arguments), source, object, directory: directory.into() }
    };
    let compiles: Vec<Compile> = variant.sources.iter().map(compile_source).collect();
    let members: Vec<&str> =
        compiles.iter().map(|compile| &*compile.object).filter(|name| *name != "main.cpp.o").collect();
    let links = [("libparts.a", &members[..]), ("app", &["main.cpp.o", "libparts.a"])].map(|(output, inputs)| Link {
        output: output.into(),
        directory: directory.into(),
        arguments: to_strings(inputs),
    });
    Snapshot::capture(&Host, compiles, &links).unwrap()
}

/// The files of `patched` replace those of `baseline`, which are kept as generated files.
fn compare_variants(compiler: &[&str], baseline: Variant, patched: Variant) -> Verdict {
    let project = Sandbox::new();
    let mut before = build_variant(&project, compiler, baseline);
    before.keep_generated_files(&project.root).unwrap();
    let mut after = build_variant(&project, compiler, patched);
    let edited_files: Vec<EditedFile> = (baseline.files.iter())
        .map(|(path, content)| EditedFile { path: project.get_path(path), original: content.as_bytes().to_vec() })
        .collect();
    let options = SummaryOptions { edited_files: &edited_files, ..SummaryOptions::default() };
    after.summarize(&Host, &before, &options).unwrap();
    before.summarize(&Host, &after, &SummaryOptions::default()).unwrap();
    for (path, content) in patched.files {
        assert_eq!(project.read_file(path), *content, "{path} was not restored");
    }
    compare_snapshots(&before, &after)
}

/// Returns `FILE_NAME: REASON` for each difference.
fn list_differences(verdict: &Verdict) -> Vec<String> {
    let differences = verdict.differences.iter();
    differences
        .map(|difference| format!("{}: {}", difference.source.rsplit('/').next().unwrap(), difference.reason))
        .collect()
}
