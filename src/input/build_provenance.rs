//! Derives a profile's provenance and timeline from a build directory.

use super::build_directory::{BuildDirectory, Relation};
use crate::build_system::ninja;
use crate::toolchain::compiler::CompileCommand;
use anyhow::Result;
use ck_build_profile::profile::{Provenance, StepKind, Timeline, TimelineWarning, Unit};
use std::collections::BTreeSet;
use std::path::PathBuf;

impl BuildDirectory {
    /// Returns the timeline of Ninja's last run, or `None` if that run built only configurations that are not selected.
    pub fn build_timeline(&self) -> Result<Option<Timeline>> {
        let Some(log) = self.log.as_ref().filter(|_| !matches!(self.relation, Relation::Enclosing(_))) else {
            return Ok(None);
        };
        let run = log.find_last_run();
        let mut configurations =
            run.rows.iter().filter_map(|row| self.manifest.get_configuration(&row.output)).peekable();
        if let Some(selected) = &self.configuration
            && configurations.peek().is_some()
            && configurations.all(|name| name != selected)
        {
            return Ok(None);
        }
        let count_known_rows =
            |graph: &&ninja::Graph| run.rows.iter().filter(|row| graph.find_producer(&row.output).is_some()).count();
        let graph = self.manifest.graphs.iter().max_by_key(count_known_rows);
        let mut timeline = ninja::build_timeline(run.rows.clone(), graph)?;
        for step in timeline.steps.iter_mut().filter(|step| self.manifest.database.entries.contains_key(&step.output)) {
            step.kind = StepKind::Compile;
        }
        timeline.warnings.extend(run.is_recompacted.then_some(TimelineWarning::Recompacted));
        timeline.warnings.extend(
            (run.earlier_output_count > 0)
                .then_some(TimelineWarning::SeveralRuns { earlier_steps: run.earlier_output_count as u32 }),
        );
        Ok(Some(timeline).filter(|timeline| !timeline.steps.is_empty()))
    }

    /// Returns the granularity at which `unit`, which belongs to this directory, was traced.
    pub fn get_granularity(&self, unit: &Unit) -> Option<u32> {
        match self.records.first() {
            Some((_, provenance)) => provenance.granularity_us,
            None => CompileCommand::from(unit).get_granularity_us(),
        }
    }

    pub fn build_provenance(&self) -> Provenance {
        if let Some(newest) =
            self.records.iter().map(|(_, provenance)| provenance).max_by_key(|provenance| provenance.created)
        {
            let compilers: BTreeSet<String> =
                self.records.iter().flat_map(|(_, provenance)| provenance.compilers.clone()).collect();
            return Provenance { compilers: compilers.into_iter().collect(), shards: Vec::new(), ..newest.clone() };
        }
        let to_string = |path: &PathBuf| path.to_string_lossy().into_owned();
        Provenance {
            compilers: self.read_cmake_compilers(),
            source_root: self.source_root.as_ref().map(to_string),
            build_root: Some(to_string(&self.build_root)),
            ..Provenance::default()
        }
    }

    /// Reads the compilers from CMake's `CMake<LANG>Compiler.cmake` files, because the executables may not exist on
    /// this host.
    fn read_cmake_compilers(&self) -> Vec<String> {
        let files = walkdir::WalkDir::new(self.path.join("CMakeFiles")).min_depth(2).max_depth(2).into_iter().flatten();
        let describe_compiler = |file: walkdir::DirEntry| {
            let language = file.file_name().to_str()?.strip_prefix("CMake")?.strip_suffix("Compiler.cmake")?;
            let text = crate::system::text::read_text(file.path()).ok()?;
            let get_variable =
                |name: &str| text.split_once(&format!("set(CMAKE_{language}_COMPILER_{name} \""))?.1.split('"').next();
            let name = match get_variable("ID")? {
                "Clang" => "clang",
                "GNU" => "GCC",
                "NVIDIA" => "nvcc",
                other => other,
            };
            (language != "ASM").then_some(format!("{name} {}", get_variable("VERSION")?))
        };
        files.filter_map(describe_compiler).collect::<BTreeSet<_>>().into_iter().collect()
    }
}
