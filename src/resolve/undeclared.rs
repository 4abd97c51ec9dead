//! Gives a project's build what its `setup.py` imports from the main closure without declaring it.
//!
//! Extensions do that to be compiled against the very framework that they will run with.

use anyhow::{Error, Result, anyhow};
use uv_normalize::PackageName;

use crate::error::Hint;
use crate::lock::{PinnedClosure, PinnedSdist, Undeclared};
use crate::python::parse_requirement;

/// The build requirement that would supply the module whose lack caused `error`.
///
/// Until `closure` is solved, it is not known which projects come with those that it asks for. With
/// `may_guess` the project of the module's name is tried, which [`require_shared`] checks later.
pub(super) fn supplier(error: &Error, closure: &PinnedClosure, may_guess: bool) -> Option<String> {
    let text = format!("{error:#}");
    let after = text.rsplit_once("No module named ")?.1.trim_start_matches('\'');
    let project: PackageName = after.split(['\'', '.', '\n']).next()?.parse().ok()?;
    if let Some(package) =
        closure.conda.iter().find(|package| package.provides.contains_key(&project))
    {
        return Some(Undeclared::Package(&package.name).to_string());
    }
    let mut asked_for = closure.request.pypi.iter().filter_map(|text| parse_requirement(text).ok());
    let is_asked_for = asked_for.any(|requirement| requirement.name == project);
    (is_asked_for || may_guess).then(|| Undeclared::Project(project.as_str()).to_string())
}

/// Fails unless the solved `closure` has all that the build of `sdist` is to share with it.
pub(super) fn require_shared(sdist: &PinnedSdist, closure: &PinnedClosure) -> Result<()> {
    let projects = closure.projects();
    for text in &sdist.metadata.build_requires {
        if let Some(Undeclared::Project(name)) = Undeclared::parse(text)
            && !projects.keys().any(|project| project.as_str() == name)
        {
            let own = &sdist.name;
            return Err(anyhow!("the build of {own} imports {name}, which it does not declare")
                .hint(format!(
                    "add {name} under [pypi], or give {own} `build = {{ pypi = [\"{name}\"] }}`"
                )));
        }
    }
    Ok(())
}
