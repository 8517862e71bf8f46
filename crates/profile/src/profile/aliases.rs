//! Gives a header one name when symbolic links let it be included under several paths.

use super::model::Profile;
use super::recorder::Recorder;
use anyhow::Result;
use foldhash::HashMap;
use rayon::prelude::*;
use std::path::PathBuf;
use std::sync::Arc;

impl Profile {
    /// Replaces all paths of one file by one of those paths. A file with a single path keeps that path, even if it
    /// contains a symbolic link. `to_host_path` maps a path of the build to this host.
    pub fn merge_path_aliases(self, to_host_path: &(dyn Fn(&str) -> Option<PathBuf> + Sync)) -> Result<Self> {
        let paths: Vec<&str> = self.names.iter().map(|(_, name)| name).filter(|name| name.starts_with('/')).collect();
        let find_real_path = |path: &&str| to_host_path(path)?.canonicalize().ok();
        let mut aliases_by_file: HashMap<PathBuf, Vec<&str>> = HashMap::default();
        for (real_path, path) in paths.par_iter().map(find_real_path).collect::<Vec<_>>().into_iter().zip(&paths) {
            if let Some(real_path) = real_path {
                aliases_by_file.entry(real_path).or_default().push(path);
            }
        }
        let is_in_sources = |path: &str| self.get_path_mapper().to_source_relative(path) != path;
        let mut renames: HashMap<&str, &str> = HashMap::default();
        for (real_path, mut aliases) in aliases_by_file.into_iter().filter(|(_, aliases)| aliases.len() > 1) {
            aliases.sort_by_cached_key(|&path| {
                (!is_in_sources(path), to_host_path(path).as_ref() != Some(&real_path), path)
            });
            renames.extend(aliases[1..].iter().map(|&alias| (alias, aliases[0])));
        }
        if renames.is_empty() {
            return Ok(self);
        }
        let names = self.names.map_names(|name| (*renames.get(name).unwrap_or(&name)).to_owned());
        let renamed_profile = Self { names: Arc::new(names), ..self };
        // Copying interns the names again, which gives equal names one id.
        let recorder = Recorder::new()?;
        let units = renamed_profile
            .units
            .par_iter()
            .map(|unit| recorder.copy_unit(&renamed_profile, unit))
            .collect::<Result<_>>()?;
        let Self { units, include_edges, names, store, .. } =
            recorder.finish(Default::default(), units, None, Vec::new());
        Ok(Self { units, include_edges, names, store, ..renamed_profile })
    }
}
