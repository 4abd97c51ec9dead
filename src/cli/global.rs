//! The options that every command takes.

use clap::{ColorChoice, ValueEnum};

use crate::report::{self, Verbosity};

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub struct GlobalArgs {
    /// Print only warnings and errors
    #[arg(short, long, global = true)]
    quiet: bool,
    /// Also say what is fetched from where, and why each version is chosen
    #[arg(short, long, global = true, conflicts_with = "quiet")]
    verbose: bool,
    /// `always`, `never`, or `auto`: on a terminal, unless NO_COLOR is set
    #[arg(long, global = true, value_name = "WHEN", hide_possible_values = true)]
    color: Option<ColorChoice>,
}

impl GlobalArgs {
    pub fn apply(&self) {
        report::colour::choose(self.color.unwrap_or_default());
        report::set_verbosity(match self {
            Self { quiet: true, .. } => Verbosity::Quiet,
            Self { verbose: true, .. } => Verbosity::Verbose,
            _ => Verbosity::Usual,
        });
    }
}

/// Obeys `--color` on a command line that clap has stopped at, to show help or an error.
pub fn apply_colour_among(words: &[String]) {
    let apart = words.windows(2).filter(|pair| pair[0] == "--color").map(|pair| &*pair[1]);
    let joined = words.iter().filter_map(|word| word.strip_prefix("--color="));
    let choice = apart.chain(joined).find_map(|when| ColorChoice::from_str(when, false).ok());
    report::colour::choose(choice.unwrap_or_default());
}

/// `words` less the options that stand before the command.
pub fn from_command_on(mut words: &[String]) -> &[String] {
    loop {
        words = match words {
            [option, _, rest @ ..] if option == "--color" => rest,
            [option, rest @ ..] if option.starts_with('-') => rest,
            _ => return words,
        };
    }
}
