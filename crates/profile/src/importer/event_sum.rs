//! clang's `Total NAME` events, which sum all spans of one name, including those below the granularity.

use crate::trace::Event;
use serde::Deserialize;

pub(super) struct EventSum {
    pub name: String,
    pub mean_us: u64,
}

impl EventSum {
    pub fn from_event(event: &Event) -> Option<Self> {
        #[derive(Deserialize)]
        struct SumEvent {
            args: Arguments,
        }
        #[derive(Deserialize)]
        struct Arguments {
            count: u64,
        }
        let count = serde_json::from_slice::<SumEvent>(event.json).ok()?.args.count;
        let name = event.name.decode().strip_prefix("Total ")?.to_owned();
        Some(Self { name, mean_us: u64::try_from(event.dur?).ok()?.checked_div(count)? })
    }
}
