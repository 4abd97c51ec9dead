//! Decides every file of an export. It reads the store, and writes no archive.

use std::collections::BTreeSet;

use anyhow::{Context, Result};

use super::files::{Files, some_of};
use super::layout::{folder_of, recipe_words, words};
use super::prefix::Prefix;
use super::sh::ROOT;
use super::{Options, Subject, commands};
use crate::catalog::{ClosureOutline, MAIN, Role, serves};
use crate::names::platform::MajorMinor;
use crate::names::relpath::RelPath;
use crate::realise::linkage::Linkage;
use crate::realise::{Realiser, activation};
use crate::recipes::variables::{Value, Variables};
use crate::report;

pub struct Plan {
    pub files: Files,
    pub needs: Needs,
    /// With [`ROOT`] for the export's folder.
    pub variables: Variables,
}

/// What an export takes from its host.
#[derive(Default)]
pub struct Needs {
    pub glibc: Option<MajorMinor>,
    pub driver: BTreeSet<String>,
    pub optional: BTreeSet<String>,
}

pub(super) struct Planner<'a> {
    pub realiser: Realiser<'a>,
    pub subject: &'a Subject,
    pub options: &'a Options,
    /// Whether the archive can hold symlinks.
    pub symlinks: bool,
    /// Where it will be unpacked, if that is known.
    pub place: Option<&'a str>,
}

impl Planner<'_> {
    pub fn plan(&self) -> Result<Plan> {
        let outline = self.subject.definition.outline(self.subject.platform)?;
        let mut prefixes = Vec::new();
        let mut needs = Needs::default();
        for outline in outline.closures.iter().filter(|closure| self.includes(closure)) {
            let prefix = Prefix::gather(self.realiser, self.subject, self.options, outline)?;
            needs
                .add(prefix.audit().with_context(|| format!("in the closure `{}`", outline.name))?);
            prefixes.push(prefix);
        }

        let variables = self.variables(&prefixes)?;
        let (mut files, mut stuck) = (Files::new(), Vec::new());
        for mut prefix in prefixes {
            let commands = prefix.commands(self.realiser.store, &mut files)?;
            let folder = folder_of(&prefix.outline.name);
            let in_export = |path: &RelPath| RelPath::new(format!(".{folder}/{path}"));
            let place = self.place.map(|top| format!("{top}{folder}"));
            for path in prefix.finish(&commands, &variables, self.symlinks, place.as_deref())? {
                stuck.push(in_export(&path)?);
            }
            for (path, item) in prefix.files {
                files.insert(in_export(&path)?, item);
            }
            if let Role::Tool { .. } = prefix.outline.role {
                for (name, command) in &commands {
                    commands::wrap_tool(&mut files, name, command, &prefix.rules.env)?;
                }
            }
        }
        if !stuck.is_empty() {
            report::warn(format_args!(
                "these scripts need a fixed install folder, and may fail: {}",
                some_of(&stuck)
            ));
        }
        commands::add_variables(&mut files, &variables)?;
        Ok(Plan { files, needs, variables })
    }

    fn includes(&self, closure: &ClosureOutline) -> bool {
        serves(&closure.name, MAIN) || self.options.with_tools && closure.role != Role::DriverStub
    }

    /// In a profile's order. What only an export needs comes first, so that the user's values win.
    fn variables(&self, prefixes: &[Prefix]) -> Result<Variables> {
        let (main, manifest) = (&prefixes[0], &self.subject.definition.manifest);
        let mut variables = main.rules.env.clone();
        variables.set("PATH".parse()?, Value::Folders(vec![format!("{ROOT}/bin")]));
        if let Some(environment) = self.subject.environments.get(MAIN) {
            let installed = self.realiser.store.path(environment);
            let (found, installed) = (activation::variables(&installed)?, installed.display());
            variables.extend(&found, |text| text.replace(&installed.to_string(), ROOT));
        } else if main.files.keys().any(|path| path.below("etc/conda").is_some()) {
            report::warn(format_args!(
                "the packages' activation scripts are for {}, so their variables are not set; \
                 put those that you need under [env]",
                self.subject.platform
            ));
        }
        for Prefix { outline, recipes, .. } in prefixes {
            let asked_for = &recipes[recipes.len() - outline.wanted.len()..];
            for recipe in if outline.role == Role::Main { recipes } else { asked_for } {
                let words = recipe_words(outline, recipe);
                variables.extend(&recipe.env, |text| words.expand(text));
            }
        }
        variables.extend(&manifest.env, |text| words(main.outline).expand(text));
        variables.extend(&manifest.export.env, |text| words(main.outline).expand(text));
        Ok(variables)
    }
}

impl Needs {
    fn add(&mut self, linkage: Linkage) {
        self.glibc = self.glibc.max(linkage.glibc.map(|(version, _)| version));
        self.driver.extend(linkage.driver.into_keys());
        self.optional.extend(linkage.optional.into_keys());
    }
}
