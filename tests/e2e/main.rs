//! Runs the real program in temporary directories. Each topic has a module.

mod advice;
mod analyze;
mod budgets;
mod checkout;
mod compare;
mod dev_build;
mod docker;
mod docs;
mod doctor;
mod equivalence;
mod html;
mod kernels;
mod layers;
mod nightly;
mod optimize;
mod rebuild_cost;
mod record;
mod report;
mod robustness;
mod run;
mod snapshots;
mod summary;
mod support;
mod verify;
