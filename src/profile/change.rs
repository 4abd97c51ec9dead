//! One change to a profile. It is made in memory, and reaches the manifest, the lock and the
//! profile together or not at all.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use uv_normalize::PackageName;
use uv_pep440::Version;

use super::blueprint::{Blueprint, lock_path};
use super::install::Installer;
use super::installed::Profile;
use super::naming::short_name;
use crate::error::{Hint, suggest};
use crate::fetch::Settings;
use crate::lock::{Difference, Ecosystem, PinnedClosure, Pins, channels_of};
use crate::manifest::{Editor, ManifestEntry, Section, split_channel};
use crate::names::closure_id::MAIN;
use crate::names::name::{Name, ProfileName};
use crate::os::disk::{if_present, write_atomically};
use crate::resolve::{Loosening, UpdatedName};
use crate::{report, text};

/// The caller holds the profile's lock from reading the blueprint until the change is done.
pub struct Change<'a> {
    installer: Installer<'a>,
    name: &'a ProfileName,
    blueprint: Blueprint,
    text_before: String,
    pins_before: Pins,
    /// The projects that were added to a pyproject.toml with no version.
    unbounded: Vec<String>,
}

impl<'a> Change<'a> {
    pub(crate) fn of(
        installer: Installer<'a>,
        name: &'a ProfileName,
        blueprint: Blueprint,
    ) -> Self {
        let text_before = blueprint.text.clone();
        let pins_before = blueprint.lock.pins.clone();
        Self { installer, name, blueprint, text_before, pins_before, unbounded: Vec::new() }
    }

    pub fn add(&mut self, spec: &str) -> Result<()> {
        self.add_with(spec, false)
    }

    /// `folder` is a project's, and may have extras after it.
    pub(crate) fn add_editable(&mut self, folder: &str) -> Result<()> {
        let folder = folder.trim_start_matches("pypi:");
        let is_bare = !folder.contains(['/', '@']) && !folder.starts_with('.');
        self.add_with(&format!("pypi:{}{folder}", if is_bare { "./" } else { "" }), true)
    }

    fn add_with(&mut self, spec: &str, is_editable: bool) -> Result<()> {
        let project = self.blueprint.path.as_deref().and_then(Path::parent);
        let supplier = self.installer.builder().supplier;
        let is_condas = !["pypi:", "tool:", "source:"].iter().any(|kind| spec.starts_with(kind));
        let (channel, rest) = if is_condas { split_channel(spec) } else { (None, spec) };
        let mut entry = ManifestEntry::from_spec_naming(rest, project, |guessed| {
            supplier.correct_name(guessed)
        })?;
        if is_editable {
            entry.fields.insert("editable", true.into());
        }
        if entry.fields.iter().all(|(field, _)| field == "extras")
            && self.blueprint.editor()?.would_list(&entry)
        {
            self.unbounded.push(rest.into());
        }
        let mut channels = channels_of(self.blueprint.chosen_manifest());
        let edit = |editor: &mut Editor| {
            if let Some(channel) = channel {
                let is_package = entry.section == Section::Packages && !channel.is_empty();
                ensure!(is_package, "write CHANNEL::NAME, with the name of a conda package");
                let channel = Settings::load()?.shortest_channel(channel);
                if !channels.contains(&channel) {
                    report::say(format_args!("Adding \"{channel}\" to the manifest's `channels`"));
                    channels.push(channel.clone());
                    editor.set("channels", toml_edit::Value::from_iter(channels));
                }
                entry.fields.insert("channel", channel.into());
            }
            editor.add(entry)
        };
        self.blueprint.edit(edit).with_context(|| format!("cannot add `{spec}`"))
    }

