//! Sums the cost of headers and include edges. Headers form their own tree, because a header span can partly overlap a
//! syntax span.

use super::cost_accumulator::{CostAccumulator, intern_key};
use super::label::{Label, LabeledTrace};
use crate::profile::{Header, Include, NameId, Tables};
use crate::trace::{Nesting, Span};
use foldhash::{HashMap, HashMapExt};

type IncludeEdge = (Option<NameId>, NameId);

struct OpenHeader {
    path: NameId,
    header: u32,
    include: u32,
}

pub(super) struct HeaderCosts {
    nesting: Nesting<OpenHeader>,
    headers: CostAccumulator<NameId>,
    edge_ids: HashMap<IncludeEdge, usize>,
    includes: CostAccumulator<IncludeEdge>,
}

impl HeaderCosts {
    pub fn from_trace(trace: &LabeledTrace) -> Self {
        let name_count = trace.names.len();
        let (headers, includes) =
            (CostAccumulator::with_capacity(name_count), CostAccumulator::with_capacity(name_count));
        Self { nesting: Nesting::default(), headers, edge_ids: HashMap::with_capacity(name_count / 2), includes }
    }

    /// Closes the spans that end by `time`, and returns the innermost header that is still open.
    pub fn advance_to(&mut self, time: i64) -> Option<NameId> {
        self.nesting.close_until(time, |closed| {
            self.headers.close_span(closed.item.header, &closed);
            self.includes.close_span(closed.item.include, &closed);
        });
        self.nesting.get_innermost().map(|open| open.path)
    }

    /// Returns the nesting depth of `span`.
    pub fn enter_span(&mut self, trace: &LabeledTrace, span: &Span) -> usize {
        let &Label::Header(path) = trace.get_label(span) else { return 0 };
        let edge = (self.advance_to(span.start), path);
        let header = self.headers.open_span(path.index(), || path);
        let include = self.includes.open_span(intern_key(&mut self.edge_ids, edge), || edge);
        self.nesting.open_span(span, OpenHeader { path, header, include });
        self.nesting.get_depth()
    }

    pub fn fill_tables(self, tables: &mut Tables) {
        tables.headers = self.headers.rows.iter().map(|row| Header { path: row.data, cost: row.cost }).collect();
        tables.includes = (self.includes.rows.iter())
            .map(|row| Include { includer: row.data.0, header: row.data.1, total_us: row.cost.total_us })
            .collect();
    }
}
