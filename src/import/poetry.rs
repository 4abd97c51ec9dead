//! Poetry's tables in pyproject.toml.

use anyhow::{Context, Result};
use uv_pep440::Version;

use super::Import;
use super::indexes::DeclaredIndex;
use super::omissions::left_out;
use super::projects::Line;
use super::pyproject::{GROUPS, Requirements};
use super::table_fields::{
    add_extras, is_editable, place, python_range, report_unused, specifiers,
};
use super::toml_node::TomlNode;
use crate::manifest::Origin;

impl Import<'_> {
    pub(super) fn read_poetry(
        &mut self,
        root: TomlNode,
        poetry: TomlNode,
        requirements: &mut Requirements,
    ) -> Result<()> {
        // Beside `project.dependencies`, Poetry's own table only says where those come from.
        let only_adds_sources = root.at("project.dependencies").is_some();
        let mut used_sources = Vec::new();
        for entry in poetry.entries_at("dependencies")? {
            if entry.key.eq_ignore_ascii_case("python") {
                let ranges = entry.check(alternatives(entry.text()?))?;
                let ranges: Vec<_> = ranges.iter().map(|range| python_range(range)).collect();
                let version = entry.check(ranges.join("|").parse())?;
                entry.check(self.conda.add_python(version, entry.to_string()))?;
                continue;
            }
            let lines = self.poetry_lines(entry, poetry, &mut used_sources)?;
            let is_listed = |listed: &mut Line| {
                lines.iter().any(|line| line.requirement.name == listed.requirement.name)
            };
            if !only_adds_sources {
                self.projects.lines.extend(lines);
                continue;
            }
            for listed in Vec::from_iter(requirements.lines.extract_if(.., is_listed)) {
                for mut line in lines.iter().cloned() {
                    listed
                        .requirement
                        .marker
                        .as_ref()
                        .map_or(Ok(()), |marker| line.restrict(marker))?;
                    self.projects.require(line);
                }
                self.projects.require(listed);
            }
        }
        let is_optional = |name: &str| {
            poetry.get("group").and_then(|all| all.get(name)?.flag_at("optional")) == Some(true)
        };
        let (optional, groups): (Vec<_>, Vec<_>) =
            poetry.entries_at("group")?.into_iter().partition(|group| is_optional(group.key));
        let mut entries = poetry.entries_at("dev-dependencies")?;
        for group in groups {
            entries.extend(group.entries_at("dependencies")?);
        }
        for entry in entries.into_iter().filter(|entry| entry.key != "python") {
            let lines = self.poetry_lines(entry, poetry, &mut used_sources)?;
            self.projects.lines.extend(lines);
        }
        for group in root.entries_at(GROUPS)?.into_iter().filter(|group| !is_optional(group.key)) {
            requirements.take(GROUPS, group.key)?;
        }
        report_unused(&optional, "groups");
        report_unused(&poetry.entries_at("extras")?, "extras");
        self.read_poetry_sources(poetry, &used_sources)
    }

    /// A primary source turns the public index off, and the best version of any primary one wins.
    fn read_poetry_sources(&mut self, poetry: TomlNode, used: &[&str]) -> Result<()> {
        self.indexes.takes_best = true;
        for source in poetry.items_at("source") {
            let index =
                source.get("url").map_or(Ok(DeclaredIndex::Usual), |url| self.index_at(url))?;
            let is_secondary = source.flag_at("secondary") == Some(true);
            let name = source.text_at("name")?.unwrap_or_default();
            match source.text_at("priority")?.unwrap_or(if is_secondary {
                "secondary"
            } else {
                "primary"
            }) {
                "explicit" => {}
                "primary" | "default" => {
                    self.indexes.add(index.clone());
                    self.indexes.replace_default(index);
                }
                "supplemental" if index != DeclaredIndex::Usual && used.contains(&name) => {
                    let why =
                        "it serves only the projects that name it; add it to `indexes` for more";
                    left_out(&source, format_args!("`{name}` as a last resort"), why);
                }
                priority => {
                    if priority == "supplemental" && index != DeclaredIndex::Usual {
                        let why = "the best version of any index will be taken";
                        left_out(&source, format_args!("that `{name}` is a last resort"), why);
                    }
                    self.indexes.add(index);
                }
            }
        }
        Ok(())
    }

    /// A line for each of an entry's alternatives that is not optional.
    fn poetry_lines<'a>(
        &self,
        entry: TomlNode<'a>,
        poetry: TomlNode,
        used_sources: &mut Vec<&'a str>,
    ) -> Result<Vec<Line>> {
        let mut lines = Vec::new();
        for item in entry.items() {
            if item.flag_at("optional") == Some(true) {
                left_out(&item, format_args!("`{}`", entry.key), "it is optional");
                continue;
            }
            let mut line = item.check(Line::named(entry.key, &item))?;
            let version =
                if item.is_table() { item.text_at("version")? } else { Some(item.text()?) };
            let mut ranges = item.check(alternatives(version.unwrap_or("*")))?;
            if ranges.len() > 1 {
                let what = format_args!("all but the last range of `{}`", entry.key);
                left_out(&item, what, "a manifest has no `||`");
            }
            line.set_origin(
                place(item)?.unwrap_or(Origin::Index(ranges.pop().unwrap_or_default())),
            );
            line.is_editable = is_editable(item);
            add_extras(&mut line, item)?;
            let python = item.text_at("python")?.map(python_marker).transpose();
            let platform =
                item.text_at("platform")?.map(|name| format!("sys_platform == '{name}'"));
            let markers =
                [item.check(python)?, platform, item.text_at("markers")?.map(String::from)];
            for marker in markers.iter().flatten().filter(|marker| !marker.is_empty()) {
                item.check(line.restrict(marker))?;
            }
            if item.flag_at("allow-prereleases") == Some(true) {
                let why = "ask for one, as in `>=2.0rc1`, or set `pre-releases = true` for all";
                left_out(&item, "`allow-prereleases`", why);
            }
            if let Some(name) =
                item.text_at("source")?.filter(|name| !name.eq_ignore_ascii_case("pypi"))
            {
                let is_it = |source: &TomlNode| {
                    source
                        .get("name")
                        .and_then(TomlNode::as_str)
                        .is_some_and(|own| own.eq_ignore_ascii_case(name))
                };
                let url = poetry
                    .items_at("source")
                    .into_iter()
                    .find(is_it)
                    .and_then(|source| source.get("url"));
                let url =
                    url.ok_or_else(|| item.wrong(format_args!("there is no source `{name}`")))?;
                line.index = self.index_at(url)?.into_url();
                used_sources.push(name);
            }
            lines.push(line);
        }
        Ok(lines)
    }
}