    /// `spec` is a name, with `pypi:` or `tool:` in front where that is needed to tell which.
    pub fn remove(&mut self, spec: &str) -> Result<()> {
        let all = [Section::Packages, Section::Pypi, Section::Tools];
        let (sections, name) = match spec.split_once(':') {
            Some(("pypi", name)) => (&[Section::Pypi][..], name),
            Some(("tool", name)) => (&[Section::Tools][..], name.trim_start_matches("pypi:")),
            Some(("source", name)) => (&all[..], name),
            _ => (&all[..], spec),
        };
        let name = name.split(['@', '=', '<', '>', '!', '~', '[']).next().unwrap_or(name).trim();
        let editor = self.blueprint.editor()?;
        let found: Vec<_> = (sections.iter())
            .filter_map(|&section| Some((section, editor.key_of(section, name)?)))
            .collect();
        match &found[..] {
            [(section, key)] | [(section @ Section::Packages, key), ..] => {
                self.blueprint.edit(|editor| editor.remove(*section, key))
            }
            [] => {
                let listed: Vec<_> =
                    all.into_iter().flat_map(|section| editor.names(section)).collect();
                let hint = match suggest(name, listed.iter().map(String::as_str)) {
                    _ if listed.iter().any(|listed| listed == name) => {
                        format!("did you mean `{name}`?")
                    }
                    _ if self.pinned_names().contains(name) => {
                        format!("something else needs it: see `mlpkg why {name}`")
                    }
                    Some(suggestion) => suggestion,
                    None if listed.is_empty() => "it lists no packages yet".into(),
                    None => format!("it lists {}", listed.join(", ")),
                };
                Err(anyhow!("the manifest does not list `{spec}`").hint(hint))
            }
            _ => Err(anyhow!("`{name}` is under both [pypi] and [tools]")
                .hint(format!("say `pypi:{name}` or `tool:{name}`"))),
        }
    }

    /// The update of `names`, each of which must be in the manifest or the lock. None means all.
    pub(crate) fn loosening_of(&self, names: &[String]) -> Result<Loosening> {
        let Blueprint { manifest, lock, .. } = &self.blueprint;
        let mut known = self.pinned_names();
        for (_, manifest) in manifest.with_variants() {
            known.extend(manifest.packages.keys().chain(manifest.tools.keys()).map(|name| &**name));
            known.extend(manifest.pypi.keys().map(|name| name.as_str()));
        }
        known.extend(lock.book.recipes.keys().map(String::as_str));
        let check = |typed: &String| {
            let (ecosystem, name) = Ecosystem::split(typed);
            let name: Name = name.parse().hint(
                "`update` takes names; to ask for a version, use `mlpkg install NAME@VERSION`",
            )?;
            if known.iter().any(|known| **known == *name || Section::Pypi.same_name(known, &name)) {
                return Ok(UpdatedName { name, ecosystem });
            }
            let hint = suggest(&name, known.iter().copied()).unwrap_or("see `mlpkg list`".into());
            Err(anyhow!("`{}` has no package `{name}`", self.name).hint(hint))
        };
        let names = names.iter().map(check).collect::<Result<Vec<_>>>()?;
        Ok(if names.is_empty() { Loosening::Everything } else { Loosening::Named(names) })
    }

    pub(crate) fn relock(&mut self, loosening: &Loosening) -> Result<()> {
        if self.is_edited() {
            self.blueprint.read_projects()?;
        }
        self.blueprint.relock(self.installer.builder(), loosening)?;
        if self.unbounded.is_empty() {
            return Ok(());
        }
        // As uv does, a pyproject.toml is told the version that was found, as the least.
        for spec in std::mem::take(&mut self.unbounded) {
            let name: PackageName = ManifestEntry::from_spec(&spec, None)?.name.parse()?;
            let pins = self.blueprint.lock.pins.of_variant(self.blueprint.variant.as_ref());
            let main = pins.closures.iter().filter(|closure| closure.name == MAIN);
            let found = main
                .filter_map(|closure| closure.projects().get(&name)?.parse::<Version>().ok())
                .min();
            if let Some(version) = found {
                self.add(&format!("{spec}>={}", version.without_local()))?;
            }
        }
        report::withholding(|| self.blueprint.relock(self.installer.builder(), &Loosening::Nothing))
            .0
    }

    /// Fails if resolving would change the lock.
    pub fn keep_lock(&mut self) -> Result<()> {
        self.blueprint.require_exact_lock()
    }

