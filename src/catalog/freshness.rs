//! Tells whether pins still answer what a manifest and its recipes ask for.

use anyhow::{Context, Result};

use super::outline::{ClosureOutline, Outline, SourceOutline};
use crate::error::Hint;
use crate::lock::{PinnedClosure, PinnedSdist, PinnedSource, Pins};
use crate::names::closure_id::ClosureId;

impl Outline {
    fn is_fresh_among(&self, pins: &Pins) -> bool {
        pins.closures.len() == self.closures.len()
            && self.closures.iter().all(|closure| closure.fresh_among(pins).is_some())
    }
}

impl ClosureOutline {
    /// This closure's pins, unless the manifest or a recipe has changed since.
    pub(crate) fn fresh_among<'p>(&self, pins: &'p Pins) -> Option<&'p PinnedClosure> {
        let has_fresh_build = |sdist: &PinnedSdist| {
            let build = self.sdist_build(&sdist.name, &sdist.metadata);
            build.is_ok_and(|build| build.is_fresh_among(&sdist.build))
        };
        pins.closure(self.platform, &self.id).filter(|pinned| {
            pinned.request == self.request
                && pinned.sources.len() == self.sources.len()
                && self.sources.iter().zip(&pinned.sources).all(|(ours, its)| ours.is_fresh(its))
                && pinned.sdists.iter().all(has_fresh_build)
                && self.has_its_constraints_kept(pinned)
        })
    }

    pub(crate) fn locked_among<'p>(&self, pins: &'p Pins) -> Result<&'p PinnedClosure> {
        let Self { name, platform, .. } = self;
        self.fresh_among(pins)
            .with_context(|| {
                format!("the lock does not match the manifest's closure `{name}` for {platform}")
            })
            .hint("run `mlpkg lock`")
    }

    /// A merge can join one branch's constraint with another branch's pin.
    fn has_its_constraints_kept(&self, pinned: &PinnedClosure) -> bool {
        let applies = self.id == ClosureId::Main && !self.scope.is_of_build();
        !applies || pinned.keeps_to(&self.manifest_file().constraints())
    }
}

impl SourceOutline {
    fn is_fresh(&self, pinned: &PinnedSource) -> bool {
        self.pinned(pinned.build.clone()) == *pinned && self.build.is_fresh_among(&pinned.build)
    }
}
