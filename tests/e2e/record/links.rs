//! `record` traces lld, however the command selects it.

use crate::support::{Sandbox, require_tools, write_script};
use serde_json::Value;

#[test]
fn traces_the_selected_lld_and_changes_no_output() {
    if !require_tools(&["clang-19", "ld.lld-19", "gcc"]) {
        return;
    }
    let project = Sandbox::with_name("my project");
    project.write_file("main.c", "int mix(int);\nint main(int count, char **values) { return mix(count); }\n");
    project.write_file("mix.c", "__attribute__((noinline)) int mix(int value) { return value * value; }\n");
    std::fs::create_dir(project.get_path("tools")).unwrap();
    write_script(&project, "tools/ld.lld", "echo \"$*\" >>calls\nexec ld.lld-19 \"$@\"");
    let thin_link = "clang-19 -flto=thin main.o mix.o";
    let links = [
        ("default", format!("{thin_link} -fuse-ld=lld")),
        ("search", format!("{thin_link} -Xlinker -Bsymbolic -fuse-ld=lld -B \"$PWD/tools\"")),
        ("path", format!("{thin_link} --ld-path=tools/ld.lld")),
        ("absolute", format!("{thin_link} \"-fuse-ld=$PWD/tools/ld.lld\"")),
        ("gcc", "gcc plain.o -Btools -fuse-ld=lld".to_owned()),
    ];
    let link_script: String = links.iter().map(|(name, command)| format!("{command} -o {name}\n")).collect();
    project.write_file("plain.c", "int main(void) { return 0; }\n");
    let script = format!("clang-19 -O1 -flto=thin -c main.c mix.c\nclang-19 -c plain.c\n{link_script}");
    let report = project.run_cli(&["record", "--json", "-", "--", "sh", "-ec", &script]).assert_success().parse_json();
    let calls = project.read_file("calls");
    for (name, _) in &links {
        let link = report["links"].as_array().unwrap().iter().find(|link| link["name"] == *name).unwrap();
        let has_row = |table: &str, text: &str| {
            let is_match = |row: &Value| row["name"].as_str().unwrap().contains(text);
            link["jobs"][0][table].as_array().is_some_and(|rows| rows.iter().any(is_match))
        };
        assert!(has_row("phases", "Parse input files"), "{link}");
        assert_eq!(has_row("modules", "mix.o") && has_row("functions", "mix"), *name != "gcc", "{link}");
        assert_eq!(calls.contains(&format!("-o {name} ")), *name != "default", "{calls}");
    }
    let read_outputs = || links.each_ref().map(|(name, _)| std::fs::read(project.get_path(name)).unwrap());
    let traced_outputs = read_outputs();
    project.run_tool("sh", &["-ec", &link_script]);
    assert!(traced_outputs == read_outputs(), "tracing changed a linked file");
}
