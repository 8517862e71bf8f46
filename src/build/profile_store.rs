//! Stores the project's profiles: the last profile of each target, and a link to the newest one.

use crate::config::Project;
use crate::system::files::{is_same_file, read_modification_time};
use anyhow::{Context, Result, bail, ensure};
use ck_build_profile::profile::{EXTENSION, Profile};
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

const PROFILES_DIRECTORY: &str = "profiles";
const PARTIAL_SUFFIX: &str = ".partial";
/// In `PROFILES_DIRECTORY`: holds the root of the project that recorded the profiles.
const OWNER_FILE: &str = ".project-root";

pub struct ProfileStore<'p> {
    project: &'p Project,
}

impl<'p> ProfileStore<'p> {
    pub fn new(project: &'p Project) -> Self {
        Self { project }
    }

    /// Returns the path of the link to the newest profile. The link may be missing, or point to a profile of the
    /// project that this project was copied from.
    pub fn get_last_link(&self) -> PathBuf {
        self.project.get_work_directory().join("last").with_extension(EXTENSION)
    }

    pub fn find_last_profile(&self) -> Result<PathBuf> {
        let root = self.project.root.display();
        ensure!(
            self.get_last_link().exists(),
            "{root} has no profile yet; run `ck-build-analysis TARGET` or `ck-build-analysis record -- COMMAND`, or pass the path of a profile"
        );
        if let Some(original) = self.find_original_root() {
            bail!(
                "{root} is a copy of {}, where its last profile was recorded; run `ck-build-analysis TARGET`, or pass the path of a profile",
                original.display()
            );
        }
        Ok(self.get_last_link())
    }

    /// Returns the root of the project that this project was copied from, if that project recorded the profiles. A
    /// moved project keeps its profiles.
    fn find_original_root(&self) -> Option<PathBuf> {
        let owner_path = self.project.get_work_directory().join(PROFILES_DIRECTORY).join(OWNER_FILE);
        let root = PathBuf::from(OsString::from_vec(std::fs::read(&owner_path).ok()?));
        let original_owner_path = root.join(owner_path.strip_prefix(&self.project.root).ok()?);
        (original_owner_path.exists() && !is_same_file(&original_owner_path, &owner_path)).then_some(root)
    }

    /// Records this project as the owner of its profiles, and returns their directory. Profiles that were copied from
    /// another project move to a separate directory.
    fn take_directory_ownership(&self) -> Result<PathBuf> {
        if self.find_original_root().is_some() {
            let destination =
                tempfile::Builder::new().prefix("copied-profiles-").tempdir_in(self.project.get_work_directory())?;
            fs_err::rename(self.project.get_work_directory().join(PROFILES_DIRECTORY), destination.keep())?;
        }
        let directory = self.project.create_work_subdirectory(PROFILES_DIRECTORY)?;
        let root = self.project.root.as_os_str().as_encoded_bytes();
        crate::system::output::write_file(&directory.join(OWNER_FILE), |file| Ok(file.write_all(root)?))?;
        Ok(directory)
    }

    /// Returns the paths of the complete and the partial profile of `target`, which may not exist. Returns `None` if the
    /// profiles belong to the project that this project was copied from.
    pub fn get_profile_paths(&self, target: &str) -> Option<[PathBuf; 2]> {
        let directory = self.project.get_work_directory().join(PROFILES_DIRECTORY);
        let paths = ["", PARTIAL_SUFFIX].map(|suffix| directory.join(format_file_name(target, suffix)));
        self.find_original_root().is_none().then_some(paths)
    }

    /// Returns the last complete profile of `target`, or a newer partial profile that contains every unit in `keys`.
    pub fn load_previous_profile(&self, target: &str, keys: &[&str]) -> Option<Profile> {
        let [complete_path, partial_path] = self.get_profile_paths(target)?;
        let has_all_units = |profile: &Profile| !profile.is_partial() && keys.iter().all(|key| profile.has_unit(key));
        let partial_profile = (read_modification_time(&partial_path) > read_modification_time(&complete_path))
            .then(|| Profile::open_verified(&partial_path).ok())
            .flatten();
        partial_profile.filter(has_all_units).or_else(|| Profile::open_verified(&complete_path).ok())
    }

    /// Saves `profile` and returns its path. A partial profile never replaces a complete one.
    pub fn save_profile(&self, profile: &Profile) -> Result<PathBuf> {
        let suffix = match profile.provenance.shards.first() {
            Some((shard, shard_count)) => format!(".shard-{shard}-of-{shard_count}"),
            None if profile.excluded_unit_keys.is_empty() && !profile.is_partial() => String::new(),
            None => PARTIAL_SUFFIX.into(),
        };
        let name = format_file_name(&profile.provenance.target, &suffix);
        let path = self.take_directory_ownership()?.join(&name);
        crate::system::output::save_profile(profile, &path)?;
        let create_link =
            |link: &std::path::Path| std::os::unix::fs::symlink(PathBuf::from(PROFILES_DIRECTORY).join(&name), link);
        let link = tempfile::Builder::new().make_in(self.project.get_work_directory(), create_link);
        link.and_then(|link| Ok(link.persist(self.get_last_link())?)).context("cannot link to the last profile")?;
        Ok(path)
    }
}

fn format_file_name(target: &str, suffix: &str) -> String {
    format!("{}{suffix}.{EXTENSION}", crate::document::to_file_stem(target))
}
