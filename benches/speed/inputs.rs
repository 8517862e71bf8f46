//! Generates the input traces: real compilers' traces of `sources/`, copied under different names.

use crate::measure::{format_size, measure_once};
use crate::options::Options;
use crate::replication::replicate_units;
use anyhow::{Context, Result};
use ck_build_analysis::testing::format_quantity;
use ck_build_profile::profile::Profile;
use ck_build_profile::trace::find_traces;
use rayon::prelude::*;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

pub const SOURCE_DIRECTORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/speed/sources");
/// Each copy of a trace replaces the digits. The length is constant, so mangled names stay valid.
const NAMESPACE: &str = "lib_00000";
/// Produces a trace of 300 to 450 MB.
const LARGE_KERNEL_COUNT: u32 = 135;
/// Produces a trace of 11 to 16 MB.
const TYPICAL_KERNEL_COUNT: u32 = 5;

pub struct Inputs<'a> {
    options: &'a Options,
}

pub struct TraceSet {
    pub directory: PathBuf,
    pub files: Vec<PathBuf>,
    pub bytes: u64,
}

impl TraceSet {
    pub fn from_directory(directory: PathBuf) -> Result<Self> {
        let files: Vec<_> = find_traces(&directory)?.into_iter().map(|file| file.path).collect();
        let bytes = files.iter().map(|file| Ok(fs::metadata(file)?.len())).sum::<Result<_>>()?;
        Ok(Self { directory, files, bytes })
    }

    pub fn format_count_and_size(&self, kind: &str) -> String {
        format!("{}, {}", format_quantity(self.files.len(), &format!("{kind} trace")), format_size(self.bytes))
    }
}

pub fn find_clang() -> Result<PathBuf> {
    which::which("clang++-19").or_else(|_| which::which("clang++")).context("clang++ is not on the PATH")
}

pub fn save_profile(profile: &Profile, path: &Path) -> Result<()> {
    let mut writer = std::io::BufWriter::new(fs::File::create(path)?);
    profile.write_to(&mut writer)?;
    Ok(writer.flush()?)
}

impl<'a> Inputs<'a> {
    pub const LARGE_TRACE_COUNT: u64 = 22;
    pub const SMALL_TRACE_COUNT: u64 = 1000;

    pub fn new(options: &'a Options) -> Self {
        Self { options }
    }

    /// Returns the traces of `--large`, or else `count` generated traces.
    pub fn prepare_large_traces(&self, count: u64) -> Result<TraceSet> {
        let compile_seed = || self.trace_kernels(LARGE_KERNEL_COUNT);
        self.prepare_traces(self.options.large_traces.as_deref(), "large", count, compile_seed)
    }

    /// Returns the traces of `--small`, or else `count` generated traces.
    pub fn prepare_small_traces(&self, count: u64) -> Result<TraceSet> {
        let compile_seed = || self.trace_with_clang("application", "application.cpp", &["-O2"]);
        self.prepare_traces(self.options.small_traces.as_deref(), "small", count, compile_seed)
    }

    /// Returns the four traces of a small project.
    pub fn prepare_small_project_traces(&self) -> Result<TraceSet> {
        self.prepare_traces(None, "project", 4, || self.trace_kernels(TYPICAL_KERNEL_COUNT))
    }

    /// Returns `None` if `--nvcc` is absent and nvcc is not on the PATH.
    pub fn prepare_nvcc_traces(&self) -> Result<Option<TraceSet>> {
        let user_directory = self.options.nvcc_traces.as_deref();
        if user_directory.is_none() && which::which("nvcc").is_err() {
            return Ok(None);
        }
        let compile = |directory: &Path| {
            let architectures = [80, 90].map(|arch| format!("-gencode=arch=compute_{arch},code=sm_{arch}"));
            let mut nvcc = Command::new("nvcc");
            nvcc.current_dir(directory).args(["-std=c++17", "--fdevice-time-trace=unit", "-c"]).args(architectures);
            nvcc.arg("-ccbin").arg(which::which("g++")?).arg(Path::new(SOURCE_DIRECTORY).join("device.cu"));
            measure_once(&mut nvcc).map(drop)
        };
        self.prepare_traces(user_directory, "nvcc", 160, || self.load_seed_trace("device", compile)).map(Some)
    }

