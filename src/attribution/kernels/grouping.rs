//! Groups kernels by family, by launcher or by one template argument.

use super::launchers::LauncherSizes;
use super::model::{Grouping, KernelRow, VaryingArgument};
use super::totals::KernelTotal;
use ck_build_profile::symbol;
use foldhash::HashMap;
use std::collections::BTreeSet;

/// The name of the group of kernels that lack the argument.
const NO_VALUE: &str = "(none)";
const MAX_VARYING_ARGUMENTS: usize = 40;
const MAX_VARYING_DEPTH: usize = 3;
const MAX_EXAMPLES: usize = 3;
const EXAMPLE_WIDTH: usize = 200;

#[derive(Debug, Clone, PartialEq)]
pub enum GroupBy {
    Family,
    /// A kernel without a launcher is its own group.
    Launcher,
    /// Each element of `positions` is 1-based, and selects an argument of the argument before it.
    Argument {
        is_of_launcher: bool,
        positions: Vec<usize>,
    },
}

impl std::str::FromStr for GroupBy {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "family" => Ok(Self::Family),
            "launcher" => Ok(Self::Launcher),
            _ => {
                let launcher_positions = text.strip_prefix("launcher.");
                let parse_position = |position: &str| position.parse().ok().filter(|&position| position > 0);
                let positions: Option<_> = launcher_positions.unwrap_or(text).split('.').map(parse_position).collect();
                let positions = positions.ok_or(
                    "expected `family`, `launcher`, or the position of a template argument from 1, such as 2, 1.4 or \
                     launcher.3",
                )?;
                Ok(Self::Argument { is_of_launcher: launcher_positions.is_some(), positions })
            }
        }
    }
}

impl std::fmt::Display for GroupBy {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Family => formatter.write_str("family"),
            Self::Launcher => formatter.write_str("launcher"),
            Self::Argument { is_of_launcher, positions } => {
                let positions: Vec<_> = positions.iter().map(usize::to_string).collect();
                write!(formatter, "{}{}", if *is_of_launcher { "launcher." } else { "" }, positions.join("."))
            }
        }
    }
}

impl GroupBy {
    fn find_key<'k>(&self, kernel: &'k KernelRow) -> Option<&'k str> {
        match self {
            Self::Family => Some(&kernel.family),
            Self::Launcher => kernel.launcher.as_deref(),
            Self::Argument { is_of_launcher, positions } => {
                let name = if *is_of_launcher { kernel.launcher.as_deref()? } else { &kernel.name };
                positions.iter().try_fold(name, |name, position| list_arguments(name).get(position - 1).copied())
            }
        }
    }
}

fn list_arguments(name: &str) -> Vec<&str> {
    symbol::parse_argument_lists(name).into_iter().next().unwrap_or_default()
}

/// `totals` has one element for each of `kernels`.
pub(super) fn group_kernels(
    kernels: &[KernelRow],
    totals: &[&KernelTotal],
    launcher_sizes: &LauncherSizes,
    group_by: &GroupBy,
) -> Grouping {
    let mut members: HashMap<&str, Vec<&KernelTotal>> = HashMap::default();
    for (kernel, total) in kernels.iter().zip(totals) {
        members.entry(group_by.find_key(kernel).unwrap_or(NO_VALUE)).or_default().push(total);
    }
    let mut groups: Vec<_> = members.iter().map(|(key, members)| launcher_sizes.sum_group(key, members)).collect();
    groups.sort_by(|left, right| right.total_us.cmp(&left.total_us).then_with(|| left.name.cmp(&right.name)));
    Grouping { by: group_by.to_string(), groups }
}

/// Returns the arguments that differ within the family of the first of `kernels`, outermost first.
pub(super) fn find_varying_arguments(kernels: &[KernelRow]) -> Vec<VaryingArgument> {
    let members = kernels.iter().filter(|kernel| kernel.family == kernels[0].family);
    let mut arguments = Vec::new();
    collect_varying_arguments(&members.map(|kernel| &*kernel.name).collect(), "", &mut arguments);
    arguments.sort_by_key(|argument| argument.position.matches('.').count());
    arguments.truncate(MAX_VARYING_ARGUMENTS);
    arguments
}

fn collect_varying_arguments(names: &BTreeSet<&str>, position_prefix: &str, arguments: &mut Vec<VaryingArgument>) {
    let lists: Vec<_> = names.iter().map(|name| list_arguments(name)).collect();
    for index in 0..lists.iter().map(Vec::len).max().unwrap_or(0) {
        let values: BTreeSet<&str> = lists.iter().filter_map(|list| list.get(index).copied()).collect();
        let position = format!("{position_prefix}{}", index + 1);
        let families: BTreeSet<&str> = values.iter().map(|value| symbol::extract_family(value)).collect();
        if values.len() < 2 {
            continue;
        }
        // The instantiations of one template differ in their own arguments, which are the better keys.
        if families.len() == 1 && position.split('.').count() < MAX_VARYING_DEPTH {
            collect_varying_arguments(&values, &format!("{position}."), arguments);
        } else {
            let examples: Vec<_> = values.iter().take(MAX_EXAMPLES).collect();
            let examples = symbol::shorten_names(&examples, EXAMPLE_WIDTH, "");
            arguments.push(VaryingArgument { position, value_count: values.len(), examples });
        }
    }
}
