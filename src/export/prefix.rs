//! One closure on its way into an export. Its paths are relative to its own top.

use anyhow::{Context, Result};

use super::files::{self, Content, Files, Item};
use super::layout::{RECIPE_FILES, top_of};
use super::options::Options;
use super::subject::Subject;
use super::{commands, gather, links, python, relocate};
use crate::binary::launcher;
use crate::build::Builder;
use crate::names::closure_id::ClosureId;
use crate::names::object_name::ObjectName;
use crate::names::relpath::RelPath;
use crate::plan::commands::Commands;
use crate::plan::{AppliedRecipe, ClosurePlan, Presentation};
use crate::realise::RECORDS;
use crate::realise::glibc::needs_launcher;
use crate::realise::merge::{Merged, Python};
use crate::recipes::export_rules::ExportRules;
use crate::recipes::variables::Variables;

pub(super) struct Prefix<'a> {
    pub closure: &'a ClosurePlan,
    pub members: Vec<ObjectName>,
    pub files: Files,
    /// It is empty until [`Self::apply`].
    pub rules: ExportRules,
    python: Option<Python>,
}

impl<'a> Prefix<'a> {
    /// `glibc` is a private one to add, unless the closure has it.
    pub fn gather(
        builder: Builder,
        subject: &Subject,
        closure: &'a ClosurePlan,
        glibc: Option<&ObjectName>,
    ) -> Result<Self> {
        let store = builder.supplier.store;
        let environment = subject.environments.get(&closure.id.to_string());
        // What is installed is taken as it is, so that nothing is fetched or built again.
        let mut members: Vec<_> = match environment {
            Some(environment) => {
                let spec = store.header(environment)?.merge;
                let mut members =
                    spec.with_context(|| format!("{environment} lists no members"))?.members;
                // They are no object, and they hold this machine's paths.
                members.retain(|member| member.label() != RECORDS);
                members
            }
            None => builder.members_of(closure)?.into_iter().map(|member| member.object).collect(),
        };
        members.extend(glibc.filter(|glibc| !members.contains(glibc)).cloned());
        let merged = Merged::new(&store.listings(&members)?)?;
        let files = gather::gather(store, &merged, environment)?;
        Ok(Self { closure, members, files, rules: ExportRules::default(), python: merged.python })
    }

    /// The files and symlinks in its `bin`.
    pub fn programs(&self) -> Vec<RelPath> {
        let in_bin = files::below(&self.files, "bin").map(|(path, _)| path);
        in_bin
            .filter(|path| !matches!(self.files[*path].content, Content::Folder))
            .cloned()
            .collect()
    }

    /// Leaves out what `rules` and `options` exclude, and adds the files of its recipes.
    pub fn apply(&mut self, mut rules: ExportRules, options: &Options) -> Result<()> {
        rules.exclude.extend(options.exclude.iter().cloned());
        if self.closure.id == ClosureId::Main && options.slim {
            for pattern in gather::SLIM {
                rules.exclude.push(pattern.parse()?);
            }
        }
        gather::exclude(&mut self.files, &rules);
        self.rules = rules;
        for AppliedRecipe { name, recipe, .. } in &self.closure.recipes {
            for (path, text) in &recipe.files {
                let make = if text.starts_with("#!") { Content::script } else { Content::text };
                let path = RelPath::new(format!("{RECIPE_FILES}/{name}/{path}"))?;
                self.files.insert(path, Item::own(make(text.as_str())));
            }
        }
        Ok(())
    }

    /// Its commands, but for those whose programs were excluded.
    pub fn commands_left(&self, presentation: &Presentation) -> Commands {
        let mut offered = match &self.closure.id {
            ClosureId::Main => presentation.main.clone(),
            ClosureId::Tool(tool) => presentation.tools[tool].clone(),
            ClosureId::DriverStub | ClosureId::Glibc | ClosureId::Companion { .. } => {
                Commands::new()
            }
        };
        let top = format!("{}/", top_of(&self.closure.id));
        offered.retain(|_, command| {
            command.program.strip_prefix(&top).is_some_and(|path| self.files.contains_key(path))
        });
        offered
    }

    /// Makes it work from `place`, and returns the files that cannot.
    pub fn finish(
        &mut self,
        commands: &Commands,
        variables: &Variables,
        keep_symlinks: bool,
        place: &str,
    ) -> Result<Vec<RelPath>> {
        let is_main = self.closure.id == ClosureId::Main;
        let files = &mut self.files;
        links::link_duplicates(files);
        if let Some(python) = &self.python {
            python::put_interpreter_first(files)?;
            python::add_startup(files, python, is_main.then_some(variables))?;
        }
        let shell_scripts =
            if is_main { commands::wrap_main(files, commands)? } else { Vec::new() };
        if !keep_symlinks {
            links::flatten(files)?;
        }
        let stuck = relocate::relocate(files, &self.rules, place)?;
        commands::add_variables_to_scripts(files, &shell_scripts)?;
        add_launchers(files)?;
        stuck.iter().map(commands::unwrapped).collect()
    }
}

fn add_launchers(files: &mut Files) -> Result<()> {
    if !files.contains_key(launcher::LOADER) {
        return Ok(());
    }
    let mut launchers = Files::new();
    for (path, item) in files.iter() {
        if let Some((stored, elf)) = item.stored().zip(item.elf())
            && stored.file.executable
            && needs_launcher(path, elf, &stored.path)?
        {
            launchers.insert(launcher::real_place(path)?, item.clone());
            let content = Content::script(launcher::launcher_at(path)?);
            launchers.insert(path.clone(), Item { package: item.package.clone(), content });
        }
    }
    files.append(&mut launchers);
    Ok(())
}
