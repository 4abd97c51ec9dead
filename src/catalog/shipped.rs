//! The files of `pkgs/` and `bootstrap/`, which are compiled in.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow};
use include_dir::{Dir, include_dir};

use crate::error::{Hint, closest};

static PKGS: Dir = include_dir!("$CARGO_MANIFEST_DIR/pkgs");

/// A manifest that ships with its lock.
pub struct ShippedProfile {
    pub manifest: &'static str,
    pub lock: &'static str,
}

/// What every build's shell, basic commands and glibc come from.
pub const SEED: ShippedProfile = ShippedProfile {
    manifest: include_str!("../../bootstrap/seed.toml"),
    lock: include_str!("../../bootstrap/seed.lock"),
};

/// The seed that a lock of format 1 means.
pub(super) const FORMAT_1_SEED: ShippedProfile = ShippedProfile {
    manifest: include_str!("../../pkgs/format-1/seed.toml"),
    lock: include_str!("../../pkgs/format-1/seed.lock"),
};

/// The recipes that a lock of format 1 means, as format 2 would hold them.
pub(super) const FORMAT_1_RECIPES: &str = include_str!("../../pkgs/format-1/recipes.toml");

pub fn profile_names() -> impl Iterator<Item = &'static str> {
    shipped_in("profiles").filter_map(|(file, _)| file.strip_suffix(".toml"))
}

pub fn profile(name: &str) -> Result<ShippedProfile> {
    let file = |extension| shipped(&format!("profiles/{name}.{extension}"));
    let found =
        file("toml").zip(file("lock")).map(|(manifest, lock)| ShippedProfile { manifest, lock });
    found.ok_or_else(|| {
        anyhow!("the catalog has no profile `{name}`").hint(match closest(name, profile_names()) {
            Some(near) => format!("did you mean `profile:{near}`?"),
            None => format!("it has {}", profile_names().collect::<Vec<_>>().join(", ")),
        })
    })
}

/// For each library that binary wheels take for granted, the specs of the packages that have it.
pub fn wheel_runtime() -> Result<BTreeMap<String, Vec<String>>> {
    Ok(toml::from_str(shipped("wheel-runtime.toml").unwrap_or_default())?)
}

/// What each CUDA release asks of the driver, the card and the host compiler, as TOML.
pub const CUDA_TABLE: &str = include_str!("../../pkgs/cuda-releases.toml");

/// How to tell what is built for CUDA, as TOML.
pub(crate) const CUDA_BUILDS: &str = include_str!("../../pkgs/cuda-builds.toml");

/// How to tell a project that takes its version from git, as TOML.
pub(crate) const GIT_VERSIONS: &str = include_str!("../../pkgs/git-versions.toml");

/// The libraries that a site may have and that packages ship plug-ins for, as TOML.
pub(crate) const PLUG_IN_LIBRARIES: &str = include_str!("../../pkgs/plug-in-libraries.toml");

pub(super) fn shipped(path: &str) -> Option<&'static str> {
    PKGS.get_file(path)?.contents_utf8()
}

pub(super) fn shipped_in<'a>(folder: &str) -> impl Iterator<Item = (&'a str, &'a str)> + use<'a> {
    let files = PKGS.get_dir(folder).into_iter().flat_map(Dir::files);
    files.filter_map(|file| Some((file.path().file_name()?.to_str()?, file.contents_utf8()?)))
}
