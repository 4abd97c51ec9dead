//! Turns editable projects into copies of their folders, for what leaves this machine.

use anyhow::{Context, Result, anyhow};
use toml::{Table, Value};

use super::blueprint::Blueprint;
use crate::archive::Ignoring;
use crate::error::Hint;
use crate::lock::PinnedClosure;
use crate::manifest::ManifestFile;
use crate::text::mistake::parse_toml;

/// Tells a build to take along what could be imported from the folder, declared or not.
const VARIABLE: &str = "MLPKG_SNAPSHOT";

impl Blueprint {
    /// This blueprint with each editable project as it is now, if it has any. The builds keep their
    /// pins, so no index is asked.
    pub fn snapshot(&self) -> Result<Option<Self>> {
        let editable = &self.manifest.choices.pypi.editable;
        if editable.is_empty() {
            return Ok(None);
        }
        let mut keys: Table = parse_toml(&self.text)?;
        let projects = keys.get_mut("pypi").and_then(Value::as_table_mut).into_iter().flatten();
        for entry in projects.filter_map(|(_, entry)| entry.as_table_mut()) {
            if entry.remove("editable") == Some(true.into()) {
                table_in(table_in(entry, "build")?, "env")?.insert(VARIABLE.into(), "1".into());
            }
        }
        let text = toml::to_string(&keys)?;
        let mut snapshot = Self { manifest: ManifestFile::parse(&text)?, text, ..self.clone() };
        let mut now = self.catalog.clone();
        now.read_projects(&self.manifest, Ignoring::AsGit)?;
        snapshot.catalog.read_projects(&snapshot.manifest, Ignoring::AsGit)?;
        for (name, path) in
            self.manifest.local_projects().filter(|(name, _)| editable.contains(*name))
        {
            if now.local_pin(path, true)? != self.catalog.local_pin(path, true)? {
                return Err(anyhow!("the metadata of `{name}` has changed since the install")
                    .hint("run `mlpkg install`"));
            }
            let pin = snapshot.catalog.local_pin(path, false)?;
            snapshot.lock.pins.change_all(&|closure: &mut PinnedClosure| {
                closure
                    .sdists
                    .iter_mut()
                    .filter(|sdist| sdist.name == *name)
                    .for_each(|sdist| sdist.pin = pin.clone());
            });
        }
        Ok(Some(snapshot))
    }
}

fn table_in<'t>(table: &'t mut Table, key: &str) -> Result<&'t mut Table> {
    let inner = table.entry(key).or_insert(Table::new().into());
    inner.as_table_mut().with_context(|| format!("`{key}` is not a table"))
}
