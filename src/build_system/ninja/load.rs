//! Indexes a Ninja manifest. A manifest can be 2 GB, so only each edge's outputs and byte range are stored.

use super::edge::{Edge, EdgeSummary};
use super::graph::{EdgeId, Graph, ManifestFile};
use super::scope::{END_OF_MANIFEST, ScopeId};
use super::syntax::{canonicalize_path, decode_line, parse_binding, read_line};
use anyhow::{Context, Result, ensure};
use std::io::BufReader;
use std::path::Path;

/// Limits the recursion for a manifest that includes itself.
const MAX_INCLUDE_DEPTH: usize = 32;
/// GN writes one `subninja` per target, which would exceed the limit on open files.
const MAX_OPEN_FILES: usize = 16;

/// The statement that indented lines belong to.
enum Statement {
    Other,
    Rule(String),
    Pool(String),
    Build {
        edge: Box<Edge>,
        /// The variables that the edge's paths refer to.
        path_variables: Vec<String>,
        /// The edge binds one of `path_variables`, so its paths must be expanded again.
        needs_reparse: bool,
    },
}

impl Graph {
    pub fn open(build_directory: &Path) -> Result<Self> {
        Self::open_manifest(build_directory, super::MANIFEST)
    }

    /// The equivalent of `ninja -C build_directory -f manifest_name`.
    pub fn open_manifest(build_directory: &Path, manifest_name: &str) -> Result<Self> {
        let mut graph = Self { directory: build_directory.to_owned(), ..Self::default() };
        graph.index_file(manifest_name, ScopeId::default(), 0)?;
        graph.classify_edges()?;
        Ok(graph)
    }

    fn index_file(&mut self, name: &str, scope: ScopeId, depth: usize) -> Result<()> {
        let path = self.directory.join(name);
        ensure!(depth < MAX_INCLUDE_DEPTH, "{} includes itself", path.display());
        let file = fs_err::File::open(&path)?.into_file();
        let file_index = self.files.len();
        let handle = (file_index < MAX_OPEN_FILES).then(|| file.try_clone()).transpose()?;
        self.files.push(ManifestFile { path: path.clone(), handle });
        let mut reader = BufReader::with_capacity(256 << 10, file);
        let (mut statement, mut offset, mut buffer) = (Statement::Other, 0, Vec::new());
        while let length @ 1.. = read_line(&mut reader, &mut buffer)? {
            let start = offset;
            offset += length;
            let line = &*decode_line(&buffer);
            if line.trim_start().starts_with('#') {
                continue;
            }
            if line.starts_with(' ') {
                self.add_binding(&mut statement, scope, line, offset);
                continue;
            }
            self.finish_statement(std::mem::replace(&mut statement, Statement::Other))?;
            let (keyword, rest) = line.split_once(' ').unwrap_or((line, ""));
            match keyword {
                "rule" => statement = Statement::Rule(rest.trim().to_owned()),
                "pool" => statement = Statement::Pool(rest.trim().to_owned()),
                "build" => {
                    let mut path_variables = Vec::new();
                    let edge = Edge::parse(rest, 1, &mut |name| {
                        path_variables.push(name.to_owned());
                        self.scopes.get_variable(scope, name, END_OF_MANIFEST).unwrap_or_default().to_owned()
                    });
                    let edge = edge.with_context(|| format!("{} is malformed at byte {start}", path.display()))?;
                    self.summaries.push(EdgeSummary {
                        scope,
                        file_index,
                        byte_range: start..offset,
                        ..EdgeSummary::default()
                    });
                    statement = Statement::Build { edge: edge.into(), path_variables, needs_reparse: false };
                }
                "include" | "subninja" => {
                    let name = self.expand_in_scope(rest.trim(), scope, END_OF_MANIFEST);
                    let scope = if keyword == "include" { scope } else { self.scopes.add_child(scope) };
                    self.index_file(&name, scope, depth + 1)?;
                }
                _ => {
                    if let Some((name, value)) = parse_binding(line) {
                        let value = self.expand_in_scope(value, scope, END_OF_MANIFEST);
                        self.scopes.set_variable(scope, name, value, self.summaries.len());
                    }
                }
            }
        }
        self.finish_statement(statement)
    }

    fn add_binding(&mut self, statement: &mut Statement, scope: ScopeId, line: &str, end_offset: u64) {
        let Some((name, value)) = parse_binding(line) else { return };
        match statement {
            Statement::Rule(rule) => self.scopes.set_rule_binding(scope, rule, name, value),
            Statement::Pool(pool) => {
                self.pools.insert(pool.clone(), self.expand_in_scope(value, scope, END_OF_MANIFEST));
            }
            Statement::Build { path_variables, needs_reparse, .. } => {
                *needs_reparse |= path_variables.iter().any(|variable| variable == name);
                let dyndep = (name == "dyndep").then(|| self.expand_in_scope(value, scope, END_OF_MANIFEST));
                let summary = self.summaries.last_mut().expect("a build statement has a summary");
                summary.byte_range.end = end_offset;
                if let Some(dyndep) = dyndep {
                    summary.dyndep = Some(canonicalize_path(dyndep).into_owned());
                }
            }
            Statement::Other => {}
        }
    }

    fn finish_statement(&mut self, statement: Statement) -> Result<()> {
        let Statement::Build { edge, needs_reparse, .. } = statement else { return Ok(()) };
        let id = EdgeId(self.summaries.len() - 1);
        let edge = if needs_reparse { self.parse_edge(id)? } else { *edge };
        let summary = &mut self.summaries[id.0];
        summary.output = edge.get_first_output().to_owned();
        (summary.rule, summary.first_input) = (edge.rule, edge.inputs.into_iter().next());
        self.producers.extend(edge.outputs.into_iter().chain(edge.implicit_outputs).map(|output| (output, id)));
        Ok(())
    }
}
