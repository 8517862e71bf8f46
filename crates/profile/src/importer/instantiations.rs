//! Sums the cost of instantiations by family, template, caller, call path and full name.

use super::cost_accumulator::{CostAccumulator, CostRow, intern_key, retain_smallest};
use super::label::{Instantiation, Label, LabeledTrace, split_instantiation_names};
use super::long_names::store_long_name;
use crate::profile::{Call, CallPath, Family, Instance, LambdaUse, NameId, PassMetrics, Tables, Template};
use crate::trace::{EventKind, Nesting, Span};
use foldhash::{HashMap, HashMapExt, HashSet};
use std::cmp::Reverse;
use std::io;

/// A pass stores the longest `MAX_PATHS` call paths that last at least `template_us / MIN_PATH_DIVISOR` and
/// `MIN_PATH_US`.
const MIN_PATH_DIVISOR: u64 = 5000;
const MIN_PATH_US: u64 = 200;
const MAX_PATHS: usize = 4000;
/// A pass stores the longest 1% of its instances, within these bounds.
const MIN_LONGEST_INSTANCES: usize = 30;
const MAX_LONGEST_INSTANCES: usize = 200;
/// A family whose self time is at least `template_us / SAMPLED_FAMILY_DIVISOR` also stores its longest
/// `SAMPLES_PER_FAMILY` instances.
const SAMPLED_FAMILY_DIVISOR: u64 = 100;
const SAMPLES_PER_FAMILY: usize = 4;
/// An outermost instance is stored if it lasts at least `compile_us / MIN_ROOT_DIVISOR`.
const MIN_ROOT_DIVISOR: u64 = 500;

/// An open span's row index in each accumulator.
#[derive(Clone, Copy)]
struct OpenInstantiation {
    family: u32,
    template: u32,
    call: u32,
    path: u32,
    instance: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct PathKey {
    parent: Option<u32>,
    header: Option<NameId>,
    family: NameId,
}

struct InstanceData {
    first_span: Span,
    label: Instantiation,
    family: u32,
    template: u32,
    is_root: bool,
    longest_us: u64,
}

pub(super) struct InstantiationCosts {
    nesting: Nesting<OpenInstantiation>,
    families: CostAccumulator<Instantiation>,
    templates: CostAccumulator<Instantiation>,
    call_ids: HashMap<(Option<NameId>, NameId), usize>,
    calls: CostAccumulator<(Option<NameId>, NameId)>,
    path_ids: HashMap<PathKey, usize>,
    /// Each row also holds the id of its call edge, which saves one hash lookup per span.
    paths: CostAccumulator<(PathKey, usize)>,
    instances: CostAccumulator<InstanceData>,
}

impl InstantiationCosts {
    /// Reserves capacity up front, because reallocation takes about 10% of the time on small traces.
    pub fn from_trace(trace: &LabeledTrace) -> Self {
        let (template_count, detail_count) = (trace.template_names.len(), trace.spans.get_detail_count());
        Self {
            nesting: Nesting::default(),
            families: CostAccumulator::with_capacity(template_count),
            templates: CostAccumulator::with_capacity(template_count),
            call_ids: HashMap::with_capacity(2 * template_count),
            calls: CostAccumulator::with_capacity(2 * template_count),
            path_ids: HashMap::with_capacity(3 * template_count),
            paths: CostAccumulator::with_capacity(3 * template_count),
            instances: CostAccumulator::with_capacity(if template_count == 0 { 0 } else { detail_count }),
        }
    }

    pub fn advance_to(&mut self, time: i64) {
        self.nesting.close_until(time, |closed| {
            let open = closed.item;
            self.families.close_span(open.family, &closed);
            self.templates.close_span(open.template, &closed);
            self.calls.close_span(open.call, &closed);
            self.paths.close_span(open.path, &closed);
            self.instances.close_span(open.instance, &closed);
            let instance = &mut self.instances.rows[open.instance as usize].data;
            instance.longest_us = instance.longest_us.max(closed.total_us);
        });
    }

    pub fn enter_span(&mut self, trace: &LabeledTrace, span: &Span, get_header: impl FnOnce() -> Option<NameId>) {
        let (&Label::Instantiation(label), Some(detail)) = (trace.get_label(span), span.detail) else { return };
        self.advance_to(span.start);
        let parent = self.nesting.get_innermost().copied();
        let caller = parent.map(|parent| self.families.rows[parent.family as usize].data.family);
        let key = PathKey {
            parent: parent.map(|parent| parent.path),
            header: if parent.is_none() { get_header() } else { None },
            family: label.family,
        };
        let edge = (caller, label.family);
        let path =
            self.paths.open_span(intern_key(&mut self.path_ids, key), || (key, intern_key(&mut self.call_ids, edge)));
        let call = self.calls.open_span(self.paths.rows[path as usize].data.1, || edge);
        let family = self.families.open_span(label.family.index(), || label);
        let template = self.templates.open_span(label.template.index(), || label);
        let create_data =
            || InstanceData { first_span: *span, label, family, template, is_root: parent.is_none(), longest_us: 0 };
        let instance = self.instances.open_span(detail.index(), create_data);
        self.nesting.open_span(span, OpenInstantiation { family, template, call, path, instance });
    }

