//! pylock.toml, the lock of PEP 751.

use anyhow::Result;
use url::Url;

use super::Import;
use super::locked::{file_name, glibc_of};
use super::omissions::left_out;
use super::projects::Line;
use super::table_fields::{is_editable, place, requires_python, specifiers, subdirectory_of};
use super::toml_node::TomlNode;
use crate::manifest::Origin;
use crate::names::platform::Platform;
use crate::python::WheelName;

impl Import<'_> {
    pub(super) fn read_pylock(&mut self, root: TomlNode) -> Result<()> {
        if let Some(node) = root.get("lock-version")
            && node.text()?.split('.').next() != Some("1")
        {
            return Err(node.wrong("only version 1 of pylock.toml is known"));
        }
        if let Some(node) = root.get("requires-python") {
            self.conda.add_python(requires_python(node)?, node.to_string())?;
        }
        let groups = root.items_at("default-groups").into_iter().map(TomlNode::text);
        let groups = groups.collect::<Result<Vec<_>>>()?;
        for item in ["extras", "dependency-groups"].into_iter().flat_map(|key| root.items_at(key)) {
            if !groups.contains(&item.text()?) {
                left_out(
                    &item,
                    format_args!("`{}`", item.text()?),
                    "only the default groups are imported",
                );
            }
        }
        root.items_at("packages")
            .into_iter()
            .try_for_each(|package| self.add_pylocked(package, &groups))
    }

    fn add_pylocked(&mut self, package: TomlNode, groups: &[&str]) -> Result<()> {
        let name = package.get("name").ok_or_else(|| package.wrong("the package has no `name`"))?;
        let mut line = name.check(Line::named(name.text()?, &name))?;
        if let Some(marker) = package.get("marker") {
            marker.check(line.set_marker(decide_groups(marker.text()?, groups)))?;
            if line.condition.is_false() {
                return Ok(());
            }
            line.requirement.marker = line.condition.try_to_string();
        }
        if let Some(vcs) = package.get("vcs") {
            if vcs.text_at("type")? != Some("git") {
                return Err(
                    vcs.wrong("mlpkg can only fetch from git; give a checkout's `directory`")
                );
            }
            let rev = vcs.text_at("commit-id")?.map(String::from);
            line.set_origin(Origin::Git {
                url: location(vcs)?,
                rev,
                subdirectory: subdirectory_of(vcs)?,
            });
        } else if let Some(table) = package.get("directory").or(package.get("archive")) {
            line.is_editable = is_editable(table);
            let origin = place(table)?.ok_or_else(|| table.wrong("it has no `path` or `url`"))?;
            line.set_origin(match (origin, subdirectory_of(table)?) {
                (Origin::Path(path), Some(inner)) if path.is_dir() => {
                    Origin::Path(path.join(inner))
                }
                (origin, _) => origin,
            });
            add_hashes(&mut line, &[table])?;
        } else {
            self.pin_files(&mut line, package)?;
        }
        self.projects.require(line);
        Ok(())
    }

    /// Pins the version, the index and the hashes of a package that has `wheels` or an `sdist`.
    fn pin_files(&mut self, line: &mut Line, package: TomlNode) -> Result<()> {
        let platform = self.platform()?;
        let sdist = package.get("sdist");
        let mut files = Vec::from_iter(sdist);
        let mut version = package.text_at("version")?.map(String::from);
        let mut glibcs = Vec::new();
        for file in package.items_at("wheels") {
            let name = file.text_at("name")?.map_or_else(
                || location(file).map(|url| file_name(&url)),
                |name| Ok(name.into()),
            )?;
            let wheel = file.check(WheelName::parse(&name))?;
            version.get_or_insert(wheel.version.to_string());
            if is_for(&wheel, platform) {
                glibcs.push(glibc_of(&wheel, platform));
                files.push(file);
            }
        }
        let least = glibcs.into_iter().min().flatten().filter(|_| sdist.is_none());
        self.machines.least_glibc = self.machines.least_glibc.max(least);
        add_hashes(line, &files)?;
        let versions = package.check(specifiers(version.as_deref().unwrap_or("*")))?;
        line.set_origin(Origin::Index(versions));
        let first = files.last().copied().map(location).transpose()?;
        match (package.get("index"), first) {
            (Some(index), _) => line.index = self.index_at(index)?.into_url(),
            (None, Some(url)) if !self.is_of_usual_index(&url) => match files[..] {
                [file] => {
                    line.set_origin(place(file)?.unwrap_or(Origin::Url { url, subdirectory: None }))
                }
                // An index keeps a project's files in a folder of its name, or links to them.
                _ => {
                    let folder = url.join(".")?;
                    let is_index = folder.path().ends_with(&format!("/{}/", line.requirement.name));
                    if is_index {
                        line.index = self
                            .index(url.join("..")?.as_str(), package.folder(), &package)?
                            .into_url();
                    } else {
                        self.indexes.add_links(folder.as_str(), package.folder(), &package);
                    }
                }
            },
            _ => {}
        }
        Ok(())
    }
}

fn is_for(wheel: &WheelName, platform: Platform) -> bool {
    let plain = format!("linux_{}", platform.arch());
    !wheel.is_binary()
        || glibc_of(wheel, platform).is_some()
        || wheel.tags.iter().any(|tag| tag.platform == plain)
}

fn add_hashes(line: &mut Line, files: &[TomlNode]) -> Result<()> {
    // A file that has no such hash would be ruled out by those of the others.
    let hashes: Option<Vec<_>> = files.iter().map(|file| file.at("hashes.sha256")).collect();
    for hash in hashes.unwrap_or_default() {
        line.requirement.hashes.push(hash.check(hash.text()?.to_ascii_lowercase().parse())?);
    }
    Ok(())
}

/// The table's `url`, or its `path` as one.
fn location(table: TomlNode) -> Result<Url> {
    let url = match (table.text_at("url")?, table.text_at("path")?) {
        (Some(url), _) => Url::parse(url).ok(),
        (None, path) => path.and_then(|path| Url::from_file_path(table.folder().join(path)).ok()),
    };
    url.ok_or_else(|| table.wrong("it needs a `url` or a `path`"))
}

/// Replaces each `'NAME' in extras` and `'NAME' in dependency_groups` by what always or never holds.
fn decide_groups(marker: &str, groups: &[&str]) -> String {
    const ALWAYS: &str = "(os_name == 'x' or os_name != 'x')";
    const NEVER: &str = "(os_name == 'x' and os_name != 'x')";
    let mut decided = String::new();
    let mut pieces = marker.split(['\'', '"']);
    decided.extend(pieces.next());
    while let Some(value) = pieces.next() {
        let after = pieces.next().unwrap_or_default();
        let negated = after.trim_start().strip_prefix("not ");
        let list = negated.unwrap_or(after).trim_start().strip_prefix("in ").map(str::trim_start);
        let is_listed =
            |name, taken: &[&str]| Some((list?.strip_prefix(name)?, taken.contains(&value)));
        match is_listed("extras", &[]).or(is_listed("dependency_groups", groups)) {
            Some((rest, is_in)) => {
                decided.extend([if is_in == negated.is_none() { ALWAYS } else { NEVER }, rest])
            }
            None => decided.extend(["'", value, "'", after]),
        }
    }
    decided
}
