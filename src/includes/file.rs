//! A file of the include graph. Its text and its syntax are read on first use.

use super::source_reader::SourceReader;
use crate::syntax::{
    Declaration, Directive, DirectiveKind, SyntaxTree, UsedNames, collect_identifiers, list_directives,
};
use ck_build_profile::symbol::normalize_path;
use foldhash::HashSet;
use std::sync::OnceLock;

pub struct GraphFile<'p> {
    /// As the compiler saw it. Empty for the source of a unit if that file is unknown or unreadable.
    pub path: String,
    pub is_system: bool,
    /// Whether a unit compiles the file.
    pub is_source: bool,
    /// Indexes into `IncludeGraph::files`.
    pub includes: Vec<usize>,
    pub includers: Vec<usize>,
    reader: SourceReader<'p>,
    text: OnceLock<Option<Vec<u8>>>,
    directives: OnceLock<Vec<Directive>>,
    identifiers: OnceLock<HashSet<String>>,
    /// Sorted by name.
    declarations: OnceLock<Vec<Declaration>>,
    names: OnceLock<UsedNames>,
}

impl<'p> GraphFile<'p> {
    pub(super) fn new(path: String, is_system: bool, reader: SourceReader<'p>) -> Self {
        Self {
            path,
            is_system,
            is_source: false,
            includes: Vec::new(),
            includers: Vec::new(),
            reader,
            text: OnceLock::new(),
            directives: OnceLock::new(),
            identifiers: OnceLock::new(),
            declarations: OnceLock::new(),
            names: OnceLock::new(),
        }
    }

    pub fn is_readable(&self) -> bool {
        self.text.get_or_init(|| self.reader.read_file(&self.path)).is_some()
    }

    /// Returns no bytes if the file is not readable on this host.
    pub fn get_text(&self) -> &[u8] {
        self.text.get_or_init(|| self.reader.read_file(&self.path)).as_deref().unwrap_or_default()
    }

    pub fn get_directory(&self) -> &str {
        self.path.rsplit_once('/').map_or(".", |(directory, _)| directory)
    }

    pub fn get_directives(&self) -> &[Directive] {
        self.directives.get_or_init(|| list_directives(self.get_text()))
    }

    /// Yields the `#include` directives whose name matches the end of `header_path`.
    pub fn find_directives(&self, header_path: &str) -> impl Iterator<Item = &Directive> {
        self.get_directives().iter().filter(move |directive| {
            let name = normalize_path(directive.get_included_name().unwrap_or_default());
            let suffix = name.trim_start_matches("../");
            !suffix.is_empty()
                && header_path.strip_suffix(suffix).is_some_and(|rest| rest.is_empty() || rest.ends_with('/'))
        })
    }

    pub fn iter_macro_names(&self) -> impl Iterator<Item = &str> {
        let definitions = self.get_directives().iter().filter(|directive| directive.kind == DirectiveKind::Define);
        definitions.filter_map(Directive::get_macro_name)
    }

    /// Whether `name` occurs outside comments and literals. This needs no syntax tree.
    pub fn has_identifier(&self, name: &str) -> bool {
        self.identifiers.get_or_init(|| collect_identifiers(self.get_text())).contains(name)
    }

    /// Returns the declarations at namespace scope, sorted by name. Their ranges are not valid.
    pub fn get_declarations(&self) -> &[Declaration] {
        self.declarations.get_or_init(|| {
            let mut declarations = SyntaxTree::parse_outline(self.get_text()).list_declarations();
            declarations.sort_by(|a, b| a.name.cmp(&b.name));
            declarations
        })
    }

    /// Returns the declarations of `name` at namespace scope. Parses the file only if it contains `name`.
    pub fn find_declarations(&self, name: &str) -> &[Declaration] {
        if self.declarations.get().is_none() && !self.has_identifier(name.split('"').next().unwrap_or(name)) {
            return &[];
        }
        let declarations = self.get_declarations();
        let start = declarations.partition_point(|declaration| *declaration.name < *name);
        let count = declarations[start..].partition_point(|declaration| declaration.name == name);
        &declarations[start..start + count]
    }

    pub fn get_names(&self) -> &UsedNames {
        self.names.get_or_init(|| SyntaxTree::parse(self.get_text()).collect_names())
    }
}
