//! uv's tables in pyproject.toml. A project that names no tool is read as uv would read it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use uv_normalize::PackageName;
use uv_pep508::MarkerTree;

use super::Import;
use super::indexes::DeclaredIndex;
use super::lines::{read_text, without_comment};
use super::omissions::left_out;
use super::projects::{Line, parse_marker};
use super::pyproject::{EXTRAS, GROUPS, Requirements};
use super::table_fields::{is_editable, place, requirement};
use super::toml_node::TomlNode;
use crate::manifest::{Cutoff, Origin, declared_name};
use crate::python::parse_requirement;
use crate::recipes::spec::Constraint;

/// The settings that change what is installed, and have no key in a manifest's top.
const UNSUPPORTED: [(&str, &str); 8] = [
    ("no-build-isolation", BUILD_ADVICE),
    ("no-build-isolation-package", BUILD_ADVICE),
    ("extra-build-dependencies", BUILD_ADVICE),
    ("build-constraint-dependencies", BUILD_ADVICE),
    ("dependency-metadata", "[overrides] replaces what projects ask for"),
    ("resolution", "the newest versions are taken"),
    ("exclude-newer-package", "`exclude-newer` is one date for all"),
    ("torch-backend", "give each project its `index` under [pypi]"),
];
pub(super) const BUILD_ADVICE: &str =
    "say what a build needs with `build = { pypi = [...] }` in the project's entry";

