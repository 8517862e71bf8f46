//! Sums over all of a profile's passes.

use super::model::Profile;
use super::names::NameId;
use super::row_sums::{RowSums, SummedRow};
use super::rows::{BackendPass, Cost, Evaluation, Family, FunctionSet, Header, PhaseTime, Template};
use anyhow::Result;
use rayon::prelude::*;
use serde::Serialize;

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub struct Totals {
    #[serde(rename = "traces")]
    pub trace_count: u64,
    pub compile_us: u64,
    pub frontend_us: u64,
    pub backend_us: u64,
    pub template_us: u64,
    #[serde(rename = "instantiations")]
    pub instantiation_count: u64,
    #[serde(rename = "spans")]
    pub span_count: u64,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct NamedCost<'p> {
    pub id: NameId,
    pub name: &'p str,
    pub cost: Cost,
    /// The number of passes that have a row with this name.
    pub pass_count: u32,
}

impl Profile {
    pub fn compute_totals(&self) -> Totals {
        let mut totals = Totals::default();
        for unit in &self.units {
            for (pass_index, pass) in unit.passes.iter().enumerate() {
                let metrics = pass.metrics;
                totals.trace_count += u64::from(pass_index == 0 || !metrics.is_trace_shared);
                totals.compile_us += metrics.compile_us.saturating_sub(metrics.overlap_us);
                totals.frontend_us += metrics.frontend_us;
                totals.backend_us += metrics.backend_us;
                totals.template_us += metrics.template_us;
                totals.instantiation_count += metrics.instantiation_count;
                totals.span_count += metrics.span_count;
            }
        }
        totals
    }

    pub fn sum_family_costs(&self) -> Result<Vec<NamedCost<'_>>> {
        self.sum_by_name(|row: &Family| (row.name, row.cost))
    }

    pub fn sum_header_costs(&self) -> Result<Vec<NamedCost<'_>>> {
        self.sum_by_name(|row: &Header| (row.path, row.cost))
    }

    pub fn sum_phase_costs(&self) -> Result<Vec<NamedCost<'_>>> {
        self.sum_by_name(|row: &PhaseTime| (row.name, row.cost))
    }

    pub fn sum_backend_pass_costs(&self) -> Result<Vec<NamedCost<'_>>> {
        self.sum_by_name(|row: &BackendPass| (row.name, row.cost))
    }

    /// Returns one row for each template, in unspecified order.
    pub fn sum_templates(&self) -> Result<Vec<Template<NameId>>> {
        self.sum_rows()
    }

    /// Returns one row for each family, in unspecified order.
    pub fn sum_function_sets(&self) -> Result<Vec<FunctionSet>> {
        self.sum_rows()
    }

    /// Returns one row for each subject, in unspecified order.
    pub fn sum_evaluations(&self) -> Result<Vec<Evaluation>> {
        self.sum_rows()
    }

    fn sum_rows<R: SummedRow>(&self) -> Result<Vec<R>> {
        Ok(self.load_summary::<RowSums<R>>()?.0.into_iter().map(|(row, _)| row).collect())
    }

    /// Sums the `R` rows of all passes by name. The result is sorted by descending self time, then by name.
    fn sum_by_name<R: SummedRow>(
        &self,
        get_name_and_cost: impl Fn(&R) -> (NameId, Cost),
    ) -> Result<Vec<NamedCost<'_>>> {
        let create_row = |(row, pass_count)| {
            let (id, cost) = get_name_and_cost(&row);
            NamedCost { id, name: self.get_name(id), cost, pass_count }
        };
        let mut rows: Vec<_> = self.load_summary::<RowSums<R>>()?.0.into_iter().map(create_row).collect();
        rows.par_sort_unstable_by(|left, right| {
            right.cost.self_us.cmp(&left.cost.self_us).then_with(|| left.name.cmp(right.name))
        });
        Ok(rows)
    }
}
