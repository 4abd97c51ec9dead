//! Presents several environments as one: a `bin` of their commands, and the variables to set.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, anyhow};

use super::commands::{self, Commands};
use super::{Member, Realiser, activation, merge_spec};
use crate::catalog::{ClosureOutline, DRIVER_STUB, MAIN, Outline, Role};
use crate::error::Hint;
use crate::lock::Lock;
use crate::manifest::Manifest;
use crate::names::object_name::ObjectName;
use crate::names::relpath::RelPath;
use crate::recipes::recipe::{Recipe, Words};
use crate::recipes::variables::Variables;
use crate::report;
use crate::store::Draft;
use crate::store::listing::{Header, Kind, Listing, PrefixPlace};

pub const REVISION: u32 = 1;

/// What a profile's folder will hold.
#[derive(Default)]
pub struct Tree {
    /// By the names of their closures.
    pub environments: BTreeMap<String, ObjectName>,
    pub variables: Variables,
    pub optional_libraries: BTreeSet<String>,
    /// The whole path of the library that stands in for `libcuda.so.1`.
    pub driver_stub: Option<String>,
    /// The labels of the members that were built without the sandbox.
    pub impure: BTreeSet<String>,
    pub(super) members: BTreeMap<String, Vec<Member>>,
    store_path: String,
    /// The prefixes of `environments`.
    prefixes: BTreeMap<String, String>,
    commands: Commands,
    /// The tool that each command came from, if any.
    owners: BTreeMap<String, String>,
    /// The main environment's top folders.
    folders: BTreeSet<String>,
    recipe_files: BTreeSet<ObjectName>,
}

