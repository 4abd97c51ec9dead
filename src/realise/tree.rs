//! Writes a plan's presentation down as a folder: a `bin` of commands, and links to the main closure.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};

use super::activation;
use super::environment::merge_spec;
use super::head_start::is_python;
use super::layer::MainClosure;
use super::packages::Member;
use super::records::Records;
use super::supplier::Supplier;
use crate::names::closure_id::ClosureId;
use crate::names::object_name::ObjectName;
use crate::names::platform::Platform;
use crate::names::relpath::RelPath;
use crate::plan::commands::Commands;
use crate::plan::{AppliedRecipe, Layout, Plan};
use crate::recipes::recipe::Words;
use crate::recipes::variables::{Value, Variables};
use crate::store::listing::{Entry, Header, Kind, Listing, PrefixPlace};
use crate::store::{Draft, Store};

/// What a profile's folder will hold.
#[derive(Default)]
pub struct Tree {
    /// They are listed by the names of their closures.
    pub environments: BTreeMap<String, ObjectName>,
    pub variables: Variables,
    pub optional_libraries: BTreeSet<String>,
    /// The whole path of the library that stands in for `libcuda.so.1`.
    pub driver_stub: Option<String>,
    /// The labels of the members that were built without the sandbox.
    pub impure: BTreeSet<String>,
    prefixes: BTreeMap<ClosureId, String>,
    commands: Commands,
    /// The main environment's top folders, and those in its `bin`.
    folders: BTreeSet<String>,
    recipe_files: BTreeSet<ObjectName>,
}

/// Where programs will see a tree's environments.
#[derive(Clone, Copy)]
pub(crate) enum TreePlace<'a> {
    /// They are where the store has them. The main one may be a layer over `earlier`.
    Profile { earlier: Option<&'a ObjectName> },
    /// The store is at `store`, and the main closure at `main`.
    Build { store: &'a str, main: &'a str },
}

/// A plan's closures, merged.
struct Environments<'a> {
    store: &'a Store,
    store_path: String,
    prefixes: BTreeMap<ClosureId, String>,
    members: BTreeMap<&'a ClosureId, &'a [Member]>,
    main: Listing,
    /// The object with each recipe's files, by its closure and its name.
    recipe_files: BTreeMap<(ClosureId, String), ObjectName>,
}

impl Supplier<'_> {
    /// `members` has the objects of each of the plan's closures.
    pub fn tree(&self, plan: &Plan, members: &[Vec<Member>], place: TreePlace) -> Result<Tree> {
        let store = self.store;
        let store_path = match place {
            TreePlace::Profile { .. } => store.objects_folder(),
            TreePlace::Build { store, .. } => store.into(),
        };
        let mut tree =
            Tree { optional_libraries: plan.optional_libraries.clone(), ..Tree::default() };
        let mut recipe_files = BTreeMap::new();
        for (closure, members) in plan.closures.iter().zip(members) {
            let id = &closure.id;
            let location = match (place, id) {
                (TreePlace::Build { main, .. }, ClosureId::Main) => PrefixPlace::At(main.into()),
                _ => PrefixPlace::Within(store_path.clone()),
            };
            let main = match (place, id) {
                (TreePlace::Profile { earlier }, ClosureId::Main) => Some(MainClosure {
                    records: Records::of(store, closure, members)?,
                    python: (closure.packages.iter().zip(members))
                        .find_map(|(package, member)| is_python(package).then_some(&member.object)),
                    earlier,
                    must_be_whole: plan.forbids_layers(),
                }),
                _ => None,
            };
            let mut spec = merge_spec(members, location, true);
            spec.members.extend(main.as_ref().map(|main| main.records.name()));
            let failure = || format!("cannot merge the closure `{id}`");
            tree.environments.insert(
                id.to_string(),
                self.environment_with(&spec, main.as_ref()).with_context(failure)?,
            );
            tree.prefixes.insert(id.clone(), spec.prefix());
            for applied in
                closure.presenting_recipes().filter(|applied| !applied.recipe.files.is_empty())
            {
                recipe_files
                    .insert((id.clone(), applied.name.clone()), write_files(store, applied)?);
            }
        }
        let activation = match place {
            TreePlace::Profile { .. } => {
                let mut variables = activation::for_anyone(&store.path(tree.main_environment()))?;
                variables.set(
                    "CONDA_PREFIX".parse()?,
                    Value::Text(tree.prefixes[&ClosureId::Main].clone()),
                );
                variables
            }
            // The build's own shell runs those scripts.
            TreePlace::Build { .. } => Variables::default(),
        };
        let environments = Environments {
            store,
            store_path,
            prefixes: tree.prefixes.clone(),
            members: plan
                .closures
                .iter()
                .map(|closure| &closure.id)
                .zip(members.iter().map(Vec::as_slice))
                .collect(),
            main: store.own_listing(tree.main_environment())?,
            recipe_files,
        };
        let presentation = plan.present(&environments, activation)?;
        Ok(Tree {
            commands: presentation.commands(),
            variables: presentation.variables,
            driver_stub: tree.find_stub(store)?,
            folders: linked_folders(&environments.main),
            recipe_files: environments.recipe_files.into_values().collect(),
            ..tree
        })
    }
}

