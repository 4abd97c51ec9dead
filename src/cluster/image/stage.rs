//! The user's own folder on a node, in which images are mounted and unpacked.

use std::fs::DirBuilder;
use std::io::ErrorKind;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use nix::sys::statfs::statfs;
use nix::sys::statvfs::FsFlags;
use nix::unistd::{AccessFlags, access, geteuid};

use crate::archive::squashfs::Squashfs;
use crate::error::Hint;

const VARIABLE: &str = "MLPKG_STAGE";
pub(super) const CHOOSE_ANOTHER: &str =
    "name a folder on this node's own disk with `--stage` or MLPKG_STAGE";

/// The magic numbers of NFS, Lustre, GPFS, BeeGFS, CephFS, PanFS, SMB 2, CIFS and FUSE.
const SHARED_FILE_SYSTEMS: [u32; 9] = [
    0x6969,
    0x0bd0_0bd0,
    0x4750_4653,
    0x1983_0326,
    0x00c3_6400,
    0xaad7_aaea,
    0xfe53_4d42,
    0xff53_4d42,
    0x6573_5546,
];

pub(super) struct Stage {
    pub folder: PathBuf,
}

impl Stage {
    /// Within `chosen`, or else within the first temporary folder that is the node's own.
    pub fn choose(chosen: Option<&Path>) -> Result<Self> {
        let variable =
            |name| std::env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from);
        let parent = match chosen.map(PathBuf::from).or_else(|| variable(VARIABLE)) {
            Some(parent) => parent,
            None => (["SLURM_TMPDIR", "TMPDIR"].into_iter().filter_map(variable))
                .chain(["/tmp", "/var/tmp", "/dev/shm"].map(PathBuf::from))
                .find(|folder| is_suitable(folder))
                .ok_or_else(|| {
                    anyhow!("this node has no temporary folder that programs can run from")
                })
                .hint(CHOOSE_ANOTHER)?,
        };
        Self::within(&parent)
            .with_context(|| format!("cannot stage an image in {}", parent.display()))
            .hint(CHOOSE_ANOTHER)
    }

    fn within(parent: &Path) -> Result<Self> {
        fs_err::create_dir_all(parent)?;
        let folder = fs_err::canonicalize(parent)?.join(format!("mlpkg-{}", geteuid()));
        ensure!(!folder.to_string_lossy().contains(':'), "PATH cannot hold a folder with a `:`");
        match DirBuilder::new().mode(0o700).create(&folder) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error.into()),
            _ => {}
        }
        // Anyone may have made it in /tmp, and would then choose what this user runs.
        let found = fs_err::symlink_metadata(&folder)?;
        let is_own =
            found.is_dir() && found.uid() == geteuid().as_raw() && found.mode() & 0o022 == 0;
        ensure!(is_own, "{} is not a folder that only you can write to", folder.display());
        ensure!(!statfs(&folder)?.flags().contains(FsFlags::ST_NOEXEC), "it is mounted noexec");
        Ok(Self { folder })
    }

    /// Reads all of `image`, unless this node has done so since the file last changed.
    pub fn require_sound(&self, image: &Squashfs) -> Result<()> {
        let mark = self.folder.join(image.hash.short()).with_extension("sound");
        let state = image.state()?;
        if fs_err::read_to_string(&mark).is_ok_and(|seen| seen == state) {
            return Ok(());
        }
        image.verify()?;
        // On a full disk, the next start only reads it again.
        let _ = fs_err::write(mark, state);
        Ok(())
    }

    pub fn drivers(&self) -> PathBuf {
        self.folder.join("drivers")
    }
}

fn is_suitable(folder: &Path) -> bool {
    access(folder, AccessFlags::W_OK | AccessFlags::X_OK).is_ok()
        && statfs(folder).is_ok_and(|found| {
            !found.flags().contains(FsFlags::ST_NOEXEC)
                && !SHARED_FILE_SYSTEMS.contains(&(found.filesystem_type().0 as u32))
        })
}
