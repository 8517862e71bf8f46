//! Compiler names: `PRODUCT VERSION (BUILD)`, where BUILD is the rest of the compiler's version line.

use regex::Regex;
use std::sync::LazyLock;

/// Returns the name of the compiler that printed `output`, or else the file name of `compiler_path`.
pub(super) fn parse_name(output: &str, compiler_path: &str) -> String {
    static CLANG: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?m)^(.*?)((?:AMD |Apple )?clang) version (\S+)(.*)$").expect("the pattern is valid")
    });
    static NVCC: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"release [\d.]+, V(\S+)").expect("the pattern is valid"));
    static GCC: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?m)\((.*?)\) (\d+\.\d+\.\d+)(.*)$").expect("the pattern is valid"));
    if let Some((_, [vendor, product, version, build])) = CLANG.captures(output).map(|captures| captures.extract()) {
        return format_name(product, version, [vendor, build]);
    }
    if let Some(captures) = NVCC.captures(output) {
        return format!("nvcc {}", &captures[1]);
    }
    match GCC.captures(output).map(|captures| captures.extract()) {
        Some((_, [package, version, build])) if output.contains("Free Software Foundation") => {
            format_name("GCC", version, [package, build])
        }
        Some(_) => output.lines().find(|line| !line.is_empty()).unwrap_or(compiler_path).to_owned(),
        None => compiler_path.rsplit('/').next().unwrap_or(compiler_path).to_owned(),
    }
}

fn format_name(product: &str, version: &str, build_parts: [&str; 2]) -> String {
    match build_parts.join(" ").replace(['(', ')'], "").split_whitespace().collect::<Vec<_>>().join(" ") {
        build if build.is_empty() => format!("{product} {version}"),
        build => format!("{product} {version} ({build})"),
    }
}

/// Returns `name` without its build, such as `clang 19.1.7`.
pub fn get_short_name(name: &str) -> &str {
    name.split_once(" (").map_or(name, |(short_name, _)| short_name)
}

/// A name without a build matches every build of its version. Version 0.1.0 stored such names, and
/// `analyze` reads them from CMake's files.
pub fn is_same_compiler(first_name: &str, second_name: &str) -> bool {
    first_name == second_name || get_short_name(first_name) == second_name || first_name == get_short_name(second_name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_compiler_names() {
        for (output, expected) in [
            ("HIP version: 5.2.21153-0\nDebian clang version 15.0.6\n", "clang 15.0.6 (Debian)"),
            ("clang version 19.1.7\nTarget: x86_64", "clang 19.1.7"),
            ("AMD clang version 20.0.0git (roc-7.0.1 25314)", "AMD clang 20.0.0git (roc-7.0.1 25314)"),
            ("Cuda compilation tools, release 13.2, V13.2.51", "nvcc 13.2.51"),
            ("c++ (Debian 12.2.0-14) 12.2.0\n(C) 2022 Free Software Foundation, Inc.", "GCC 12.2.0 (Debian 12.2.0-14)"),
            ("", "mycc"),
        ] {
            assert_eq!(parse_name(output, "/bin/mycc"), expected);
        }
    }

    #[test]
    fn distinguishes_builds_of_one_version() {
        let [older, newer] = ["AMD clang 20.0.0git (roc-7.0.1)", "AMD clang 20.0.0git (roc-7.1.1)"];
        assert!(!is_same_compiler(older, newer));
        assert!(is_same_compiler(older, "AMD clang 20.0.0git") && is_same_compiler("AMD clang 20.0.0git", newer));
        assert!(!is_same_compiler(older, "AMD clang 19.0.0git"));
    }
}