impl Tree {
    /// Writes the symlinks and wrappers, and returns the header that keeps their targets alive.
    pub fn write(&self, draft: &mut Draft) -> Result<Header> {
        draft.add_folder(RelPath::new("bin")?)?;
        let mut links = Vec::new();
        for (name, command) in &self.commands {
            let path = RelPath::new(format!("bin/{name}"))?;
            match command.wrapper() {
                Some(script) => draft.add_file(path, true, script.as_bytes())?,
                // Old Pythons follow a relative symlink by its text, and lose their prefix.
                None => links.push((path, command.program.clone())),
            }
        }
        draft.add_symlinks(links)?;
        for folder in &self.folders {
            let path = RelPath::new(folder)?;
            if !draft.entries().contains_key(&path) {
                draft.add_symlink(path, format!("{}/{folder}", self.prefixes[&ClosureId::Main]))?;
            }
        }
        let references = self.environments.values().chain(&self.recipe_files).cloned().collect();
        Ok(Header { references, ..Header::new(Kind::Profile) })
    }

    pub(crate) fn main_environment(&self) -> &ObjectName {
        self.environment(&ClosureId::Main)
    }

    pub(crate) fn environment(&self, closure: &ClosureId) -> &ObjectName {
        &self.environments[&closure.to_string()]
    }

    /// The values of the `{words}` in what a build sets for itself.
    pub(crate) fn words(&self, platform: Platform) -> Words {
        Words::of_closure(platform, &ClosureId::Main, |closure| self.prefixes[closure].clone())
    }

    fn find_stub(&self, store: &Store) -> Result<Option<String>> {
        let Some(prefix) = self.prefixes.get(&ClosureId::DriverStub) else { return Ok(None) };
        let entries = store.listing(self.environment(&ClosureId::DriverStub))?.entries;
        let stub = entries.keys().find(|path| path.ends_with("stubs/libcuda.so"));
        Ok(stub.map(|path| format!("{prefix}/{path}")))
    }
}

impl Layout for Environments<'_> {
    fn prefix(&self, closure: &ClosureId) -> String {
        self.prefixes[closure].clone()
    }

    fn recipe_files(&self, closure: &ClosureId, recipe: &str) -> String {
        format!("{}/{}", self.store_path, self.recipe_files[&(closure.clone(), recipe.into())])
    }

    fn main_programs(&self) -> Result<Vec<RelPath>> {
        Ok(programs_in(&self.main))
    }

    fn programs_of(&self, closure: &ClosureId, position: usize) -> Result<Vec<RelPath>> {
        Ok(programs_in(&self.store.listing(&self.members[closure][position].object)?))
    }
}

/// The files and symlinks in an object's `bin`.
pub(crate) fn programs_in(listing: &Listing) -> Vec<RelPath> {
    let in_bin = listing.entries.iter().filter(|(path, _)| path.folder() == "bin");
    let shared = listing.shared_folders();
    in_bin
        .filter(|(path, entry)| **entry != Entry::Folder && !shared.contains(path.as_str()))
        .map(|(path, _)| path.clone())
        .collect()
}

/// A command may look for a folder beside the path that it was called by, so those in `bin` count.
fn linked_folders(main: &Listing) -> BTreeSet<String> {
    let mut folders = BTreeSet::new();
    let shared = main.shared_folders();
    for (path, entry) in &main.entries {
        let is_folder =
            shared.contains(path.as_str()) || (*entry == Entry::Folder && path.folder() == "bin");
        let own = is_folder.then_some(path.as_str());
        folders.extend(path.ancestors().chain(own).find(|folder| *folder != "bin"));
    }
    let is_hidden = |folder: &str| folder.trim_start_matches("bin/").starts_with('.');
    folders.into_iter().filter(|folder| !is_hidden(folder)).map(String::from).collect()
}

fn write_files(store: &Store, applied: &AppliedRecipe) -> Result<ObjectName> {
    let mut draft = store.draft()?;
    for (path, text) in &applied.recipe.files {
        draft.add_file(path.clone(), text.starts_with("#!"), text.as_bytes())?;
    }
    draft.commit(Header::new(Kind::Package), "recipe-files")
}
