//! Reads the source files that a profile names, from this host's checkout.

use crate::system::text::read_text;
use ck_build_profile::profile::PathMapper;
use foldhash::HashMap;
use std::path::Path;

pub struct SourceFiles<'a> {
    project_root: &'a Path,
    path_mapper: PathMapper<'a>,
    lines_by_path: HashMap<String, Vec<String>>,
}

impl<'a> SourceFiles<'a> {
    pub fn new(project_root: &'a Path, path_mapper: PathMapper<'a>) -> Self {
        Self { project_root, path_mapper, lines_by_path: HashMap::default() }
    }

    /// `path` is absolute as the compiler saw it, or relative to the source directory or the working directory.
    pub fn read_text(&self, path: &str) -> Option<String> {
        let relative_path = self.path_mapper.to_source_relative(path);
        let source_root = self.path_mapper.get_directory(ck_build_profile::profile::Root::Source).map(Path::new);
        let roots = source_root.into_iter().chain([self.project_root, Path::new("")]);
        roots.map(|root| root.join(relative_path)).filter(|path| path.is_file()).find_map(|path| read_text(&path).ok())
    }

    /// `line` is 1-based. The result has no leading or trailing whitespace.
    pub fn get_line(&mut self, path: &str, line: u32) -> Option<&str> {
        if !self.lines_by_path.contains_key(path) {
            let lines = self.read_text(path).unwrap_or_default().lines().map(|line| line.trim().to_owned()).collect();
            self.lines_by_path.insert(path.to_owned(), lines);
        }
        self.lines_by_path[path].get((line as usize).checked_sub(1)?).map(String::as_str)
    }
}
