//! Predicts from names what a file still requires of the headers that it no longer includes. A name is matched by its
//! spelling and its qualifier, so an ambiguous use counts as a requirement.

use crate::includes::{GraphFile, IncludeGraph, get_file_stem, is_standard_header};
use crate::syntax::{Declaration, DeclarationKind, NameUse, UseKind, UsedNames, iter_identifiers};
use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Requirement<'g> {
    /// The file with this index must stay included.
    File(usize),
    ForwardDeclaration(&'g Declaration),
}

/// The names that one header and its dependencies declare.
pub(super) struct HeaderIndex<'g> {
    graph: &'g IncludeGraph<'g>,
    header: usize,
    /// `header` and the files that it includes directly or transitively, in ascending order.
    pub files: Vec<usize>,
    declarations: HashMap<&'g str, Vec<(usize, &'g Declaration)>>,
    macros: HashMap<&'g str, Vec<usize>>,
}

/// Whether `file` certainly needs `header` itself. This check parses at most the two files.
pub(super) fn uses_header_directly(file: &GraphFile, header: &GraphFile) -> bool {
    let stem = get_file_stem(&header.path);
    // Most standard headers declare a type with their own name, and an unreadable header offers only its name.
    let is_known_by_stem = header.is_system && (is_standard_header(&header.path) || !header.is_readable());
    file.get_names().uses.iter().any(|name_use| {
        let is_defined = |declaration: &Declaration| {
            declaration.kind == DeclarationKind::Class && declaration.is_definition && name_use.kind == UseKind::Direct
        };
        let has_known_name = name_use.name == stem || list_well_known_names(stem).contains(&&*name_use.name);
        (is_known_by_stem && has_known_name) || header.find_declarations(&name_use.name).iter().any(is_defined)
    })
}

fn list_well_known_names(stem: &str) -> &'static [&'static str] {
    match stem {
        "iostream" => &["cout", "cerr", "clog", "cin"],
        "sstream" => &["stringstream", "istringstream", "ostringstream"],
        "fstream" => &["ifstream", "ofstream"],
        "memory" => &["unique_ptr", "shared_ptr"],
        "functional" => &["function"],
        _ => &[],
    }
}

impl<'g> HeaderIndex<'g> {
    pub fn new(graph: &'g IncludeGraph<'g>, header: usize) -> Self {
        let files = graph.list_dependencies(header);
        files.par_iter().for_each(|&index| _ = graph.files[index].get_declarations());
        let (mut declarations, mut macros) = (HashMap::<_, Vec<_>>::default(), HashMap::<_, Vec<_>>::default());
        for &index in &files {
            for declaration in graph.files[index].get_declarations() {
                declarations.entry(&*declaration.name).or_default().push((index, declaration));
            }
            graph.files[index].iter_macro_names().for_each(|name| macros.entry(name).or_default().push(index));
        }
        Self { graph, header, files, declarations, macros }
    }

    /// Yields the files that declare `name` or define it as a macro.
    pub fn find_declaring_files(&self, name: &str) -> impl Iterator<Item = usize> {
        let declarations = self.declarations.get(name).into_iter().flatten().map(|&(index, _)| index);
        declarations.chain(self.macros.get(name).into_iter().flatten().copied())
    }

    /// Yields the project files whose variables exist only if the file is included, such as a self-registering object.
    pub fn iter_files_with_variables(&self) -> impl Iterator<Item = usize> {
        let is_object = |declaration: &Declaration| {
            declaration.kind == DeclarationKind::Variable
                && declaration.is_definition
                && !(declaration.is_const || declaration.is_template)
        };
        let files = self.files.iter().copied().filter(|&index| !self.graph.files[index].is_system);
        files.filter(move |&index| self.graph.files[index].get_declarations().iter().any(is_object))
    }

