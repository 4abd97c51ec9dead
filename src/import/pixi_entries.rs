//! The single entries of pixi's tables.

use anyhow::Result;

use super::Import;
use super::omissions::left_out;
use super::packages::{Package, without_loose_spaces};
use super::projects::Line;
use super::table_fields::{add_extras, is_editable, place, specifiers};
use super::toml_node::TomlNode;
use crate::error::Hint;
use crate::manifest::Origin;
use crate::names::platform::MajorMinor;
use crate::recipes::spec::PackageSpec;

impl Import<'_> {
    pub(super) fn add_pixi_package(&mut self, entry: TomlNode) -> Result<()> {
        if let Some(url) = entry.text_at("url")? {
            return entry.check(self.add_archive(url, &[], &entry));
        }
        if entry.get("path").or(entry.get("git")).is_some() {
            return Err(entry
                .wrong(format_args!("`{}` is a conda package that pixi builds", entry.key))
                .hint("if it is a Python project, list it under [pypi-dependencies]"));
        }
        for key in ["build-number", "file-name", "md5", "sha256", "subdir", "license", "when"] {
            entry.get(key).inspect(|node| {
                left_out(node, format_args!("`{key}`"), "a manifest has no such field")
            });
        }
        let written =
            if entry.is_table() { entry.text_at("version")? } else { Some(entry.text()?) };
        let version = without_loose_spaces(written.unwrap_or("*"));
        // For pixi a bare `3.11` is that very version, and for a manifest it is any 3.11.
        let is_bare =
            version.starts_with(|c: char| c.is_ascii_digit()) && !version.contains(['*', ',', '|']);
        let operator = if is_bare { "==" } else { "" };
        let version =
            format!("{operator}{version} {}", entry.text_at("build")?.unwrap_or_default());
        let name = entry.check(entry.key.parse())?;
        let spec = PackageSpec { name, version: entry.check(version.parse())?, source: false };
        let channel =
            entry.text_at("channel")?.map(|channel| self.shorten_channel(channel, &entry));
        entry.check(self.conda.add(Package { spec, channel, origin: entry.to_string() }))
    }

    pub(super) fn pixi_project(&self, entry: TomlNode) -> Result<Line> {
        let mut line = entry.check(Line::named(entry.key, &entry))?;
        let written =
            if entry.is_table() { entry.text_at("version")? } else { Some(entry.text()?) };
        let versions = entry.check(specifiers(written.unwrap_or("*")))?;
        line.set_origin(place(entry)?.unwrap_or(Origin::Index(versions)));
        line.is_editable = is_editable(entry);
        add_extras(&mut line, entry)?;
        if let Some(url) = entry.get("index") {
            line.index = self.index_at(url)?.into_url();
        }
        if let Some(marker) = entry.text_at("env-markers")? {
            entry.check(line.restrict(marker))?;
        }
        Ok(line)
    }

    pub(super) fn add_pixi_variable(&mut self, entry: TomlNode) -> Result<()> {
        let name = entry.key;
        let value = entry
            .text()?
            .replace("${CONDA_PREFIX}", "{prefix}")
            .replace("$CONDA_PREFIX", "{prefix}");
        // A profile's folders go in front of a search path anyway.
        let own = [format!(":${name}"), format!(":${{{name}}}")];
        let value = own.iter().find_map(|own| value.strip_suffix(own)).unwrap_or(&value);
        if value.contains('$') {
            left_out(&entry, format_args!("`{name}`"), "no shell expands a value under [env]");
        } else {
            self.variables.push((entry.check(name.parse())?, value.into()));
        }
        Ok(())
    }

    /// Of several features, the one that asks for most decides.
    pub(super) fn read_system_requirements(&mut self, table: TomlNode) -> Result<()> {
        let version = |node: TomlNode| {
            node.check(
                node.get("version")
                    .or(node.get("driver"))
                    .unwrap_or(node)
                    .text()?
                    .parse::<MajorMinor>(),
            )
        };
        let machines = &mut self.machines;
        machines.cuda = machines.cuda.max(table.get("cuda").map(version).transpose()?);
        if let Some(libc) = table.get("libc").or(table.get("glibc")) {
            match libc.text_at("family")? {
                None | Some("glibc") => machines.glibc = machines.glibc.max(Some(version(libc)?)),
                Some(other) => left_out(&libc, format_args!("`{other}`"), "mlpkg is for glibc"),
            }
        }
        if let Some(node) = table.get("archspec") {
            machines.cpu = Some(node.check(node.text()?.parse())?);
        }
        Ok(())
    }
}
