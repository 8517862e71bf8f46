//! Groups the kernels that are added to a build and removed from it together, because one instantiation launches them.

use super::matching::{Caller, TracedKernel};
use foldhash::HashMap;

pub(super) struct Group<'k> {
    pub launcher: Option<&'k Caller>,
    /// In order of instantiation. The first kernel's row stores the launcher's time.
    pub kernel_indexes: Vec<usize>,
}

impl Group<'_> {
    /// If false, the launcher's time counts toward its only kernel.
    pub fn has_several_kernels(&self) -> bool {
        self.kernel_indexes.len() > 1
    }
}

pub(super) struct Groups<'k> {
    /// In order of instantiation. A kernel without an instantiation span is in no group.
    pub groups: Vec<Group<'k>>,
    /// Indexed by kernel.
    pub group_indexes: Vec<Option<usize>>,
    pub indexes_by_launcher: HashMap<&'k str, usize>,
}

impl<'k> Groups<'k> {
    pub fn new(kernels: &'k [TracedKernel]) -> Self {
        let (mut kernel_counts, mut instance_counts) = (HashMap::default(), HashMap::default());
        for caller in kernels.iter().filter_map(|kernel| kernel.caller.as_ref()) {
            let kernel_count = kernel_counts.entry(&*caller.instance).or_insert(0);
            *instance_counts.entry(caller.family).or_insert(0) += usize::from(*kernel_count == 0);
            *kernel_count += 1;
        }
        // A function template with one instantiation and many kernels is a list of instances, and not an instance.
        let is_launcher = |caller: &&Caller| {
            caller.is_class || kernel_counts[&*caller.instance] == 1 || instance_counts[&caller.family] > 1
        };
        let mut order: Vec<usize> = (0..kernels.len()).filter(|&index| kernels[index].position.is_some()).collect();
        order.sort_by_key(|&index| kernels[index].position);
        let (mut groups, mut group_indexes) = (Vec::<Group>::new(), vec![None; kernels.len()]);
        let mut indexes_by_launcher = HashMap::default();
        for kernel_index in order {
            let launcher = kernels[kernel_index].caller.as_ref().filter(is_launcher);
            let group_index = match launcher {
                Some(launcher) => *indexes_by_launcher.entry(&*launcher.instance).or_insert(groups.len()),
                None => groups.len(),
            };
            if group_index == groups.len() {
                groups.push(Group { launcher, kernel_indexes: Vec::new() });
            }
            groups[group_index].kernel_indexes.push(kernel_index);
            group_indexes[kernel_index] = Some(group_index);
        }
        Self { groups, group_indexes, indexes_by_launcher }
    }

    pub fn get_launcher(&self, kernel_index: usize) -> Option<&'k str> {
        Some(&self.groups[self.group_indexes[kernel_index]?].launcher?.instance)
    }
}
