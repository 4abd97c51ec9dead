//! Parses TOML that a user wrote, and shows a mistake in it: its line, and what was probably meant.

use anyhow::{Error, Result, anyhow};
use serde::de::DeserializeOwned;

use crate::error::{Hint, closest};

/// Keys that conda, pixi and pyproject.toml have, the key that does their job here, and how.
const FOREIGN_KEYS: &[(&[&str], &str, &str)] = &[
    (
        &["dependencies"],
        "packages",
        "conda's packages go under [packages], and PyPI's under [pypi]",
    ),
    (&["pypi-dependencies", "pip", "requirements"], "pypi", "PyPI's packages go under [pypi]"),
    (&["python", "requires-python"], "packages", "put `python = \"3.12\"` under [packages]"),
    (&["project", "workspace"], "channels", "`name` and `channels` go at the top, in no table"),
    (&["system-requirements", "cuda", "glibc"], "target", "`cuda` and `glibc` go under [target]"),
    (&["feature", "environments", "dependency-groups"], "variants", "write [variants.NAME]"),
    (&["activation", "variables"], "env", "variables go under [env]"),
    (&["scripts"], "tasks", "commands go under [tasks]"),
    (&["index", "index-url", "extra-index-url"], "indexes", "write `indexes = [\"URL\"]`"),
    (&["cmd", "command"], "run", "a task's command is its `run`"),
    (&["depends-on"], "after", "the tasks that come first are its `after`"),
];

pub fn parse_toml<T: DeserializeOwned>(text: &str) -> Result<T> {
    // TOML keeps the line ends of a long string, and a shell would take `\r` for part of a word.
    let text = &text.replace("\r\n", "\n");
    toml::from_str(text).map_err(|error| explain(&error, text, is_top_level::<T>))
}

/// Whether `line` sets a key that `T` has outside all tables.
fn is_top_level<T: DeserializeOwned>(line: &str) -> bool {
    let takes = |text| toml::from_str::<T>(text).is_ok();
    let takes_any_key = takes("no-such-key = 0");
    !line.trim_start().starts_with('[') && line.contains('=') && takes(line) && !takes_any_key
}

/// Gives only the line's number, for a file that may hold a secret and must not be quoted.
pub fn line_of_error(error: &toml::de::Error, text: &str) -> usize {
    line_at(text, error.span().map_or(0, |span| span.start))
}

fn line_at(text: &str, offset: usize) -> usize {
    text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1
}

fn explain(error: &toml::de::Error, text: &str, is_top_level: fn(&str) -> bool) -> Error {
    let message = error.message().trim();
    let Some((span, before)) =
        error.span().and_then(|span| Some((span.clone(), text.get(..span.start)?)))
    else {
        return anyhow!("{message}");
    };
    let number = line_at(text, span.start);
    let start = before.rfind('\n').map_or(0, |at| at + 1);
    let line = text[start..].split(['\r', '\n']).next().unwrap_or_default().replace('\t', " ");
    let line = crate::secret::hide(&line);
    let marked = text.get(span).and_then(|marked| marked.lines().next()).unwrap_or_default();
    let pointer =
        " ".repeat(before[start..].chars().count()) + &"^".repeat(marked.chars().count().max(1));

    let is_in_table = text[..start].lines().any(|earlier| earlier.starts_with('['));
    let is_repeated = message.contains("duplicate");
    let misplaced = (is_in_table && !is_repeated && is_top_level(&line))
        .then(|| "this key belongs to no table, so move it above the first table".to_string());

    // serde says "unknown field `a`, expected one of `b`, `c`".
    let (message, hint) = match message.split_once(", expected ") {
        Some((unknown, known)) if unknown.starts_with("unknown field") => {
            let typed = unknown.split('`').nth(1).unwrap_or_default();
            (unknown, Some(advise_on_key(typed, known, &line)))
        }
        _ if text.contains('\r') && !text.contains('\n') => {
            (message, Some("save it with Unix or Windows line ends".into()))
        }
        _ => (message, advise_on_value(&line)),
    };
    let error = anyhow!("line {number}: {message}\n  {line}\n  {pointer}");
    misplaced.or(hint).into_iter().fold(error, Hint::hint)
}

/// The line of a manifest on which the package, project or tool `name` has its entry.
pub fn line_of_entry(text: &str, name: &str) -> Option<usize> {
    let normal = |name: &str| name.to_ascii_lowercase().replace(['_', '.'], "-");
    let document = toml_edit::Document::parse(text).ok()?;
    let start = ["packages", "pypi", "tools"].into_iter().find_map(|section| {
        let table = document.get(section)?.as_table_like()?;
        let (key, _) = table.iter().find(|(key, _)| normal(key) == normal(name))?;
        Some(table.key(key)?.span()?.start)
    })?;
    Some(line_at(text, start))
}

fn advise_on_key(typed: &str, known: &str, line: &str) -> String {
    let known: Vec<_> = known.split('`').skip(1).step_by(2).collect();
    let key = line.split('=').next().unwrap_or_default().trim();
    let is_meant = |(foreign, ours, _): &&(&[&str], &str, &str)| {
        foreign.contains(&typed) && known.contains(ours)
    };
    if let Some((.., advice)) = FOREIGN_KEYS.iter().find(is_meant) {
        return (*advice).into();
    }
    let same = known.iter().copied().find(|name| name.eq_ignore_ascii_case(typed));
    match same.or_else(|| closest(typed, known.iter().copied())) {
        Some(near) => format!("did you mean `{near}`?"),
        None if key.ends_with(&format!(".{typed}")) => {
            format!("quote a name with a dot: \"{key}\"")
        }
        None => format!("the keys here are {}", known.join(", ")),
    }
}

fn advise_on_value(line: &str) -> Option<String> {
    if line.starts_with("```") {
        return Some("remove the ``` lines, which are Markdown".into());
    }
    if line.contains(['“', '”', '‘', '’']) {
        return Some("use straight quotes".into());
    }
    if let Some(odd) =
        line.chars().find(|&c| c == '\u{200b}' || (c.is_whitespace() && !c.is_ascii()))
    {
        return Some(format!("the line holds U+{:04X}, which only looks like a space", odd as u32));
    }
    let line = line.split('#').next()?.trim();
    let (key, value) = line.split_at(line.find(['=', '<', '>', '@', '~', '!'])?);
    let value = if value.starts_with("==") { value } else { value.trim_start_matches(['=', '@']) };
    (!value.contains(['"', '\'', '[', '{']) && !value.trim().is_empty())
        .then(|| format!("write `{} = \"{}\"`", key.trim(), value.trim()))
}
