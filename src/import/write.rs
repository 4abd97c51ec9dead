//! Makes a manifest of what was read.

use std::path::Path;

use anyhow::{Context, Result};
use toml_edit::Value;

use super::Import;
use super::alternatives::settle;
use super::fitting::{GIVEN, PIP};
use super::indexes::DeclaredIndex;
use super::omissions::left_out;
use super::packages::{Package, both};
use super::projects::{Line, LineRole};
use super::pythons::{Python, Supply};
use super::signs::Signs;
use crate::catalog::Catalog;
use crate::lock::DEFAULT_CHANNEL;
use crate::manifest::{Editor, ManifestEntry, ManifestFile, Origin, Section};
use crate::names::platform::{MajorMinor, Platform};
use crate::realise::Supplier;
use crate::recipes::spec::PackageSpec;
use crate::report;
use crate::resolve::Trial;

/// What an import may go by, besides its file.
#[derive(Clone, Copy)]
pub(crate) struct Surroundings<'a> {
    /// Paths are written relative to this folder, and its recipes count.
    pub project: Option<&'a Path>,
    /// Reads channels, indexes and git repositories.
    pub supplier: Option<Supplier<'a>>,
    /// The newest CUDA that this machine's driver runs.
    pub driver: Option<MajorMinor>,
}

pub(crate) fn write_drivers_target(editor: &mut Editor, cuda: MajorMinor) -> Result<()> {
    write_target(editor, "cuda", &cuda, "this machine's NVIDIA driver")
}

fn write_target(editor: &mut Editor, key: &str, value: &dyn ToString, cause: &str) -> Result<()> {
    let value = value.to_string();
    report::say(format_args!("Setting `{key} = \"{value}\"` under [target], for {cause}"));
    editor.set_in("target", key, value)
}

