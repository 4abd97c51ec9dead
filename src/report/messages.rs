//! Lines on stderr, each as important as the function that prints it.

use std::cell::RefCell;
use std::fmt::Display;
use std::io::{IsTerminal, Write};
use std::sync::{LazyLock, OnceLock};

use indicatif::{MultiProgress, ProgressDrawTarget};

use super::colour::{self, Palette};

/// There is one stderr, so there is one set of bars, and messages go above it.
pub(super) static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

static VERBOSITY: OnceLock<Verbosity> = OnceLock::new();

thread_local! {
    static WITHHELD: RefCell<Option<Vec<String>>> = const { RefCell::new(None) };
}

/// How much is said besides warnings and errors.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Verbosity {
    Quiet,
    Usual,
    Verbose,
}

pub(crate) fn set_verbosity(verbosity: Verbosity) {
    VERBOSITY.get_or_init(|| verbosity);
    if verbosity == Verbosity::Quiet {
        BARS.set_draw_target(ProgressDrawTarget::hidden());
    }
}

pub(super) fn is_quiet() -> bool {
    VERBOSITY.get() == Some(&Verbosity::Quiet)
}

/// Whether details are printed, and so are worth working out.
pub(crate) fn is_verbose() -> bool {
    VERBOSITY.get() == Some(&Verbosity::Verbose)
}

/// Prints one line, above any bars.
pub fn say(message: impl Display) {
    if !is_quiet() {
        insist(message);
    }
}

/// Prints one line if the user has asked for details.
pub(crate) fn detail(message: impl Display) {
    if is_verbose() {
        print(&message.to_string(), |palette, text| palette.paint(colour::FAINT, text));
    }
}

/// Prints one line even if the user has asked for quiet.
pub(crate) fn insist(message: impl Display) {
    let message = message.to_string();
    let withhold = |withheld: &mut Vec<String>| withheld.push(message.clone());
    if WITHHELD.with_borrow_mut(|withheld| withheld.as_mut().map(withhold)).is_none() {
        print(&message, Palette::highlight);
    }
}

pub fn warn(message: impl Display) {
    insist(format_args!("warning: {message}"));
}

/// Runs `work`, and returns what it would have said in place of saying it. Details are still printed.
pub(crate) fn withholding<T>(work: impl FnOnce() -> T) -> (T, Vec<String>) {
    let outer = WITHHELD.replace(Some(Vec::new()));
    let result = work();
    (result, WITHHELD.replace(outer).unwrap_or_default())
}

fn print(message: &str, paint: impl FnOnce(Palette, &str) -> String) {
    // One write, so that lines of several processes do not mix.
    let line = paint(Palette::of_stderr(), &printable(message)) + "\n";
    // A closed stderr must not stop the work.
    let write = || drop(std::io::stderr().write_all(line.as_bytes()));
    if std::io::stderr().is_terminal() {
        BARS.suspend(write);
    } else {
        write();
    }
}

/// Messages quote packages, servers and other programs, and end up in shared logs. So they hold no
/// credential, and no control character that a terminal would obey.
pub fn printable(text: &str) -> String {
    let mut shown = String::new();
    for c in crate::secret::hide(text).replace("\r\n", "\n").chars() {
        if c.is_control() && !matches!(c, '\n' | '\t') {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

/// "1 file", "2 files".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
