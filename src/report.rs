//! Messages and progress on stderr: bars on a terminal, plain lines in a log.

use std::cell::RefCell;
use std::fmt::Display;
use std::io::{IsTerminal, Write};
use std::sync::{LazyLock, OnceLock};

use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

/// There is one stderr, so there is one set of bars.
static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

thread_local! {
    static WITHHELD: RefCell<Option<Vec<String>>> = const { RefCell::new(None) };
}

/// Runs `work`, and returns what it would have said in place of saying it.
pub(crate) fn withholding<T>(work: impl FnOnce() -> T) -> (T, Vec<String>) {
    let outer = WITHHELD.replace(Some(Vec::new()));
    let result = work();
    (result, WITHHELD.replace(outer).unwrap_or_default())
}

/// How much is said besides warnings and errors.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Verbosity {
    Quiet,
    Usual,
    Verbose,
}

static VERBOSITY: OnceLock<Verbosity> = OnceLock::new();

pub(crate) fn set_verbosity(verbosity: Verbosity) {
    VERBOSITY.get_or_init(|| verbosity);
    if verbosity == Verbosity::Quiet {
        BARS.set_draw_target(ProgressDrawTarget::hidden());
    }
}

/// Prints one line, above any bars.
pub fn say(message: impl Display) {
    if VERBOSITY.get() != Some(&Verbosity::Quiet) {
        insist(message);
    }
}

/// Prints one line if the user has asked for details.
pub(crate) fn detail(message: impl Display) {
    if VERBOSITY.get() == Some(&Verbosity::Verbose) {
        insist(message);
    }
}

/// Prints one line even if the user has asked for quiet.
pub(crate) fn insist(message: impl Display) {
    let withhold = |withheld: &mut Vec<String>| withheld.push(message.to_string());
    if WITHHELD.with_borrow_mut(|withheld| withheld.as_mut().map(withhold).is_some()) {
        return;
    }
    // One write, so that lines of several processes do not mix.
    let line = printable(&format!("{message}\n"));
    // A closed stderr must not stop the work.
    let print = || drop(std::io::stderr().write_all(line.as_bytes()));
    if std::io::stderr().is_terminal() {
        BARS.suspend(print);
    } else {
        print();
    }
}

pub fn warn(message: impl Display) {
    insist(format_args!("warning: {message}"));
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

/// A bar that counts bytes. It shows on a terminal only, and vanishes when dropped.
pub fn bytes_bar(label: impl Display, total: u64) -> ProgressBar {
    bar(label, total, "{msg:32!} {wide_bar} {bytes:>11} / {total_bytes:11}")
}

/// A bar that counts items. It shows on a terminal only, and vanishes when dropped.
pub fn items_bar(label: impl Display, total: usize) -> ProgressBar {
    bar(label, total as u64, "{msg:32!} {wide_bar} {pos:>11} / {len:11}")
}

fn bar(label: impl Display, total: u64, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the templates are constants");
    BARS.add(ProgressBar::new(total).with_style(style).with_finish(ProgressFinish::AndClear))
        .with_message(label.to_string())
}

/// "1 file", "2 files".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
