//! Lists the everyday commands apart from those for measuring and training, which clap cannot do by itself.

use std::fmt::Write;

use clap::Subcommand;
use clap::builder::{StyledStr, Styles};

/// The commands of the second list.
const LAB: [&str; 5] = ["eval", "replay", "trace", "pairs", "train"];

pub(super) fn template() -> StyledStr {
    let (all, styles) = (super::Command::augment_subcommands(clap::Command::new("attune")), Styles::default());
    let (header, literal) = (styles.get_header(), styles.get_literal());
    let mut template = String::from("{about}\n\n{usage-heading} {usage}\n");
    for (heading, is_lab) in [("Commands", false), ("Measuring and training", true)] {
        writeln!(template, "\n{header}{heading}:{header:#}").ok();
        for command in all.get_subcommands().filter(|command| LAB.contains(&command.get_name()) == is_lab) {
            let (name, about) = (command.get_name(), command.get_about().cloned().unwrap_or_default());
            writeln!(template, "  {literal}{name:12}{literal:#} {about}").ok();
        }
    }
    format!("{template}\n{header}Options:{header:#}\n{{options}}").into()
}