    /// Returns what the file at `file_index` requires of the lost files: those of `self.files` that are not retained.
    /// `is_retained` is true for the file itself and for all that it still includes.
    pub fn list_requirements(&self, file_index: usize, is_retained: &[bool]) -> Vec<Requirement<'g>> {
        let file = &self.graph.files[file_index];
        let get_file = |index: usize| &self.graph.files[index];
        let retained = (0..is_retained.len()).filter(|&index| is_retained[index]).map(get_file).collect();
        let query = Query { index: self, names: file.get_names(), is_retained, retained };
        if is_retained[self.header] {
            return Vec::new();
        }
        if !get_file(self.header).is_readable() {
            return Vec::from_iter(
                uses_header_directly(file, get_file(self.header)).then_some(Requirement::File(self.header)),
            );
        }
        let mut uses = Vec::from_iter(query.names.uses.iter().cloned());
        uses.extend(query.names.uses.iter().flat_map(|name_use| query.list_alias_targets(name_use)));
        uses.sort();
        let mut requirements: Vec<_> = uses.iter().flat_map(|name_use| query.check_use(name_use)).collect();
        let used_names: HashSet<&str> = uses.iter().map(|name_use| &*name_use.name).collect();
        for index in self.files.iter().copied().filter(|&index| !is_retained[index] && !get_file(index).is_system) {
            if query.uses_implicitly(file, get_file(index), &used_names, &requirements) {
                requirements.push(Requirement::File(index));
            }
        }
        requirements
    }
}

/// The state for checking one file.
struct Query<'q, 'g> {
    index: &'q HeaderIndex<'g>,
    names: &'g UsedNames,
    is_retained: &'q [bool],
    retained: Vec<&'g GraphFile<'g>>,
}

