//! Suggestions for a misspelled name.

const MAX_SUGGESTION_COUNT: usize = 5;

/// Returns the `candidates` that resemble `query`: by edit distance first, then those that contain it.
pub fn find_similar_names<'a>(query: &str, candidates: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let query = query.to_lowercase();
    let max_distance = (query.len() / 3).clamp(1, 6);
    let compute_score = |name: &'a str| {
        let lowercase_name = name.to_lowercase();
        let length_difference = lowercase_name.len().abs_diff(query.len());
        let distance = (length_difference <= max_distance).then(|| strsim::osa_distance(&query, &lowercase_name));
        let score_as_substring =
            || (query.len() > 2 && lowercase_name.contains(&query)).then_some(max_distance + length_difference);
        Some((distance.filter(|&distance| distance <= max_distance).or_else(score_as_substring)?, name))
    };
    let mut matches: Vec<_> = candidates.into_iter().filter_map(compute_score).collect();
    matches.sort_unstable();
    matches.dedup();
    matches.into_iter().take(MAX_SUGGESTION_COUNT).map(|(_, name)| name).collect()
}

/// Returns ``; did you mean `a` or `b`?`` for the end of an error message, or an empty string if no candidate
/// resembles `query`.
pub fn format_suggestions<'a>(query: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    let names = find_similar_names(query, candidates);
    if names.is_empty() { String::new() } else { format!("; did you mean `{}`?", names.join("` or `")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn typo_matches_rank_before_substring_matches() {
        assert_eq!(find_similar_names("gemm", ["example_gemm", "conv", "gmem"]), ["gmem", "example_gemm"]);
        assert_eq!(format_suggestions("zzz", ["gemm"]), "");
    }
}
