//! A translation unit of a scratch build, with what the checks need to compile it again.

use super::dependents::{read_included_names, strip_parents};
use crate::advice::Rejection;
use crate::build::BuildOutcome;
use crate::equivalence::Compile;
use ck_build_profile::profile::{Root, Unit};
use std::path::{Path, PathBuf};

#[derive(Clone)]
pub(super) struct BuildUnit {
    pub unit: Unit,
    /// The source file on this host.
    pub source_path: PathBuf,
    pub compile: Compile,
    /// The source file and the files that the command includes. A generated file is followed by its own includes,
    /// because a unity batch or a precompiled header's stub changes with each build.
    pub input_names: Vec<PathBuf>,
}

impl BuildUnit {
    /// `source_directory` is the source root of `outcome` on this host.
    pub fn new(unit: &Unit, outcome: &BuildOutcome, source_directory: &Path) -> Self {
        let (provenance, mapper) = (&outcome.profile.provenance, outcome.profile.get_path_mapper());
        let get_host_root = |root| if root == Root::Build { &*outcome.build_directory } else { source_directory };
        let to_host_path = |path: &Path| match mapper.split_root(&path.to_string_lossy()) {
            Some((root, relative_path)) => get_host_root(root).join(relative_path),
            None => path.to_owned(),
        };
        let source = unit.source.as_deref().unwrap_or_default();
        let root = if source_directory.join(source).exists() { Root::Source } else { Root::Build };
        let source_path = get_host_root(root).join(source);
        let forced_includes = unit.command.array_windows().filter_map(|[flag, argument]| {
            // `-DCONFIG="config.h"` can name an included file too.
            let is_included = matches!(&**flag, "-include" | "-imacros") || argument.ends_with(".hxx");
            if is_included { Some(&**argument) } else { argument.strip_prefix("-D")?.split(['"', '<', '>']).nth(1) }
        });
        let forced_includes = forced_includes.map(|name| to_host_path(&strip_parents(name.as_ref())));
        let mut input_names: Vec<PathBuf> = std::iter::once(source_path.clone()).chain(forced_includes).collect();
        let generated_paths = input_names.iter().filter(|path| path.starts_with(&outcome.build_directory));
        let included_names: Vec<_> = generated_paths.flat_map(|path| read_included_names(path)).collect();
        input_names.extend(included_names.iter().map(|name| to_host_path(name)));
        let compile = Compile {
            source: Path::new(mapper.get_directory(root).unwrap_or_default()).join(source).display().to_string(),
            object: outcome.steps.get(&unit.key).map_or(&unit.key, |step| &step.output).clone(),
            directory: unit.get_directory(provenance).to_owned(),
            arguments: unit.command.to_vec(),
        };
        Self { unit: unit.clone(), source_path, compile, input_names }
    }

    pub fn get_source(&self) -> &str {
        self.unit.source.as_deref().unwrap_or(&self.unit.key)
    }

    pub fn create_compile_error(&self, stderr: String) -> Rejection {
        Rejection::CompileError { source: self.get_source().to_owned(), target: self.unit.target.clone(), stderr }
    }
}
