//! Disambiguates names that are equal after shortening, by appending a tag with the parts that differ.

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

/// The deepest nesting level for a tag. A deeper part is meaningless without its context.
const MAX_DEPTH: usize = 6;
/// The rows of a printed table are shortened on the calling thread.
const MIN_NAMES_PER_THREAD: usize = 256;

/// The operations that differ between C++ names and paths.
pub(super) struct ShorteningStrategy<'a> {
    pub simplify: &'a (dyn Fn(&str) -> String + Sync),
    pub fit_to_width: fn(&str, usize) -> String,
    /// Splits a text into its components at the next nesting level.
    pub split: fn(&str) -> Vec<&str>,
}

/// Shortens each of `names` to `width` characters. Different names give different results.
pub(super) fn shorten_to_unique_names<S: AsRef<str>>(
    names: &[S],
    width: usize,
    strategy: ShorteningStrategy,
) -> Vec<String> {
    let names: Vec<&str> = names.iter().map(AsRef::as_ref).collect();
    let shorten_name = |name: &&str| {
        let simplified = (strategy.simplify)(name);
        ((strategy.fit_to_width)(&simplified, width), simplified)
    };
    let (mut short_names, simplified): (Vec<String>, Vec<String>) =
        names.par_iter().with_min_len(MIN_NAMES_PER_THREAD).map(shorten_name).unzip();
    let append_tag = |row: usize, tag: String| {
        (strategy.fit_to_width)(&simplified[row], width.saturating_sub(tag.chars().count())) + &tag
    };
    let mut tags = vec![String::new(); names.len()];
    for group in find_collisions(&names, &short_names) {
        let texts: Vec<&str> = group.iter().map(|&row| &*simplified[row]).collect();
        for (&row, tag) in group.iter().zip(compute_tags(&texts, width / 4, &strategy)) {
            tags[row] = format!(" [{tag}]");
            short_names[row] = append_tag(row, tags[row].clone());
        }
    }
    let mut colliding_rows = find_collisions(&names, &short_names).concat();
    colliding_rows.sort_unstable();
    let mut numbers: HashMap<&str, usize> = HashMap::default();
    for row in colliding_rows {
        let next_number = numbers.len() + 1;
        short_names[row] =
            append_tag(row, format!("{} #{}", tags[row], numbers.entry(names[row]).or_insert(next_number)));
    }
    short_names
}

/// Returns the groups of row indexes whose `short_names` are equal although their `names` differ.
fn find_collisions(names: &[&str], short_names: &[String]) -> Vec<Vec<usize>> {
    let mut groups: HashMap<&str, Vec<usize>> = HashMap::default();
    short_names.iter().enumerate().for_each(|(row, text)| groups.entry(text).or_default().push(row));
    groups.into_values().filter(|group| group.iter().any(|&row| names[row] != names[group[0]])).collect()
}

/// Returns a tag of at most `width` bytes for each of `texts`, or an empty vector if no part distinguishes them.
fn compute_tags(texts: &[&str], width: usize, strategy: &ShorteningStrategy) -> Vec<String> {
    let mut columns = Vec::new();
    collect_differing_parts(texts, 0, strategy, &mut columns);
    // Outer parts come first because the programmer wrote them, and short parts because more of them fit.
    columns.sort_by_key(|(depth, column)| (*depth, column.iter().map(|part| part.len()).max()));
    let count_distinct = |tags: &[String]| tags.iter().collect::<HashSet<_>>().len();
    let mut tags: Vec<String> = Vec::new();
    for (_, column) in columns {
        let extend_tag = |(row, part): (usize, &str)| {
            let prefix = tags.get(row).map_or(String::new(), |tag| format!("{tag}, "));
            (prefix.len() + part.len() <= width).then(|| prefix + part)
        };
        let extended_tags: Option<Vec<String>> = column.into_iter().enumerate().map(extend_tag).collect();
        if let Some(extended_tags) =
            extended_tags.filter(|extended_tags| count_distinct(extended_tags) > count_distinct(&tags))
        {
            tags = extended_tags;
        }
    }
    tags
}

/// For each innermost position at which `texts` differ, appends its depth and each text's part to `columns`.
fn collect_differing_parts<'t>(
    texts: &[&'t str],
    depth: usize,
    strategy: &ShorteningStrategy,
    columns: &mut Vec<(usize, Vec<&'t str>)>,
) {
    if depth > MAX_DEPTH || texts.iter().all(|text| *text == texts[0]) {
        return;
    }
    let parts: Vec<Vec<&str>> = texts.iter().map(|text| (strategy.split)(text)).collect();
    let common_count = parts.iter().map(Vec::len).min().unwrap_or(0);
    if common_count < 2 {
        return columns.push((depth, texts.to_vec()));
    }
    for index in 0..common_count {
        collect_differing_parts(
            &parts.iter().map(|parts| parts[index]).collect::<Vec<_>>(),
            depth + 1,
            strategy,
            columns,
        );
    }
}
