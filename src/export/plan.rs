//! Decides every file of an export. It reads the store, and writes no archive.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};

use super::audit::{Hosts, audit};
use super::files::{Content, Files, Item, some_of};
use super::sh::ROOT;
use super::{Options, Subject, commands, gather, links, python, relocate};
use crate::catalog::{ClosureOutline, MAIN, Role};
use crate::formats::export_rules::ExportRules;
use crate::formats::object_name::ObjectName;
use crate::formats::platform::MajorMinor;
use crate::formats::recipe::{Recipe, Words};
use crate::formats::relpath::RelPath;
use crate::formats::variables::{Value, Variables};
use crate::realise::commands::{self as offered, Commands};
use crate::realise::linkage::Linkage;
use crate::realise::merge::{Merged, Python};
use crate::realise::{Realiser, activation};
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

/// One closure on its way into an export. Its paths are relative to its own top.
struct Prefix<'a> {
    outline: &'a ClosureOutline,
    members: Vec<ObjectName>,
    recipes: Vec<Recipe>,
    /// Those of the recipes, and for the main closure the user's, with their words expanded.
    rules: ExportRules,
    python: Option<Python>,
    files: Files,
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
            let prefix = self.gather(outline)?;
            let linkage = audit(&prefix.files, &self.hosts(&prefix));
            needs.add(linkage.with_context(|| format!("in the closure `{}`", outline.name))?);
            prefixes.push(prefix);
        }

        let variables = self.variables(&prefixes)?;
        let (mut files, mut stuck) = (Files::new(), Vec::new());
        for mut prefix in prefixes {
            let commands = prefix.commands(self.realiser, &mut files)?;
            let folder = folder_of(&prefix.outline.name);
            let in_export = |path: &RelPath| RelPath::new(format!(".{folder}/{path}"));
            for path in self.finish(&mut prefix, &commands, &variables)? {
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
        let serves_main = closure.name.split('+').next() == Some(MAIN);
        serves_main || self.options.with_tools && closure.role != Role::DriverStub
    }

    /// Those that are installed, so that nothing is fetched or built again.
    fn members(&self, outline: &ClosureOutline) -> Result<Vec<ObjectName>> {
        if let Some(environment) = self.subject.environments.get(&outline.name) {
            let spec = self.realiser.store.header(environment)?.merge;
            return Ok(spec.with_context(|| format!("{environment} lists no members"))?.members);
        }
        let locked = outline.locked_in(&self.subject.definition.lock)?;
        let members = self.realiser.members(&[(outline, locked)])?;
        Ok(members.into_iter().flatten().map(|member| member.object).collect())
    }

    fn gather<'a>(&self, outline: &'a ClosureOutline) -> Result<Prefix<'a>> {
        let (store, members) = (self.realiser.store, self.members(outline)?);
        let listings = (members.iter().map(|it| Ok((it.clone(), store.listing(it)?))))
            .collect::<Result<Vec<_>>>()?;
        let merged = Merged::new(&listings)?;
        let environment = self.subject.environments.get(&outline.name);
        let mut files = gather::gather(store, &merged, environment)?;
        let recipes = self.recipes(outline, &members)?;
        let rules = self.rules(outline, &recipes)?;
        gather::exclude(&mut files, &rules);
        Ok(Prefix { outline, members, recipes, rules, python: merged.python, files })
    }

    /// Those that describe a member, then those that were asked for.
    fn recipes(&self, outline: &ClosureOutline, members: &[ObjectName]) -> Result<Vec<Recipe>> {
        let mut recipes = Vec::new();
        for name in members.iter().map(package_name) {
            if !outline.wanted.iter().any(|wanted| *wanted.spec.name == *name) {
                recipes.extend(self.realiser.catalog.recipe(name)?.filter(Recipe::only_describes));
            }
        }
        recipes.extend(outline.wanted.iter().map(|wanted| wanted.recipe.clone()));
        Ok(recipes)
    }

    fn rules(&self, outline: &ClosureOutline, recipes: &[Recipe]) -> Result<ExportRules> {
        let is_main = outline.role == Role::Main;
        let of_manifest = is_main.then_some(&self.subject.definition.manifest.export);
        let mut all = ExportRules::default();
        for rules in recipes.iter().map(|recipe| &recipe.export).chain(of_manifest) {
            all.env.extend(&rules.env, |text| words(outline).expand(text));
            all.exclude.extend(rules.exclude.iter().cloned());
            all.keep.extend(rules.keep.iter().cloned());
            all.prefix_in.extend(rules.prefix_in.clone());
        }
        all.exclude.extend(self.options.exclude.iter().cloned());
        if is_main && self.options.slim {
            for pattern in gather::SLIM {
                all.exclude.push(pattern.parse()?);
            }
        }
        Ok(all)
    }

    fn hosts(&self, prefix: &Prefix) -> Hosts {
        let manifest = &self.subject.definition.manifest;
        let optional = prefix.recipes.iter().flat_map(|recipe| &recipe.optional_libraries);
        Hosts {
            platform: self.subject.platform,
            glibc: manifest.target.glibc,
            optional_libraries: optional.chain(&manifest.optional_libraries).cloned().collect(),
        }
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

    /// Makes `prefix` work from any folder, and returns the scripts that cannot.
    fn finish(
        &self,
        prefix: &mut Prefix,
        commands: &Commands,
        variables: &Variables,
    ) -> Result<Vec<RelPath>> {
        let Prefix { outline, files, rules, python, .. } = prefix;
        links::link_duplicates(files);
        if let Some(python) = python {
            python::put_interpreter_first(files)?;
            let of_main = (outline.role == Role::Main).then_some(variables);
            python::add_startup(files, python, of_main)?;
        }
        let shell_scripts = match outline.role {
            Role::Main => commands::wrap_main(files, commands)?,
            _ => Vec::new(),
        };
        if !self.symlinks {
            links::flatten(files)?;
        }
        let place = self.place.map(|top| format!("{top}{}", folder_of(&outline.name)));
        let stuck = relocate::relocate(files, rules, place.as_deref())?;
        commands::add_variables_to_scripts(files, &shell_scripts)?;
        stuck.iter().map(commands::unwrapped).collect()
    }
}

