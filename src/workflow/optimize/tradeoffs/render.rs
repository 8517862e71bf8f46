//! Renders the trade-offs as a section of `optimize`'s result.

use super::model::{Tradeoff, TradeoffKind};
use crate::advice::Metric;
use crate::document::{Document, format_duration, format_list, format_percent, quote_code};

const LISTED_FLAG_COUNT: usize = 4;

pub fn append_tradeoffs(document: &mut Document, tradeoffs: &[Tradeoff]) {
    if !tradeoffs.is_empty() {
        document.push_heading(2, "Trade-offs");
        document.push_paragraph("These change the build's output, so they are never in the patch.");
        document.push_list(tradeoffs.iter().map(describe_tradeoff));
    }
}

fn describe_tradeoff(tradeoff: &Tradeoff) -> String {
    let Tradeoff { before_us, after_us, .. } = *tradeoff;
    let [removed, added] = [&tradeoff.removed_flags, &tradeoff.added_flags]
        .map(|flags| format_list(flags.iter().map(|flag| quote_code(flag)), LISTED_FLAG_COUNT));
    let arch = tradeoff.arch.as_deref().map(quote_code);
    let change = match (tradeoff.removed_flags.is_empty(), tradeoff.added_flags.is_empty()) {
        (true, true) => format!("Building only for {}", arch.as_deref().unwrap_or_default()),
        (true, false) => format!("Adding {added}"),
        (false, true) => format!("Removing {removed}"),
        (false, false) => format!("Replacing {removed} with {added}"),
    };
    let metric = if tradeoff.metric == Metric::Cpu { "CPU time" } else { "wall time" };
    let subject = match (tradeoff.sample.as_deref().map(quote_code), arch) {
        (None, _) => "the unpatched target".to_owned(),
        (Some(sample), None) => sample,
        (Some(sample), Some(arch)) => format!("the {arch} pass of {sample}"),
    };
    let estimate = tradeoff
        .sample
        .as_ref()
        .map(|_| format!(", or about {} in the target", format_duration(tradeoff.estimated_saving_us)));
    let consequence = match tradeoff.kind {
        TradeoffKind::Linker => "Everyone who builds the project needs that linker.",
        TradeoffKind::DebugInfo => "Stack traces keep their lines, but a debugger shows no variables.",
        TradeoffKind::OptimizationLevel | TradeoffKind::SplitCompile => "The program can run slower.",
        TradeoffKind::FewerArchitectures => "The program runs only on that GPU.",
        TradeoffKind::Flag => "The generated code or the diagnostics can change.",
    };
    format!(
        "{change} saves {} of the {metric} of {subject} ({} to {}){}. {consequence}",
        format_percent(before_us - after_us, before_us),
        format_duration(before_us),
        format_duration(after_us),
        estimate.unwrap_or_default()
    )
}
