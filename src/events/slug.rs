//! Converts free text to a part of a file name.

/// Returns `text` in lower case, with each run of characters outside `A-Za-z0-9_.-` replaced by one dash. Returns
/// `report` if the result is empty.
pub fn slugify(text: &str) -> String {
    let words = text.split(|character: char| !character.is_ascii_alphanumeric() && !"_.-".contains(character));
    let joined = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-");
    match joined.trim_matches('-') {
        "" => "report".to_owned(),
        slug => slug.to_ascii_lowercase(),
    }
}
