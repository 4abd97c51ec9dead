//! One change to a profile. It is made in memory, and reaches the manifest, the lock and the
//! profile together or not at all.

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};

use super::definition::lock_path;
use super::{Definition, Difference, Editor, Entry, Installer, Profile, Section, graph};
use crate::error::{Hint, suggest};
use crate::lock::Lock;
use crate::names::name::{Name, ProfileName};
use crate::os::disk::{if_present, write_atomically};
use crate::report;
use crate::resolve::Update;
use crate::text;

/// The caller holds the profile's lock from reading the definition until the change is done.
pub struct Change<'a> {
    installer: Installer<'a>,
    name: &'a ProfileName,
    definition: Definition,
    text_before: String,
    lock_before: Lock,
}

impl<'a> Change<'a> {
    pub fn new(
        installer: Installer<'a>,
        name: &'a ProfileName,
        mut definition: Definition,
    ) -> Self {
        definition.options = installer.options;
        let (text_before, lock_before) = (definition.text.clone(), definition.lock.clone());
        Self { installer, name, definition, text_before, lock_before }
    }

    pub fn add(&mut self, spec: &str) -> Result<()> {
        let entry = Entry::from_spec(spec, self.definition.path.as_deref().and_then(Path::parent))?;
        self.definition
            .edit(|editor| editor.add(entry))
            .with_context(|| format!("cannot add `{spec}`"))
    }

    /// `spec` is a name, with `pypi:` or `tool:` in front where that is needed to tell which.
    pub fn remove(&mut self, spec: &str) -> Result<()> {
        let all = [Section::Packages, Section::Pypi, Section::Tools];
        let (sections, name) = match spec.split_once(':') {
            Some(("pypi", name)) => (&[Section::Pypi][..], name),
            Some(("tool", name)) => (&[Section::Tools][..], name),
            Some(("source", name)) => (&all[..], name),
            _ => (&all[..], spec),
        };
        let name = name.split(['@', '=', '<', '>', '!', '~', '[']).next().unwrap_or(name).trim();
        let editor = Editor::open(&self.definition.text)?;
        let found: Vec<_> = (sections.iter())
            .filter_map(|&section| Some((section, editor.key_of(section, name)?)))
            .collect();
        match &found[..] {
            [(section, key)] | [(section @ Section::Packages, key), ..] => {
                self.definition.edit(|editor| editor.remove(*section, key))
            }
            [] => {
                let listed: Vec<_> = all.into_iter().flat_map(|it| editor.names(it)).collect();
                let hint = match suggest(name, listed.iter().map(String::as_str)) {
                    _ if listed.iter().any(|it| it == name) => format!("did you mean `{name}`?"),
                    _ if graph::names(&self.definition.lock).contains(name) => {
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
    pub fn update_of(&self, names: &[String]) -> Result<Update> {
        let Definition { manifest, lock, .. } = &self.definition;
        let mut known = graph::names(lock);
        known.extend(manifest.packages.keys().chain(manifest.tools.keys()).map(Name::to_string));
        known.extend(manifest.pypi.keys().map(ToString::to_string));
        let check = |typed: &String| {
            let name = ["pypi:", "tool:", "source:"].iter().find_map(|it| typed.strip_prefix(it));
            let name: Name = name.unwrap_or(typed).parse().hint(
                "`update` takes names; to ask for a version, use `mlpkg install NAME@VERSION`",
            )?;
            if known.iter().any(|it| **it == *name || Section::Pypi.same_name(it, &name)) {
                return Ok(name);
            }
            let hint = suggest(&name, known.iter().map(String::as_str))
                .unwrap_or("see `mlpkg list`".into());
            Err(anyhow!("`{}` has no package `{name}`", self.name).hint(hint))
        };
        let names = names.iter().map(check).collect::<Result<Vec<_>>>()?;
        Ok(if names.is_empty() { Update::Everything } else { Update::Named(names) })
    }

    pub fn resolve(&mut self, update: &Update) -> Result<()> {
        self.definition.resolve(self.installer.store, self.installer.fetcher, update)
    }

    /// In place of [`Self::resolve`]: fails if that would change the lock.
    pub fn keep_lock(&mut self) -> Result<()> {
        self.definition.require_fresh_lock()?;
        self.resolve(&Update::Nothing)?;
        if self.definition.lock != self.lock_before {
            return Err(anyhow!("the lock does not match the manifest").hint("run `mlpkg lock`"));
        }
        Ok(())
    }

    /// From what is installed, or else from nothing.
    pub fn difference(&self) -> Difference {
        // A damaged generation is about to be replaced.
        let current = Profile::find(self.installer.store, self.name).ok().flatten();
        let installed = current.and_then(|profile| Definition::of_generation(&profile).ok());
        Difference::between(&installed.map(|it| it.lock).unwrap_or_default(), &self.definition.lock)
    }

    /// From the lock as it was.
    pub fn moved_pins(&self) -> Difference {
        Difference::between(&self.lock_before, &self.definition.lock)
    }

    /// Makes the change, and says what it did.
    pub fn install(self) -> Result<()> {
        let name = self.name;
        let Some(object) = self.installer.prepare(name, &self.definition)? else {
            self.save_and(|| Ok(()))?;
            report::say(format_args!("`{name}` is up to date"));
            return Ok(());
        };
        let difference = self.difference();
        let is_first = self.installer.store.current_generation(name)?.is_none();
        let number = self.save_and(|| self.installer.switch(name, &object))?;
        // Installing a stack as it stands adds all of it, which is no news.
        if !is_first || self.is_edited() {
            difference.report();
        }
        report::say(format_args!("Installed `{name}`, generation {number}"));
        Ok(())
    }

    /// Like [`Self::install`], but a project that is not installed here stays so.
    pub fn apply(self) -> Result<()> {
        let is_installed = self.installer.store.current_generation(self.name)?.is_some();
        let Some(path) = self.definition.path.as_deref().filter(|_| !is_installed) else {
            return self.install();
        };
        self.save_and(|| Ok(()))?;
        self.moved_pins().report();
        report::say(format_args!("Locked {}, which is not installed", path.display()));
        Ok(())
    }

    fn is_edited(&self) -> bool {
        self.definition.text != self.text_before
    }

    /// Writes a project's files, and puts them back unless `last_step` succeeds too.
    fn save_and<T>(&self, last_step: impl FnOnce() -> Result<T>) -> Result<T> {
        let Some(manifest) = &self.definition.path else { return last_step() };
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
                write_atomically(manifest, self.definition.text.as_bytes())?;
            }
            self.definition.save_lock()?;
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
