//! Runs the summary compiles in parallel, and parses their output while they run.

use super::code::{Module, Parser};
use super::commands::{Job, JobPlanner};
use super::snapshot::{Compile, Summary};
use crate::runner::{Message, Runner};
use crate::system::interrupt::check_interrupt;
use anyhow::{Result, bail};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

const POLL_INTERVAL: Duration = Duration::from_millis(100);
const MAX_STDERR_BYTES: usize = 64 << 10;

pub struct Scheduler<'a> {
    pub runner: &'a dyn Runner,
    pub planner: JobPlanner<'a>,
    pub job_count: usize,
}

impl Scheduler<'_> {
    /// Returns one summary per compile. An interrupt is an error, and leaves the compilers for the caller to stop.
    pub fn summarize_compiles(&mut self, compiles: &[&Compile]) -> Result<Vec<Summary>> {
        let mut summaries = self.run_jobs(compiles)?;
        // A precompiled header is out of date if the other side's build has replaced it.
        let may_be_stale = |&index: &usize| {
            summaries[index].is_err() && compiles[index].arguments.iter().any(|argument| argument == "-include-pch")
        };
        let indices: Vec<usize> = (0..compiles.len()).filter(may_be_stale).collect();
        if !indices.is_empty() && std::mem::take(&mut self.planner.can_use_precompiled_headers) {
            let retried = self.run_jobs(&indices.iter().map(|&index| compiles[index]).collect::<Vec<_>>())?;
            indices.into_iter().zip(retried).for_each(|(index, summary)| summaries[index] = summary);
        }
        Ok(summaries)
    }

    fn run_jobs(&mut self, compiles: &[&Compile]) -> Result<Vec<Summary>> {
        let mut summaries: Vec<Summary> = compiles.iter().map(|_| Ok(Vec::new())).collect();
        let (sender, receiver) = channel::<(usize, Result<Summary>)>();
        let mut unplanned = compiles.iter().enumerate();
        let mut pending: Vec<(usize, Job)> = Vec::new();
        let mut running_count = 0;
        loop {
            check_interrupt()?;
            if running_count < self.job_count.max(1)
                && let Some((index, job)) = pending.pop()
            {
                let messages = self.runner.start_command(&job.command)?;
                let (sender, parser) = (sender.clone(), Parser::new(job.format, job.arch));
                std::thread::spawn(move || {
                    let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| read_job(&messages, parser)));
                    sender.send((index, result.unwrap_or(Ok(Err("its code cannot be parsed".into()))))).ok();
                });
                running_count += 1;
            } else if pending.is_empty()
                && let Some((index, compile)) = unplanned.next()
            {
                match self.planner.plan_jobs(compile)? {
                    Ok(jobs) => pending.extend(jobs.into_iter().map(|job| (index, job))),
                    Err(reason) => summaries[index] = Err(reason),
                }
            } else if running_count == 0 {
                return Ok(summaries);
            } else if let Ok((index, result)) = receiver.recv_timeout(POLL_INTERVAL) {
                running_count -= 1;
                match (&mut summaries[index], result?) {
                    (Ok(modules), Ok(new_modules)) => modules.extend(new_modules),
                    (summary, Err(reason)) => *summary = Err(reason),
                    (Err(_), Ok(_)) => {}
                }
            }
        }
    }
}

fn read_job(messages: &Receiver<Message>, mut parser: Parser) -> Result<Result<Vec<Module>, String>> {
    let (mut partial_line, mut stderr) = (Vec::new(), Vec::new());
    for message in messages {
        match message {
            Message::Stdout(bytes) => {
                let Some(end) = memchr::memrchr(b'\n', &bytes) else {
                    partial_line.extend(bytes);
                    continue;
                };
                partial_line.extend(&bytes[..end]);
                String::from_utf8_lossy(&partial_line).lines().for_each(|line| parser.parse_line(line));
                partial_line = bytes[end + 1..].to_vec();
            }
            Message::Stderr(bytes) if stderr.len() < MAX_STDERR_BYTES => stderr.extend(bytes),
            Message::Stderr(_) => {}
            Message::Exit(exit_code) => {
                let stderr = String::from_utf8_lossy(&stderr);
                return Ok(
                    match (
                        exit_code?,
                        stderr.lines().find(|line| line.contains("error")).or(stderr.lines().next_back()),
                    ) {
                        (0, _) => parser.finish(),
                        (_, Some(error)) => Err(error.to_owned()),
                        (exit_code, None) => Err(format!("the compiler exited with code {exit_code}")),
                    },
                );
            }
        }
    }
    bail!("the compiler ended without an exit code")
}
