//! Where each closure lies in an export.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use super::sh::ROOT;
use crate::names::closure_id::ClosureId;
use crate::names::object_name::ObjectName;
use crate::names::relpath::RelPath;
use crate::plan::Layout;
use crate::realise::programs_in;
use crate::store::Store;

/// The folder of a closure that holds its recipes' files, with a folder for each recipe.
pub const RECIPE_FILES: &str = ".mlpkg/files";

pub(super) struct ExportLayout<'a> {
    pub store: &'a Store,
    pub main_programs: Vec<RelPath>,
    pub members: BTreeMap<&'a ClosureId, Vec<ObjectName>>,
}

impl Layout for ExportLayout<'_> {
    fn prefix(&self, closure: &ClosureId) -> String {
        top_of(closure)
    }

    fn recipe_files(&self, closure: &ClosureId, recipe: &str) -> String {
        format!("{}/{RECIPE_FILES}/{recipe}", top_of(closure))
    }

    fn main_programs(&self) -> Result<Vec<RelPath>> {
        Ok(self.main_programs.clone())
    }

    fn programs_of(&self, closure: &ClosureId, position: usize) -> Result<Vec<RelPath>> {
        let member =
            self.members[closure].get(position).context("an environment lacks a member")?;
        Ok(programs_in(&self.store.listing(member)?))
    }
}

/// It is empty, or starts with a `/`.
pub(super) fn folder_of(closure: &ClosureId) -> String {
    match closure {
        ClosureId::Main => String::new(),
        other => format!("/tools/{}", other.to_string().trim_start_matches("tool:")),
    }
}

pub(super) fn top_of(closure: &ClosureId) -> String {
    format!("{ROOT}{}", folder_of(closure))
}
