//! The cores, memory and tools where the build runs, within any cgroup limits.

use super::{Command, Runner};
use anyhow::{Result, bail, ensure};
use ck_build_profile::profile::Machine;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Resources {
    pub machine: Machine,
    pub available_bytes: u64,
    /// The number of processes that the kernel's out-of-memory killer has ended since boot.
    pub oom_kill_count: u64,
    tools: Vec<String>,
}

impl Resources {
    pub fn from_runner(runner: &dyn Runner) -> Result<Self> {
        let output = runner.capture_output(&Command::from_script(include_str!("machine.sh")))?;
        ensure!(
            output.exit_code == 0,
            "cannot run `sh` {}: {}{}",
            runner.describe_location(),
            output.stdout.trim(),
            output.stderr.trim()
        );
        let mut resources = Self::parse(&output.stdout);
        resources.machine.name = rustix::system::uname().nodename().to_string_lossy().into_owned();
        Ok(resources)
    }

    fn parse(output: &str) -> Self {
        let mut resources = Self { available_bytes: u64::MAX, ..Self::default() };
        let (mut cores, mut memory) = (u64::MAX, u64::MAX);
        for line in output.lines() {
            let fields: Vec<&str> = line.split_whitespace().collect();
            let parse_field = |index: usize| fields.get(index).and_then(|field| field.parse::<u64>().ok());
            match (&fields[..], parse_field(1)) {
                (["cores", _], Some(count)) => cores = cores.min(count),
                (["cpu_limit", ..], Some(quota)) => {
                    cores = cores.min(quota.div_ceil(parse_field(2).unwrap_or(1).max(1)))
                }
                (["MemTotal:", ..], Some(kib)) => memory = memory.min(kib << 10),
                (["MemAvailable:", ..], Some(kib)) => {
                    resources.available_bytes = resources.available_bytes.min(kib << 10)
                }
                (["memory_limit", ..], Some(limit)) => {
                    memory = memory.min(limit);
                    resources.available_bytes =
                        resources.available_bytes.min(limit.saturating_sub(parse_field(3).unwrap_or(0)));
                }
                (["oom_kill", _], Some(count)) => resources.oom_kill_count = count,
                (["tool", name], _) => resources.tools.push((*name).to_owned()),
                // The load average includes the previous build, and the count of running processes includes this
                // script.
                (["load", average, _], _) => {
                    let other_process_count = parse_field(2).unwrap_or(0).saturating_sub(1);
                    resources.machine.load_average =
                        average.parse::<f64>().unwrap_or_default().min(other_process_count as f64);
                }
                (["model", "name", ":", name @ ..], _) => resources.machine.processor = name.join(" "),
                _ => {}
            }
        }
        resources.machine.core_count = u32::try_from(cores).unwrap_or(1).max(1);
        resources.machine.memory_bytes = if memory == u64::MAX { 0 } else { memory };
        resources
    }

    pub fn has_tool(&self, tool: &str) -> bool {
        self.tools.iter().any(|name| name == tool)
    }

    /// Returns Ninja's program name, which is `ninja-build` in some distributions.
    pub fn get_ninja_program(&self) -> &'static str {
        if !self.has_tool("ninja") && self.has_tool("ninja-build") { "ninja-build" } else { "ninja" }
    }

    /// Returns the program and the Debian package of `tool`.
    pub fn locate_tool<'t>(&self, tool: &'t str) -> (&'t str, &'t str) {
        if tool == "ninja" { (self.get_ninja_program(), "ninja-build") } else { (tool, tool) }
    }

    pub fn require_tools(&self, runner: &dyn Runner, tools: &[&str]) -> Result<()> {
        for (tool, package) in tools.iter().map(|tool| self.locate_tool(tool)) {
            if !self.has_tool(tool) {
                bail!(
                    "{tool} is not installed {}; install it (Debian: apt-get install {package})",
                    runner.describe_location()
                );
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cgroup_limits_cap_the_machine() {
        let resources = Resources::parse(
            "cores 64\nMemTotal: 1000000 kB\nMemAvailable: 900000 kB\nmemory_limit max anon 5\n\
             memory_limit 500000000 anon 100000000\ncpu_limit 250000 100000\ncpu_limit -1 100000\n",
        );
        assert_eq!(
            (resources.machine.core_count, resources.machine.memory_bytes, resources.available_bytes),
            (3, 500_000_000, 400_000_000)
        );
    }
}
