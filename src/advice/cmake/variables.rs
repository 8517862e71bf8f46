//! Approximates the values of CMake variables without running CMake. A variable has every value that any branch of an
//! `if` or any iteration of a loop can give it.

use foldhash::HashMap;

/// Limits the product of the values of several variables in one argument.
const MAX_VALUES: usize = 8192;

#[derive(Debug, Clone, Default)]
pub(super) struct Variables(HashMap<String, Vec<String>>);

impl Variables {
    /// Returns the possible list elements of the argument `text`. A reference to an unknown variable stays as it is.
    pub fn expand_argument(&self, text: &str) -> Vec<String> {
        let (mut values, mut rest) = (vec![String::new()], text);
        while let Some((start, end)) = rest.find("${").and_then(|start| Some((start, start + rest[start..].find('}')?)))
        {
            let reference = [rest[start..=end].to_owned()];
            let replacements = self.0.get(&rest[start + 2..end]).map_or(&reference[..], Vec::as_slice);
            let literal = &rest[..start];
            let products = values
                .iter()
                .flat_map(|prefix| replacements.iter().map(move |value| format!("{prefix}{literal}{value}")));
            (values, rest) = (products.take(MAX_VALUES).collect(), &rest[end + 1..]);
        }
        values.into_iter().map(|prefix| prefix + rest).collect()
    }

    /// Applies the command `name`. `arguments` has the values of each argument.
    pub fn apply_command(&mut self, name: &str, arguments: &[&[String]], is_conditional: bool) {
        let (variable, values, is_replaced) = match (name, arguments) {
            ("project", [values, ..]) => ("PROJECT_NAME", values.to_vec(), !is_conditional),
            ("set", [[variable], values @ ..]) => (&**variable, values.concat(), !is_conditional),
            ("foreach", [[variable], values @ ..]) => (&**variable, values.concat(), true),
            ("list", [[operation], [variable], values @ ..]) if operation == "APPEND" => {
                (&**variable, values.concat(), false)
            }
            _ => return,
        };
        let known_values = self.0.entry(variable.to_owned()).or_default();
        if is_replaced {
            known_values.clear();
        }
        known_values.extend(values);
        known_values.sort_unstable();
        known_values.dedup();
        if known_values.is_empty() {
            known_values.push(String::new());
        }
    }
}

/// Whether the argument `value` can refer to the file `source_path`. The directory of a variable is unknown, so only
/// the components after the last variable and the last `..` are compared.
pub fn names_source(value: &str, source_path: &str) -> bool {
    let components = value.rsplit('/').take_while(|component| *component != ".." && !component.ends_with('}'));
    let mut components = components.filter(|component| !matches!(*component, "" | ".")).peekable();
    let mut source_components = source_path.rsplit('/');
    components.peek().is_some() && components.all(|component| source_components.next() == Some(component))
}
