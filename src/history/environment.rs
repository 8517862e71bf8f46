//! The build environment of a nightly run, and the differences between two environments.

use crate::compare::are_compilers_compatible;
use crate::document::quote_code;
use serde::{Deserialize, Serialize};

/// The inputs of a build other than its commit. Runs with incompatible environments are never compared.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Environment {
    pub compilers: Vec<String>,
    pub image: Option<String>,
    pub granularity_us: Option<u32>,
    /// The GPU targets, the CMake preset, and the defines and environment variables passed to CMake.
    pub settings: Vec<String>,
    /// Other environment variables that affect the compilers. Schema 1 has `None`, which matches any value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variables: Option<Vec<String>>,
}

impl Environment {
    pub(super) fn is_compatible(&self, other: &Self) -> bool {
        self.list_differences(other).is_empty()
    }

    /// Returns a clause for each property that differs between `self` and `next`, or an empty string.
    pub fn describe_change(&self, next: &Self) -> String {
        let format_value = |value: &str| if value.is_empty() { "none".to_owned() } else { quote_code(value) };
        let clauses = self.list_differences(next).into_iter().map(|(property, [before, after])| {
            format!("the {property} changed from {} to {}", format_value(&before), format_value(&after))
        });
        clauses.collect::<Vec<_>>().join(", and ")
    }

    /// Returns each property that prevents a comparison, with its value in `self` and in `other`.
    fn list_differences(&self, other: &Self) -> Vec<(&'static str, [String; 2])> {
        let mut differences = Vec::new();
        let mut compare_property = |property, is_equal: bool, format_value: fn(&Self) -> String| {
            if !is_equal {
                differences.push((property, [self, other].map(format_value)));
            }
        };
        let has_same_compilers = are_compilers_compatible([&self.compilers, &other.compilers].into_iter());
        compare_property("compiler", has_same_compilers, |environment| environment.compilers.join(", "));
        compare_property("image", self.image == other.image, |environment| {
            environment.image.clone().unwrap_or_default()
        });
        compare_property("granularity", self.granularity_us == other.granularity_us, |environment| {
            environment.granularity_us.map(|us| us.to_string()).unwrap_or_default()
        });
        compare_property("settings", self.settings == other.settings, |environment| environment.settings.join(" "));
        let variables = self.variables.as_ref().zip(other.variables.as_ref());
        compare_property(
            "environment variables",
            variables.is_none_or(|(before, after)| before == after),
            |environment| environment.variables.as_deref().unwrap_or_default().join(" "),
        );
        differences
    }
}
