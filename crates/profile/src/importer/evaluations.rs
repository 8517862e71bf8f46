//! Sums the cost of constant evaluation and constraint checks by variable or source line.

use super::cost_accumulator::{CostAccumulator, CostRow, retain_smallest};
use super::label::{Label, LabeledTrace};
use crate::profile::{Evaluation, NameId, Tables};
use crate::trace::{Nesting, Span};
use std::cmp::Reverse;

const MAX_STORED_EVALUATIONS: usize = 100;

#[derive(Default)]
pub(super) struct EvaluationCosts {
    nesting: Nesting<u32>,
    costs: CostAccumulator<(NameId, bool)>,
}

impl EvaluationCosts {
    pub fn advance_to(&mut self, time: i64) {
        self.nesting.close_until(time, |closed| self.costs.close_span(closed.item, &closed));
    }

    #[inline]
    pub fn enter_span(&mut self, trace: &LabeledTrace, span: &Span) {
        if let &Label::Evaluation { name, is_variable } = trace.get_label(span) {
            self.advance_to(span.start);
            self.nesting.open_span(span, self.costs.open_span(name.index(), || (name, is_variable)));
        }
    }

    pub fn fill_tables(self, trace: &LabeledTrace, tables: &mut Tables) {
        let rows = &self.costs.rows;
        let ranks = rows.iter().map(|row| (Reverse(row.cost.total_us), trace.names.get(row.data.0)));
        let mut ranks: Vec<_> = ranks.zip(0..).collect();
        retain_smallest(&mut ranks, MAX_STORED_EVALUATIONS);
        ranks.sort_unstable();
        let create_row = |&(_, index): &(_, usize)| {
            let CostRow { data: (name, is_variable), cost, .. } = rows[index];
            Evaluation { name, is_variable, cost }
        };
        tables.evaluations = ranks.iter().map(create_row).collect();
    }
}