    /// What would change in what is installed.
    pub fn difference(&self) -> Difference {
        // A damaged generation is about to be replaced.
        let current = Profile::current(self.installer.store, self.name).ok();
        let installed = current.and_then(|profile| Blueprint::of_generation(&profile).ok());
        let installed = installed.map(|blueprint| blueprint.lock.pins).unwrap_or_default();
        Difference::of(
            &installed,
            &self.blueprint.lock.pins.of_variant(self.blueprint.variant.as_ref()),
        )
    }

    /// What has changed in the lock.
    pub fn moved_pins(&self) -> Difference {
        Difference::of(&self.pins_before, &self.blueprint.lock.pins)
    }

    /// Whether just this is installed, so that the lock needs no second check. If that cannot be
    /// told, the install says why.
    pub(crate) fn is_installed(&self) -> bool {
        self.installer.has_installed(self.name, &self.blueprint).unwrap_or(false)
    }

    /// Ends a change that leaves the profile as it is.
    pub(crate) fn keep_generation(self) -> Result<()> {
        self.save_and(|| Ok(()))?;
        report::say(format_args!("`{}` is up to date", self.short_name()));
        Ok(())
    }

    /// Makes the change, and says what it did.
    pub fn install(self) -> Result<()> {
        let name = self.name;
        let spinner = report::spinner("Installing");
        let Some(object) = self.installer.next_generation(name, &self.blueprint)? else {
            return self.keep_generation();
        };
        drop(spinner);
        let is_first = self.installer.store.current_generation(name)?.is_none();
        // A first install adds all that the lock had before, which is no news.
        let was_locked = !self.pins_before.closures.is_empty();
        let difference = if is_first && was_locked { self.moved_pins() } else { self.difference() };
        let number = self.save_and(|| self.installer.switch(name, &object))?;
        difference.report();
        report::say(format_args!("Installed `{}`, generation {number}", self.short_name()));
        Ok(())
    }

    /// Like [`Self::install`], but a project that is not installed here stays so.
    pub fn apply(self) -> Result<()> {
        let is_installed = self.installer.store.current_generation(self.name)?.is_some();
        let Some(path) = self.blueprint.path.as_deref().filter(|_| !is_installed) else {
            return self.install();
        };
        self.save_and(|| Ok(()))?;
        self.moved_pins().report();
        report::say(format_args!("Locked {}, which is not installed", path.display()));
        Ok(())
    }

    fn short_name(&self) -> String {
        let Blueprint { path, manifest, .. } = &self.blueprint;
        short_name(self.name, path.as_deref(), manifest.name.as_deref())
    }

    fn pinned_names(&self) -> BTreeSet<&str> {
        self.blueprint.lock.pins.closures.iter().flat_map(PinnedClosure::names).collect()
    }

    fn is_edited(&self) -> bool {
        self.blueprint.text != self.text_before
    }

    /// Writes a project's files, and puts them back unless `last_step` succeeds too.
    fn save_and<T>(&self, last_step: impl FnOnce() -> Result<T>) -> Result<T> {
        let Some(manifest) = &self.blueprint.path else { return last_step() };
        let edited = self.is_edited();
        ensure!(
            !edited || text::read(manifest)? == self.text_before,
            "{} was edited meanwhile, so nothing was changed; run the command again",
            manifest.display()
        );
        let read = |path: &Path| if_present(fs_err::read(path));
        let lock = lock_path(manifest);
        let before = [(manifest, read(manifest)?), (&lock, read(&lock)?)];
        let attempt = || {
            if edited {
                write_atomically(manifest, self.blueprint.text.as_bytes())?;
            }
            self.blueprint.save_lock()?;
            last_step()
        };
        attempt().inspect_err(|_| {
            for (path, old) in
                before.iter().filter(|(path, old)| read(path).ok().as_ref() != Some(old))
            {
                let restored = match old {
                    Some(bytes) => write_atomically(path, bytes),
                    None => fs_err::remove_file(path).map_err(Into::into),
                };
                if let Err(error) = restored {
                    report::warn(format_args!("cannot undo the change: {error:#}"));
                }
            }
        })
    }
}
