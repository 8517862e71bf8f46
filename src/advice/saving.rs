//! The estimated saving of one change.

#[derive(Debug, Clone, Copy)]
pub(super) struct Saving {
    pub compile_us: u64,
    /// `None` if the build's wall time is unknown.
    pub wall_us: Option<u64>,
}

impl Saving {
    pub fn from_wall_time(wall_us: u64) -> Self {
        Self { compile_us: 0, wall_us: Some(wall_us) }
    }
}
