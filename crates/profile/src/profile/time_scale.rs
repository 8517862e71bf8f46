//! Multiplies the durations in table rows by a factor.

use super::include_edges::EdgeRange;
use super::kernel_rows::{Kernel, KernelName};
use super::names::NameId;
use super::rows::{
    BackendPass, Call, CallPath, Cost, Evaluation, Family, Function, FunctionSet, Header, Include, Instance, LambdaUse,
    LongName, OutlineSpan, PhaseTime, Template, Tool,
};

/// A value that holds durations.
pub trait ScaleTimes {
    /// Multiplies each duration by `scale`, rounding down. Counts are unchanged.
    fn scale_times(&mut self, scale: f64);
}

impl ScaleTimes for u64 {
    fn scale_times(&mut self, scale: f64) {
        *self = (*self as f64 * scale) as u64;
    }
}

impl ScaleTimes for Function {
    fn scale_times(&mut self, scale: f64) {
        self.total_us.scale_times(scale);
        self.slowest_passes.iter_mut().for_each(|(_, self_us)| self_us.scale_times(scale));
    }
}

impl ScaleTimes for Kernel {
    fn scale_times(&mut self, scale: f64) {
        let Self { frontend_us, backend_us, launcher_frontend_us, launcher_backend_us, shared_us, .. } = self;
        let times = [frontend_us, backend_us, launcher_frontend_us, launcher_backend_us, shared_us];
        let pass_times = self.slowest_passes.iter_mut().map(|(_, self_us)| self_us);
        pass_times.chain(times).for_each(|duration_us| duration_us.scale_times(scale));
    }
}

impl ScaleTimes for KernelName {
    fn scale_times(&mut self, _scale: f64) {}
}

impl ScaleTimes for LongName {
    fn scale_times(&mut self, _scale: f64) {}
}

impl ScaleTimes for EdgeRange {
    fn scale_times(&mut self, _scale: f64) {}
}

macro_rules! impl_scale_times {
    ($($type:ty: $($field:ident),+;)*) => {
        $(impl ScaleTimes for $type {
            fn scale_times(&mut self, scale: f64) {
                $(self.$field.scale_times(scale);)+
            }
        })*
    };
}

impl_scale_times! {
    BackendPass: cost;
    Call: cost;
    CallPath: cost;
    Cost: self_us, total_us;
    Evaluation: cost;
    Family: cost;
    FunctionSet: total_us;
    Header: cost;
    Include: total_us;
    Instance: cost, longest_us;
    LambdaUse: self_us;
    OutlineSpan: start_us, duration_us;
    PhaseTime: cost;
    Template<NameId>: cost, lambdas;
    Template<String>: cost, lambdas;
    Tool: total_us;
}
