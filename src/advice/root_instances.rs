//! Divides the time of a pass among its outermost instantiations.

use ck_build_profile::profile::Instance;

/// Returns the time of `instance`, capped at the time of the slowest other instantiation of its template in
/// `instances`. The first instantiation of a template also includes the work that all its instantiations share.
pub(super) fn compute_unshared_us(instance: &Instance, instances: &[Instance]) -> u64 {
    let siblings = instances.iter().filter(|other| other.template == instance.template && other.hash != instance.hash);
    siblings.map(|sibling| sibling.cost.total_us).max().unwrap_or(u64::MAX).min(instance.cost.total_us)
}

/// Returns the weight of `instance` when code generation time is divided among `instances`. Classes generate no code.
pub(super) fn compute_codegen_weight(instance: &Instance, instances: &[Instance]) -> u64 {
    if instance.is_root && !instance.is_class { compute_unshared_us(instance, instances) } else { 0 }
}
