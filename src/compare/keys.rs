//! Normalizes names and paths so that they are equal across checkouts and across runs of the compiler.

use super::sides::Sides;
use crate::warning::Side;
use ck_build_profile::profile::{NameId, Names, PathMapper, Profile, Provenance, Root};
use foldhash::HashMap;
use regex::Regex;
use std::borrow::Cow;
use std::sync::LazyLock;

/// Returns `name` without the source or build directory of `provenance`, source positions and temporary identifiers.
pub fn normalize_name<'a>(name: &'a str, provenance: &Provenance) -> Cow<'a, str> {
    static VOLATILE_PARTS: LazyLock<Regex> = LazyLock::new(|| {
        let patterns = [
            r"(\((?:lambda|unnamed|anonymous)[a-z ]*?) at .*?:[0-9]+:[0-9]+(\))",
            r"(tmpxft)_[0-9a-f]+_[0-9a-f]+(?:-[0-9]+)?",
            r"(_GLOBAL__N_|_INTERNAL)_[0-9a-f]{8}_[0-9A-Za-z_]*",
            r"\.llvm\.[0-9]+",
        ];
        Regex::new(&patterns.join("|")).expect("a valid pattern")
    });
    let name = match PathMapper::from(provenance).split_root(name) {
        Some((Root::Build, relative_path)) => return format!("<build>/{relative_path}").into(),
        Some((Root::Source, relative_path)) => relative_path,
        None => name,
    };
    VOLATILE_PARTS.replace_all(name, "$1$2$3$4")
}

/// Normalizes the `key` of a unit. The result is equal for the unit's object file and its trace file, in any checkout.
pub fn normalize_unit_key(key: &str, provenance: &Provenance) -> String {
    let key = key.strip_suffix(".o").or_else(|| key.strip_suffix(".obj")).unwrap_or(key);
    normalize_name(&PathMapper::from(provenance).remove_roots_from_object_path(key), provenance).into_owned()
}

/// The id of a normalized name. It is valid for all profiles of one comparison.
pub(super) type Key = NameId;

/// Maps the name ids of each profile to [`Key`]s.
pub(super) struct Keys {
    names: Names,
    /// Indexed by run, then by the name id in that run's profile.
    by_run: Sides<Vec<Vec<Key>>>,
}

impl Keys {
    pub fn new(profiles: Sides<&[Profile]>) -> Self {
        let mut names = Names::default();
        let mut intern_names = |run: &Profile| -> Vec<Key> {
            run.names().iter().map(|(_, name)| names.intern(&normalize_name(name, &run.provenance))).collect()
        };
        let mut by_run: Sides<Vec<_>> = profiles.map(|runs| runs.iter().map(&mut intern_names).collect());
        // A moved file gets the path that it has in the first run of the current side.
        if let Some((reference_keys, other_runs)) = by_run.current.split_first_mut() {
            for run_keys in by_run.baseline.iter_mut().chain(other_runs) {
                let moved_files = find_moved_files(&names, run_keys, reference_keys);
                run_keys.iter_mut().for_each(|key| *key = moved_files.get(key).copied().unwrap_or(*key));
            }
        }
        Self { names, by_run }
    }

    pub fn get_key(&self, side: Side, run_index: usize, name_id: NameId) -> Key {
        self.by_run[side][run_index][name_id.index()]
    }

    pub fn get_name(&self, key: Key) -> &str {
        self.names.get(key)
    }
}

