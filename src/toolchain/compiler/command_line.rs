//! Splits a shell command line, finds the compiler in it and expands its response files.

use regex::Regex;
use std::sync::LazyLock;

/// The limit for one command. Response files that each name several others expand exponentially.
const MAX_RESPONSE_FILE_COUNT: usize = 1000;

pub(super) fn get_file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

pub(super) fn split_arguments(text: &str) -> Vec<String> {
    shlex::Shlex::new(text).collect()
}

pub(super) fn is_option(argument: &str) -> bool {
    argument.starts_with(['-', '@'])
}

pub(super) fn is_cache(argument: &str) -> bool {
    matches!(get_file_name(argument), "ccache" | "sccache" | "buildcache")
}

/// Returns the index of `compiler_path` in `arguments`. Falls back to the first argument with a compiler's name, then
/// to the last argument before any option.
pub(super) fn find_compiler_index(arguments: &[String], compiler_path: Option<&str>) -> usize {
    static COMPILER: LazyLock<Regex> = LazyLock::new(|| {
        let names = r"(amd)?clang(\+\+)?|hipcc|nvcc|gcc|g\+\+|c\+\+|cc|icp?x|zig";
        Regex::new(&format!(r"(^|/)([\w.]+-)*({names})(-[\d.]+)?$")).expect("a valid pattern")
    });
    let end =
        arguments.iter().position(|argument| matches!(&**argument, "-c" | "-o" | "-x")).unwrap_or(arguments.len());
    // CMake's own launchers end their arguments, which include directories, with `--`.
    let start = arguments[..end].iter().rposition(|argument| argument == "--").map_or(0, |index| index + 1);
    let candidates = &arguments[start..end];
    // With CXX="ccache clang++", CMake reports ccache as the compiler.
    let reported_index = candidates.iter().position(|argument| compiler_path == Some(argument) && !is_cache(argument));
    let find_by_name = || {
        candidates
            .iter()
            .position(|argument| !is_option(argument) && !argument.contains('=') && COMPILER.is_match(argument))
    };
    let find_before_options =
        || arguments[start..].iter().position(|argument| is_option(argument)).unwrap_or(0).saturating_sub(1);
    start + reported_index.or_else(find_by_name).unwrap_or_else(find_before_options)
}

/// A response file that names itself, or that exceeds `MAX_RESPONSE_FILE_COUNT`, stays an argument.
pub(super) fn expand_response_files(
    arguments: Vec<String>,
    read_response_file: &dyn Fn(&str) -> Option<String>,
) -> Vec<String> {
    let (mut expanded, mut file_count) = (Vec::new(), 0);
    let mut stack = vec![(None, arguments.into_iter())];
    while let Some((_, arguments)) = stack.last_mut() {
        let Some(argument) = arguments.next() else {
            stack.pop();
            continue;
        };
        let value = if argument == "--options-file" { arguments.next() } else { None };
        let is_open = |file: &str| stack.iter().any(|(open_file, _)| open_file.as_deref() == Some(file));
        let file = value.as_deref().or(argument.strip_prefix('@'));
        let file = file.filter(|file| file_count < MAX_RESPONSE_FILE_COUNT && !is_open(file));
        match file.and_then(read_response_file) {
            Some(text) => {
                file_count += 1;
                stack.push((file.map(str::to_owned), split_arguments(&text).into_iter()));
            }
            None => expanded.extend([argument].into_iter().chain(value)),
        }
    }
    expanded
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn response_files_that_name_each_other_are_expanded_once() {
        let read_file = |name: &str| Some(if name == "a" { "-A @a @b @a" } else { "-B @a @b" }.to_owned());
        assert_eq!(expand_response_files(split_arguments("cc @a -c"), &read_file).join(" "), "cc -A @a -B @a @b @a -c");
    }

    #[test]
    fn the_number_of_response_files_is_limited() {
        let read_file = |name: &str| Some(format!("@{name}0 @{name}1"));
        assert_eq!(expand_response_files(vec!["@a".into()], &read_file).len(), MAX_RESPONSE_FILE_COUNT + 1);
    }
}