    /// Returns a whole build's compressed traces, and their uncompressed size in bytes, which is about `size_gb`.
    pub fn prepare_build_traces(&self, size_gb: u64) -> Result<(TraceSet, u64)> {
        let seed = self.trace_kernels(TYPICAL_KERNEL_COUNT)?;
        let unit_count = (size_gb * 1_000_000_000).div_ceil(seed.len() as u64);
        let directory = self.generate_once(&format!("build-{size_gb}"), |directory| {
            write_copies(&seed, unit_count, |name, trace| {
                Ok(fs::write(directory.join(name + ".zst"), zstd::bulk::compress(trace, 1)?)?)
            })
        })?;
        Ok((TraceSet::from_directory(directory)?, unit_count * seed.len() as u64))
    }

    /// Returns a directory of `unit_count` objects with 20 GPU kernels each, and the traces of their device passes.
    pub fn prepare_kernel_units(&self, unit_count: u64) -> Result<PathBuf> {
        let seed_directory = self.generate_once("seed-instances", |directory| {
            let mut clang = Command::new(find_clang()?);
            clang.current_dir(directory).args(["-std=c++17", "-O2", "-nogpuinc", "-nogpulib", "--offload-arch=gfx90a"]);
            clang.args([
                "--cuda-device-only",
                "-Xclang",
                "-ftime-trace=unit.json",
                "-Xclang",
                "-ftime-trace-granularity=100",
            ]);
            measure_once(clang.args(["-c", "-o", "unit.o"]).arg(Path::new(SOURCE_DIRECTORY).join("instances.hip")))
                .map(drop)
        })?;
        self.generate_once(&format!("instances-{unit_count}"), |directory| {
            for (seed_name, suffix) in [("unit.o", ".o"), ("unit.json", "-hip-amdgcn-amd-amdhsa-gfx90a.json")] {
                write_copies(&fs::read(seed_directory.join(seed_name))?, unit_count, |name, bytes| {
                    Ok(fs::write(directory.join(name.replace(".json", suffix)), bytes)?)
                })?;
            }
            Ok(())
        })
    }

    /// Returns the path of a profile of `unit_count` units, each with a host pass and a device pass whose tables are as
    /// large as those of Composable Kernel.
    pub fn prepare_gpu_library_profile(&self, unit_count: usize) -> Result<PathBuf> {
        const FILE_NAME: &str = "build.ckprofile";
        let directory = self.generate_once(&format!("gpu-library-{unit_count}"), |directory| {
            let seed = self.trace_gpu_library()?;
            let (seed_directory, seed_path) = (tempfile::tempdir_in(directory)?, directory.join(FILE_NAME));
            for name in ["unit.json", "unit-hip-amdgcn-amd-amdhsa-gfx90a.json"] {
                fs::write(seed_directory.path().join(name), &seed)?;
            }
            let mut analyze = self.options.create_command("analyze --granularity 1 --save");
            measure_once(analyze.arg(&seed_path).arg(seed_directory.path()))?;
            let profile = replicate_units(&Profile::open(&seed_path)?, unit_count, NAMESPACE, format_namespace)?;
            save_profile(&profile, &seed_path)
        })?;
        Ok(directory.join(FILE_NAME))
    }

