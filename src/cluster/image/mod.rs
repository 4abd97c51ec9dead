//! Runs programs from a squashfs image, with no store.
//!
//! The image is mounted where the user may do that, and else unpacked once for each node. Either
//! way, the shared file system sees one file opened in place of tens of thousands.

mod mount;
mod slot;
mod stage;
mod unpack;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

pub(crate) use self::mount::{KEEPER_COMMAND, keep_mounted};
use self::stage::Stage;
use crate::archive::squashfs::Squashfs;
use crate::error::Hint;
use crate::profile::Environ;
use crate::profile::driver::Driver;
use crate::recipes::variables::{EXPORT_VARIABLES, EXPORT_WORD, Value, Variables};

const EXPORT_AGAIN: &str = "copy it again, or write it with `mlpkg export --squashfs`";
/// Tells the export's own scripts that there is nothing left to set.
const ROOT_VARIABLE: &str = "MLPKG_EXPORT";
/// Holds the image's hash, which is the same on every node.
const HASH_VARIABLE: &str = "MLPKG_IMAGE";

/// An image's files on this node. They stay for as long as this process, what it replaces itself
/// with, or any child of those lives.
pub(crate) struct Staged {
    pub root: PathBuf,
    hash: String,
    stage: Stage,
}

impl Staged {
    /// `folder` is the user's choice of where the files go.
    pub fn new(path: &Path, folder: Option<&Path>) -> Result<Self> {
        let failure = || format!("cannot use the image {}", path.display());
        let image = Squashfs::open(path).with_context(failure).hint(EXPORT_AGAIN)?;
        let path = &std::path::absolute(path)?;
        let stage = Stage::choose(folder)?;
        let check = || stage.require_sound(&image).with_context(failure).hint(EXPORT_AGAIN);
        let root = match unpack::find(&stage, &image)? {
            Some(root) => root,
            None => match mount::mount(&stage, &image, path, check)? {
                Some(root) => root,
                None => {
                    crate::os::parallel::start_threads()?;
                    unpack::unpack(&stage, &image, path, check)?
                }
            },
        };
        Ok(Self { root, hash: image.hash.short(), stage })
    }

    /// Sets the image's variables in `environ`, in place of any profile's, and returns their names.
    pub fn enter(&self, environ: &mut Environ) -> Result<Vec<String>> {
        let root =
            self.root.to_str().context("the folder for images has a path that is not UTF-8")?;
        let listed = fs_err::read(self.root.join(EXPORT_VARIABLES)).hint(EXPORT_AGAIN)?;
        let listed: Variables = serde_json::from_slice(&listed)?;
        environ.undo();
        // A job's step inherits the variables of a copy that only another node has.
        if let Some(earlier) = environ.get(ROOT_VARIABLE) {
            for (name, value) in rooted(&listed, &earlier.to_string_lossy()).iter() {
                environ.set(name, environ.get(name).filter(|current| *current != value.over(None)));
            }
        }
        let mut variables = rooted(&listed, root);
        if environ.get(HASH_VARIABLE).is_some_and(|hash| hash == *self.hash) {
            variables = as_defaults(&variables);
        }
        variables.set(HASH_VARIABLE.parse()?, Value::Text(self.hash.clone()));
        variables.set(ROOT_VARIABLE.parse()?, Value::Text(root.into()));
        if let Some(folder) =
            Driver::find().and_then(|driver| driver.offered_in(&self.stage.drivers()))
        {
            variables.set(
                "LD_LIBRARY_PATH".parse()?,
                Value::Folders(vec![folder.display().to_string()]),
            );
        }
        // The image is read-only, and a node may have no home either.
        let home = environ.get("HOME").unwrap_or_default();
        if nix::unistd::access(&*home, nix::unistd::AccessFlags::W_OK).is_err() {
            let own = |name| Value::Default {
                default: self.stage.folder.join(name).display().to_string(),
            };
            variables.set("XDG_CACHE_HOME".parse()?, own("cache"));
            if !Path::new(&home).join(".config").is_dir() {
                variables.set("XDG_CONFIG_HOME".parse()?, own("config"));
            }
        }
        environ.set("PYTHONHOME", None);
        environ.set("PATH", environ.get("PATH").or(Some("/usr/bin:/bin".into())));
        let resolved = variables.resolve(|name| environ.get(name));
        resolved.iter().for_each(|(name, value)| environ.set(name, Some(value.clone())));
        Ok(resolved.into_keys().collect())
    }
}

/// An image's variables, for this user and for its files at `root`.
fn rooted(listed: &Variables, root: &str) -> Variables {
    let mut variables = Variables::default();
    variables.extend(&listed.at_home(), |text| text.replace(EXPORT_WORD, root));
    variables
}

/// The same variables for a script that is in the image already, whose own values must stay.
fn as_defaults(variables: &Variables) -> Variables {
    let mut defaults = Variables::default();
    for (name, value) in variables.iter() {
        let value = match value {
            Value::Text(text) => Value::Default { default: text.clone() },
            other => other.clone(),
        };
        defaults.set(name.clone(), value);
    }
    defaults
}
