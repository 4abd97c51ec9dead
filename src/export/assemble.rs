//! Decides every file of an export. It reads the store, and writes no archive.

use std::collections::BTreeSet;

use anyhow::{Context, Result};

use super::audit::{Hosts, audit};
use super::commands;
use super::files::{Files, NOWHERE, some_of};
use super::layout::{ExportLayout, folder_of};
use super::options::Options;
use super::prefix::Prefix;
use super::sh::{ANCHOR, ROOT};
use super::subject::Subject;
use crate::binary::launcher;
use crate::build::Builder;
use crate::catalog::Catalog;
use crate::names::closure_id::{ClosureId, MAIN};
use crate::names::object_name::ObjectName;
use crate::names::platform::MajorMinor;
use crate::names::relpath::RelPath;
use crate::plan::{Plan, Presentation};
use crate::realise::activation;
use crate::realise::linkage::Linkage;
use crate::recipes::variables::{Value, Variables};
use crate::report;

pub(super) struct Assembly {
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

pub(super) struct Assembler<'a> {
    pub builder: Builder<'a>,
    pub subject: &'a Subject,
    pub options: &'a Options,
    /// Whether the archive can hold symlinks.
    pub symlinks: bool,
    /// Where it will be unpacked, if that is known.
    pub place: Option<&'a str>,
}

impl Assembler<'_> {
    pub fn assemble(&self) -> Result<Assembly> {
        let plan = self.subject.plan(self.options)?;
        let glibc = (self.subject.adds_glibc && !plan.has_glibc())
            .then(|| self.shipped_glibc())
            .transpose()?;
        let gather = |closure| Prefix::gather(self.builder, self.subject, closure, glibc.as_ref());
        let prefixes = plan.closures.iter().map(gather);
        let mut prefixes = prefixes.collect::<Result<Vec<_>>>()?;
        let layout = ExportLayout {
            store: self.builder.supplier.store,
            main_programs: prefixes[0].programs(),
            members: prefixes
                .iter()
                .map(|prefix| (&prefix.closure.id, prefix.members.clone()))
                .collect(),
        };
        let presentation = plan.present(&layout, self.activation(&prefixes[0])?)?;

        let has_glibc = prefixes[0].files.contains_key(launcher::LOADER);
        let hosts = Hosts {
            platform: plan.platform,
            glibc: self
                .subject
                .blueprint
                .manifest
                .target
                .glibc
                .max(has_glibc.then_some(launcher::PRIVATE_GLIBC)),
            optional_libraries: plan.optional_libraries.clone(),
        };
        let mut needs = Needs::default();
        for prefix in &mut prefixes {
            let closure = prefix.closure;
            prefix.apply(plan.export_rules(closure, &layout), self.options)?;
            needs.add(
                audit(&prefix.files, &hosts)
                    .with_context(|| format!("in the closure `{}`", closure.id))?,
            );
        }
        if has_glibc {
            needs.glibc.take_if(|needed| *needed <= launcher::PRIVATE_GLIBC);
        }
        let variables = variables(&plan, &layout, &prefixes[0], &presentation)?;
        let mut files = self.join(prefixes, &presentation, &variables)?;
        commands::add_variables(&mut files, &variables)?;
        Ok(Assembly { files, needs, variables })
    }

    fn shipped_glibc(&self) -> Result<ObjectName> {
        let glibc = Catalog::shipped_glibc(self.subject.platform)?;
        let objects = self.builder.supplier.unpack_all([&glibc].into_iter())?;
        Ok(objects[&glibc.derivation.hash()].clone())
    }

    /// Puts each prefix in its place, and the tools' commands in the top `bin`.
    fn join(
        &self,
        prefixes: Vec<Prefix>,
        presentation: &Presentation,
        variables: &Variables,
    ) -> Result<Files> {
        let mut files = Files::new();
        let mut stuck = Vec::new();
        for mut prefix in prefixes {
            let id = &prefix.closure.id;
            let offered = prefix.commands_left(presentation);
            let folder = folder_of(id);
            let in_export = |path: &RelPath| RelPath::new(format!(".{folder}/{path}"));
            let place = format!("{}{folder}", self.place.unwrap_or(ANCHOR));
            for path in prefix.finish(&offered, variables, self.symlinks, &place)? {
                stuck.push(in_export(&path)?);
            }
            for (path, item) in prefix.files {
                files.insert(in_export(&path)?, item);
            }
            if let ClosureId::Tool(_) = id {
                for (name, command) in &offered {
                    commands::wrap_tool(&mut files, name, command, &prefix.rules.env)?;
                }
            }
        }
        if !stuck.is_empty() {
            report::warn(format_args!(
                "these have no room for the path of the export, so they point at {NOWHERE} and may fail: {}",
                some_of(&stuck)
            ));
        }
        Ok(files)
    }

    /// What the main closure's packages set. Only an installed closure can be asked.
    fn activation(&self, main: &Prefix) -> Result<Variables> {
        let mut variables = Variables::default();
        if let Some(environment) = self.subject.environments.get(MAIN) {
            let store = self.builder.supplier.store;
            // In a layer, a script that follows symlinks arrives in the base.
            let header = store.header(environment)?;
            let places = [environment].into_iter().chain(header.base());
            let places =
                Vec::from_iter(places.map(|object| store.path(object).display().to_string()));
            variables.extend(&activation::for_anyone(&store.path(environment))?, |text| {
                places.iter().fold(text.to_string(), |text, place| text.replace(place, ROOT))
            });
        } else if main.files.keys().any(|path| path.below("etc/conda").is_some()) {
            report::warn(format_args!(
                "the packages' activation scripts are for {}, so their variables are not set; \
                 put those that you need under [env]",
                self.subject.platform
            ));
        }
        Ok(variables)
    }
}

/// What only an export needs comes before the profile's variables, so that the user's values win.
fn variables(
    plan: &Plan,
    layout: &ExportLayout,
    main: &Prefix,
    presentation: &Presentation,
) -> Result<Variables> {
    let mut variables = main.rules.env.clone();
    variables.set("PATH".parse()?, Value::Folders(vec![format!("{ROOT}/bin")]));
    variables.extend(&presentation.variables, str::to_string);
    let words = plan.words(&ClosureId::Main, layout);
    variables.extend(&plan.export.env, |text| words.expand(text));
    Ok(variables)
}

impl Needs {
    fn add(&mut self, linkage: Linkage) {
        self.glibc = self.glibc.max(linkage.glibc.map(|(version, _)| version));
        self.driver.extend(linkage.driver.into_keys());
        self.optional.extend(linkage.optional.into_keys());
    }
}