impl<'g> Query<'_, 'g> {
    /// Yields the declarations in the index to which `name_use` can refer.
    fn find_matches(&self, name_use: &NameUse) -> impl Iterator<Item = (usize, &'g Declaration)> {
        let declarations = self.index.declarations.get(&*name_use.name).into_iter().flatten().copied();
        declarations.filter(move |&(index, declaration)| {
            let mut scopes = declaration.scope.split("::");
            let is_visible = match &name_use.qualifier {
                // A library can open its namespace with a macro, which leaves `scope` incomplete.
                Some(qualifier) => {
                    scopes.any(|scope| scope == qualifier) || (qualifier != "std" && declaration.scope.is_empty())
                }
                None if declaration.kind == DeclarationKind::Operator => true,
                None => {
                    !self.index.graph.files[index].is_system
                        || scopes.any(|scope| scope.is_empty() || self.names.visible_namespaces.contains(scope))
                }
            };
            is_visible && !matches!(declaration.kind, DeclarationKind::Member | DeclarationKind::UsingDirective)
        })
    }

    /// An alias can outlive its target: `<iosfwd>` declares `ifstream`, but does not define `basic_ifstream`.
    fn list_alias_targets(&self, name_use: &NameUse) -> Vec<NameUse> {
        let aliases = self.find_matches(name_use).filter(|(_, declaration)| declaration.kind == DeclarationKind::Alias);
        let create_use = |(_, alias): (usize, &Declaration)| {
            let name = iter_identifiers(alias.signature.split('<').next()?.as_bytes()).last()?.to_owned();
            let qualifier = alias.scope.split("::").next().filter(|scope| !scope.is_empty()).map(String::from);
            Some(NameUse { name, qualifier, kind: name_use.kind })
        };
        aliases.filter_map(create_use).collect()
    }

    fn check_use(&self, name_use: &NameUse) -> Vec<Requirement<'g>> {
        let name = &*name_use.name;
        if let Some(&index) = self.index.macros.get(name).and_then(|indexes| indexes.first())
            && !self.index.macros[name].iter().any(|&index| self.is_retained[index])
            && !self.retained.iter().any(|file| {
                file.has_identifier(name)
                    && (!file.find_declarations(name).is_empty() || file.iter_macro_names().any(|other| other == name))
            })
        {
            return vec![Requirement::File(index)];
        }
        let lost = self.find_matches(name_use).filter(|&(index, _)| !self.is_retained[index]);
        let (system, project): (Vec<_>, Vec<_>) = lost.partition(|&(index, _)| self.index.graph.files[index].is_system);
        let is_retained = |lost: &Declaration, is_equivalent: &dyn Fn(&Declaration) -> bool| {
            let mut declarations = self.retained.iter().flat_map(|file| file.find_declarations(name));
            declarations.any(|retained| retained.scope == lost.scope && is_equivalent(retained))
        };
        // Overloads of a system function are spread over many headers, so any one definition is assumed to suffice.
        let best_system = system.into_iter().min_by_key(|&(index, lost)| {
            let is_named_after = self.index.graph.files[index].path.contains(name);
            (!lost.is_definition, lost.kind == DeclarationKind::Specialization, !is_named_after)
        });
        let system_requirement = best_system
            .filter(|(_, lost)| !is_retained(lost, &|retained| retained.is_definition || !lost.is_definition))
            .map(|(index, _)| Requirement::File(index));
        let check_project_declaration = |(index, lost): (usize, &'g Declaration)| match lost.kind {
            DeclarationKind::Class if name_use.kind == UseKind::Indirect || !lost.is_definition => {
                let requirement = if lost.is_template || lost.is_internal {
                    Requirement::File(index)
                } else {
                    Requirement::ForwardDeclaration(lost)
                };
                (!is_retained(lost, &|_| true)).then_some(requirement)
            }
            _ => {
                let is_equivalent = |retained: &Declaration| {
                    (lost.kind == DeclarationKind::Class || retained.signature == lost.signature)
                        && (retained.is_definition || !lost.is_definition)
                };
                (!is_retained(lost, &is_equivalent)).then_some(Requirement::File(index))
            }
        };
        project.into_iter().filter_map(check_project_declaration).chain(system_requirement).collect()
    }

    /// Whether `file` depends on the project header `lost` without naming one of its declarations: through an operator,
    /// a specialization, a member or a namespace.
    fn uses_implicitly(
        &self,
        file: &GraphFile,
        lost: &'g GraphFile<'g>,
        used_names: &HashSet<&str>,
        requirements: &[Requirement],
    ) -> bool {
        let is_class =
            |declaration: &Declaration| declaration.kind == DeclarationKind::Class && declaration.is_definition;
        let is_lost_class = |name: &str| {
            let mut declarations = self.index.declarations.get(name).into_iter().flatten();
            declarations.any(|&(index, declaration)| !self.is_retained[index] && is_class(declaration))
        };
        let is_used_class = |name: &str| {
            used_names.contains(name)
                && self.retained.iter().any(|file| file.find_declarations(name).iter().any(is_class))
        };
        // An extension of a lost class is usable only by code that names that class.
        let extends_used_class = lost.get_declarations().iter().any(|declaration| {
            let iter_types = || iter_identifiers(declaration.signature.as_bytes());
            matches!(
                declaration.kind,
                DeclarationKind::Operator | DeclarationKind::Specialization | DeclarationKind::Member
            ) && !iter_types().any(is_lost_class)
                && iter_types().any(is_used_class)
        });
        let iter_other_files = || self.retained.iter().filter(|other| !other.is_system && other.path != file.path);
        let names_lost_class =
            lost.get_declarations().iter().any(|class| is_class(class) && used_names.contains(&*class.name));
        let mut members = self.names.accessed_members.iter().filter(|member| lost.has_identifier(member));
        let accesses_member = members.any(|member| {
            let declares_member =
                |other: &GraphFile| other.has_identifier(member) && other.get_names().declared_members.contains(member);
            declares_member(lost)
                && (names_lost_class
                    || !self
                        .retained
                        .iter()
                        .any(|other| other.is_system && other.has_identifier(member) || declares_member(other)))
        });
        let is_forward_declared = |namespace: &str| {
            requirements.iter().any(|requirement| {
                matches!(requirement, Requirement::ForwardDeclaration(class) if class.scope.split("::").any(|scope| scope == namespace))
            })
        };
        // The namespace can hold names that macros generate.
        let names_lost_namespace = lost.get_names().visible_namespaces.iter().any(|namespace| {
            namespace != "std"
                && used_names.contains(&**namespace)
                && !is_forward_declared(namespace)
                && !iter_other_files().any(|other| other.has_identifier(namespace))
        });
        extends_used_class || accesses_member || names_lost_namespace
    }
}
