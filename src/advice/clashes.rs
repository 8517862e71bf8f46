//! Predicts from syntax which sources cannot share a translation unit.
//!
//! A source has claims, each a key and a variant. Two sources clash if they claim one key with different variants. That
//! takes linear memory, where a list of pairs would be quadratic if every source defines the same name.

use crate::syntax::{Declaration, DeclarationKind, Directive, DirectiveKind, SyntaxTree, collect_identifiers};
use foldhash::{HashMap, HashSet};
use std::collections::BTreeMap;

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Variant {
    /// Clashes with every other claim of the key.
    Exclusive,
    /// Clashes unless the other claim has the same text.
    Shared(String),
}

impl Variant {
    pub fn clashes_with(&self, other: &Self) -> bool {
        *self == Self::Exclusive || self != other
    }
}

/// The variants by key. The key of a name or a macro starts with that name and a space.
pub(super) type Claims = BTreeMap<String, Variant>;

pub(super) struct SourceSyntax {
    claims: Claims,
    /// The macros that are still defined at the end of the source, or that the source undefines.
    changed_macros: BTreeMap<String, Variant>,
    identifiers: HashSet<String>,
    pub configures_headers: bool,
    pub uses_modules: bool,
}

impl SourceSyntax {
    pub fn parse(text: &[u8]) -> Self {
        let tree = SyntaxTree::parse(text);
        let mut claims = Claims::new();
        for (key, variant) in tree.list_declarations().iter().flat_map(list_claims) {
            let known_variant = claims.entry(key).or_insert(variant.clone());
            if *known_variant != variant {
                *known_variant = Variant::Exclusive;
            }
        }
        let mut changed_macros = BTreeMap::new();
        for directive in &tree.directives {
            let Some(name) = directive.get_macro_name() else { continue };
            let is_restored = directive.kind == DirectiveKind::Undef && changed_macros.remove(name).is_some();
            if !is_restored && matches!(directive.kind, DirectiveKind::Define | DirectiveKind::Undef) {
                changed_macros.insert(name.to_owned(), Variant::Shared(directive.argument.clone()));
            }
        }
        let is_module_line = |line: &[u8]| {
            ["import ", "module", "export "]
                .iter()
                .any(|keyword| line.starts_with(keyword.as_bytes()) && line.trim_ascii_end().ends_with(b";"))
        };
        Self {
            claims,
            changed_macros,
            identifiers: collect_identifiers(text),
            configures_headers: configures_headers(text, &tree.directives),
            uses_modules: text.split(|&byte| byte == b'\n').any(is_module_line),
        }
    }
}

/// Whether `text` defines a macro for a header that it includes afterwards. That header behaves differently if other
/// code has already included it. `directives` are those of `text`.
///
/// A macro is for a header if its name is reserved, or if the rest of `text` does not use it.
pub(super) fn configures_headers(text: &[u8], directives: &[Directive]) -> bool {
    let last_include = directives.iter().rposition(|directive| directive.kind == DirectiveKind::Include).unwrap_or(0);
    let changes: Vec<&Directive> =
        directives[..last_include].iter().filter(|directive| changes_macro(directive)).collect();
    let Some(last_change) = changes.last() else { return false };
    let later_identifiers = collect_identifiers(&text[last_change.range.end..]);
    let mut names = changes.iter().filter_map(|directive| directive.get_macro_name());
    names.any(|name| is_standard_macro(name) || !later_identifiers.contains(name))
}

/// A conditional `#define` or `#undef` is ignored, because it is usually for another platform.
pub(super) fn changes_macro(directive: &Directive) -> bool {
    directive.depth == 0 && matches!(directive.kind, DirectiveKind::Define | DirectiveKind::Undef)
}

/// Whether the macro `name` can configure the standard library.
pub(super) fn is_standard_macro(name: &str) -> bool {
    name.starts_with('_') || name == "NDEBUG"
}

fn list_claims(declaration: &Declaration) -> Vec<(String, Variant)> {
    let Declaration { name, scope, kind, signature, is_internal, is_definition, .. } = declaration;
    let key = format!("{name} in {scope}");
    let linkage = if *is_internal { Variant::Exclusive } else { Variant::Shared(String::new()) };
    let definition = is_definition.then(|| (format!("{key} ({signature})"), Variant::Exclusive));
    match kind {
        // An internal function with as many parameters can capture the calls of another source.
        DeclarationKind::Function => {
            let parameter_count = signature.split(',').filter(|text| !text.is_empty()).count();
            [(format!("{key} /{parameter_count}"), linkage)].into_iter().chain(definition).collect()
        }
        DeclarationKind::Operator | DeclarationKind::Specialization => definition.into_iter().collect(),
        DeclarationKind::Alias => vec![(key, Variant::Shared(signature.clone()))],
        DeclarationKind::UsingDeclaration | DeclarationKind::UsingDirective | DeclarationKind::Member => Vec::new(),
        DeclarationKind::Variable => vec![(key, linkage)],
        DeclarationKind::Class | DeclarationKind::Enum | DeclarationKind::Enumerator | DeclarationKind::Concept => {
            vec![(key, if *is_definition { Variant::Exclusive } else { linkage })]
        }
    }
}

/// Returns the claims of each of `sources`, without the keys on which no two sources clash.
pub(super) fn collect_claims(sources: &[&SourceSyntax]) -> Vec<Claims> {
    let changed_macros: HashSet<&String> = sources.iter().flat_map(|source| source.changed_macros.keys()).collect();
    let list_source_claims = |source: &&SourceSyntax| {
        let mut claims = source.claims.clone();
        for name in source.identifiers.iter().filter(|name| changed_macros.contains(name)) {
            let variant = source.changed_macros.get(name).cloned().unwrap_or(Variant::Shared(String::new()));
            claims.insert(format!("{name} macro"), variant);
        }
        claims
    };
    let mut all_claims: Vec<Claims> = sources.iter().map(list_source_claims).collect();
    let (mut first_variants, mut contested_keys) = (HashMap::default(), HashSet::default());
    for (key, variant) in all_claims.iter().flatten() {
        if first_variants.insert(key, variant).is_some_and(|earlier| earlier.clashes_with(variant)) {
            contested_keys.insert(key.clone());
        }
    }
    all_claims.iter_mut().for_each(|claims| claims.retain(|key, _| contested_keys.contains(key)));
    all_claims
}
