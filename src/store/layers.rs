//! A layer is an environment in which each folder that is the same as in an earlier environment,
//! its base, is one symlink into that base. A base is never a layer itself.

use std::collections::HashSet;

use super::Store;
use super::listing::{ENVIRONMENT_LABEL, Entry, Header, Kind, Listing};
use crate::names::object_name::ObjectName;

impl Store {
    pub(crate) fn is_layer(&self, object: &ObjectName) -> bool {
        self.header(object).is_ok_and(|header| header.base().is_some())
    }

    /// An environment that is made again is always whole.
    pub(crate) fn distrust_if_layer(&self, environment: &ObjectName) {
        if self.is_layer(environment) {
            self.distrust([environment.clone()]);
        }
    }
}

impl Header {
    /// Only a layer has one.
    pub(crate) fn base(&self) -> Option<&ObjectName> {
        let mut references = self.references.iter().filter(|_| self.kind == Kind::Environment);
        references.find(|object| object.label() == ENVIRONMENT_LABEL)
    }

    /// An environment's members and their bytecode.
    pub(crate) fn packages(self) -> impl Iterator<Item = ObjectName> {
        self.references.into_iter().filter(|object| object.label() != ENVIRONMENT_LABEL)
    }

    /// An object refers only to those of a lower rank.
    pub(crate) fn rank(&self) -> (Kind, bool) {
        (self.kind, self.base().is_some())
    }
}

impl Listing {
    /// The symlinks that stand for folders of the base.
    pub(crate) fn shared_folders(&self) -> HashSet<&str> {
        let Some(base) = self.header.base() else { return HashSet::new() };
        let shared = self.entries.iter().filter(|(path, entry)| match entry {
            Entry::Symlink(target) => target.ends_with(&format!("/{base}/{path}")),
            _ => false,
        });
        shared.map(|(path, _)| path.as_str()).collect()
    }

    /// A layer's listing, with what each shared folder holds in place of its symlink.
    pub(super) fn laid_over(&self, base: Self) -> Self {
        let shared = self.shared_folders();
        let mut entries = base.entries;
        entries.retain(|path, _| path.ancestors().any(|folder| shared.contains(folder)));
        let own = self.entries.iter().filter(|(path, _)| !shared.contains(path.as_str()));
        entries.extend(own.map(|(path, entry)| (path.clone(), entry.clone())));
        Self { header: self.header.clone(), entries }
    }
}
