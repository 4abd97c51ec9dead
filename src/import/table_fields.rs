//! What the tables of pyproject.toml, uv, Poetry and pixi spell alike.

use anyhow::{Context, Result};
use url::Url;

use super::omissions::left_out;
use super::projects::Line;
use super::toml_node::TomlNode;
use crate::manifest::{Origin, Requirement};
use crate::names::relpath::RelPath;
use crate::python::parse_specifiers;
use crate::recipes::spec::Constraint;

/// A PEP 508 requirement in quotes.
pub(super) fn requirement(node: TomlNode) -> Result<Line> {
    // Hatch and PDM have these words for the project's folder.
    let text = node.text()?.replace("{root:uri}", ".").replace("file:///${PROJECT_ROOT}", ".");
    node.check(Line::parse(text.trim_start_matches("-e "), node.folder(), &node))
}

/// Poetry calls it `develop`, and a member of uv's workspace is so unless it says otherwise.
pub(super) fn is_editable(table: TomlNode) -> bool {
    ["editable", "develop", "workspace"].into_iter().find_map(|key| table.flag_at(key))
        == Some(true)
}

/// The place that a table names by `git`, `path` or `url`.
pub(super) fn place(table: TomlNode) -> Result<Option<Origin>> {
    if let Some(path) = table.text_at("path")? {
        return Ok(Some(Origin::Path(table.folder().join(path))));
    }
    let location = match (table.text_at("git")?, table.text_at("url")?) {
        (Some(address), _) => format!("git+{}", as_url(address.trim_start_matches("git+"))),
        (None, Some(address)) => address.into(),
        (None, None) => return Ok(None),
    };
    let mut origin =
        table.check(Requirement::parse(&format!("x @ {location}"), table.folder()))?.origin;
    if let Origin::Git { rev, .. } = &mut origin
        && let Some(named) = ["rev", "tag", "branch"].into_iter().find_map(|key| table.get(key))
    {
        *rev = Some(named.text()?.into());
    }
    if let Origin::Git { subdirectory, .. } | Origin::Url { subdirectory, .. } = &mut origin {
        *subdirectory = subdirectory_of(table)?.or(subdirectory.take());
    }
    Ok(Some(origin))
}

pub(super) fn subdirectory_of(table: TomlNode) -> Result<Option<String>> {
    let written = table
        .text_at("subdirectory")?
        .map(|text| text.trim_start_matches("./").trim_end_matches('/'));
    let written = written.filter(|text| !matches!(*text, "" | "."));
    written.map(|text| table.check(RelPath::new(text)).map(|path| path.to_string())).transpose()
}

/// git also takes `user@host:path`.
fn as_url(address: &str) -> String {
    match address.split_once(':') {
        Some((host, path)) if Url::parse(address).is_err() => format!("ssh://{host}/{path}"),
        _ if address.starts_with('/') => format!("file://{address}"),
        _ => address.into(),
    }
}

/// Adds the table's `extras` to `line`.
pub(super) fn add_extras(line: &mut Line, table: TomlNode) -> Result<()> {
    for extra in table.items_at("extras") {
        line.requirement.extras.push(extra.check(extra.text()?.parse().map_err(Into::into))?);
    }
    Ok(())
}

/// PEP 440 specifiers, one by one. A bare version means exactly that one.
pub(super) fn specifiers(text: &str) -> Result<Vec<String>> {
    let text = match text.trim() {
        "*" | "" => return Ok(Vec::new()),
        bare if bare.starts_with(|c: char| c.is_ascii_digit()) => format!("=={bare}"),
        other => other.into(),
    };
    Ok(parse_specifiers(&text)?.iter().map(ToString::to_string).collect())
}

/// `requires-python` in conda's terms. Whoever writes `==3.11` means any 3.11.
pub(super) fn python_range(specifiers: &[String]) -> String {
    let convert = |text: &String| match text.strip_prefix("==") {
        Some(series) if series.matches('.').count() < 2 && !series.ends_with('*') => {
            format!("{series}.*")
        }
        Some(series) if series.ends_with('*') => series.into(),
        _ => text.clone(),
    };
    specifiers.iter().map(convert).collect::<Vec<_>>().join(",")
}

pub(super) fn requires_python(node: TomlNode) -> Result<Constraint> {
    let range = specifiers(node.text()?).and_then(|all| python_range(&all).parse());
    node.check(range.context("cannot read the range of Pythons"))
}

/// Reports the optional sets of dependencies that were not taken.
pub(super) fn report_unused(nodes: &[TomlNode], noun: &str) {
    let Some(first) = nodes.first() else { return };
    let names: Vec<_> = nodes.iter().map(|node| format!("`{}`", node.key)).collect();
    let what = format_args!("the {noun} {}", names.join(", "));
    left_out(first, what, "only the default ones are imported; `mlpkg install` adds more");
}
