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

/// An image's files on this node. They stay for as long as this process, what it replaces itself
/// with, or any child of those lives.
pub(crate) struct Staged {
    pub root: PathBuf,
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
        Ok(Self { root, stage })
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
            let default = self.stage.folder.join("cache").display().to_string();
            variables.set("XDG_CACHE_HOME".parse()?, Value::Default { default });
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