/// Maps each path that is only in `old_keys` to the path with the same suffix that is only in `new_keys`. Paths differ
/// if a header moved, or if the profiles come from trace files alone, which do not record the source directory.
fn find_moved_files(names: &Names, old_keys: &[Key], new_keys: &[Key]) -> HashMap<Key, Key> {
    let list_exclusive_paths = |keys: &[Key], other_keys: &[Key]| -> (Vec<Key>, Vec<&str>) {
        let mut is_shared = vec![false; names.len()];
        other_keys.iter().for_each(|key| is_shared[key.index()] = true);
        let exclusive_names = keys.iter().filter(|key| !is_shared[key.index()]).map(|&key| (key, names.get(key)));
        exclusive_names.filter(|(_, name)| name.contains('/')).unzip()
    };
    let (old_path_keys, old_paths) = list_exclusive_paths(old_keys, new_keys);
    let (new_path_keys, new_paths) = list_exclusive_paths(new_keys, old_keys);
    let matches = match_by_suffix(Sides { baseline: &old_paths, current: &new_paths });
    matches.into_iter().map(|indexes| (old_path_keys[indexes.baseline], new_path_keys[indexes.current])).collect()
}

/// Returns the indexes of each pair of `paths` that share a suffix of whole components, if no other unmatched path has
/// that suffix. Longer suffixes are matched first.
pub(super) fn match_by_suffix(paths: Sides<&[&str]>) -> Vec<Sides<usize>> {
    let mut indexes_by_suffix: HashMap<&str, Sides<Vec<usize>>> = HashMap::default();
    for (side, paths) in paths.iter_with_side() {
        for (index, path) in paths.iter().enumerate() {
            for start in std::iter::once(0).chain(path.match_indices('/').map(|(offset, _)| offset + 1)) {
                indexes_by_suffix.entry(&path[start..]).or_default()[side].push(index);
            }
        }
    }
    let mut shared_suffixes: Vec<_> = indexes_by_suffix
        .into_iter()
        .filter(|(_, indexes)| indexes.iter().all(|indexes| !indexes.is_empty()))
        .collect();
    shared_suffixes.sort_unstable_by_key(|&(suffix, _)| (std::cmp::Reverse(suffix.len()), suffix));
    let mut is_matched = paths.map(|paths| vec![false; paths.len()]);
    let mut matches = Vec::new();
    for (_, mut indexes) in shared_suffixes {
        indexes.baseline.retain(|&index| !is_matched.baseline[index]);
        indexes.current.retain(|&index| !is_matched.current[index]);
        if let (&[baseline], &[current]) = (&*indexes.baseline, &*indexes.current) {
            (is_matched.baseline[baseline], is_matched.current[current]) = (true, true);
            matches.push(Sides { baseline, current });
        }
    }
    matches
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn roots_positions_and_temporary_identifiers_are_removed() {
        let provenance =
            Provenance { source_root: Some("/w".into()), build_root: Some("/w/out".into()), ..Provenance::default() };
        for (name, expected) in [
            ("/w/include/a.h", "include/a.h"),
            ("/w/out/config.h", "<build>/config.h"),
            ("/wide/a.h", "/wide/a.h"),
            ("f::(lambda at /w (old)/a.cpp:10:3)::operator()", "f::(lambda)::operator()"),
            ("(unnamed struct at a.h:1:2)::get", "(unnamed struct)::get"),
            ("/tmp/tmpxft_0000a1b2_00000000-6_k.cudafe1.stub.c", "/tmp/tmpxft_k.cudafe1.stub.c"),
            ("_GLOBAL__N__0a1b2c3d_4_k_cu_9f::Box", "_GLOBAL__N_::Box"),
            ("_Z1fv.llvm.1234", "_Z1fv"),
        ] {
            assert_eq!(normalize_name(name, &provenance), expected);
        }
    }

    #[test]
    fn paths_match_by_their_longest_unique_suffix() {
        let baseline = ["/a/x/util.h", "/a/util.h", "/a/removed.h", "/a/p/duplicate.h", "/a/q/duplicate.h"];
        let matches =
            match_by_suffix(Sides { baseline: &baseline, current: &["/b/util.h", "/b/x/util.h", "/b/duplicate.h"] });
        assert_eq!(matches, [[0, 1], [1, 0]].map(Sides::from));
    }
}
