//! Routes a link through the lld wrappers if its flags select lld by a path, which takes precedence over COMPILER_PATH.

use super::link_traces::list_wrapper_names;
use crate::build_system::ninja::quote_shell_argument;

/// `link_traces.sh` sets this variable only if the wrappers can work.
const WRAPPERS_VARIABLE: &str = "CK_LINK_WRAPPER_DIRECTORY";

/// One word of a shell command.
struct Word {
    /// The offset in the command after the word's last byte.
    end: usize,
    /// Without quotes.
    value: String,
}

fn split_words(command: &str) -> Vec<Word> {
    let (mut words, mut start) = (Vec::new(), 0);
    for end in memchr::memchr_iter(b' ', command.as_bytes()).chain([command.len()]) {
        // Splitting fails if the space is quoted.
        if let Some(values) = shlex::split(&command[start..end]) {
            words.extend(values.into_iter().map(|value| Word { end, value }));
            start = end;
        }
    }
    words
}

/// Returns the shell command `command`, with flags that make its first driver find the wrappers before the lld that
/// `-B`, `--ld-path` or an absolute `-fuse-ld` selects. Other commands are unchanged.
pub(super) fn redirect_linker_selection(command: &str) -> String {
    if !["-B", "--ld-path=", "-fuse-ld=/"].iter().any(|flag| command.contains(flag)) {
        return command.to_owned();
    }
    let words = split_words(command);
    let mut simple_commands = words.split(|word| matches!(&*word.value, "&&" | "||" | ";" | "|"));
    simple_commands.find_map(|words| redirect_driver(command, words)).unwrap_or_else(|| command.to_owned())
}

/// `words` is one simple command of `command`. Returns `None` unless it selects lld by a path.
fn redirect_driver(command: &str, words: &[Word]) -> Option<String> {
    let insert_flags = |previous_word: &Word, flags: &str| {
        let (before, after) = command.split_at(previous_word.end);
        format!("{before} ${{{WRAPPERS_VARIABLE}:+{flags}}}{after}")
    };
    let find_last_flag =
        |flag: &'static str| words.iter().rev().find_map(|word| Some((word, flag, word.value.strip_prefix(flag)?)));
    let selection = find_last_flag("--ld-path=").or_else(|| find_last_flag("-fuse-ld="));
    if let Some((word, flag, path)) = selection
        && let Some((_, name)) = path.rsplit_once('/')
    {
        // The driver derives the linker's flavor from its name. `/./` tells the wrapper to run CK_LINK_LINKER.
        return list_wrapper_names().any(|wrapper| wrapper == name).then(|| {
            let command = insert_flags(word, &format!("\"{flag}${WRAPPERS_VARIABLE}/./{name}\""));
            format!("export CK_LINK_LINKER={} ; {command}", quote_shell_argument(path))
        });
    }
    let runs_lld = selection.is_some_and(|(.., name)| name.trim_start_matches("ld.").starts_with("lld"))
        || words.iter().any(|word| matches!(&*word.value, "--hip-link" | "--offload-link"));
    // `-Xlinker -Bsymbolic` is a flag of the linker.
    let is_search_flag =
        |[previous, word]: &&[Word; 2]| word.value.starts_with("-B") && !previous.value.starts_with("-X");
    let [previous_word, _] = words.array_windows().find(is_search_flag).filter(|_| runs_lld)?;
    Some(insert_flags(previous_word, &format!("\"-B${WRAPPERS_VARIABLE}\" \"-B${WRAPPERS_VARIABLE}/device\"")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_commands_that_select_no_lld_by_path() {
        for command in [
            "c++ -fuse-ld=lld -Xlinker -Bsymbolic a.o && cmake -B build",
            "c++ -B/opt/mold a.o",
            "clang++ -fuse-ld=lld -B/opt/llvm --ld-path=/usr/bin/mold a.o",
            "sh -c 'clang++ --ld-path=/usr/bin/ld.lld a.o'",
        ] {
            assert_eq!(redirect_linker_selection(command), command);
        }
    }
}
