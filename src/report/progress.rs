//! Shows that a long step is alive: a bar on a terminal, and now and then a plain line in a log.

use std::fmt::Display;
use std::sync::{LazyLock, Mutex, Once};
use std::time::Duration;

use indicatif::{
    DecimalBytes, ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle, WeakProgressBar,
};

use super::messages::{BARS, is_quiet, printable, say};
use crate::mutex;

const SPINNER_FRAME: Duration = Duration::from_millis(120);
/// A log hears of a step that has taken this long, and again each time that it has taken twice as long.
const FIRST_LOG_LINE: Duration = Duration::from_secs(10);
const LONGEST_SILENCE: Duration = Duration::from_secs(120);
const MAX_STEPS_IN_A_LINE: usize = 4;

/// A dumb terminal counts as a log.
static IS_LOG: LazyLock<bool> = LazyLock::new(|| is_quiet() || BARS.is_hidden());

/// The steps under way, oldest first, and perhaps some that have ended.
static STEPS: Mutex<Vec<LongStep>> = Mutex::new(Vec::new());

struct LongStep {
    bar: WeakProgressBar,
    unit: Option<Unit>,
    /// The age at which a log is to hear of it next.
    due: Duration,
}

#[derive(Clone, Copy)]
enum Unit {
    Bytes,
    Items,
}

/// A bar that counts bytes. It vanishes when dropped.
pub fn bytes_bar(label: impl Display, total: u64) -> ProgressBar {
    start(label, total, Some(Unit::Bytes))
}

/// A bar that counts items. It vanishes when dropped.
pub fn items_bar(label: impl Display, total: usize) -> ProgressBar {
    start(label, total as u64, Some(Unit::Items))
}

/// A sign of life for a step with nothing to count. It vanishes when dropped.
#[must_use]
pub(crate) fn spinner(label: impl Display) -> ProgressBar {
    start(label, 0, None)
}

/// Runs a program that may ask a question on the terminal, which bars would draw over.
pub(crate) fn hiding_bars<T>(work: impl FnOnce() -> T) -> T {
    static HIDERS: Mutex<usize> = Mutex::new(0);
    if *IS_LOG {
        return work();
    }
    {
        let mut hiders = mutex::lock(&HIDERS);
        *hiders += 1;
        let _ = BARS.clear();
        BARS.set_draw_target(ProgressDrawTarget::hidden());
    }
    let result = work();
    let mut hiders = mutex::lock(&HIDERS);
    *hiders -= 1;
    if *hiders == 0 {
        BARS.set_draw_target(ProgressDrawTarget::stderr());
    }
    result
}

fn start(label: impl Display, total: u64, unit: Option<Unit>) -> ProgressBar {
    static WATCHER: Once = Once::new();
    let template = match unit {
        Some(Unit::Bytes) => "{msg:32!} {wide_bar} {decimal_bytes:>9} / {decimal_total_bytes:9}",
        Some(Unit::Items) => "{msg:32!} {wide_bar} {pos:>9} / {len:9}",
        None => "{spinner} {wide_msg} {elapsed:>4}",
    };
    let style = ProgressStyle::with_template(template).expect("the templates are constants");
    let bar = ProgressBar::with_draw_target(Some(total), ProgressDrawTarget::hidden())
        .with_style(style)
        .with_finish(ProgressFinish::AndClear)
        .with_message(printable(&label.to_string()));
    if is_quiet() {
        return bar;
    }
    let bar = BARS.add(bar);
    mutex::lock(&STEPS).push(LongStep { bar: bar.downgrade(), unit, due: FIRST_LOG_LINE });
    // Where a limit leaves no thread for it, the work matters more.
    WATCHER.call_once(|| drop(std::thread::Builder::new().spawn(watch)));
    bar
}

/// A step is first drawn here or when it advances, so that a spinner does not flash by.
fn watch() {
    loop {
        std::thread::sleep(if *IS_LOG { FIRST_LOG_LINE / 10 } else { SPINNER_FRAME });
        let mut steps = mutex::lock(&STEPS);
        steps.retain(|step| step.bar.upgrade().is_some_and(|bar| !bar.is_finished()));
        if !*IS_LOG {
            steps.iter().filter_map(|step| step.bar.upgrade()).for_each(|bar| bar.tick());
        } else if let Some(line) = log_line(&mut steps) {
            drop(steps);
            say(line);
        }
    }
}

/// Says where the steps stand, if the oldest is due.
fn log_line(steps: &mut [LongStep]) -> Option<String> {
    let oldest = steps.first_mut()?;
    let age = oldest.bar.upgrade()?.elapsed();
    if age < oldest.due {
        return None;
    }
    oldest.due = age + age.min(LONGEST_SILENCE);
    let states: Vec<_> =
        steps.iter().filter_map(LongStep::state).take(MAX_STEPS_IN_A_LINE).collect();
    Some(format!("Still working after {} s: {}", age.as_secs(), states.join("; ")))
}

impl LongStep {
    fn state(&self) -> Option<String> {
        let bar = self.bar.upgrade()?;
        let label = bar.message();
        let done = bar.position();
        Some(match (self.unit, bar.length().unwrap_or_default()) {
            (None, _) => label,
            (Some(Unit::Items), total) => format!("{label} {done} of {total}"),
            (Some(Unit::Bytes), 0) => format!("{label} {}", DecimalBytes(done)),
            (Some(Unit::Bytes), total) => {
                format!("{label} {} of {}", DecimalBytes(done), DecimalBytes(total))
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_hears_of_a_long_step_ever_more_rarely() {
        let bar = |label: &'static str, done, total| {
            let bar = ProgressBar::with_draw_target(Some(total), ProgressDrawTarget::hidden());
            bar.with_message(label).with_position(done)
        };
        let step =
            |bar: &ProgressBar, unit| LongStep { bar: bar.downgrade(), unit, due: FIRST_LOG_LINE };
        let packages = bar("Packages", 12, 51);
        let download = bar("torch", 2_000_000, 9_000_000);
        let mut steps = [step(&packages, Some(Unit::Items)), step(&download, Some(Unit::Bytes))];
        let mut line_after = |seconds| {
            packages.set_elapsed(Duration::from_secs(seconds));
            log_line(&mut steps)
        };
        let line = line_after(100).unwrap();
        assert!(line.ends_with(" s: Packages 12 of 51; torch 2.00 MB of 9.00 MB"), "{line}");
        let heard = [150, 250, 300, 400].map(|seconds| line_after(seconds).is_some());
        assert_eq!(heard, [false, true, false, true]);
    }
}
