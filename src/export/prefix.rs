//! One closure on its way into an export. Its paths are relative to its own top.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use super::audit::{Hosts, audit};
use super::files::{Content, Files, Item};
use super::layout::{files_folder, recipe_words, top_of, words};
use super::{Options, Subject, commands, gather, links, python, relocate};
use crate::catalog::{ClosureOutline, Role};
use crate::names::object_name::ObjectName;
use crate::names::relpath::RelPath;
use crate::realise::Realiser;
use crate::realise::commands::{self as offered, Commands};
use crate::realise::linkage::Linkage;
use crate::realise::merge::{Merged, Python};
use crate::recipes::export_rules::ExportRules;
use crate::recipes::recipe::Recipe;
use crate::recipes::variables::Variables;
use crate::store::Store;

pub struct Prefix<'a> {
    pub outline: &'a ClosureOutline,
    pub recipes: Vec<Recipe>,
    /// Those of the recipes, and for the main closure the user's, with their words expanded.
    pub rules: ExportRules,
    pub files: Files,
    members: Vec<ObjectName>,
    python: Option<Python>,
}

impl<'a> Prefix<'a> {
    pub fn gather(
        realiser: Realiser,
        subject: &Subject,
        options: &Options,
        outline: &'a ClosureOutline,
    ) -> Result<Self> {
        let (store, members) = (realiser.store, members(realiser, subject, outline)?);
        let merged = Merged::new(&store.listings(&members)?)?;
        let mut files = gather::gather(store, &merged, subject.environments.get(&outline.name))?;
        let recipes = outline.recipes(members.iter().map(package_name))?;
        let rules = rules(outline, &recipes, options)?;
        gather::exclude(&mut files, &rules);
        Ok(Self { outline, members, recipes, rules, python: merged.python, files })
    }

    pub fn audit(&self) -> Result<Linkage> {
        let manifest = self.outline.manifest();
        let optional = self.recipes.iter().flat_map(|recipe| &recipe.optional_libraries);
        let hosts = Hosts {
            platform: self.outline.platform,
            glibc: manifest.target.glibc,
            optional_libraries: optional.chain(&manifest.optional_libraries).cloned().collect(),
        };
        audit(&self.files, &hosts)
    }

    /// The commands that it offers. The files that their recipes bring are added to `export`.
    pub fn commands(&self, store: &Store, export: &mut Files) -> Result<Commands> {
        let Self { outline, members, recipes, .. } = self;
        let top = top_of(&outline.name);
        let mut commands = commands::in_bin(&self.files, &top);
        if let Role::Tool { commands: None, .. } = outline.role {
            let mut own = BTreeMap::new();
            for member in members.iter().filter(|member| outline.names(package_name(member))) {
                own.extend(offered::in_listing(&store.listing(member)?, &top));
            }
            commands.retain(|name, _| own.contains_key(name));
        }
        for recipe in recipes {
            offered::present(&mut commands, recipe, &recipe_words(outline, recipe));
            for (path, text) in &recipe.files {
                let make = if text.starts_with("#!") { Content::script } else { Content::text };
                let path = RelPath::new(format!(".{}/{path}", files_folder(outline)))?;
                export.insert(path, Item::own(make(text.as_str())));
            }
        }
        if let Role::Tool { commands: chosen, .. } = &outline.role {
            commands.retain(|name, _| chosen.as_ref().is_none_or(|it| it.contains(name)));
            commands.values_mut().for_each(|it| it.own_bin = Some(format!("{top}/bin")));
        }
        Ok(commands)
    }

    /// Makes it work from any folder, or else from `place`, and returns the scripts that cannot.
    pub fn finish(
        &mut self,
        commands: &Commands,
        variables: &Variables,
        keep_symlinks: bool,
        place: Option<&str>,
    ) -> Result<Vec<RelPath>> {
        let (is_main, files) = (self.outline.role == Role::Main, &mut self.files);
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
        stuck.iter().map(commands::unwrapped).collect()
    }
}

/// Those that are installed, so that nothing is fetched or built again.
fn members(
    realiser: Realiser,
    subject: &Subject,
    outline: &ClosureOutline,
) -> Result<Vec<ObjectName>> {
    if let Some(environment) = subject.environments.get(&outline.name) {
        let spec = realiser.store.header(environment)?.merge;
        return Ok(spec.with_context(|| format!("{environment} lists no members"))?.members);
    }
    let members = realiser.members(&[(outline, outline.locked_in(&subject.definition.lock)?)])?;
    Ok(members.into_iter().flatten().map(|member| member.object).collect())
}

fn rules(outline: &ClosureOutline, recipes: &[Recipe], options: &Options) -> Result<ExportRules> {
    let is_main = outline.role == Role::Main;
    let of_manifest = is_main.then_some(&outline.manifest().export);
    let mut all = ExportRules::default();
    for rules in recipes.iter().map(|recipe| &recipe.export).chain(of_manifest) {
        all.env.extend(&rules.env, |text| words(outline).expand(text));
        all.exclude.extend(rules.exclude.iter().cloned());
        all.keep.extend(rules.keep.iter().cloned());
        all.prefix_in.extend(rules.prefix_in.clone());
    }
    all.exclude.extend(options.exclude.iter().cloned());
    if is_main && options.slim {
        for pattern in gather::SLIM {
            all.exclude.push(pattern.parse()?);
        }
    }
    Ok(all)
}

/// A package's label is `<name>-<version>`, and a version has no `-`.
fn package_name(object: &ObjectName) -> &str {
    object.label().rsplit_once('-').map_or(object.label(), |(name, _)| name)
}
