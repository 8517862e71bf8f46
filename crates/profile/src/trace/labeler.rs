//! The interface through which a consumer reduces the details of events while a trace is read.

use super::event::Event;
use super::json::JsonString;
use super::kind::EventKind;
use super::spans::EventName;

/// Selects the details that a consumer needs, and computes a label to store instead of each detail's text. One compiler
/// pass of a GPU library can contain over 100 MB of distinct names.
pub trait Labeler: Sync {
    type Label: Send;

    /// Returns the group for events called `name`, or `None` to drop their details. Equal details within a group share
    /// a [`super::DetailId`]. Called once per event name.
    fn get_group(&self, name: &str, kind: EventKind) -> Option<u64>;

    /// Returns the string to use as the detail of `event`.
    fn select_detail<'a>(&self, event: &Event<'a>) -> JsonString<'a> {
        event.detail
    }

    /// Computes the label of `detail`. Called for the first event with each distinct detail, including the empty one.
    /// If a file is read in parts, each part's thread calls it.
    fn compute_label(&self, name: &EventName, detail: &str, event: &Event) -> Self::Label;

    /// Called for each of clang's `Total …` events, which do not become spans.
    fn observe_sum(&self, _event: &Event) {}
}
