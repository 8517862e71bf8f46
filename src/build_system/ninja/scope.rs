//! File-level variables and rules. `include` shares the including file's scope, and `subninja` opens a child scope.

use foldhash::HashMap;

/// Variable values by name.
pub(super) type Bindings = HashMap<String, String>;

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct ScopeId(usize);

/// The `edge_index` at which every variable has its last value.
pub(super) const END_OF_MANIFEST: usize = usize::MAX;

#[derive(Default)]
struct Scope {
    parent: Option<ScopeId>,
    /// Each assignment's expanded value, with the index of the first edge after it. Edges are parsed lazily, so an
    /// overwritten value is still needed.
    variables: HashMap<String, Vec<(usize, String)>>,
    /// Each rule's variables. Their values are expanded for each edge, not here.
    rules: HashMap<String, Bindings>,
}

/// `ScopeId::default()` is the top-level scope.
pub(super) struct Scopes(Vec<Scope>);

impl Default for Scopes {
    fn default() -> Self {
        Self(vec![Scope::default()])
    }
}

impl Scopes {
    pub fn add_child(&mut self, parent: ScopeId) -> ScopeId {
        self.0.push(Scope { parent: Some(parent), ..Scope::default() });
        ScopeId(self.0.len() - 1)
    }

    pub fn set_variable(&mut self, scope: ScopeId, name: &str, value: String, next_edge_index: usize) {
        self.0[scope.0].variables.entry(name.to_owned()).or_default().push((next_edge_index, value));
    }

    pub fn set_rule_binding(&mut self, scope: ScopeId, rule: &str, name: &str, value: &str) {
        self.0[scope.0].rules.entry(rule.to_owned()).or_default().insert(name.to_owned(), value.to_owned());
    }

    /// Returns the value that `name` had when Ninja parsed the edge at `edge_index`.
    pub fn get_variable(&self, scope: ScopeId, name: &str, edge_index: usize) -> Option<&str> {
        self.iter_ancestors(scope).find_map(|scope| {
            let assignments = scope.variables.get(name)?;
            let visible_count = assignments.partition_point(|(next_edge_index, _)| *next_edge_index <= edge_index);
            Some(&*assignments[..visible_count].last()?.1)
        })
    }

    pub fn get_rule(&self, scope: ScopeId, rule: &str) -> Option<&Bindings> {
        self.iter_ancestors(scope).find_map(|scope| scope.rules.get(rule))
    }

    fn iter_ancestors(&self, scope: ScopeId) -> impl Iterator<Item = &Scope> {
        std::iter::successors(Some(&self.0[scope.0]), |scope| Some(&self.0[scope.parent?.0]))
    }
}
