//! `summarize-tus`: the number of code lines in each generated translation unit after preprocessing.

use super::line_count::count_code_lines;
use super::paths::{RepoRoot, resolve_path};
use crate::document::csv::{escape_formula, write_csv};
use anyhow::{Context, Result, bail};
use rayon::prelude::*;
use std::io::BufReader;
use std::path::{Path, PathBuf};

/// Returns the files that match `**/headers/**/*.ii` under `build_directory`, in path order.
pub fn find_preprocessed_files(build_directory: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new(build_directory).sort_by_file_name() {
        let entry = entry.with_context(|| format!("cannot read {}", build_directory.display()))?;
        let name = entry.file_name().to_string_lossy();
        // nvcc preprocesses each translation unit again for each architecture, into a `.cpp1.ii` file.
        if name.ends_with(".ii")
            && !name.ends_with(".cpp1.ii")
            && entry.path().strip_prefix(build_directory)?.iter().any(|directory| directory == "headers")
            && entry.path().is_file()
        {
            files.push(entry.into_path());
        }
    }
    Ok(files)
}

/// Writes the table to `output_csv` and returns a message for the user. A `thread_count` of 0 uses all cores but two.
pub fn write_line_counts(build_directory: &Path, output_csv: &Path, thread_count: usize) -> Result<String> {
    let build_directory = resolve_path(build_directory)?;
    let files = find_preprocessed_files(&build_directory)?;
    if files.is_empty() {
        bail!(
            "no preprocessed files (headers/**/*.ii) found under {}; build with nvcc's --keep or clang's -save-temps=obj",
            build_directory.display()
        );
    }
    let thread_count = if thread_count == 0 { rayon::current_num_threads().saturating_sub(2) } else { thread_count };
    let count_file_lines = |path: &PathBuf| {
        let line_count =
            std::fs::File::open(path).and_then(|file| count_code_lines(BufReader::with_capacity(1 << 17, file)));
        line_count.with_context(|| format!("cannot read {}", path.display()))
    };
    let pool = rayon::ThreadPoolBuilder::new().num_threads(thread_count.clamp(1, files.len())).build()?;
    let line_counts: Vec<u64> = pool.install(|| files.par_iter().map(count_file_lines).collect::<Result<_>>())?;
    let root = RepoRoot::new(Some(&build_directory))?;
    write_csv(output_csv, ["tu_input", "transitive_loc", "tu_source", "preprocessed_tu"], |csv| {
        for (path, line_count) in files.iter().zip(line_counts) {
            let path = path.to_string_lossy();
            let source = path.strip_suffix(".cpp4.ii").or(path.strip_suffix(".ii")).unwrap_or(&path);
            csv.write_record([&*escape_formula(&root.derive_root_tu(source)), &line_count.to_string(), source, &path])?;
        }
        Ok(())
    })?;
    Ok(format!("wrote {} row(s) to {}\n", files.len(), output_csv.display()))
}
