//! conda-lock.yml: the exact packages of one platform.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Deserialize;

use super::Import;
use super::lines::advise_on_yaml;
use super::omissions::left_out;
use super::projects::Line;
use crate::error::Hint;
use crate::manifest::Origin;
use crate::recipes::spec::Constraint;

/// What `conda-lock install` takes unless told otherwise.
const CATEGORIES: [&str; 2] = ["main", "dev"];

#[derive(Deserialize)]
struct CondaLock {
    version: Option<u32>,
    metadata: LockMetadata,
    package: Vec<Locked>,
}

#[derive(Deserialize)]
struct LockMetadata {
    #[serde(default)]
    channels: Vec<LockChannel>,
    platforms: Vec<String>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum LockChannel {
    Table { url: String },
    Name(String),
}

#[derive(Deserialize)]
struct Locked {
    name: String,
    version: String,
    manager: String,
    platform: String,
    url: String,
    dependencies: Option<BTreeMap<String, Option<String>>>,
    category: Option<String>,
    source: Option<LockSource>,
}

#[derive(Deserialize)]
struct LockSource {
    url: String,
}

impl Import<'_> {
    pub(super) fn read_conda_lock(&mut self, path: &Path, text: &str) -> Result<()> {
        let file = path.display();
        let lock: CondaLock =
            yaml_serde::from_str(text).map_err(|error| advise_on_yaml(error.into(), text))?;
        ensure!(
            lock.version.is_none_or(|version| version == 1),
            "only version 1 of conda-lock.yml is known"
        );
        for platform in &lock.metadata.platforms {
            self.add_platform(platform, &file);
        }
        if self.platforms.is_empty() {
            return Err(
                anyhow!("it is for no Linux platform").hint("add one: `conda-lock -p linux-64`")
            );
        }
        self.keep_one_platform(&file)?;
        let platform = self.platform()?;
        let channels = lock.metadata.channels.iter();
        let channels: Vec<_> = channels
            .map(|(LockChannel::Table { url } | LockChannel::Name(url))| url.as_str())
            .collect();
        let mut unused = BTreeSet::new();
        for package in lock.package.iter().filter(|package| package.platform == platform.as_str()) {
            let category = package.category.as_deref().unwrap_or("main");
            if !CATEGORIES.contains(&category) {
                unused.insert(category);
                continue;
            }
            // The parser keeps no positions, so a package's line is the one with its URL.
            let number =
                text.find(&package.url).map_or(0, |at| text[..at].matches('\n').count()) + 1;
            self.add_locked(package, &channels, &format!("{file}:{number}"))
                .with_context(|| format!("line {number} is wrong"))?;
        }
        for category in unused {
            left_out(
                &file,
                format_args!("the category `{category}`"),
                "only `main` and `dev` are imported",
            );
        }
        self.settle_lock_channels(&file);
        self.conda.is_for_conda = self.conda.transfer.is_some();
        self.prefers_pypi = !self.projects.is_empty();
        Ok(())
    }

    fn add_locked(&mut self, package: &Locked, channels: &[&str], origin: &str) -> Result<()> {
        for (name, need) in package.dependencies.iter().flatten() {
            self.note_virtual(name, need.as_deref().unwrap_or_default());
        }
        match &*package.manager {
            "conda" => self.add_archive(&package.url, channels, &origin)?,
            "pip" => {
                let url = package.source.as_ref().map_or(&package.url, |source| &source.url);
                let url = if package.url.starts_with("git+") { &package.url } else { url };
                let mut line =
                    Line::parse(&format!("{} @ {url}", package.name), Path::new(""), &origin)?;
                if url.parse().is_ok_and(|url| self.is_of_usual_index(&url))
                    && !url.ends_with(".whl")
                {
                    line.set_origin(Origin::Index(vec![format!("=={}", package.version)]));
                }
                self.require_locked(line);
            }
            other => bail!("`{other}` is neither conda nor pip"),
        }
        Ok(())
    }

    /// A package says by such dependencies what it needs of the machine.
    fn note_virtual(&mut self, name: &str, need: &str) {
        let machines = &mut self.machines;
        let least = || need.parse::<Constraint>().ok()?.first_version()?.to_string().parse().ok();
        match name {
            "__glibc" => machines.least_glibc = machines.least_glibc.max(least()),
            "__cuda" => {
                machines.has_gpu = true;
                machines.least_cuda = machines.least_cuda.max(least());
            }
            "__archspec" => {
                machines.cpu = need
                    .rsplit([' ', '='])
                    .next()
                    .and_then(|name| name.parse().ok())
                    .or(machines.cpu)
            }
            _ => {}
        }
    }
}
