//! Recognizes credentials among environment and CMake variables, so that none is written to a file.

use regex::Regex;
use std::sync::LazyLock;

/// The parts of a name that mark a credential. Short ones must be whole words: `PAT` must not match `PATH`.
const NAME_PATTERN: &str = r"[a-z0-9_]*(?:token|secret|passw(?:or)?d|passphrase|credential|apikey)[a-z0-9_]*|(?:[a-z0-9_]*_)?(?:key|auth|pass|pwd|pat|creds)(?:_[a-z0-9_]*)?";

/// Returns whether `name` marks a credential and `value` could be one, or `value` contains one.
pub fn is_secret(name: &str, value: &str) -> bool {
    static NAME: LazyLock<Regex> = LazyLock::new(|| compile_case_insensitive(&format!("^(?:{NAME_PATTERN})$")));
    static SWITCH: LazyLock<Regex> = LazyLock::new(|| compile_case_insensitive("^(?:|0|1|on|off|true|false|yes|no)$"));
    let is_path = value.starts_with('/') && std::path::Path::new(value).exists();
    (NAME.is_match(name) && !SWITCH.is_match(value) && !is_path) || contains_secret(value)
}

/// Returns whether `text` has a URL with credentials, or an assignment such as `-DAPI_TOKEN=x`.
pub fn contains_secret(text: &str) -> bool {
    static URL: LazyLock<Regex> =
        LazyLock::new(|| compile_case_insensitive(r"://[^/@\s]*:[^/@\s]*@|https?://[^/@\s]+@"));
    static ASSIGNMENT: LazyLock<Regex> =
        LazyLock::new(|| compile_case_insensitive(r"(?:^|\s|[?&])(?:-D)?(\w+)(?::\w+)?=([^\s&]*)"));
    URL.is_match(text) || ASSIGNMENT.captures_iter(text).any(|parts| is_secret(&parts[1], &parts[2]))
}

fn compile_case_insensitive(pattern: &str) -> Regex {
    Regex::new(&format!("(?i){pattern}")).expect("a valid pattern")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn recognizes_credentials_by_name_and_by_value() {
        for (name, value) in [
            ("CMAKE_GITHUB_TOKEN", "abc"),
            ("ROCM_LICENSE_KEY", "abc"),
            ("https_proxy", "http://user:abc@proxy:3128"),
            ("CCACHE_REMOTE_STORAGE", "redis://:abc@cache"),
            ("CXXFLAGS", "-O2 -DAPI_TOKEN=abc"),
        ] {
            assert!(is_secret(name, value), "{name}");
        }
        for (name, value) in [
            ("PATH", "/nonexistent/bin"),
            ("DOCKER_HOST", "ssh://builder@server"),
            ("ENABLE_AUTH", "ON"),
            ("REGISTRY_AUTH_FILE", "/dev/null"),
            ("CXXFLAGS", "-DKEYBOARD=us -Rpass=inline -std=c++20"),
        ] {
            assert!(!is_secret(name, value), "{name}");
        }
    }
}
