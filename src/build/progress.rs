//! Shows a build's progress: a progress bar on a terminal, and plain lines otherwise.

use crate::document::{format_duration, replace_control_characters};
use indicatif::{ProgressBar, ProgressStyle};
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

/// A compile is listed below the progress bar once it has run this long.
const SLOW_COMPILE_THRESHOLD: Duration = Duration::from_secs(5);
const MAX_LISTED_COMPILES: usize = 5;
/// Without a terminal, slow compiles are listed at this interval.
const REMINDER_INTERVAL: Duration = Duration::from_secs(60);

fn create_progress_bar(template: &str, quiet: bool) -> ProgressBar {
    if quiet {
        return ProgressBar::hidden();
    }
    let style = ProgressStyle::with_template(template).expect("a valid template").progress_chars("=> ");
    let bar = ProgressBar::new(0).with_style(style).with_finish(indicatif::ProgressFinish::AndClear);
    bar.enable_steady_tick(Duration::from_millis(200));
    bar
}

/// Shows a program's latest line, on a terminal.
pub(super) struct Spinner(ProgressBar);

impl Spinner {
    pub fn new(quiet: bool) -> Self {
        Self(create_progress_bar("{elapsed_precise} {wide_msg}", quiet))
    }

    pub fn show_line(&self, line: &str) {
        self.0.set_message(replace_control_characters(line));
    }
}

pub(super) struct Progress {
    bar: ProgressBar,
    quiet: bool,
    start_time: Instant,
    last_reminder_time: Instant,
    /// The start time and name of each running compile, by plan index.
    running: BTreeMap<usize, (Instant, String)>,
}

impl Progress {
    pub fn new(quiet: bool) -> Self {
        let bar = create_progress_bar("{elapsed_precise} [{bar:30}] {pos}/{len} {wide_msg}{prefix}", quiet);
        Self { bar, quiet, start_time: Instant::now(), last_reminder_time: Instant::now(), running: BTreeMap::new() }
    }

    /// For a recorded command, which draws on the terminal itself.
    pub fn without_bar(quiet: bool) -> Self {
        Self { quiet, ..Self::new(true) }
    }

    pub fn mark_started(&mut self, index: usize, name: &str) {
        self.running.insert(index, (Instant::now(), name.to_owned()));
    }

    pub fn count_running(&self) -> usize {
        self.running.len()
    }

    /// `total_count` is `None` if the number of steps is unknown.
    pub fn mark_finished(&mut self, index: Option<usize>, name: &str, finished_count: u64, total_count: Option<u64>) {
        index.and_then(|index| self.running.remove(&index));
        self.bar.set_length(total_count.unwrap_or(finished_count));
        self.bar.set_position(finished_count);
        self.bar.set_message(replace_control_characters(name));
        if self.bar.is_hidden() && !self.quiet {
            self.print_line(&format!(
                "[{finished_count}{} {}] {}",
                total_count.map(|count| format!("/{count}")).unwrap_or_default(),
                format_duration(self.start_time.elapsed().as_micros() as u64),
                replace_control_characters(name)
            ));
        }
    }

    pub fn refresh_display(&mut self) {
        if !self.bar.is_hidden() {
            self.bar.set_prefix(
                self.describe_slow_compiles(Instant::now(), SLOW_COMPILE_THRESHOLD)
                    .iter()
                    .map(|line| format!("\n  {line}"))
                    .collect::<String>(),
            );
        } else if !self.quiet && self.last_reminder_time.elapsed() >= REMINDER_INTERVAL {
            self.last_reminder_time = Instant::now();
            self.describe_slow_compiles(self.last_reminder_time, REMINDER_INTERVAL / 2)
                .iter()
                .for_each(|line| self.print_line(&format!("still compiling: {line}")));
        }
    }

    /// Describes the compiles that have run for at least `min_duration`, longest first.
    fn describe_slow_compiles(&self, now: Instant, min_duration: Duration) -> Vec<String> {
        let mut running: Vec<_> =
            self.running.values().filter(|(start_time, _)| now - *start_time >= min_duration).collect();
        running.sort();
        let format_line = |(start_time, name): &&(Instant, String)| {
            format!(
                "{} ({})",
                replace_control_characters(name),
                format_duration((now - *start_time).as_secs() * 1_000_000)
            )
        };
        running.iter().take(MAX_LISTED_COMPILES).map(format_line).collect()
    }

    /// Prints `line` above the progress bar.
    pub fn print_line(&self, line: &str) {
        self.bar.suspend(|| log_info!("{line}"));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_slow_compiles() {
        let mut progress = Progress::new(true);
        let start_time = Instant::now();
        progress.running.extend([
            (0, (start_time + Duration::from_secs(199), "new.cpp".into())),
            (1, (start_time, "gemm.cpp".into())),
        ]);
        assert_eq!(
            progress.describe_slow_compiles(start_time + Duration::from_secs(200), SLOW_COMPILE_THRESHOLD),
            ["gemm.cpp (3 min 20 s)"]
        );
    }
}
