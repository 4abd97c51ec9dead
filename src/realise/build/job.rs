//! What one build is, whether a recipe or a PyPI project asked for it.

use std::sync::Arc;

use anyhow::Result;
use serde::Serialize;

use crate::catalog::{ClosureOutline, Outline, SourceOutline};
use crate::lock::{Lock, Sdist};
use crate::names::platform::Platform;
use crate::names::relpath::RelPath;
use crate::realise::Input;
use crate::recipes::source_recipe::Build;

pub struct Job<'a> {
    pub(super) label: String,
    /// The closures that it sees.
    pub(super) outline: Arc<Outline>,
    pub(super) lock: &'a Lock,
    /// Each with its path in the build's folder.
    pub(super) sources: Vec<(Input<'a>, Option<RelPath>)>,
    /// Where in that folder the commands run.
    pub(super) subdirectory: Option<RelPath>,
    pub(super) build: Build,
    pub(super) product: Product<'a>,
}

#[derive(Clone, Copy)]
pub(super) enum Product<'a> {
    /// Whatever the recipe installs into `$PREFIX`.
    Prefix(&'a SourceOutline),
    Wheel,
    /// One text file, `answer`.
    Answer(Hook),
}

/// A question for a project's build backend (PEP 517).
#[derive(Clone, Copy)]
pub enum Hook {
    /// One build requirement per line, beyond those of `pyproject.toml`.
    Requires,
    Metadata,
}

impl<'a> Job<'a> {
    pub fn of_recipe(source: &'a SourceOutline, lock: &'a Lock) -> Self {
        let recipe = &source.recipe;
        Self {
            label: recipe.label(),
            outline: Arc::clone(&source.build),
            lock,
            sources: recipe
                .sources
                .iter()
                .map(|it| (Input::Recipe(&it.origin), it.path.clone()))
                .collect(),
            subdirectory: None,
            build: recipe.build.clone(),
            product: Product::Prefix(source),
        }
    }

    /// Builds the wheel of a project of `closure`, or else only asks `hook`.
    pub fn of_sdist(
        closure: &'a ClosureOutline,
        sdist: &'a Sdist,
        hook: Option<Hook>,
    ) -> Result<Self> {
        let Sdist { name, version, pin, metadata, build: lock, .. } = sdist;
        let settings = closure.settings(name);
        Ok(Self {
            label: if version.is_empty() { name.to_string() } else { format!("{name}-{version}") },
            outline: closure.sdist_build(name, metadata)?.into(),
            lock,
            sources: vec![(Input::Project { closure, name, pin }, None)],
            subdirectory: settings.subdirectory,
            build: settings.build,
            product: hook.map_or(Product::Wheel, Product::Answer),
        })
    }

    pub(super) fn platform(&self) -> Platform {
        self.outline.closures[0].platform
    }

    /// All that decides whether an output is accepted.
    pub(super) fn acceptance(&self) -> impl Serialize {
        let Product::Prefix(SourceOutline { recipe, depends, .. }) = self.product else {
            return None;
        };
        Some((
            depends,
            &recipe.checks,
            &recipe.env,
            &recipe.optional_libraries,
            &recipe.ignore_references,
        ))
    }
}