/// The PEP 440 specifiers of each range between Poetry's `||`.
fn alternatives(text: &str) -> Result<Vec<Vec<String>>> {
    let range = |text: &str| {
        let mut all = Vec::new();
        let mut operator = "";
        for word in text.split([',', ' ']).filter(|word| !word.is_empty()) {
            if word.chars().all(|c| "<>=!~^".contains(c)) {
                operator = word;
            } else {
                all.extend(convert(&format!("{}{word}", std::mem::take(&mut operator)))?);
            }
        }
        anyhow::ensure!(operator.is_empty(), "`{operator}` has no version after it");
        Ok(all)
    };
    text.replace("||", "|").split('|').map(range).collect()
}

/// `^` keeps the first number that is not zero, and `~` keeps the first two.
fn convert(word: &str) -> Result<Vec<String>> {
    let Some(rest) = word.strip_prefix(['^', '~']).filter(|_| !word.starts_with("~=")) else {
        let is_single = word.starts_with('=') && !word.starts_with("==");
        return specifiers(&if is_single {
            format!("={word}")
        } else {
            word.trim_start_matches('v').into()
        });
    };
    let least = rest.trim_end_matches(".*").parse::<Version>().ok();
    let least = least.with_context(|| format!("`{word}` is not a range such as `^1.2`"))?;
    let mut limit = least.release().to_vec();
    let kept =
        if word.starts_with('~') { Some(1) } else { limit.iter().position(|&number| number != 0) };
    limit.truncate(kept.map_or(limit.len(), |at| at + 1));
    if let Some(last) = limit.last_mut() {
        *last = last.saturating_add(1);
    }
    Ok(vec![format!(">={}", least.without_local()), format!("<{}", Version::new(limit))])
}

fn python_marker(text: &str) -> Result<String> {
    let comparison = |specifier: &String| {
        let version = specifier.trim_start_matches(['<', '>', '=', '!', '~']);
        let operator = &specifier[..specifier.len() - version.len()];
        let variable =
            if version.matches('.').count() > 1 { "python_full_version" } else { "python_version" };
        format!("{variable} {operator} '{version}'")
    };
    let ranges = alternatives(text)?;
    let ranges =
        ranges.iter().map(|range| range.iter().map(comparison).collect::<Vec<_>>().join(" and "));
    Ok(ranges.collect::<Vec<_>>().join(" or "))
}

#[cfg(test)]
mod tests {
    use super::alternatives;

    #[test]
    fn ranges_become_specifiers() {
        for (written, meant) in [
            ("^1.2.3", ">=1.2.3,<2"),
            ("^0.2.3", ">=0.2.3,<0.3"),
            ("^0.0.3", ">=0.0.3,<0.0.4"),
            ("^0.0", ">=0.0,<0.1"),
            ("^2.1+cu118", ">=2.1,<3"),
            ("~1.2.3", ">=1.2.3,<1.3"),
            ("~1", ">=1,<2"),
            ("~=1.2", "~=1.2"),
            ("1.2.*", "==1.2.*"),
            (">= 1.2 < 1.5", ">=1.2,<1.5"),
            ("*", ""),
        ] {
            assert_eq!(alternatives(written).unwrap()[0].join(","), meant);
        }
    }
}