impl Import<'_> {
    /// `python` overrides the file's. Paths are written relative to `project`, if there is one.
    ///
    /// This asks no channel, and leaves out the keys that `Manifest::parse` refuses.
    pub fn write(
        self,
        editor: &mut Editor,
        python: Option<PackageSpec>,
        project: Option<&Path>,
    ) -> Result<()> {
        let file = self.file.clone();
        self.write_in(editor, python, Surroundings { project, supplier: None, driver: None })?;
        for key in editor.remove_choices() {
            left_out(&file, format_args!("`{key}`"), "only `mlpkg init` writes it");
        }
        Ok(())
    }

    pub(crate) fn write_in(
        mut self,
        editor: &mut Editor,
        python: Option<PackageSpec>,
        surroundings: Surroundings,
    ) -> Result<()> {
        let Surroundings { project, supplier, driver } = surroundings;
        if let Some(spec) = python {
            self.conda.remove(&spec.name);
            self.conda.packages.insert(0, Package { spec, channel: None, origin: GIVEN.into() });
        }
        let lines = self.settle_projects(supplier)?;
        self.write_keys(editor, project)?;
        self.write_target(editor, &lines, driver)?;
        let catalog = project.map(Catalog::for_project).transpose()?.unwrap_or_default();
        self.ask_channels(editor, &catalog, supplier, !lines.is_empty())?;
        self.write_packages(editor, &catalog)?;
        self.write_projects(editor, lines, project)?;
        self.variables.iter().try_for_each(|(name, value)| editor.set_variable(name, value))
    }

    /// One line for each project and role, with whether it applies.
    fn settle_projects(&mut self, supplier: Option<Supplier>) -> Result<Vec<(Line, bool)>> {
        let platform = self.platform()?;
        let wanted = self.conda.named("python").map(|python| python.spec.version.clone());
        let pythons = Python::allowed(wanted.as_ref(), platform)?;
        for line in self.projects.lines.iter_mut().filter(|line| line.is_guess) {
            if let Some(supplier) =
                supplier.filter(|_| pythons.iter().any(|python| python.takes(line)))
            {
                supplier.correct_name(&mut line.requirement);
            }
        }
        self.projects.mark_sources();
        let url = |index: &DeclaredIndex| {
            index.clone().into_url().unwrap_or(self.settings.pypi_index.clone())
        };
        let supply = supplier.map(|supplier| Supply {
            fetcher: supplier.fetcher,
            channels: if self.channels.is_empty() {
                vec![DEFAULT_CHANNEL.into()]
            } else {
                self.channels.clone()
            },
            indexes: self.indexes.searched().into_iter().map(url).collect(),
        });
        let others: Vec<_> =
            self.platforms.iter().copied().filter(|other| *other != platform).collect();
        let lines = std::mem::take(&mut self.projects.lines);
        let settled = settle(lines, &pythons, platform, &others, supply.as_ref())?;
        if !settled.serves_all_platforms {
            self.keep_one_platform(&self.file.clone())?;
        }
        if let Some(range) = settled.python_range {
            report::say(format_args!(
                "Keeping Python to {range}, since others need other lines; `--python` picks one"
            ));
            let range =
                both(&wanted.unwrap_or_default(), &range.parse()?).unwrap_or(range.parse()?);
            match self.conda.packages.iter_mut().find(|package| &*package.spec.name == "python") {
                Some(python) => python.spec.version = range,
                None => self.conda.add_python(range, self.file.clone())?,
            }
        }
        Ok(settled.lines)
    }

    fn write_keys(&self, editor: &mut Editor, project: Option<&Path>) -> Result<()> {
        if let Some(name) =
            self.name.as_deref().filter(|name| project.is_some() && !name.is_empty())
        {
            editor.set("name", name);
        }
        if !self.platforms.is_empty() {
            editor.set(
                "platforms",
                Value::from_iter(self.platforms.iter().copied().map(Platform::as_str)),
            );
        }
        if self.channels.iter().any(|channel| channel != DEFAULT_CHANNEL) {
            editor.set("channels", Value::from_iter(&self.channels));
        }
        if self.channels.len() > 1 && !self.has_strict_priority {
            editor.set("channel-priority", "flexible");
        }
        for (key, value) in self.indexes.keys(project, &self.file)? {
            editor.set(key, value);
        }
        if self.prefers_pypi {
            editor.set("prefer-pypi", true);
        }
        if let Some(date) = &self.exclude_newer {
            editor.set("exclude-newer", date);
        }
        Ok(())
    }

    fn write_target(
        &mut self,
        editor: &mut Editor,
        lines: &[(Line, bool)],
        driver: Option<MajorMinor>,
    ) -> Result<()> {
        let file = &self.file;
        let mut signs = Signs::new()?;
        self.conda.packages.iter().for_each(|package| signs.see_package(package));
        let applying =
            lines.iter().filter(|(line, applies)| *applies && line.role == LineRole::Required);
        applying.for_each(|(line, _)| signs.see_project(line));
        for url in self.indexes.addresses() {
            signs.see_address(&url, &format!("{url} in {file}"));
        }
        for channel in self.channels.iter().filter(|channel| channel.contains("/label/")) {
            signs.see_text(channel, &format!("the channel {channel}"));
        }
        let stated = format!("the machines that {file} names");
        signs.see_version(self.machines.least_cuda, &stated);
        let gpu = signs.gpu.clone().or(self.machines.has_gpu.then(|| stated.clone()));
        let named = self.machines.cuda.map(|cuda| (cuda, stated.clone())).or(signs.cuda.clone());
        match (named, driver, gpu) {
            (Some((cuda, cause)), ..) => write_target(editor, "cuda", &cuda, &cause)?,
            _ if signs.is_cpu_only => {}
            (None, Some(cuda), _) => write_drivers_target(editor, cuda)?,
            (None, None, Some(cause)) => {
                let cause = format!("{cause}; no version is named, so check it with `nvidia-smi`");
                write_target(editor, "cuda", &signs.usual_cuda(), &cause)?;
            }
            (None, None, None) => {}
        }
        if let Some((cpu, cause)) = self.machines.cpu.map(|cpu| (cpu, stated.clone())).or(signs.cpu)
        {
            write_target(editor, "cpu", &cpu, &cause)?;
        }
        // These stand for the machine, and no channel has them.
        let virtuals =
            self.conda.packages.extract_if(.., |package| package.spec.name.starts_with("__"));
        let asked = virtuals.filter(|package| &*package.spec.name == "__glibc");
        let asked = asked
            .filter_map(|package| package.spec.version.first_version()?.to_string().parse().ok());
        let least = asked.chain(self.machines.least_glibc).max();
        let target = ManifestFile::parse(&editor.text())?.target.glibc;
        match self.machines.glibc.or(least.filter(|_| least > target)) {
            Some(glibc) => write_target(editor, "glibc", &glibc, &format!("what {file} needs")),
            None => Ok(()),
        }
    }

    /// Does what conda would have asked its channels for.
    fn ask_channels(
        &mut self,
        editor: &mut Editor,
        catalog: &Catalog,
        supplier: Option<Supplier>,
        has_projects: bool,
    ) -> Result<()> {
        let file = self.file.clone();
        let Some(supplier) = supplier.filter(|_| self.conda.is_for_conda) else {
            self.conda.leave_unchecked(&file, "no channel was asked");
            return Ok(());
        };
        let mut as_written = Editor::open(&editor.text())?;
        self.write_packages(&mut as_written, catalog)?;
        let manifest = ManifestFile::parse(&as_written.text())?;
        let mut trial = Trial::new(supplier.fetcher, &manifest, catalog, self.platform()?, &[PIP])?;
        match self.conda.fit(&mut trial, &file) {
            Ok(glibc) => {
                let cause = format!("the pins of {file}, which an older one cannot run");
                glibc.map_or(Ok(()), |glibc| write_target(editor, "glibc", &glibc, &cause))?;
                self.conda.add_pip(Some(&trial), has_projects)
            }
            Err(error) => {
                if self.conda.transfer.is_none() {
                    report::say(format_args!("Did not check which glibc the pins need: {error:#}"));
                }
                self.conda.leave_unchecked(&file, &format!("{error:#}"));
                self.conda.add_pip(None, has_projects)
            }
        }
    }

    fn write_packages(&self, editor: &mut Editor, catalog: &Catalog) -> Result<()> {
        for Package { spec, channel, .. } in &self.conda.packages {
            let mut entry = ManifestEntry::conda(Section::Packages, spec);
            if let Some(channel) = channel.as_ref().filter(|_| self.channels.len() > 1) {
                entry.fields.insert("channel", channel.into());
            } else if catalog.recipe(&spec.name)?.is_some_and(|recipe| !recipe.only_describes()) {
                entry.fields.insert("recipe", false.into());
            }
            editor.add(entry)?;
        }
        Ok(())
    }

    fn write_projects(
        &self,
        editor: &mut Editor,
        lines: Vec<(Line, bool)>,
        project: Option<&Path>,
    ) -> Result<()> {
        let (overrides, lines): (Vec<_>, Vec<_>) =
            lines.into_iter().partition(|(line, _)| line.role == LineRole::Override);
        // uv's way to drop a project is an override whose marker never holds.
        let never = overrides.iter().filter(|(_, applies)| !applies);
        let dropped: Vec<_> =
            never.map(|(line, _)| &line.requirement.name).chain(&self.projects.excluded).collect();
        for (mut line, _) in
            lines.into_iter().filter(|(line, _)| !dropped.contains(&&line.requirement.name))
        {
            let section =
                if line.role == LineRole::Required { Section::Pypi } else { Section::Constraints };
            // An override replaces the file's own versions too.
            if let Origin::Index(versions) = &mut line.requirement.origin
                && section == Section::Pypi
                && overrides
                    .iter()
                    .any(|(other, _)| other.requirement.name == line.requirement.name)
            {
                versions.clear();
            }
            editor.add(ManifestEntry { section, ..line.into_entry(project)? })?;
        }
        for (line, _) in &overrides {
            let entry = line.clone().into_entry(project).context("cannot write an override")?;
            let version = entry.fields.get("version").cloned().unwrap_or("*".into());
            editor.set_in("overrides", &entry.name, version)?;
        }
        dropped.iter().try_for_each(|name| editor.set_in("overrides", name.as_str(), false))
    }
}