impl Import<'_> {
    pub(super) fn read_uv<'a>(
        &mut self,
        root: TomlNode<'a>,
        requirements: &mut Requirements<'a>,
    ) -> Result<()> {
        let groups = match root.at("tool.uv.default-groups") {
            None => vec!["dev"],
            Some(all) if all.as_str() == Some("all") => {
                root.entries_at(GROUPS)?.iter().map(|group| group.key).collect()
            }
            Some(list) => list.items().into_iter().map(TomlNode::text).collect::<Result<_>>()?,
        };
        for group in &groups {
            requirements.take(GROUPS, group)?;
        }
        if groups.contains(&"dev") {
            requirements.add(root.items_at("tool.uv.dev-dependencies"))?;
        }
        self.read_as_uv(root, requirements)
    }

    /// Takes `requirements` from where uv would, with no group added.
    pub(super) fn read_as_uv(
        &mut self,
        root: TomlNode,
        requirements: &mut Requirements,
    ) -> Result<()> {
        self.read_python_version(root.folder())?;
        let Some(uv) = root.at("tool.uv") else { return Ok(()) };
        self.read_uv_settings(uv)?;
        let sources = uv.entries_at("sources")?;
        for line in std::mem::take(&mut requirements.lines) {
            let own = sources.iter().filter(|source| {
                source.key.parse().is_ok_and(|name| line.requirement.name == name)
            });
            let is_taken = |source: &TomlNode| {
                let taken = |key, table| {
                    source
                        .get(key)
                        .and_then(TomlNode::as_str)
                        .is_none_or(|name| requirements.has_taken(table, name))
                };
                taken("extra", EXTRAS) && taken("group", GROUPS)
            };
            let own: Vec<_> = own.flat_map(|source| source.items()).filter(is_taken).collect();
            self.require_from(line, &own, uv)?;
        }
        Ok(())
    }

    /// uv takes the Python that this file names, if it is there.
    fn read_python_version(&mut self, folder: &Path) -> Result<()> {
        let path = folder.join(".python-version");
        let text = read_text(&path).unwrap_or_default();
        let Some(line) = text.lines().map(without_comment).find(|line| !line.is_empty()) else {
            return Ok(());
        };
        match line.parse::<Constraint>() {
            Ok(version) => self.conda.add_python(version, path.display().to_string())?,
            Err(_) => left_out(&path.display(), format_args!("`{line}`"), "it is not a version"),
        }
        Ok(())
    }

    fn read_uv_settings(&mut self, uv: TomlNode) -> Result<()> {
        for table in
            uv.items_at("index").into_iter().filter(|table| table.flag_at("explicit") != Some(true))
        {
            let url = table.get("url").ok_or_else(|| table.wrong("the index has no `url`"))?;
            if table.text_at("format")? == Some("flat") {
                self.indexes.add_links(url.text()?, uv.folder(), &url);
            } else if table.flag_at("default") == Some(true) {
                self.indexes.replace_default(self.index_at(url)?);
            } else {
                self.indexes.add(self.index_at(url)?);
            }
        }
        self.read_index_options(uv, "extra-index-url", "prerelease")?;
        for item in uv.items_at("constraint-dependencies") {
            self.projects.constrain(requirement(item)?);
        }
        for item in uv.items_at("override-dependencies") {
            self.projects.override_with(requirement(item)?);
        }
        for item in uv.items_at("exclude-dependencies") {
            self.projects.excluded.push(requirement(item)?.requirement.name);
        }
        for item in uv.items_at("no-binary-package") {
            item.check(self.projects.build_from_source(item.text()?))?;
        }
        self.read_exclude_newer(uv);
        for (key, advice) in UNSUPPORTED {
            uv.get(key).inspect(|node| left_out(node, format_args!("`{key}`"), advice));
        }
        Ok(())
    }

    /// The options that pixi has from uv, two of them under other keys.
    pub(super) fn read_index_options(
        &mut self,
        table: TomlNode,
        extra: &str,
        pre: &str,
    ) -> Result<()> {
        for url in table.items_at(extra) {
            self.indexes.add(self.index_at(url)?);
        }
        if let Some(url) = table.get("index-url") {
            self.indexes.replace_default(self.index_at(url)?);
        }
        for item in table.items_at("find-links") {
            let location = item.get("url").or(item.get("path")).unwrap_or(item);
            self.indexes.add_links(location.text()?, table.folder(), &item);
        }
        self.indexes.are_off |= table.flag_at("no-index") == Some(true);
        self.indexes.takes_best |=
            table.text_at("index-strategy")?.is_some_and(|name| name != "first-index");
        self.indexes.has_pre_releases |= table.text_at(pre)? == Some("allow");
        Ok(())
    }

    pub(super) fn read_exclude_newer(&mut self, table: TomlNode) {
        let Some(node) = table.get("exclude-newer") else { return };
        self.exclude_newer =
            node.date().filter(|date| Cutoff::try_from(toml::Value::from(date.as_str())).is_ok());
        if self.exclude_newer.is_none() {
            left_out(&node, "`exclude-newer`", "a manifest takes a date, such as 2021-03-01");
        }
    }

    pub(super) fn index_at(&self, url: TomlNode) -> Result<DeclaredIndex> {
        url.check(self.index(url.text()?, url.folder(), &url))
    }

    /// Requires `line` from each source where its marker holds, and from the indexes elsewhere.
    fn require_from(&mut self, mut line: Line, sources: &[TomlNode], uv: TomlNode) -> Result<()> {
        let mut covered = MarkerTree::FALSE;
        // Each may be harmless, and all together too many to join.
        let markers = sources
            .iter()
            .filter_map(|source| Some(format!("({})", source.get("marker")?.as_str()?)));
        let joined = markers.collect::<Vec<_>>().join(" or ");
        if let [first, _, ..] = sources
            && let Err(error) = parse_requirement(&format!("x; {joined}"))
            && !joined.is_empty()
        {
            return Err(first.wrong(error));
        }
        for &source in sources {
            let mut sourced = line.clone();
            sourced.is_editable = is_editable(source);
            let marker = source.text_at("marker")?;
            covered = covered.or(source.check(marker.map_or(Ok(MarkerTree::TRUE), parse_marker))?);
            marker.map_or(Ok(()), |marker| source.check(sourced.restrict(marker)))?;
            if let Some(origin) = place(source)? {
                sourced.set_origin(origin);
            } else if source.flag_at("workspace") == Some(true) {
                let folder = source.check(member(uv.folder(), &line.requirement.name))?;
                sourced.set_origin(Origin::Path(folder));
            } else if let Some(name) = source.text_at("index")? {
                let mut indexes = uv.items_at("index").into_iter();
                let table = indexes
                    .find(|table| table.get("name").and_then(TomlNode::as_str) == Some(name));
                let url = table.and_then(|table| table.get("url"));
                let url =
                    url.ok_or_else(|| source.wrong(format_args!("there is no index `{name}`")))?;
                if table.and_then(|table| table.get("format")?.as_str()) == Some("flat") {
                    self.indexes.add_links(url.text()?, uv.folder(), &url);
                } else {
                    sourced.index = self.index_at(url)?.into_url();
                }
            } else {
                return Err(
                    source.wrong("a source has `index`, `git`, `url`, `path` or `workspace`")
                );
            }
            self.projects.require(sourced);
        }
        if !covered.is_true() {
            covered.negate().try_to_string().map_or(Ok(()), |rest| line.restrict(&rest))?;
            self.projects.require(line);
        }
        Ok(())
    }
}

/// The folder of the project `name`, in the workspace that `folder` belongs to.
fn member(folder: &Path, name: &PackageName) -> Result<PathBuf> {
    let in_workspace = |root: &Path| {
        let table: toml::Table = read_text(&root.join("pyproject.toml")).ok()?.parse().ok()?;
        let patterns =
            table.get("tool")?.get("uv")?.get("workspace")?.get("members")?.as_array()?;
        let prefix = glob::Pattern::escape(root.to_str()?);
        let found = patterns
            .iter()
            .filter_map(|pattern| glob::glob(&format!("{prefix}/{}", pattern.as_str()?)).ok());
        let mut members = found.flatten().flatten().chain([root.into()]);
        members.find(|member| declared_name(member).as_ref() == Some(name))
    };
    let found = folder.ancestors().find_map(in_workspace);
    found.with_context(|| format!("the workspace has no member `{name}`; give its `path`"))
}
