//! Lets go of pins on request.

use crate::catalog::{ClosureOutline, Role};
use crate::lock::Closure;
use crate::names::name::Name;

/// Which pins may move even though they still fit the manifest.
#[derive(Clone, Default)]
pub enum Update {
    #[default]
    Nothing,
    /// conda packages, PyPI projects, recipes or tools.
    Named(Vec<Name>),
    Everything,
}

impl Update {
    /// The pins of `previous` that stay preferred, or `None` if this update does not concern it.
    pub(super) fn loosen(&self, outline: &ClosureOutline, previous: &Closure) -> Option<Closure> {
        let nothing = Closure::empty(previous.platform, &previous.name, previous.request.clone());
        let names = match self {
            Self::Nothing => return None,
            Self::Everything => return Some(nothing),
            Self::Named(names) => names,
        };
        if matches!(&outline.role, Role::Tool { name, .. } if names.contains(name)) {
            return Some(nothing);
        }
        let wanted = outline.wanted.iter().filter(|wanted| names.contains(&wanted.spec.name));
        let names: Vec<_> =
            wanted.flat_map(|it| &it.packages).map(|it| &it.name).chain(names).collect();
        let is_package = |package: &str| names.iter().any(|name| ***name == *package);
        let is_project = |project: &_| {
            names.iter().any(|name| {
                name.parse::<uv_normalize::PackageName>().is_ok_and(|it| it == *project)
            })
        };
        let mut kept = previous.clone();
        kept.conda.retain(|package| !is_package(&package.name));
        kept.sources.retain(|package| !is_package(&package.name));
        kept.wheels.retain(|wheel| !is_project(&wheel.name));
        kept.sdists.retain(|sdist| !is_project(&sdist.name));
        (kept != *previous).then_some(kept)
    }
}
