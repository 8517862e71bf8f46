//! Classifies families and files as project, library or system code.

use anyhow::{Context, Result};
use ck_build_profile::profile::{CodeSection, Family, NameId, Pass, Pattern, Profile};
use foldhash::{HashMap, HashSet};
use globset::GlobSet;
use rayon::prelude::*;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Role {
    Project,
    /// Code that the project can edit, but whose cost is attributed to its callers.
    Library,
    /// Code that the project cannot edit. Its cost is attributed to its callers.
    System,
}

#[derive(Clone, Copy)]
struct FamilyInfo {
    role: Role,
    is_wrapper: bool,
    definition: Option<(NameId, u32)>,
}

pub struct Ownership {
    system_paths: GlobSet,
    library_paths: GlobSet,
    families: HashMap<NameId, FamilyInfo>,
}

impl Ownership {
    /// Classifies the families of `passes` by the rules in `code`. Any other family counts as project code.
    pub fn new<'p>(profile: &Profile, code: &CodeSection, passes: impl IntoIterator<Item = &'p Pass>) -> Result<Self> {
        let passes: Vec<&Pass> = passes.into_iter().collect();
        let families: Vec<Vec<Family>> =
            passes.par_iter().map(|pass| profile.load_rows(pass)).collect::<Result<_>>()?;
        let check_globs = |key: &str, globs: Result<GlobSet, _>| {
            globs.with_context(|| format!("`{key}` in the [code] settings has an invalid glob pattern"))
        };
        let mut ownership = Self {
            system_paths: check_globs("system_paths", Pattern::compile_path_globs(&code.system_paths))?,
            library_paths: check_globs("library_paths", Pattern::compile_path_globs(&code.library_paths))?,
            families: HashMap::default(),
        };
        let system_namespaces = check_globs("system_namespaces", Pattern::compile_name_globs(&code.system_namespaces))?;
        let library_namespaces =
            check_globs("library_namespaces", Pattern::compile_name_globs(&code.library_namespaces))?;
        let wrappers = check_globs("wrappers", Pattern::compile_name_globs(&code.wrappers))?;
        let mut installed_libraries = None;
        for family in families.iter().flatten() {
            if ownership.families.contains_key(&family.name) {
                continue;
            }
            let name = profile.get_name(family.name);
            let role = match family.definition.map(|(file, _)| ownership.classify_file(profile.get_name(file))) {
                Some(Role::System) => Role::System,
                Some(Role::Library) => Role::Library,
                _ if library_namespaces.is_match(name) => Role::Library,
                Some(Role::Project) => Role::Project,
                None => {
                    let libraries =
                        installed_libraries.get_or_insert_with(|| ownership.find_installed_libraries(profile));
                    let is_installed =
                        name.split_once("::").is_some_and(|(namespace, _)| libraries.contains(namespace));
                    if is_installed || system_namespaces.is_match(name) { Role::System } else { Role::Project }
                }
            };
            let info = FamilyInfo { role, is_wrapper: wrappers.is_match(name), definition: family.definition };
            ownership.families.insert(family.name, info);
        }
        Ok(ownership)
    }

    /// Returns the probable namespaces of installed libraries, for traces without `-ftime-trace-verbose`, which have
    /// no definition files. A library usually names its namespace after its include directory, which can be inside a
    /// versioned directory: `include/eigen3/Eigen`.
    fn find_installed_libraries<'p>(&self, profile: &'p Profile) -> HashSet<&'p str> {
        let directories: HashSet<&str> =
            profile.names().iter().filter_map(|(_, path)| Some(path.rsplit_once('/')?.0)).collect();
        let (system_directories, project_directories): (Vec<_>, Vec<_>) =
            directories.into_iter().partition(|path| self.classify_file(path) == Role::System);
        let project_components: HashSet<&str> =
            project_directories.into_iter().flat_map(|path| path.split('/')).collect();
        let parse_library_name = |path: &'p str| {
            let mut components = path.split_once("/include/")?.1.split('/');
            components.next().filter(|directory| !directory.ends_with(char::is_numeric)).or_else(|| components.next())
        };
        let libraries = system_directories.into_iter().filter_map(parse_library_name);
        libraries.filter(|name| !project_components.contains(name)).collect()
    }

    pub fn classify_file(&self, path: &str) -> Role {
        if self.system_paths.is_match(path) {
            Role::System
        } else if self.library_paths.is_match(path) {
            Role::Library
        } else {
            Role::Project
        }
    }

    pub fn get_family_role(&self, family: NameId) -> Role {
        self.families.get(&family).map_or(Role::Project, |info| info.role)
    }

    pub fn is_wrapper(&self, family: NameId) -> bool {
        self.families.get(&family).is_some_and(|info| info.is_wrapper)
    }

    /// Whether `family` is project code, to which a library's cost can be attributed.
    pub fn is_project_code(&self, family: NameId) -> bool {
        self.families.get(&family).is_none_or(|info| info.role == Role::Project && !info.is_wrapper)
    }

    /// Returns the file and line that define `family`, if the trace recorded them.
    pub fn get_definition(&self, family: NameId) -> Option<(NameId, u32)> {
        self.families.get(&family)?.definition
    }
}
