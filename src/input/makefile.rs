//! Reads the compile commands from the files of CMake's Makefile generator.

use anyhow::{Context, Result};
use foldhash::HashMap;
use regex::{Captures, Regex};
use std::path::Path;
use std::sync::LazyLock;

/// Lists the targets of the last configure step. Directories of removed targets stay on disk.
pub(super) const TARGET_LIST: &str = "CMakeFiles/Makefile.cmake";

/// A rule that builds an object file.
pub(super) struct ObjectRule {
    /// Relative to the top build directory.
    pub object: String,
    pub source: Option<String>,
    /// `None` if the command runs in the top build directory.
    pub working_directory: Option<String>,
    /// `None` if a custom command builds the object.
    pub command: Option<String>,
}

pub(super) fn read_object_rules(build_directory: &Path) -> Result<Vec<ObjectRule>> {
    let read_file = |relative_path: &str| crate::system::text::read_text(&build_directory.join(relative_path));
    let target_list = read_file(TARGET_LIST)?;
    let (_, targets) = (target_list.split_once("set(CMAKE_DEPEND_INFO_FILES")).with_context(|| {
        format!("{} lists no targets; run CMake again", build_directory.join(TARGET_LIST).display())
    })?;
    let mut rules = Vec::new();
    for directory in targets.lines().filter_map(|line| line.trim().trim_matches('"').strip_suffix("/DependInfo.cmake"))
    {
        // A custom target has no flags.make.
        let flags = read_file(&format!("{directory}/flags.make")).unwrap_or_default();
        rules.extend(parse_rules(&read_file(&format!("{directory}/build.make"))?, &flags));
    }
    Ok(rules)
}

fn parse_rules(makefile: &str, flags: &str) -> Vec<ObjectRule> {
    let statements = flags.lines().chain(makefile.lines()).filter(|line| !line.starts_with(['#', '\t']));
    let variables: HashMap<&str, &str> = statements.filter_map(|line| line.split_once(" = ")).collect();
    let mut rules: Vec<ObjectRule> = Vec::new();
    let mut is_in_object_rule = false;
    for line in makefile.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        if let Some(recipe) = line.strip_prefix('\t') {
            // Every compile command, and no other, refers to its language's flags, as in `$(CXX_FLAGS)`.
            if let Some(rule) = rules.last_mut().filter(|_| is_in_object_rule && recipe.contains("_FLAGS)")) {
                let recipe = expand_variables(recipe, &variables);
                let in_directory = recipe.strip_prefix("cd ").and_then(|rest| rest.split_once(" && "));
                rule.working_directory = in_directory.and_then(|(directory, _)| shlex::Shlex::new(directory).next());
                rule.command = Some(in_directory.map_or(&*recipe, |(_, command)| command).to_owned());
            }
            continue;
        }
        let (target, prerequisite) = line.split_once(':').unwrap_or_default();
        is_in_object_rule = [".o", ".obj", ".pch", ".gch"].iter().any(|extension| target.ends_with(extension));
        if !is_in_object_rule {
            continue;
        }
        let unescape_path = |path: &str| expand_variables(path.trim(), &variables).replace('\\', "");
        let object = unescape_path(target);
        if rules.last().is_none_or(|rule| rule.object != object) {
            rules.push(ObjectRule { object, source: None, working_directory: None, command: None });
        }
        let is_source = !prerequisite.ends_with(".make") && !prerequisite.ends_with(".rsp");
        if let Some(rule) = rules.last_mut().filter(|rule| is_source && rule.source.is_none()) {
            rule.source = Some(unescape_path(prerequisite));
        }
    }
    rules
}

/// CMake's variables do not refer to each other, so one level of expansion is enough.
fn expand_variables(text: &str, variables: &HashMap<&str, &str>) -> String {
    static REFERENCE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\$\$|\$\((\w+)\)").expect("a valid regex"));
    let expand_reference = |reference: &Captures| match reference.get(1) {
        Some(name) => variables.get(name.as_str()).unwrap_or(&"").replace("$$", "$").replace("\\#", "#"),
        None => "$".to_owned(),
    };
    REFERENCE.replace_all(text, expand_reference).into_owned()
}
