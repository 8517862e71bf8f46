//! Groups the commands in the top-level `--help`. clap supports only one heading for subcommands.

use clap::Command;
use clap::builder::StyledStr;

/// Each heading with the names of its commands.
const COMMAND_GROUPS: [(&str, &[&str]); 6] = [
    ("Make a build faster", &["optimize"]),
    ("Profile a build", &["run", "record", "analyze", "merge"]),
    ("Explain the time", &["why", "kernel-cost", "rebuild-cost", "advise"]),
    ("Compare over time", &["compare", "nightly", "history", "bisect", "ci"]),
    ("Export", &["export", "summarize", "summarize-tus", "stats"]),
    ("Set up the environment", &["doctor", "container", "completions"]),
];

/// Returns `command` with a help template that lists its subcommands by [`COMMAND_GROUPS`].
pub fn group_subcommands(command: Command) -> Command {
    let (header, literal) = (*command.get_styles().get_header(), *command.get_styles().get_literal());
    let name_width = command.get_subcommands().map(|subcommand| subcommand.get_name().len()).max().unwrap_or(0);
    let mut template = String::from("{about-with-newline}\n{usage-heading} {usage}\n");
    for (heading, names) in COMMAND_GROUPS {
        template += &format!("\n{header}{heading}:{header:#}\n");
        for &name in names {
            let about = command.find_subcommand(name).and_then(Command::get_about).map(StyledStr::to_string);
            template += &format!("  {literal}{name:name_width$}{literal:#}  {}\n", about.unwrap_or_default());
        }
    }
    command.help_template(format!("{template}\n{header}Options:{header:#}\n{{options}}{{after-help}}"))
}
