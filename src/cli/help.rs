//! What `--help` adds to clap's own: commands in groups, examples, and colours.

use std::fmt::Write;

use clap::Command;
use clap::builder::Styles;

use crate::report::colour::{BAD, COMMAND, DOUBTFUL, FAINT, GOOD};

const WIDTH: usize = 80;

/// Every command, in the order of the help.
const GROUPS: &[(&str, &[&str])] = &[
    ("Manage packages", &["init", "install", "remove", "update", "lock", "rollback"]),
    ("Run programs", &["run", "shell", "activate", "deactivate", "path"]),
    ("Look around", &["search", "list", "tree", "why", "diff", "generations"]),
    ("Work on a cluster", &["sbatch", "spark-submit", "export", "modulefile", "copy"]),
    ("Find problems", &["doctor", "check", "verify"]),
    ("Build from source", &["build", "log", "source"]),
    ("Keep the store", &["gc", "cache", "mirror", "remove-store"]),
    ("Set up your shell", &["hook", "allow", "completions", "man"]),
];

const NOTE: &str = "A project is a folder with a manifest, mlpkg.toml, which lists what you want. \
    A profile is what is installed from it, like a conda environment. \
    `mlpkg COMMAND --help` shows a command's options and examples.";

const EXAMPLES: &[Example] = &[(
    "Take over a conda project, add a package from PyPI, and run",
    "mlpkg init --from environment.yml\nmlpkg install pypi:transformers\nmlpkg run python train.py",
)];

/// A purpose, and the lines that achieve it.
pub type Example = (&'static str, &'static str);

/// clap has one heading for all commands, so the first page lists them itself.
pub fn arranged(mlpkg: Command) -> Command {
    let mut listing = String::new();
    for (heading, names) in GROUPS {
        let _ = writeln!(listing, "{GOOD}{heading}:{GOOD:#}");
        for command in names.iter().filter_map(|name| mlpkg.find_subcommand(name)) {
            let name = command.get_name();
            let about = command.get_about().unwrap_or_default();
            let _ = writeln!(listing, "  {COMMAND}{name:12}{COMMAND:#}  {about}");
        }
        listing.push('\n');
    }
    let styles = Styles::plain().header(GOOD).usage(GOOD).literal(COMMAND);
    mlpkg
        .help_template(format!(
            "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{listing}\
             {GOOD}Options:{GOOD:#}\n{{options}}{{after-help}}"
        ))
        .after_help(noted_examples(NOTE, EXAMPLES))
        .styles(styles.error(BAD).valid(GOOD).invalid(DOUBTFUL))
        .max_term_width(WIDTH)
}

/// The end of a command's help. clap takes the colours out where they are not wanted.
pub fn examples(examples: &[Example]) -> String {
    let mut text = format!("{GOOD}Examples:{GOOD:#}");
    for (purpose, lines) in examples {
        let _ = write!(text, "\n  {FAINT}# {purpose}{FAINT:#}");
        for line in lines.lines() {
            let _ = write!(text, "\n  {line}");
        }
    }
    text
}

/// A note stands here rather than in a doc comment, where it would make clap spread out the page.
pub fn noted_examples(note: &str, list: &[Example]) -> String {
    format!("{note}\n\n{}", examples(list))
}