impl Prefix<'_> {
    /// The commands that it offers. The files that their recipes bring are added to `export`.
    fn commands(&self, realiser: Realiser, export: &mut Files) -> Result<Commands> {
        let Self { outline, members, recipes, .. } = self;
        let top = format!("{ROOT}{}", folder_of(&outline.name));
        let mut commands = commands::in_bin(&self.files, &top);
        if let Role::Tool { commands: None, .. } = outline.role {
            let mut own = BTreeMap::new();
            for member in members.iter().filter(|member| outline.names(package_name(member))) {
                own.extend(offered::in_listing(&realiser.store.listing(member)?, &top));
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
}

impl Needs {
    fn add(&mut self, linkage: Linkage) {
        self.glibc = self.glibc.max(linkage.glibc.map(|(version, _)| version));
        self.driver.extend(linkage.driver.into_keys());
        self.optional.extend(linkage.optional.into_keys());
    }
}

/// A package's label is `<name>-<version>`, and a version has no `-`.
fn package_name(object: &ObjectName) -> &str {
    object.label().rsplit_once('-').map_or(object.label(), |(name, _)| name)
}

/// Where a closure lies in the export: empty, or with a leading `/`.
fn folder_of(closure: &str) -> String {
    match closure {
        MAIN => String::new(),
        other => format!("/tools/{}", other.trim_start_matches("tool:")),
    }
}

fn files_folder(outline: &ClosureOutline) -> String {
    format!("{}/.mlpkg/files", folder_of(&outline.name))
}

fn words(outline: &ClosureOutline) -> Words {
    let prefix = format!("{ROOT}{}", folder_of(&outline.name));
    Words::new(outline.platform).with("prefix", prefix).with("main", ROOT)
}

fn recipe_words(outline: &ClosureOutline, recipe: &Recipe) -> Words {
    let words = words(outline).with("files", format!("{ROOT}{}", files_folder(outline)));
    recipe.companions.keys().fold(words, |words, companion| {
        words.with(companion, format!("{ROOT}{}", folder_of(&outline.companion_name(companion))))
    })
}
