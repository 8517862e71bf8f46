//! Sums the cost of all spans except headers by event name, and of back-end spans by LLVM pass.

use super::cost_accumulator::CostAccumulator;
use super::functions::{FunctionCosts, FunctionInterval};
use super::label::{Label, LabeledTrace};
use crate::profile::{BackendPass, Cost, NameId, PhaseTime, Tables};
use crate::trace::{EventKind, Nesting, Span};

#[derive(Clone, Copy)]
struct OpenPhase {
    phase: u32,
    /// `Some` for the `Backend` span and all spans inside it.
    backend_pass: Option<u32>,
    is_in_function: bool,
}

#[derive(Default)]
pub(super) struct PhaseCosts<'t> {
    nesting: Nesting<OpenPhase>,
    phases: CostAccumulator<(NameId, EventKind)>,
    backend_passes: CostAccumulator<NameId>,
    functions: FunctionCosts<'t>,
}

impl<'t> PhaseCosts<'t> {
    #[inline]
    pub fn advance_to(&mut self, time: i64) {
        self.nesting.close_until(time, |closed| {
            self.phases.close_span(closed.item.phase, &closed);
            if let Some(pass) = closed.item.backend_pass {
                self.backend_passes.close_span(pass, &closed);
            }
        });
    }

    /// Enters `spans[0]` and returns its nesting depth. `spans` is the remainder of a thread's spans.
    #[inline]
    pub fn enter_span(&mut self, trace: &LabeledTrace, spans: &'t [Span]) -> usize {
        let span = &spans[0];
        self.advance_to(span.start);
        let (name, kind) = (trace.get_event_name(span), trace.get_kind(span));
        let parent = self.nesting.get_innermost();
        let mut open = OpenPhase {
            phase: self.phases.open_span(span.name.index(), || (name, kind)),
            backend_pass: None,
            is_in_function: parent.is_some_and(|parent| parent.is_in_function),
        };
        if kind == EventKind::Backend || parent.is_some_and(|parent| parent.backend_pass.is_some()) {
            let pass = trace.get_backend_pass(span);
            open.backend_pass = Some(self.backend_passes.open_span(pass.index(), || pass));
            // The outermost function gets all nested time, because the inliner analyzes callees on behalf of the
            // caller.
            if !open.is_in_function
                && let &Label::Function { hash, family } = trace.get_label(span)
            {
                self.functions.add_interval(hash, family, FunctionInterval { spans, end: self.nesting.clip_end(span) });
                open.is_in_function = true;
            }
        }
        self.nesting.open_span(span, open);
        self.nesting.get_depth()
    }

    pub fn fill_tables(self, trace: &LabeledTrace, compile_us: u64, tables: &mut Tables) -> FunctionCosts<'t> {
        let phase_rows = self.phases.rows.iter().filter(|row| row.data.1 != EventKind::Compiler);
        tables.phases = phase_rows.map(|row| PhaseTime { name: row.data.0, cost: row.cost }).collect();
        let unattributed_us = compile_us.saturating_sub(tables.phases.iter().map(|phase| phase.cost.self_us).sum());
        if unattributed_us > 0 {
            let cost = Cost { count: 1, self_us: unattributed_us, total_us: unattributed_us };
            tables.phases.push(PhaseTime { name: trace.unattributed, cost });
        }
        tables.backend_passes =
            self.backend_passes.rows.iter().map(|row| BackendPass { name: row.data, cost: row.cost }).collect();
        self.functions
    }
}
