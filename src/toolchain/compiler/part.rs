//! Rewrites a compile command so that it runs only a part of the compile.

use super::command::CompileCommand;
use ck_build_profile::profile::{CompilePart, HOST, is_same_architecture};

const CLANG_ARCH_FLAGS: [&str; 3] = ["--offload-arch=", "--cuda-gpu-arch=", "--amdgpu-target="];
pub(super) const NVCC_ARCH_FLAGS: [&str; 6] =
    ["--generate-code", "-gencode", "--gpu-architecture", "-arch", "--gpu-code", "-code"];

/// Why a command cannot compile a [`CompilePart`].
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum PartMismatch {
    NoSuchArchitecture,
    /// nvcc can neither stop after its front ends nor skip its device passes.
    UnsupportedByNvcc,
}

impl CompileCommand {
    /// Returns the GPU architectures that clang's flags name. It is empty if the compiler detects them.
    pub fn list_offload_architectures(&self) -> Vec<&str> {
        let values = self.arguments.iter().filter_map(|argument| strip_arch_flag(argument));
        let architectures: Vec<&str> = values.flat_map(|value| value.split(',')).collect();
        if architectures.contains(&"native") { Vec::new() } else { architectures }
    }

    /// Restricts the command, which must end with `-o OBJECT -c SOURCE`, to `part`. With `is_frontend_only`, the
    /// command writes no object.
    pub fn restrict_to_part(&mut self, part: &CompilePart) -> Result<(), PartMismatch> {
        let device_arch = part.arch.as_deref().filter(|&arch| arch != HOST);
        if self.is_named("nvcc") {
            return match device_arch.filter(|_| !part.is_frontend_only) {
                Some(arch) => self.restrict_nvcc(arch),
                None => Err(PartMismatch::UnsupportedByNvcc),
            };
        }
        let has_device_passes = self.get_offload_model().is_some();
        let mut flags = Vec::from_iter(part.is_frontend_only.then(|| "-fsyntax-only".to_owned()));
        if let Some(arch) = device_arch {
            let mut architectures = self.list_offload_architectures();
            if architectures.is_empty() {
                architectures.push(arch);
            }
            architectures.retain(|candidate| has_device_passes && is_same_architecture(candidate, arch));
            if architectures.is_empty() {
                return Err(PartMismatch::NoSuchArchitecture);
            }
            flags.extend(architectures.iter().map(|arch| format!("--offload-arch={arch}")));
            flags.push("--cuda-device-only".into());
            self.arguments =
                self.arguments.iter().filter(|argument| strip_arch_flag(argument).is_none()).cloned().collect();
        } else if part.arch.is_some() && has_device_passes {
            flags.push("--cuda-host-only".into());
        }
        // Under -Werror, clang would reject the flags that only the skipped jobs use.
        if has_device_passes || self.get_compiler().contains("clang") {
            flags.push("-Qunused-arguments".into());
        }
        let index = self.arguments.len() - 4;
        self.insert_arguments(index, flags);
        Ok(())
    }

    fn restrict_nvcc(&mut self, arch: &str) -> Result<(), PartMismatch> {
        let version = arch.strip_prefix("sm_").ok_or(PartMismatch::NoSuchArchitecture)?;
        let (mut kept_arguments, mut values) = (Vec::new(), Vec::new());
        let mut arguments = self.arguments.iter();
        while let Some(argument) = arguments.next() {
            match argument.split_once('=') {
                Some((flag, value)) if NVCC_ARCH_FLAGS.contains(&flag) => values.push(value),
                _ if NVCC_ARCH_FLAGS.contains(&&**argument) => values.extend(arguments.next().map(String::as_str)),
                // -dc implies -c, which conflicts with -cubin.
                _ if matches!(&**argument, "-dc" | "--device-c") => kept_arguments.push("-rdc=true".to_owned()),
                _ => kept_arguments.push(argument.clone()),
            }
        }
        let names_version =
            |value: &&str| value.split(|character: char| !character.is_alphanumeric()).any(|word| word == version);
        let is_implicit = |value: &&str| matches!(*value, "native" | "all" | "all-major");
        if !values.iter().any(names_version) && !values.iter().all(is_implicit) {
            return Err(PartMismatch::NoSuchArchitecture);
        }
        let index = kept_arguments.len() - 4;
        kept_arguments[index + 2] = "-cubin".into();
        kept_arguments.insert(index, format!("-arch={arch}"));
        self.arguments = kept_arguments.into();
        Ok(())
    }
}

fn strip_arch_flag(argument: &str) -> Option<&str> {
    CLANG_ARCH_FLAGS.iter().find_map(|flag| argument.strip_prefix(flag))
}
