//! Finds a Python project's name in its folder, without running anything.

use std::path::Path;

use uv_normalize::PackageName;

use crate::os::disk::file_within;
use crate::text::{self, IniDialect, parse_ini};

/// A name that only running `setup.py` would tell is not found.
pub(crate) fn declared_name(folder: &Path) -> Option<PackageName> {
    name_within(folder, folder)
}

/// The same for a `folder` of someone else's `tree`, whose links must not lead out of it.
pub(crate) fn name_within(tree: &Path, folder: &Path) -> Option<PackageName> {
    let read = |file: &str| text::read(&file_within(tree, &folder.join(file)).ok()??).ok();
    let pyproject = || {
        let table: toml::Value = toml::from_str(&read("pyproject.toml")?).ok()?;
        let keys = [
            "project.name",
            "tool.poetry.name",
            "tool.flit.metadata.dist-name",
            "tool.flit.metadata.module",
        ];
        let at = |key: &str| key.split('.').try_fold(&table, |table, part| table.get(part));
        keys.into_iter().find_map(at)?.as_str().map(String::from)
    };
    let setup_cfg = || {
        let entries = parse_ini(&read("setup.cfg")?, IniDialect::Config).ok()?;
        entries.into_iter().find(|entry| entry.section == "metadata" && entry.key == "name")?.value
    };
    let setup_py = || name_in_setup(&read("setup.py")?);
    let pkg_info =
        || read("PKG-INFO")?.lines().find_map(|line| Some(line.strip_prefix("Name:")?.into()));
    pyproject().or_else(setup_py).or_else(setup_cfg).or_else(pkg_info)?.trim().parse().ok()
}

/// The `name` that the script passes to `setup`: a string, or a variable that is set to one once.
fn name_in_setup(script: &str) -> Option<String> {
    let calls = script.rmatch_indices("setup(").take(16);
    let value = calls.map(|(at, call)| arguments(&script[at + call.len()..])).find_map(|all| {
        all.iter().find_map(|argument| Some(assigned(argument, "name")?.to_owned()))
    })?;
    if let Some(name) = literal(&value) {
        return Some(name);
    }
    let mut values = script.lines().filter_map(|line| assigned(line.split('#').next()?, &value));
    values.next().filter(|_| values.next().is_none()).and_then(literal)
}

/// The arguments of the call whose opening bracket stands just before `text`, without comments.
fn arguments(text: &str) -> Vec<String> {
    let mut all = Vec::new();
    let mut current = String::new();
    let mut depth = 0;
    let mut quote = None;
    let mut characters = text.chars();
    while let Some(c) = characters.next() {
        match (quote, c) {
            (Some(_), '\\') => drop(characters.next()),
            (Some(open), _) if c == open => quote = None,
            (Some(_), _) => {}
            (None, '"' | '\'') => quote = Some(c),
            (None, '#') => {
                characters.find(|&c| c == '\n');
                continue;
            }
            (None, '(' | '[' | '{') => depth += 1,
            (None, ')' | ']' | '}') if depth == 0 => break,
            (None, ')' | ']' | '}') => depth -= 1,
            (None, ',') if depth == 0 => {
                all.push(std::mem::take(&mut current));
                continue;
            }
            _ => {}
        }
        current.push(c);
    }
    all.push(current);
    all
}

fn assigned<'a>(statement: &'a str, variable: &str) -> Option<&'a str> {
    Some(statement.trim().strip_prefix(variable)?.trim().strip_prefix('=')?.trim())
}

fn literal(value: &str) -> Option<String> {
    Some(value.strip_prefix(['"', '\''])?.strip_suffix(['"', '\''])?.into())
}

#[cfg(test)]
mod tests {
    use super::name_in_setup;

    #[test]
    fn the_name_is_setups_own_argument() {
        for (script, name) in [
            ("setup(ext=[E(\n name='inner')], # name='no',\n name = 'a')", Some("a")),
            ("NAME = \"b\"  # why\nsetuptools.setup(help='), name=', name=NAME)", Some("b")),
            ("def setup(): pass\nN = 'c'\nif gpu:\n    N = 'c-gpu'\nsetup(name=N)", None),
            ("setup(name=about['title'])", None),
        ] {
            assert_eq!(name_in_setup(script).as_deref(), name, "{script}");
        }
    }
}
