//! Makes arbitrary text safe to print or to use as a file name.

const MAX_FILE_STEM_CHARACTERS: usize = 100;

/// Replaces each control character in `text` with a space, so that a name from a trace cannot
/// inject terminal escape sequences or line breaks.
pub fn replace_control_characters(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// Converts `text` to a portable file stem. If any character changes, a hash of `text` is appended
/// to keep different inputs distinct.
pub fn to_file_stem(text: &str) -> String {
    let is_portable = |character: char| character.is_ascii_alphanumeric() || "_-.".contains(character);
    let characters = text.chars().map(|character| if is_portable(character) { character } else { '_' });
    let stem: String = characters.take(MAX_FILE_STEM_CHARACTERS).collect();
    if stem == text && !text.starts_with('.') && !text.is_empty() {
        return stem;
    }
    format!("{}-{:08x}", stem.trim_start_matches('.'), xxhash_rust::xxh3::xxh3_64(text.as_bytes()) as u32)
}
