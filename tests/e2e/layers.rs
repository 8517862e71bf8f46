//! Enforces the layer order in `docs/architecture.md`, and that no source files import each other in a cycle.

use regex::Regex;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::LazyLock;

/// Each module may import only from the modules before it.
const LIBRARY_LAYERS: &str = "simd symbol device_code trace profile importer";
const PROGRAM_LAYERS: &str = "system syntax document warning config runner toolchain equivalence build_system build input \
                              attribution includes fix advice compare history report events export workflow cli";

static USE_STATEMENT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?m)^\s*(pub\S* )?use ([^;]+);").unwrap());
static INLINE_PATH: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\b[a-z_]\w*(::\w+)+").unwrap());

/// A module's path below its crate root, such as `["build", "plan"]`.
type ModulePath = Vec<String>;

#[derive(Default)]
struct Module {
    /// The paths that its code uses, as written.
    imports: Vec<String>,
    /// The path behind each name that it re-exports.
    exports: BTreeMap<String, String>,
}

/// Expands `a::{b, c::{self, d}}` to `a::b`, `a::c` and `a::c::d`.
fn expand_use_tree(tree: &str) -> Vec<String> {
    let (mut prefixes, mut paths, mut current) = (Vec::<String>::new(), Vec::new(), String::new());
    for character in tree.chars().chain([',']) {
        match character {
            '{' => prefixes.push(std::mem::take(&mut current).trim().to_owned()),
            ',' | '}' => {
                if let Some(name) = std::mem::take(&mut current).split_whitespace().next() {
                    paths.push((prefixes.concat() + name).trim_end_matches("::self").to_owned());
                }
                prefixes.truncate(prefixes.len() - usize::from(character == '}'));
            }
            _ => current.push(character),
        }
    }
    paths
}

fn parse_module(source: &str) -> Module {
    let product_code = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let code: String = product_code.split_inclusive('\n').filter(|line| !line.trim_start().starts_with("//")).collect();
    let body = USE_STATEMENT.replace_all(&code, "");
    let words: BTreeSet<&str> =
        body.split(|character: char| !character.is_alphanumeric() && character != '_').collect();
    let mut module = Module::default();
    module.imports.extend(INLINE_PATH.find_iter(&body).map(|path| path.as_str().to_owned()));
    for statement in USE_STATEMENT.captures_iter(&code) {
        for path in expand_use_tree(&statement[2]) {
            let name = path.rsplit("::").next().unwrap().to_owned();
            let is_export = statement.get(1).is_some();
            if !is_export || (name.starts_with(char::is_uppercase) && words.contains(&*name)) {
                module.imports.push(path.clone());
            }
            module.exports.insert(name, path);
        }
    }
    module
}

fn read_crate(source_directory: &str) -> BTreeMap<ModulePath, Module> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join(source_directory);
    let read_module = |path: std::path::PathBuf| {
        let name = path.strip_prefix(&root).unwrap().to_str()?.strip_suffix(".rs")?.trim_end_matches("/mod");
        let module_path: ModulePath = name.split('/').map(String::from).collect();
        let is_product_module = !["lib", "main"].contains(&name) && !module_path.iter().any(|part| part == "tests");
        is_product_module.then(|| (module_path, parse_module(&std::fs::read_to_string(&path).unwrap())))
    };
    walkdir::WalkDir::new(&root).into_iter().filter_map(|entry| read_module(entry.unwrap().into_path())).collect()
}

/// Returns the module that defines `path` as written in `importer`, or `None` for a path of another crate.
fn resolve_path(modules: &BTreeMap<ModulePath, Module>, importer: &ModulePath, path: &str) -> Option<ModulePath> {
    let mut current = importer.clone();
    for (index, segment) in path.split("::").enumerate() {
        let child = [&current[..], &[segment.to_owned()]].concat();
        match segment {
            "crate" => current.clear(),
            "super" => drop(current.pop()),
            _ if modules.contains_key(&child) => current = child,
            _ if index == 0 => return None,
            _ => match modules.get(&current)?.exports.get(segment) {
                Some(exported_path) => return resolve_path(modules, &current, exported_path),
                None => break,
            },
        }
    }
    Some(current).filter(|target| modules.contains_key(target))
}

fn build_import_graph(source_directory: &str) -> BTreeMap<ModulePath, BTreeSet<ModulePath>> {
    let modules = read_crate(source_directory);
    let list_targets = |importer: &ModulePath| {
        let targets = modules[importer].imports.iter().filter_map(|path| resolve_path(&modules, importer, path));
        targets.filter(|target| target != importer).collect()
    };
    modules.keys().map(|importer| (importer.clone(), list_targets(importer))).collect()
}

#[test]
fn modules_import_only_from_earlier_layers() {
    let mut violations = Vec::new();
    for (source_directory, layers) in [("crates/profile/src", LIBRARY_LAYERS), ("src", PROGRAM_LAYERS)] {
        let get_layer_index = |module: &ModulePath| {
            layers.split(' ').position(|layer| layer == module[0]).unwrap_or_else(|| panic!("{module:?} has no layer"))
        };
        let graph = build_import_graph(source_directory);
        assert!(graph.values().flatten().count() > graph.len(), "the imports of {source_directory} were not parsed");
        for (importer, targets) in &graph {
            let later_targets = targets.iter().filter(|target| get_layer_index(target) > get_layer_index(importer));
            violations.extend(later_targets.map(|target| format!("{} -> {}", importer.join("/"), target.join("/"))));
        }
    }
    assert!(violations.is_empty(), "imports from a later layer:\n{}", violations.join("\n"));
}

#[test]
fn no_files_import_each_other_in_a_cycle() {
    let mut cyclic_imports = Vec::new();
    for graph in ["crates/profile/src", "src"].map(build_import_graph) {
        let is_reachable = |start: &ModulePath, goal: &ModulePath| {
            let (mut pending, mut visited) = (vec![start], BTreeSet::new());
            while let Some(module) = pending.pop() {
                pending.extend(graph[module].iter().filter(|target| visited.insert(*target)));
            }
            visited.contains(goal)
        };
        for (importer, targets) in &graph {
            let cyclic_targets = targets.iter().filter(|target| is_reachable(target, importer));
            let names: Vec<String> = cyclic_targets.map(|target| target.join("/")).collect();
            if !names.is_empty() {
                cyclic_imports.push(format!("{} -> {}", importer.join("/"), names.join(", ")));
            }
        }
    }
    assert!(cyclic_imports.is_empty(), "imports that are part of a cycle:\n{}", cyclic_imports.join("\n"));
}
