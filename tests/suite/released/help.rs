//! Every command's `--help`, which is the list of options that scripts rely on.

use std::collections::BTreeMap;

use super::snapshots::assert_snapshots;
use crate::support::World;

/// The help of each command, such as `mlpkg cache add`. Reading the commands from the help itself
/// means that a new one cannot be missed.
pub fn help_by_command(world: &World) -> BTreeMap<String, String> {
    let mut pages = BTreeMap::new();
    let mut pending = vec!["mlpkg".to_string()];
    while let Some(command) = pending.pop() {
        let help = world.mlpkg(command.split(' ').skip(1)).args(["--help"]).succeeds().stdout;
        pending.extend(subcommands(&help).map(|name| format!("{command} {name}")));
        pages.insert(command, help);
    }
    pages
}

fn subcommands(help: &str) -> impl Iterator<Item = &str> {
    let section = help.lines().skip_while(|line| *line != "Commands:");
    section
        .filter_map(|line| line.strip_prefix("  "))
        // Options start with `-`, arguments with a bracket, and wrapped lines with more spaces.
        .filter(|row| row.starts_with(|first: char| first.is_ascii_lowercase()))
        .filter_map(|row| row.split(' ').next())
        .filter(|name| *name != "help")
}

#[test]
fn every_command_has_the_help_of_its_snapshot() {
    assert_snapshots("help", &help_by_command(&World::new()));
}