impl Realiser<'_> {
    /// Realises every closure of `outline`, which `lock` must be fresh for.
    pub fn tree(&self, manifest: &Manifest, outline: &Outline, lock: &Lock) -> Result<Tree> {
        let mut tree = self.placed_tree(outline, lock, &self.store.objects_folder(), None)?;
        let main = self.store.path(&tree.environments[MAIN]);
        let of_recipes = std::mem::replace(&mut tree.variables, activation::variables(&main)?);
        tree.variables.extend(&of_recipes, str::to_string);
        let words = tree.words(&outline.closures[0]);
        for name in manifest.env.naming_home() {
            report::warn(format_args!(
                "`{name}` under [env] is plain text: `~` and `$HOME` do not expand"
            ));
        }
        tree.variables.extend(&manifest.env, |text| words.expand(text));
        tree.optional_libraries.extend(manifest.optional_libraries.iter().cloned());
        for (closure, members) in &tree.members {
            for Member { object, .. } in members.iter().filter(|member| member.built) {
                tree.impure
                    .extend(self.store.header(object)?.impure.then(|| object.label().into()));
            }
            self.check_built(&tree.environments[closure], members, &tree.optional_libraries)?;
        }
        Ok(tree)
    }

    /// The tree for programs that see the store at `store_path`, and the main closure at `main_path`.
    pub(super) fn placed_tree(
        &self,
        outline: &Outline,
        lock: &Lock,
        store_path: &str,
        main_path: Option<&str>,
    ) -> Result<Tree> {
        let (closures, members) = (&outline.closures, self.members(&outline.locked_in(lock)?)?);
        let mut tree = Tree { store_path: store_path.into(), ..Tree::default() };
        for (closure, members) in closures.iter().zip(&members) {
            let location = match main_path.filter(|_| closure.role == Role::Main) {
                Some(path) => PrefixPlace::At(path.into()),
                None => PrefixPlace::Within(store_path.into()),
            };
            let spec = merge_spec(members, location, true);
            let object = self
                .environment(&spec)
                .with_context(|| format!("cannot merge the closure `{}`", closure.name))?;
            tree.environments.insert(closure.name.clone(), object);
            tree.prefixes.insert(closure.name.clone(), spec.prefix());
            let built = closure.sources.iter().flat_map(|it| &it.recipe.optional_libraries);
            tree.optional_libraries.extend(built.cloned());
            tree.members.insert(closure.name.clone(), members.clone());
        }
        for (closure, members) in closures.iter().zip(&members) {
            match &closure.role {
                Role::Main => self.present_main(&mut tree, closure, members)?,
                Role::Tool { .. } => self.present_tool(&mut tree, closure, members)?,
                Role::DriverStub => tree.driver_stub = self.find_stub(&tree)?,
                Role::Companion => {}
            }
        }
        Ok(tree)
    }

    fn present_main(
        &self,
        tree: &mut Tree,
        closure: &ClosureOutline,
        members: &[Member],
    ) -> Result<()> {
        let listing = self.store.listing(&tree.environments[MAIN])?;
        let tops = listing.entries.keys().filter_map(|path| path.ancestors().next());
        tree.folders =
            tops.filter(|top| *top != "bin" && !top.starts_with('.')).map(String::from).collect();
        let mut commands = commands::in_listing(&listing, &tree.prefixes[MAIN]);
        for recipe in closure.recipes(members.iter().map(|member| member.name.as_str()))? {
            self.apply(tree, closure, &recipe, &mut commands)?;
        }
        tree.commands = commands;
        Ok(())
    }

    fn present_tool(
        &self,
        tree: &mut Tree,
        closure: &ClosureOutline,
        members: &[Member],
    ) -> Result<()> {
        let Role::Tool { name: tool, commands: chosen } = &closure.role else { return Ok(()) };
        let prefix = tree.prefixes[&closure.name].clone();
        // A command that is chosen by name may come from any package, which suits metapackages.
        let mut offered = Commands::new();
        for member in
            members.iter().filter(|member| chosen.is_some() || closure.names(&member.name))
        {
            offered.extend(commands::in_listing(&self.store.listing(&member.object)?, &prefix));
        }
        for wanted in &closure.wanted {
            self.apply(tree, closure, &wanted.recipe, &mut offered)?;
        }
        if let Some(chosen) = chosen {
            offered = commands::select(offered, chosen, tool)?;
        } else if offered.is_empty() {
            let error = anyhow!("the tool `{tool}` has no command of its own");
            return Err(
                error.hint("name its commands with `commands = [...]`, or move it to [packages]")
            );
        }
        for (name, mut command) in offered {
            if let Some(other) = tree.owners.insert(name.clone(), tool.to_string()) {
                let error =
                    anyhow!("the tools `{other}` and `{tool}` both have the command `{name}`");
                return Err(error.hint("leave it out of one of them with `commands = [...]`"));
            }
            command.own_bin = Some(format!("{prefix}/bin"));
            tree.commands.insert(name, command);
        }
        Ok(())
    }

    fn apply(
        &self,
        tree: &mut Tree,
        closure: &ClosureOutline,
        recipe: &Recipe,
        offered: &mut Commands,
    ) -> Result<()> {
        let mut words = closure.recipe_words(recipe, |name| tree.prefixes[name].clone());
        if !recipe.files.is_empty() {
            let mut draft = self.store.draft()?;
            for (path, text) in &recipe.files {
                draft.add_file(path.clone(), text.starts_with("#!"), text.as_bytes())?;
            }
            let object = draft.commit(Header::new(Kind::Package), "recipe-files")?;
            let folder = format!("{}/{object}", tree.store_path);
            if closure.role == Role::Main {
                for (name, command) in commands::in_listing(&self.store.listing(&object)?, &folder)
                {
                    offered.entry(name).or_insert(command);
                }
            }
            words = words.with("files", folder);
            tree.recipe_files.insert(object);
        }
        commands::present(offered, recipe, &words);
        tree.variables.extend(&recipe.env, |text| words.expand(text));
        tree.optional_libraries.extend(recipe.optional_libraries.iter().cloned());
        Ok(())
    }

    fn find_stub(&self, tree: &Tree) -> Result<Option<String>> {
        let Listing { entries, .. } = self.store.listing(&tree.environments[DRIVER_STUB])?;
        let stub = entries.keys().find(|path| path.ends_with("stubs/libcuda.so"));
        Ok(stub.map(|path| format!("{}/{path}", tree.prefixes[DRIVER_STUB])))
    }
}

impl Tree {
    /// Writes the symlinks and wrappers, and returns the header that keeps their targets alive.
    pub fn write(&self, draft: &mut Draft) -> Result<Header> {
        draft.add_folder(RelPath::new("bin")?)?;
        for (name, command) in &self.commands {
            let path = RelPath::new(format!("bin/{name}"))?;
            match command.wrapper() {
                Some(script) => draft.add_file(path, true, script.as_bytes())?,
                // Absolute, because old Pythons follow a relative symlink by text and lose their prefix.
                None => draft.add_symlink(path, command.program.clone())?,
            }
        }
        for folder in &self.folders {
            draft
                .add_symlink(RelPath::new(folder)?, format!("{}/{folder}", self.prefixes[MAIN]))?;
        }
        let references = self.environments.values().chain(&self.recipe_files).cloned().collect();
        Ok(Header { references, ..Header::new(Kind::Profile) })
    }

    pub(super) fn words(&self, closure: &ClosureOutline) -> Words {
        closure.words(|name| self.prefixes[name].clone())
    }
}
