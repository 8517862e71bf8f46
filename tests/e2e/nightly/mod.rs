//! `nightly`, `history` and `bisect`.

mod alerts;
mod history;
mod runs;
mod schedule;
mod trends;
