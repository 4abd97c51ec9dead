//! Every command's `--help`. Scripts rely on its options, and the manual's page is its snapshot.

use std::collections::BTreeSet;
use std::path::Path;

use walkdir::WalkDir;

use super::snapshots::assert_snapshot;
use crate::support::World;

const INTRODUCTION: &str = "\
# Commands

This is what `mlpkg --help` and `mlpkg COMMAND --help` print. [Using the commands](usage.md) explains
what they have in common.

<!-- tests/suite/released/help.rs writes this page. Change the help in src/cli/ instead. -->
";

/// Each command, such as `mlpkg cache add`, with its help, in the order in which the help lists them.
pub fn help_by_command(world: &World) -> Vec<(String, String)> {
    let mut pages = Vec::new();
    let mut pending = vec!["mlpkg".to_string()];
    while let Some(command) = pending.pop() {
        let help = world.mlpkg(command.split(' ').skip(1)).args(["--help"]).succeeds().stdout;
        pending.extend(subcommands(&help).iter().rev().map(|name| format!("{command} {name}")));
        pages.push((command, help));
    }
    pages
}

/// They stand between the usage and the options.
fn subcommands(help: &str) -> Vec<&str> {
    let listing = help.lines().take_while(|line| *line != "Options:");
    listing
        .filter_map(|line| line.strip_prefix("  "))
        // Options start with `-`, arguments with a bracket, and wrapped lines with more spaces.
        .filter(|row| row.starts_with(|first: char| first.is_ascii_lowercase()))
        .filter_map(|row| row.split(' ').next())
        .filter(|name| *name != "help")
        .collect()
}

#[test]
fn the_manual_has_the_help_of_every_command() {
    let mut page = INTRODUCTION.to_string();
    for (command, help) in help_by_command(&World::new()) {
        let paragraphs = help.split("\n\n").map(str::trim_end);
        // The first section has the options that all commands share.
        let own = paragraphs.filter(|paragraph| !paragraph.starts_with("Output:"));
        page += &format!("\n## {command}\n\n```text\n{}\n```\n", Vec::from_iter(own).join("\n\n"));
    }
    assert_snapshot("docs/commands.md", &page);
}

#[test]
fn help_fits_80_columns_and_lists_every_command_with_examples() {
    let world = World::new();
    let pages = help_by_command(&world);
    for (command, help) in &pages {
        let overlong: Vec<_> = help.lines().filter(|line| line.chars().count() > 80).collect();
        assert!(overlong.is_empty(), "{command}: {overlong:#?}");
        assert!(help.contains("\nExamples:\n") || command.split(' ').count() > 2, "{command}");
    }
    // The man pages come from clap's own list of commands, which knows no groups.
    world.mlpkg(["man", "man"]).succeeds();
    let files = world.shell("ls man");
    let mut known: BTreeSet<_> = files.lines().map(String::from).collect();
    known.retain(|file| !file.contains("-help"));
    let listed = pages.iter().map(|(command, _)| format!("{}.1", command.replace(' ', "-")));
    assert_eq!(listed.collect::<BTreeSet<_>>(), known);
}

/// The lines of `text` that call mlpkg: in backquotes, as in a hint, or whole, as in an example.
fn calls(text: &str) -> impl Iterator<Item = &str> {
    let quoted = text.split("`mlpkg ").skip(1).filter_map(|rest| rest.split('`').next());
    quoted.chain(text.lines().filter_map(|line| line.strip_prefix("  mlpkg ")))
}

#[test]
fn hints_and_examples_name_only_commands_and_options_that_exist() {
    let pages = help_by_command(&World::new());
    let files = WalkDir::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("src")).into_iter();
    let files = files.map(Result::unwrap).filter(|entry| entry.file_type().is_file());
    let mut texts: Vec<_> =
        files.map(|file| fs_err::read_to_string(file.path()).unwrap()).collect();
    texts.extend(pages.iter().map(|(_, help)| help.clone()));
    let mut checked = 0;
    for call in texts.iter().flat_map(|text| calls(text)) {
        let words: Vec<_> = call.split([' ', '{']).take_while(|word| *word != "--").collect();
        let is_called = |(command, _): &&(String, String)| {
            words.starts_with(&command.split(' ').skip(1).collect::<Vec<_>>())
        };
        let (command, help) = pages.iter().rfind(is_called).unwrap();
        let names_command = words[0].starts_with(|first: char| first.is_ascii_lowercase());
        assert!(command != "mlpkg" || !names_command, "`mlpkg {call}` is no command");
        let described = help.lines().filter(|line| line.trim_start().starts_with('-'));
        let options: Vec<_> =
            described.flat_map(|line| line.trim().split([',', ' ']).take(3)).collect();
        // What follows the name of a program or a task is that one's own.
        let is_mlpkgs = |word: &&&str| command != "mlpkg run" || word.starts_with('-');
        let own = words.iter().skip(usize::from(command != "mlpkg")).take_while(is_mlpkgs);
        for option in own.filter(|word| word.starts_with('-')) {
            assert!(options.contains(option), "`mlpkg {call}` has an unknown option {option}");
        }
        checked += 1;
    }
    assert!(checked > 100, "only {checked} calls were found");
}