    pub fn fill_tables(self, trace: &LabeledTrace, metrics: &PassMetrics, tables: &mut Tables) -> io::Result<()> {
        tables.families = (self.families.rows.iter())
            .map(|row| Family {
                name: row.data.family,
                cost: row.cost,
                max_depth: row.max_depth,
                definition: row.data.definition,
            })
            .collect();
        tables.templates = (self.templates.rows.iter().zip(self.sum_lambda_uses()))
            .map(|(row, lambdas)| Template {
                family: row.data.family,
                name: trace.template_names[row.data.template.index()],
                cost: row.cost,
                max_depth: row.max_depth,
                definition: row.data.definition,
                lambdas,
            })
            .collect();
        tables.calls =
            self.calls.rows.iter().map(|row| Call { caller: row.data.0, callee: row.data.1, cost: row.cost }).collect();
        tables.call_paths = self.select_call_paths(metrics.template_us);
        for CostRow { data: instance, cost, .. } in self.select_instances(metrics) {
            let Some(detail) = instance.first_span.detail else { continue };
            let event = trace.spans.get_name(&instance.first_span);
            let name =
                store_long_name(tables, split_instantiation_names(&event.text, &trace.spans.read_detail(detail)?).1);
            tables.instances.push(Instance {
                name,
                hash: trace.spans.get_hash(detail),
                family: instance.label.family,
                template: instance.template,
                is_class: event.kind == EventKind::ClassInstantiation,
                has_lambda: instance.label.lambda_shape.is_some(),
                is_root: instance.is_root,
                cost: *cost,
                longest_us: instance.longest_us,
            });
        }
        Ok(())
    }

    fn sum_lambda_uses(&self) -> Vec<LambdaUse> {
        let mut uses = vec![LambdaUse::default(); self.templates.rows.len()];
        let mut shapes = HashSet::default();
        for row in &self.instances.rows {
            if let Some(shape) = row.data.label.lambda_shape {
                let lambdas = &mut uses[row.data.template as usize];
                lambdas.name_count += 1;
                lambdas.shape_count += u32::from(shapes.insert(shape));
                lambdas.self_us += row.cost.self_us;
            }
        }
        uses
    }

    /// Returns the call paths to store. A parent is at least as long as its child and has a lower index, so ranking by
    /// duration and then by index never stores a child without its parent.
    fn select_call_paths(&self, template_us: u64) -> Vec<CallPath> {
        let min_total_us = (template_us / MIN_PATH_DIVISOR).max(MIN_PATH_US);
        let ranks = self.paths.rows.iter().map(|row| Reverse(row.cost.total_us)).zip(0..);
        let mut ranks: Vec<Rank> = ranks.filter(|(Reverse(total_us), _)| *total_us >= min_total_us).collect();
        retain_smallest(&mut ranks, MAX_PATHS);
        ranks.sort_unstable_by_key(|&(_, row)| row);
        let mut stored_indexes = vec![0; self.paths.rows.len()];
        let create_path = |(index, &(_, row)): (usize, &Rank)| {
            let CostRow { data: (key, _), cost, .. } = self.paths.rows[row as usize];
            stored_indexes[row as usize] = index as u32;
            let parent = key.parent.map(|parent| stored_indexes[parent as usize]);
            CallPath { parent, family: key.family, header: key.header, cost }
        };
        ranks.iter().enumerate().map(create_path).collect()
    }

    /// Returns the instances to store, longest first.
    fn select_instances(&self, metrics: &PassMetrics) -> impl Iterator<Item = &CostRow<InstanceData>> {
        let rows = &self.instances.rows;
        let is_sampled =
            |family: &CostRow<_>| family.cost.self_us * SAMPLED_FAMILY_DIVISOR >= metrics.template_us.max(1);
        let mut samples: Vec<Option<Vec<Rank>>> =
            self.families.rows.iter().map(|row| is_sampled(row).then(Vec::new)).collect();
        let (mut longest, mut roots) = (Vec::with_capacity(rows.len()), Vec::new());
        for (CostRow { data: instance, cost, .. }, index) in rows.iter().zip(0..) {
            let rank = (Reverse(instance.longest_us), index);
            longest.push(rank);
            if let Some(samples) = &mut samples[instance.family as usize] {
                samples.push(rank);
            }
            if instance.is_root && cost.total_us * MIN_ROOT_DIVISOR >= metrics.compile_us.max(1) {
                roots.push(rank);
            }
        }
        retain_smallest(&mut longest, (rows.len() / 100).clamp(MIN_LONGEST_INSTANCES, MAX_LONGEST_INSTANCES));
        for mut samples in samples.into_iter().flatten() {
            retain_smallest(&mut samples, SAMPLES_PER_FAMILY);
            longest.extend(samples);
        }
        longest.extend(roots);
        longest.sort_unstable();
        longest.dedup();
        longest.into_iter().map(|(_, index)| &rows[index as usize])
    }
}

/// A row's duration and index. Sorting puts the longest row first.
type Rank = (Reverse<u64>, u32);
