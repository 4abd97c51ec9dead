//! The commands that a Python package asks its installer to make.

use anyhow::{Context, Result, ensure};

use crate::names::name::is_plain;
use crate::text::{IniDialect, IniEntry, parse_ini};

/// Each entry point becomes a file that the limits on archives do not count.
const MAX_ENTRY_POINTS: usize = 10_000;

/// An entry point's parts are safe to use as a file name and to write into a Python script.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EntryPoint {
    pub command: String,
    pub module: String,
    /// The function's name may be dotted, as in `Tool.main`.
    pub function: String,
}

impl EntryPoint {
    /// Reads `command = module:function [extras]`. Like pip, it ignores the extras.
    pub fn parse(line: &str) -> Result<Self> {
        Self::from_parts(line).with_context(|| format!("bad entry point `{}`", line.trim()))
    }

    pub fn parse_all(lines: &[&str]) -> Result<Vec<Self>> {
        check_count(lines.len())?;
        lines.iter().map(|line| Self::parse(line)).collect()
    }

    fn from_parts(line: &str) -> Result<Self> {
        const FORM: &str = "it is not of the form `command = module:function`";
        let (command, target) = line.split_once('=').context(FORM)?;
        let target = target.split_once('[').map_or(target, |(target, _extras)| target);
        let (module, function) = target.split_once(':').context(FORM)?;
        let [command, module, function] =
            [command, module, function].map(|part| part.trim().to_owned());
        ensure!(!command.is_empty() && is_plain(&command), "`{command}` is not a plain file name");
        for name in [&module, &function] {
            ensure!(name.split('.').all(is_identifier), "`{name}` is not a Python name");
        }
        Ok(Self { command, module, function })
    }
}

/// The console and GUI scripts in the text of an `entry_points.txt`.
pub fn entry_points(text: &str) -> Result<Vec<EntryPoint>> {
    let entries = parse_ini(text.trim_start_matches('\u{feff}'), IniDialect::EntryPoints)
        .context("cannot read its entry_points.txt")?;
    let (scripts, plugins): (Vec<_>, Vec<_>) = entries
        .into_iter()
        .partition(|entry| matches!(&*entry.section, "console_scripts" | "gui_scripts"));
    // The parser folds a command that is repeated into one entry, but each line counts.
    let assignments = text.lines().filter(|line| line.contains('=')).count();
    check_count(assignments.saturating_sub(plugins.len()))?;
    let parse = |IniEntry { key, value, .. }| match value {
        Some(target) => EntryPoint::parse(&format!("{key} = {target}")),
        None => EntryPoint::parse(&key),
    };
    scripts.into_iter().map(parse).collect()
}

fn check_count(count: usize) -> Result<()> {
    ensure!(count <= MAX_ENTRY_POINTS, "it has over {MAX_ENTRY_POINTS} entry points");
    Ok(())
}

fn is_identifier(text: &str) -> bool {
    text.starts_with(|c: char| c == '_' || c.is_alphabetic())
        && text.chars().all(|c| c == '_' || c.is_alphanumeric())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_script_sections_are_read() {
        let text = "[console_scripts]\r\n# note\r\n  f2py3.7=numpy.f2py:main\r\n\r\n\
                    [pytest11]\nplugin = a.plugin\n\
                    [gui_scripts]\nView = a.ui : App.run [qt, gl]\n";
        let found = entry_points(text).unwrap();
        let parts: Vec<_> =
            found.iter().map(|point| [&point.command, &point.module, &point.function]).collect();
        assert_eq!(parts, [["f2py3.7", "numpy.f2py", "main"], ["View", "a.ui", "App.run"]]);
    }

    #[test]
    fn the_last_line_for_a_command_comes_last() {
        let text = "\u{feff}[gui_scripts]\na = m:f\n[console_scripts]\na = m:g\n\ta = m:h\n";
        assert_eq!(entry_points(text).unwrap().last().unwrap().function, "h");
    }

    #[test]
    fn paths_and_code_are_refused() {
        for line in
            ["../a = m:f", ".. = m:f", "= m:f", "a = m", "a = m:f()", "a = m;n:f", "a = .m:f"]
        {
            assert!(EntryPoint::parse(line).is_err(), "{line}");
        }
    }
}