    /// Returns one 2 GB trace, which repeats a large trace's events with later timestamps and new namespaces.
    pub fn prepare_huge_trace(&self) -> Result<TraceSet> {
        TraceSet::from_directory(self.generate_once("huge", |directory| {
            let mut seed = self.trace_kernels(LARGE_KERNEL_COUNT)?;
            let events_start = memchr::memchr(b'[', &seed).context("the seed trace has no event array")? + 1;
            let events_end = memchr::memrchr(b']', &seed).context("the seed trace has no event array")?;
            let namespace_offsets = find_namespace_offsets(&seed);
            let timestamp_pattern = regex::bytes::Regex::new(r#""ts":(\d+)"#)?;
            let mut file = fs::File::create(directory.join("unit.json"))?;
            for index in 0..2_000_000_000u64.div_ceil(seed.len() as u64) {
                rename_namespace(&mut seed, &namespace_offsets, index);
                file.write_all(if index == 0 { br#"{"traceEvents":["# } else { b"," })?;
                let shift_timestamp = |captures: &regex::bytes::Captures| {
                    let time_us: u64 = String::from_utf8_lossy(&captures[1]).parse().expect("the group has digits");
                    format!(r#""ts":{}"#, time_us + index * 100_000_000)
                };
                file.write_all(&timestamp_pattern.replace_all(&seed[events_start..events_end], shift_timestamp))?;
            }
            Ok(file.write_all(b"]}")?)
        })?)
    }

    /// Returns the directory `name` of the work directory. Calls `generate` unless an earlier run completed it.
    fn generate_once(&self, name: &str, generate: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
        let directory = self.options.work_directory.join(name);
        if !directory.exists() {
            eprintln!("generating {}", directory.display());
            let partial_directory = directory.with_extension("partial");
            fs::create_dir_all(&partial_directory)?;
            generate(&partial_directory)?;
            // Otherwise the kernel would write these files back during the measurements.
            rustix::fs::syncfs(fs::File::open(&partial_directory)?)?;
            fs::rename(partial_directory, &directory)?;
        }
        Ok(directory)
    }

    /// Returns the traces in `user_directory`, or else `count` copies of the trace that `compile_seed` returns.
    fn prepare_traces(
        &self,
        user_directory: Option<&Path>,
        name: &str,
        count: u64,
        compile_seed: impl FnOnce() -> Result<Vec<u8>>,
    ) -> Result<TraceSet> {
        let generate = |directory: &Path| {
            write_copies(&compile_seed()?, count, |name, trace| Ok(fs::write(directory.join(name), trace)?))
        };
        TraceSet::from_directory(match user_directory {
            Some(directory) => directory.to_owned(),
            None => self.generate_once(&format!("{name}-{count}"), generate)?,
        })
    }

    fn load_seed_trace(&self, name: &str, compile: impl FnOnce(&Path) -> Result<()>) -> Result<Vec<u8>> {
        Ok(fs::read(self.generate_once(&format!("seed-{name}"), compile)?.join("unit.json"))?)
    }

    fn trace_kernels(&self, kernel_count: u32) -> Result<Vec<u8>> {
        let flags = ["-O3", "-ftime-trace-granularity=1", &format!("-DKERNELS={kernel_count}")];
        self.trace_with_clang(&format!("kernels-{kernel_count}"), "kernels.cpp", &flags)
    }

    fn trace_gpu_library(&self) -> Result<Vec<u8>> {
        self.trace_with_clang("gpu-library", "gpu_library.cpp", &["-O3", "-ftime-trace-granularity=1"])
    }

    fn trace_with_clang(&self, name: &str, source: &str, flags: &[&str]) -> Result<Vec<u8>> {
        self.load_seed_trace(name, |directory| {
            let mut clang = Command::new(find_clang()?);
            clang.current_dir(directory).args(["-std=c++17", "-ftime-trace", "-c", "-o", "unit.o"]).args(flags);
            measure_once(clang.arg(Path::new(SOURCE_DIRECTORY).join(source))).map(drop)
        })
    }
}

/// Calls `write` with the file name and contents of `count` copies of `seed`, each with its own namespace.
fn write_copies(seed: &[u8], count: u64, write: impl Fn(String, &[u8]) -> Result<()> + Sync) -> Result<()> {
    const WRITER_COUNT: u64 = 4;
    let namespace_offsets = find_namespace_offsets(seed);
    (0..WRITER_COUNT).into_par_iter().try_for_each(|first_index| {
        let mut trace = seed.to_vec();
        (first_index..count).step_by(WRITER_COUNT as usize).try_for_each(|index| {
            rename_namespace(&mut trace, &namespace_offsets, index);
            write(format!("unit{index:05}.json"), &trace)
        })
    })
}

fn find_namespace_offsets(trace: &[u8]) -> Vec<usize> {
    memchr::memmem::find_iter(trace, NAMESPACE).collect()
}

fn format_namespace(index: usize) -> String {
    format!("lib_{:05}", index % 100_000)
}

fn rename_namespace(trace: &mut [u8], offsets: &[usize], index: u64) {
    let name = format_namespace(index as usize);
    offsets.iter().for_each(|&offset| trace[offset..offset + NAMESPACE.len()].copy_from_slice(name.as_bytes()));
}
