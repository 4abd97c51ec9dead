//! The commands that a Python package asks its installer to make.

use anyhow::{Context, Result, ensure};

use crate::names::name::is_plain;

/// Each becomes a file that the limits on archives do not count.
const MAX_ENTRY_POINTS: usize = 10_000;

/// Its parts are safe to use as a file name and to write into a Python script.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EntryPoint {
    pub command: String,
    pub module: String,
    /// May be dotted, as in `Tool.main`.
    pub function: String,
}

impl EntryPoint {
    /// Reads `command = module:function [extras]`. Like pip, it ignores the extras.
    pub fn parse(line: &str) -> Result<Self> {
        Self::from_parts(line).with_context(|| format!("bad entry point `{}`", line.trim()))
    }

    pub fn parse_all(lines: &[&str]) -> Result<Vec<Self>> {
        ensure!(lines.len() <= MAX_ENTRY_POINTS, "it has over {MAX_ENTRY_POINTS} entry points");
        lines.iter().map(|line| Self::parse(line)).collect()
    }

    fn from_parts(line: &str) -> Result<Self> {
        const FORM: &str = "it is not of the form `command = module:function`";
        let (command, target) = line.split_once('=').context(FORM)?;
        let target = target.split_once('[').map_or(target, |(target, _extras)| target);
        let (module, function) = target.split_once(':').context(FORM)?;
        let [command, module, function] =
            [command, module, function].map(|it| it.trim().to_owned());
        ensure!(!command.is_empty() && is_plain(&command), "`{command}` is not a plain file name");
        for name in [&module, &function] {
            ensure!(name.split('.').all(is_identifier), "`{name}` is not a Python name");
        }
        Ok(Self { command, module, function })
    }
}

/// The console and GUI scripts in the text of an `entry_points.txt`.
pub fn entry_points(text: &str) -> Result<Vec<EntryPoint>> {
    let mut found = Vec::new();
    let mut in_scripts = false;
    for line in text.trim_start_matches('\u{feff}').lines().map(str::trim) {
        if let Some((section, _)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            in_scripts = matches!(section.trim(), "console_scripts" | "gui_scripts");
        } else if in_scripts && !line.is_empty() && !line.starts_with(['#', ';']) {
            found.push(line);
        }
    }
    EntryPoint::parse_all(&found)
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
            found.iter().map(|it| [&it.command, &it.module, &it.function]).collect();
        assert_eq!(parts, [["f2py3.7", "numpy.f2py", "main"], ["View", "a.ui", "App.run"]]);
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
