//! Finds the objects, archives and flags of each linked output in its command.

use ck_build_profile::symbol::normalize_path;
use foldhash::HashMap;

/// Parts of the flags that change only how long a link takes.
const SPEED_FLAG_PARTS: [&str; 6] =
    ["cache-dir=", "cache-policy=", "thinlto-jobs=", "-flto-jobs=", "--threads=", "--thread-count="];
/// The flags whose value is a file that controls the link.
const SCRIPT_FLAGS: [&str; 7] = [
    "-T",
    "--script",
    "--version-script",
    "--dynamic-list",
    "--export-dynamic-symbol-list",
    "--retain-symbols-file",
    "--symbol-ordering-file",
];

/// A link or archive step. All paths are the runner's.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Link {
    pub output: String,
    pub directory: String,
    /// The command, with response files expanded.
    pub arguments: Vec<String>,
}

/// An executable, a shared library or an archive.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Output {
    /// Empty for the pseudo-output that holds the objects that no link uses.
    pub path: String,
    pub unit_indices: Vec<usize>,
    pub archives: Vec<ArchiveInput>,
    /// The symbols that `-u` names.
    pub required_symbols: Vec<String>,
    /// The arguments that can affect the output, without the build's objects. Each has the hash of its linker script.
    pub flags: Vec<(String, Option<u128>)>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct ArchiveInput {
    pub path: String,
    /// The archive follows `--whole-archive`.
    pub is_whole: bool,
}

impl Output {
    pub fn is_archive(&self) -> bool {
        self.path.ends_with(".a")
    }

    fn add_flag(&mut self, flag: &str, script_hash: Option<u128>) {
        if SPEED_FLAG_PARTS.iter().any(|part| flag.contains(part)) {
            self.flags.pop_if(|(previous, _)| previous == "-plugin-opt");
        } else if !(flag.starts_with("-flto") && self.flags.iter().any(|(earlier, _)| earlier == flag)) {
            self.flags.push((flag.to_owned(), script_hash));
        }
    }

    /// Returns a clause that says how the link of `other` differs, apart from its objects.
    pub fn describe_flag_difference(&self, other: &Self) -> Option<String> {
        let find_extra_flag = |[output, other]: [&Self; 2]| {
            let (flag, _) = output.flags.iter().find(|flag| !other.flags.contains(flag))?;
            Some(match other.flags.iter().any(|(other_flag, _)| other_flag == flag) {
                true => format!("the linker script in `{flag}` differs"),
                false => format!("only one side links it with `{flag}`"),
            })
        };
        let reason = || find_extra_flag([other, self]).or_else(|| find_extra_flag([self, other]));
        (self.flags != other.flags).then(|| reason().unwrap_or("the order of its link's arguments differs".into()))
    }
}

pub fn resolve_path(directory: &str, path: &str) -> String {
    let joined = std::path::Path::new(directory).join(path);
    normalize_path(&joined.to_string_lossy()).into_owned()
}

/// `object_paths` holds the absolute path of each unit's object. `hash_file` receives an absolute path.
pub fn list_outputs(links: &[Link], object_paths: &[&str], hash_file: impl Fn(&str) -> Option<u128>) -> Vec<Output> {
    let unit_indices: HashMap<&str, usize> = object_paths.iter().copied().zip(0..).collect();
    let paths: Vec<String> = links.iter().map(|link| resolve_path(&link.directory, &link.output)).collect();
    let archives_by_name: HashMap<&str, &str> =
        paths.iter().filter_map(|path| Some((path.rsplit_once("/lib")?.1.strip_suffix(".a")?, &**path))).collect();
    let mut is_linked = vec![false; object_paths.len()];
    let mut outputs = Vec::new();
    for (link, path) in links.iter().zip(&paths) {
        let mut output = Output { path: path.clone(), ..Output::default() };
        let (mut is_whole, mut previous) = (false, "");
        for argument in link.arguments.iter().flat_map(|argument| split_linker_arguments(argument)) {
            let input = match argument.strip_prefix("-l").and_then(|name| archives_by_name.get(name)) {
                Some(&archive) => archive.to_owned(),
                None => resolve_path(&link.directory, argument),
            };
            if !unit_indices.contains_key(&*input) {
                let script = find_script(previous, argument).map(|path| resolve_path(&link.directory, path));
                output.add_flag(argument, script.and_then(|path| hash_file(&path)));
            }
            if let Some(&unit_index) = unit_indices.get(&*input) {
                output.unit_indices.push(unit_index);
                is_linked[unit_index] = true;
            } else if input.ends_with(".a") && input != *path {
                output.archives.push(ArchiveInput { path: input, is_whole });
            } else if let Some(symbol) =
                argument.strip_prefix("--undefined=").or((previous == "-u").then_some(argument))
            {
                output.required_symbols.push(symbol.to_owned());
            } else if argument.ends_with("-whole-archive") || argument == "--pop-state" {
                is_whole = argument.trim_start_matches('-') == "whole-archive";
            }
            previous = argument;
        }
        output.unit_indices.sort_unstable();
        output.unit_indices.dedup();
        outputs.push(output);
    }
    let unit_indices = (0..object_paths.len()).filter(|&index| !is_linked[index]).collect();
    outputs.push(Output { unit_indices, ..Output::default() });
    outputs.sort_by(|left, right| left.path.cmp(&right.path));
    outputs
}

/// Returns the path of the linker script that `argument` names, after the argument `previous`.
fn find_script<'a>(previous: &str, argument: &'a str) -> Option<&'a str> {
    let strip_flag = |flag: &&str| argument.strip_prefix(flag).map(|value| value.trim_start_matches('='));
    SCRIPT_FLAGS.contains(&previous).then_some(argument).or_else(|| SCRIPT_FLAGS.iter().find_map(strip_flag))
}

fn split_linker_arguments(argument: &str) -> Vec<&str> {
    match argument.strip_prefix("-Wl,") {
        Some(list) => list.split(',').collect(),
        None => Vec::from_iter((argument != "-Xlinker").then_some(argument)),
    }
}
