//! The default environment of pixi.toml, or of [tool.pixi] in pyproject.toml.

use std::cmp::Reverse;

use anyhow::Result;

use super::Import;
use super::omissions::left_out;
use super::pyproject::{EXTRAS, GROUPS, Requirements};
use super::table_fields::report_unused;
use super::toml_node::TomlNode;
use super::uv::BUILD_ADVICE;
use crate::manifest::Section;
use crate::names::platform::Platform;

impl Import<'_> {
    pub(super) fn read_pixi(&mut self, root: TomlNode) -> Result<()> {
        self.read_pixi_in(root, None)
    }

    /// In pyproject.toml, the groups and extras among `requirements` are features too.
    pub(super) fn read_pixi_in(
        &mut self,
        pixi: TomlNode,
        mut requirements: Option<&mut Requirements>,
    ) -> Result<()> {
        let workspace = pixi.get("workspace").or(pixi.get("project"));
        let workspace = workspace.ok_or_else(|| pixi.wrong("pixi's [workspace] is missing"))?;
        self.name = workspace.text_at("name")?.map(String::from).or(self.name.take());
        self.read_exclude_newer(workspace);

        let default = pixi.at("environments.default");
        let names = default
            .map(|table| if table.is_table() { table.items_at("features") } else { table.items() });
        let mut features = Vec::new();
        for name in names.unwrap_or_default() {
            let feature = pixi.get("feature").and_then(|all| all.get(name.as_str()?));
            let mut is_known = feature.is_some();
            if let Some(requirements) = &mut requirements {
                is_known |= requirements.take(GROUPS, name.text()?)?
                    | requirements.take(EXTRAS, name.text()?)?;
            }
            if !is_known {
                return Err(name.wrong(format_args!("there is no feature `{}`", name.text()?)));
            }
            features.extend(feature);
        }
        let mut unused = pixi.entries_at("feature")?;
        unused.retain(|feature| features.iter().all(|taken| taken.key != feature.key));
        report_unused(&unused, "features");

        self.read_pixi_platforms(workspace, &features)?;
        let has_default =
            default.and_then(|table| table.flag_at("no-default-feature")) != Some(true);
        let with_channels: Vec<_> = features.iter().copied().chain([workspace]).collect();
        self.read_pixi_channels(&with_channels)?;
        self.read_pixi_options(workspace)?;
        features.extend(has_default.then_some(pixi));
        for feature in features {
            self.read_feature(feature)?;
        }
        self.list_bound_channels();
        Ok(())
    }

    fn read_pixi_platforms(&mut self, workspace: TomlNode, features: &[TomlNode]) -> Result<()> {
        let name_of =
            |item: TomlNode| item.get("platform").unwrap_or(item).text().map(String::from);
        let listed = workspace.items_at("platforms");
        for &item in &listed {
            self.add_platform(&name_of(item)?, &item);
        }
        for list in features.iter().filter_map(|feature| feature.get("platforms")) {
            let names = list.items().into_iter().map(name_of).collect::<Result<Vec<_>>>()?;
            self.platforms.retain(|platform| names.iter().any(|name| name == platform.as_str()));
        }
        let platform = self.platform()?;
        let mut tables = listed.into_iter().filter(|item| item.is_table());
        let own = tables.find(|&table| name_of(table).is_ok_and(|name| name == platform.as_str()));
        own.map_or(Ok(()), |table| self.read_system_requirements(table))
    }

    fn read_pixi_channels(&mut self, tables: &[TomlNode]) -> Result<()> {
        let mut channels: Vec<_> =
            tables.iter().flat_map(|table| table.items_at("channels")).collect();
        channels.sort_by_key(|item| Reverse(item.integer_at("priority").unwrap_or(0)));
        for item in channels {
            self.add_channel(item.get("channel").unwrap_or(item).text()?, &item);
        }
        let priority = tables.iter().find_map(|table| table.get("channel-priority"));
        self.has_strict_priority = priority.is_none_or(|node| node.as_str() == Some("strict"));
        if let Some(node) = priority.filter(|node| node.as_str() == Some("disabled")) {
            left_out(
                &node,
                "`disabled`",
                "the priority is flexible, so earlier channels are tried first",
            );
        }
        Ok(())
    }

    fn read_feature(&mut self, feature: TomlNode) -> Result<()> {
        let platform = self.platform()?;
        let targets = feature.entries_at("target")?;
        let is_listed = |target: &TomlNode| {
            target.key.parse().is_ok_and(|own: Platform| self.platforms.contains(&own))
        };
        let has_packages = |target: &TomlNode| {
            target.get("dependencies").or(target.get("pypi-dependencies")).is_some()
        };
        if let Some(target) =
            targets.iter().find(|target| is_listed(target) && has_packages(target))
        {
            self.keep_one_platform(target)?;
        }
        let target = |name: &str| targets.iter().copied().find(|target| target.key == name);
        let tables = [target(platform.as_str()), target("linux"), target("unix"), Some(feature)];
        let tables: Vec<_> = tables.into_iter().flatten().collect();
        for key in ["dependencies", "host-dependencies", "build-dependencies"] {
            most_specific(&tables, key)?
                .into_iter()
                .try_for_each(|entry| self.add_pixi_package(entry))?;
        }
        for entry in most_specific(&tables, "pypi-dependencies")? {
            let line = self.pixi_project(entry)?;
            self.projects.require(line);
        }
        for entry in most_specific(&tables, "activation.env")? {
            self.add_pixi_variable(entry)?;
        }
        for (key, why) in [
            ("activation.scripts", "put its variables under [env]"),
            ("tasks", "run their commands with `mlpkg run`"),
            ("constraints", "list those that matter under [packages]"),
        ] {
            let mut nodes = tables.iter().filter_map(|table| table.at(key));
            if let Some(node) = nodes.find(|node| !node.is_empty()) {
                left_out(&node, format_args!("`{key}`"), why);
            }
        }
        self.read_pixi_options(feature)?;
        feature
            .get("system-requirements")
            .map_or(Ok(()), |table| self.read_system_requirements(table))
    }

    fn read_pixi_options(&mut self, parent: TomlNode) -> Result<()> {
        let Some(options) = parent.get("pypi-options") else { return Ok(()) };
        self.read_index_options(options, "extra-index-urls", "prerelease-mode")?;
        for entry in options.entries_at("dependency-overrides")? {
            let line = self.pixi_project(entry)?;
            self.projects.override_with(line);
        }
        for name in options.items_at("no-binary") {
            let all = (options.flag_at("no-binary") == Some(true)).then_some(":all:");
            name.as_str()
                .or(all)
                .map_or(Ok(()), |names| name.check(self.projects.build_from_source(names)))?;
        }
        if let Some(node) = options.get("no-build-isolation") {
            left_out(&node, "`no-build-isolation`", BUILD_ADVICE);
        }
        Ok(())
    }
}

/// The entries at `key`. One in an earlier table hides those of its name in later ones.
fn most_specific<'a>(tables: &[TomlNode<'a>], key: &str) -> Result<Vec<TomlNode<'a>>> {
    let mut all: Vec<TomlNode> = Vec::new();
    for table in tables {
        let mut entries = table.entries_at(key)?;
        let is_same = |a: &str, b: &str| match key {
            "dependencies" => Section::Packages.same_name(a, b),
            "pypi-dependencies" => Section::Pypi.same_name(a, b),
            _ => a == b,
        };
        entries.retain(|entry| !all.iter().any(|earlier| is_same(earlier.key, entry.key)));
        all.splice(..0, entries);
    }
    Ok(all)
}
