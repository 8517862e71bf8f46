//! Renders the output of `advise` as a document.

use super::item::Advice;
use super::verification::VerificationResult;
use crate::document::{Document, format_duration, format_percent, format_quantity, quote_code};
use ck_build_profile::profile::Profile;

/// `filtered_count` is the number of items that `--kind` excluded from `items`.
pub fn render_advice(items: &[Advice], filtered_count: usize, profile: &Profile) -> Document<'static> {
    let mut document = Document::default();
    let compile_us = profile.compute_duration_us();
    if items.is_empty() {
        document.push_heading(2, "No advice");
        document.push_paragraph(match (profile.compute_totals().compile_us, filtered_count) {
            (0, _) => {
                "Advice needs compiler traces, and this profile has none. Build with clang, or with nvcc 12.8 or \
                       later."
                    .to_owned()
            }
            (_, 0) => format!(
                "None of the changes that `advise` detects would save a significant part of the {} of compile time.",
                format_duration(compile_us)
            ),
            _ => format!(
                "No advice matches `--kind`. Omit `--kind` to see {}.",
                format_quantity(filtered_count, "other item")
            ),
        });
    }
    for (index, item) in items.iter().enumerate() {
        document.push_heading(2, format!("{}. {}", index + 1, item.title));
        let percentage = (item.saving_us > 0)
            .then(|| format!(" That is {} of the total compile time.", format_percent(item.saving_us, compile_us)));
        document.push_paragraph(format!("Saves {}.{}", item.describe_saving(), percentage.unwrap_or_default()));
        if let Some(location) = &item.location {
            document.push_paragraph(format!("Location: {}", quote_code(location)));
        }
        if let Some(result) = &item.verification {
            document.push_paragraph(describe_verification(item, result));
        }
        document.push_list(item.evidence.iter().cloned());
        let has_same_change = |other: &Advice| (&other.change, &other.snippet) == (&item.change, &item.snippet);
        if let Some(earlier_index) = items[..index].iter().position(has_same_change) {
            document.push_paragraph(format!("Change: the same as for item {}.", earlier_index + 1));
            continue;
        }
        document.push_paragraph(format!("Change: {}", item.change));
        item.snippet.iter().for_each(|snippet| document.push_code(snippet));
    }
    let notes = collect_notes(items, profile);
    if !notes.is_empty() {
        document.push_heading(2, "Notes");
        document.push_list(notes);
    }
    document
}

fn collect_notes(items: &[Advice], profile: &Profile) -> Vec<&'static str> {
    let mut notes = Vec::new();
    if items.len() > 1 {
        notes.push("Each saving assumes that only that change is made. Savings can overlap, so do not add them up.");
    }
    if items.iter().all(|item| item.wall_saving_us.is_none()) && profile.timeline.is_none() {
        notes.push(
            "This profile has no build timeline. Pass `-j N` to get wall-time savings and advice on splitting source \
             files.",
        );
    }
    if items.iter().any(|item| item.is_verifiable() && item.verification.is_none()) && profile.timeline.is_some() {
        notes.push("Run `advise --verify` to measure the changes that need no source edit. It uses a scratch copy.");
    }
    notes
}

fn describe_verification(item: &Advice, result: &VerificationResult) -> String {
    let (before, after) = match result {
        VerificationResult::Measured { before, after } => (before, after),
        VerificationResult::Overridden => {
            return "Not measured: the project's CMake settings override this change.".into();
        }
        VerificationResult::Failed { reason } => {
            return format!("Not measured: with this change, {reason}");
        }
    };
    let describe_change = |metric: &str, before_us: u64, after_us: u64, predicted_us: u64| {
        format!(
            "{metric} time went from {} to {}, {} of {} (predicted saving: {})",
            format_duration(before_us),
            format_duration(after_us),
            if after_us <= before_us { "a saving" } else { "an increase" },
            format_duration(before_us.abs_diff(after_us)),
            format_duration(predicted_us)
        )
    };
    let compile_change =
        (item.saving_us > 0).then(|| describe_change("compile", before.compile_us, after.compile_us, item.saving_us));
    let wall_change =
        item.wall_saving_us.map(|predicted_us| describe_change("wall", before.wall_us, after.wall_us, predicted_us));
    format!("Measured: {}.", compile_change.into_iter().chain(wall_change).collect::<Vec<_>>().join("; "))
}
