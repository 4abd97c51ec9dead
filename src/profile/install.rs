//! Makes a new generation. Until its last step, nothing that a user can see has changed.

use anyhow::Result;

use super::{DRIVER_STUB, Definition, LOCK, MANIFEST, Profile, RECIPES, RECORD, Record, driver};
use crate::fetch::Fetcher;
use crate::names::digest::Blake3;
use crate::names::name::ProfileName;
use crate::names::object_name::ObjectName;
use crate::names::platform::Platform;
use crate::names::relpath::RelPath;
use crate::os::host;
use crate::realise;
use crate::report;
use crate::store::Store;

#[derive(Clone, Copy)]
pub struct Installer<'a> {
    pub store: &'a Store,
    pub fetcher: &'a Fetcher,
    pub options: realise::BuildOptions,
}

impl Installer<'_> {
    /// The object for the next generation, unless the current one is right already.
    ///
    /// The caller holds the profile's lock, and has resolved `definition`.
    pub fn prepare(
        &self,
        name: &ProfileName,
        definition: &Definition,
    ) -> Result<Option<ObjectName>> {
        let inputs = self.inputs(definition)?;
        // A damaged generation is simply replaced.
        let current = Profile::find(self.store, name).unwrap_or_default();
        let is_acceptable = |it: &Profile| self.options.no_sandbox || it.record.impure.is_empty();
        if current.is_some_and(|it| {
            it.record.inputs == inputs && self.is_whole(&it) && is_acceptable(&it)
        }) {
            return Ok(None);
        }
        self.store.remove_debris()?;
        self.make_object(definition, inputs).map(Some)
    }

    /// Makes `object` the profile's current generation, and returns its number.
    pub fn switch(&self, name: &ProfileName, object: &ObjectName) -> Result<u32> {
        let number = self.store.add_generation(name, object)?;
        if let Err(error) = self.store.update_index() {
            report::warn(format_args!("{error:#}"));
        }
        Ok(number)
    }

    pub(super) fn inputs(&self, definition: &Definition) -> Result<Blake3> {
        let Definition { text, lock, catalog, path, .. } = definition;
        let all = (
            realise::REVISIONS,
            self.store.home(),
            Platform::host()?,
            text,
            lock,
            catalog.texts(),
            catalog,
            path,
        );
        Ok(Blake3::of(serde_json::to_vec(&all)?))
    }

    fn is_whole(&self, profile: &Profile) -> bool {
        profile
            .record
            .environments
            .values()
            .all(|environment| self.store.path(environment).is_dir())
    }

    pub(super) fn make_object(
        &self,
        definition: &Definition,
        inputs: Blake3,
    ) -> Result<ObjectName> {
        let (Self { store, fetcher, .. }, Definition { manifest, lock, .. }) = (self, definition);
        let platform = Platform::host()?;
        let outline = definition.outline(platform)?;
        let target = outline.closures[0].request.glibc;
        if let Some(here) = host::glibc().filter(|&here| here < target) {
            report::warn(format_args!(
                "the packages are for glibc {target}, and this machine has {here}; \
                 if they fail, put `glibc = \"{here}\"` under [target]"
            ));
        }
        let tree = definition.realiser(store, fetcher).tree(manifest, &outline, lock)?;
        let object = self.write_object(&tree, definition, inputs)?;
        // The store may have had one of that name, whose damage is the reason for this install.
        if store.damage_to(&object).is_empty() {
            return Ok(object);
        }
        store.distrust([object]);
        self.write_object(&tree, definition, inputs)
    }

    fn write_object(
        &self,
        tree: &realise::Tree,
        definition: &Definition,
        inputs: Blake3,
    ) -> Result<ObjectName> {
        let (store, Definition { lock, catalog, .. }) = (self.store, definition);
        let mut draft = store.draft()?;
        let header = tree.write(&mut draft)?;
        if let Some(library) = &tree.driver_stub {
            draft.add_symlink(
                RelPath::new(format!("{DRIVER_STUB}/{}", driver::LIBRARY))?,
                library.clone(),
            )?;
        }
        let record = Record {
            inputs,
            platform: Platform::host()?,
            home: store.home().into(),
            manifest_path: definition.path.clone(),
            environments: tree.environments.clone(),
            variables: tree.variables.clone(),
            optional_libraries: tree.optional_libraries.clone(),
            impure: tree.impure.clone(),
        };
        for (path, text) in [
            (RECORD, serde_json::to_string_pretty(&record)?),
            (MANIFEST, definition.text.clone()),
            (LOCK, lock.to_toml()?),
            (RECIPES, serde_json::to_string_pretty(catalog)?),
        ] {
            draft.add_file(RelPath::new(path)?, false, text.as_bytes())?;
        }
        draft.commit(header, "profile")
    }
}
