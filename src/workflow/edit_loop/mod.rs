//! The short loop between an edit and its measurement: `--frontend-only`, `--only-pass` and `--watch`.

mod commands;
mod measurement;
mod part;
mod watcher;

pub use measurement::{Measurement, measure_changed_units};
pub use part::PartRunner;
pub use watcher::FileWatcher;
