//! Splits the input at zero bytes into a patch, a file's content and its edited content. Parses the patch as
//! `--candidate` does, and checks that a written patch reads back as the same changes.
#![no_main]

use ck_build_analysis::testing::{FileChange, apply_changes, format_patch, parse_patch};
use std::path::Path;

const FILE_NAME: &str = "a.cpp";

fn assert_round_trip(root: &Path, changes: &[FileChange]) {
    // A unified diff has no hunk for an empty file that is created or deleted.
    let has_hunk = |change: &FileChange| change.before.iter().chain(&change.after).any(|content| !content.is_empty());
    if changes.iter().all(has_hunk) {
        assert_eq!(parse_patch(&format_patch(changes), root, Path::new("")).unwrap(), changes);
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut sections = bytes.splitn(3, |&byte| byte == 0).map(<[u8]>::to_vec);
    let (patch, before, after) = (sections.next().unwrap_or_default(), sections.next(), sections.next());
    let directory = tempfile::tempdir().unwrap();
    let root = directory.path();
    if let Some(content) = &before {
        std::fs::write(root.join(FILE_NAME), content).unwrap();
    }
    if before != after {
        assert_round_trip(root, &[FileChange { path: FILE_NAME.into(), before, after }]);
    }
    let Ok(changes) = parse_patch(&patch, root, Path::new("")) else { return };
    assert_round_trip(root, &changes);
    let is_applied = apply_changes(root, &changes).is_ok();
    for FileChange { path, before, after } in changes {
        assert_eq!(std::fs::read(root.join(path)).ok(), if is_applied { after } else { before });
    }
});
