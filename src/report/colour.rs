//! Colour is added as a line is printed, so that the rest of mlpkg deals only in plain text.

use std::fmt::Display;

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};

pub(crate) const BAD: Style = AnsiColor::Red.on_default().bold();
pub(crate) const DOUBTFUL: Style = AnsiColor::Yellow.on_default().bold();
pub(crate) const GOOD: Style = AnsiColor::Green.on_default().bold();
/// For what the user may type.
pub(crate) const COMMAND: Style = AnsiColor::Cyan.on_default().bold();
pub(crate) const HEADING: Style = Style::new().bold();
pub(crate) const FAINT: Style = Style::new().dimmed();

/// The first words that tell what kind of line follows.
const LEADS: &[(Style, &[&str])] = &[
    (BAD, &["error:", "FAILED", "-"]),
    (DOUBTFUL, &["warning:", "warning", "mlpkg:", "~"]),
    (COMMAND, &["hint:"]),
    (
        GOOD,
        &["ok", "+", "Installed", "Locked", "Pushed", "Removed", "Repaired", "Verified", "Wrote"],
    ),
];

/// Whether one of the two output streams gets colour.
#[derive(Clone, Copy)]
pub(crate) struct Palette {
    has_colour: bool,
}

/// With `Auto`, a terminal gets colour unless `NO_COLOR` is set. clap's help follows this too.
pub(crate) fn choose(choice: clap::ColorChoice) {
    ColorChoice::write_global(match choice {
        clap::ColorChoice::Auto => ColorChoice::Auto,
        clap::ColorChoice::Always => ColorChoice::Always,
        clap::ColorChoice::Never => ColorChoice::Never,
    });
}

impl Palette {
    pub const PLAIN: Self = Self { has_colour: false };

    pub fn of_stdout() -> Self {
        Self { has_colour: AutoStream::choice(&std::io::stdout()) != ColorChoice::Never }
    }

    pub fn of_stderr() -> Self {
        Self { has_colour: AutoStream::choice(&std::io::stderr()) != ColorChoice::Never }
    }

    pub fn paint(self, style: Style, text: impl Display) -> String {
        if self.has_colour { format!("{style}{text}{style:#}") } else { text.to_string() }
    }

    /// Colours the word that each line starts with, if that is one such as `error:`.
    pub fn highlight(self, text: &str) -> String {
        let highlight_line = |line: &str| {
            let lead = line.trim_start().split(' ').next().unwrap_or_default();
            match LEADS.iter().find(|(_, leads)| leads.contains(&lead)) {
                Some(&(style, _)) => line.replacen(lead, &self.paint(style, lead), 1),
                None => line.into(),
            }
        };
        text.split_inclusive('\n').map(highlight_line).collect()
    }
}
