//! pyproject.toml: what `uv sync`, `poetry install` or `pixi install` would install.

use std::collections::BTreeSet;

use anyhow::{Context, Result, anyhow};
use uv_normalize::PackageName;

use super::Import;
use super::kind::KNOWN;
use super::lines::read_text;
use super::omissions::left_out;
use super::projects::Line;
use super::table_fields::{report_unused, requirement, requires_python};
use super::toml_node::TomlNode;
use crate::error::Hint;
use crate::manifest::{Origin, declared_name};
use crate::report;

/// Collects a project's requirements, following its groups and extras into each other.
pub(super) struct Requirements<'a> {
    root: TomlNode<'a>,
    own_name: Option<PackageName>,
    pub lines: Vec<Line>,
    /// The table and the name of each group or extra that was taken.
    taken: BTreeSet<(&'static str, PackageName)>,
}

pub(super) const GROUPS: &str = "dependency-groups";
pub(super) const EXTRAS: &str = "project.optional-dependencies";
/// Following one group into another recurses.
const MAX_GROUPS: usize = 256;

impl<'a> Requirements<'a> {
    /// Starts with `project.dependencies`.
    pub fn of(root: TomlNode<'a>) -> Result<Self> {
        let own_name = root.text_at("project.name")?.and_then(|name| name.parse().ok());
        let mut all = Self { root, own_name, lines: Vec::new(), taken: BTreeSet::new() };
        all.add(root.items_at("project.dependencies"))?;
        Ok(all)
    }

    pub fn add(&mut self, items: Vec<TomlNode<'a>>) -> Result<()> {
        for item in items {
            if let Some(group) = item.text_at("include-group")? {
                if !self.take(GROUPS, group)? {
                    return Err(item.wrong(format_args!("there is no group `{group}`")));
                }
                continue;
            }
            let line = requirement(item)?;
            // A project names itself to bring in its own extras.
            if Some(&line.requirement.name) != self.own_name.as_ref() {
                self.lines.push(line);
                continue;
            }
            let before = self.lines.len();
            for extra in &line.requirement.extras {
                self.take(EXTRAS, extra.as_str())?;
            }
            if let Some(marker) = &line.requirement.marker {
                self.lines[before..].iter_mut().try_for_each(|line| line.restrict(marker))?;
            }
        }
        Ok(())
    }

    /// Adds a group or an extra, and tells whether `table` has one of that name.
    pub fn take(&mut self, table: &'static str, name: &str) -> Result<bool> {
        let Ok(name) = name.parse::<PackageName>() else { return Ok(false) };
        let mut entries = self.root.entries_at(table)?.into_iter();
        let Some(list) = entries.find(|entry| entry.key.parse().is_ok_and(|key| name == key))
        else {
            return Ok(false);
        };
        if self.taken.len() >= MAX_GROUPS {
            return Err(list.wrong(format_args!("over {MAX_GROUPS} groups are included")));
        }
        if self.taken.insert((table, name)) {
            self.add(list.items())?;
        }
        Ok(true)
    }

    pub fn has_taken(&self, table: &'static str, name: &str) -> bool {
        name.parse().is_ok_and(|name| self.taken.contains(&(table, name)))
    }

    pub fn report_the_rest(&self) -> Result<()> {
        for (table, noun) in [(EXTRAS, "extras"), (GROUPS, "groups")] {
            let mut entries = self.root.entries_at(table)?;
            entries.retain(|entry| !self.has_taken(table, entry.key));
            report_unused(&entries, noun);
        }
        Ok(())
    }
}

impl Import<'_> {
    pub(super) fn read_pyproject(&mut self, root: TomlNode) -> Result<()> {
        if root.at("tool.conda-lock").is_some() && root.at("tool.pixi").is_none() {
            return Err(anyhow!("with [tool.conda-lock], its names may be conda's or PyPI's")
                .hint("import the conda-lock.yml that `conda-lock -f pyproject.toml` writes"));
        }
        let tables = ["project", GROUPS, "tool.poetry", "tool.pixi", "tool.uv.dev-dependencies"];
        if tables.iter().all(|table| root.at(table).is_none()) {
            return Err(anyhow!("it lists no dependencies, having no [project] or [tool.poetry]")
                .hint("if a setup.py has them, run `mlpkg install pypi:./FOLDER`")
                .hint(KNOWN));
        }
        let mut requirements = Requirements::of(root)?;
        if let Some(pixi) = root.at("tool.pixi") {
            self.read_pixi_in(pixi, Some(&mut requirements))?;
        } else if let Some(poetry) = root.at("tool.poetry") {
            self.read_poetry(root, poetry, &mut requirements)?;
        } else {
            self.read_uv(root, &mut requirements)?;
        }
        requirements.report_the_rest()?;
        if self.take_project(root, requirements)? {
            let why = "`mlpkg install -e ./FOLDER` adds it, and so does `-f pyproject.toml`";
            left_out(&self.file, "the project itself", why);
        }
        Ok(())
    }

    /// Takes in the rest of `[project]`. Tells whether its tool would also install the project itself.
    pub(super) fn take_project(
        &mut self,
        root: TomlNode,
        requirements: Requirements,
    ) -> Result<bool> {
        self.name =
            root.text_at("project.name")?.or(root.text_at("tool.poetry.name")?).map(String::from);
        self.projects.lines.extend(requirements.lines);
        if let Some(node) = root.at("project.requires-python") {
            node.check(self.conda.add_python(requires_python(node)?, node.to_string()))?;
        }
        let is_built = self.read_dynamic(root)?;
        let is_package =
            root.flag_at("tool.uv.package").or(root.flag_at("tool.poetry.package-mode"));
        Ok(is_package.unwrap_or(root.get("build-system").is_some())
            && !is_built
            && root.at("tool.pixi").is_none())
    }

    /// Adds the project in the file's own folder, as editable.
    pub(super) fn require_itself(&mut self, node: TomlNode) -> Result<()> {
        let declared = || Some(declared_name(node.folder())?.to_string());
        let name = self.name.clone().or_else(declared);
        let name = name.ok_or_else(|| node.wrong("the project has no `name` under [project]"))?;
        let mut line = node.check(Line::named(&name, &node))?;
        line.set_origin(Origin::Path(node.folder().into()));
        line.is_editable = true;
        self.projects.require(line);
        Ok(())
    }

    /// Reads dependencies that the build backend supplies. Tells whether it took the project for them.
    fn read_dynamic(&mut self, root: TomlNode) -> Result<bool> {
        let mut dynamic = root.items_at("project.dynamic").into_iter();
        let Some(node) = dynamic.find(|item| item.as_str() == Some("dependencies")) else {
            return Ok(false);
        };
        let keys = [
            "tool.setuptools.dynamic.dependencies.file",
            "tool.hatch.metadata.hooks.requirements_txt.files",
        ];
        let files: Vec<_> = keys.into_iter().flat_map(|key| root.items_at(key)).collect();
        for file in &files {
            let path = root.folder().join(file.text()?);
            let read = read_text(&path).and_then(|text| self.read_requirements(&path, &text));
            read.with_context(|| format!("in {}", path.display()))?;
        }
        if !files.is_empty() || root.at("tool.poetry.dependencies").is_some() {
            return Ok(false);
        }
        report::say(format_args!(
            "{node}: only a build tells the dependencies, so the project itself is added"
        ));
        self.require_itself(node)?;
        Ok(true)
    }
}
