//! Which of a folder's files are not part of the project in it.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use ignore::{DirEntry, WalkBuilder};

/// Every lock starts so, whatever its manifest is called.
pub(crate) const LOCK_HEADING: &str =
    "# Written by `mlpkg lock`. Edit the manifest, not this file.\n";

/// What tools leave in a project, and what mlpkg itself writes there.
const LITTER: [&str; 7] =
    [".git", ".tox", ".venv", "__pycache__", "mlpkg.lock", "mlpkg.toml", ".mypy_cache"];

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Ignoring {
    Nothing,
    /// Litter, and what the folder's own `.gitignore` files name. A lock of format 1 means this.
    OwnFiles,
    /// Litter, locks, and what git ignores by any of its rules.
    AsGit,
}

impl Ignoring {
    /// The rules that a lock's hash of a folder may have been made under.
    pub const OF_LOCKS: [Self; 2] = [Self::AsGit, Self::OwnFiles];

    /// Walks `root` in sorted order, starting with `root` itself.
    pub fn walk(self, root: &Path) -> ignore::Walk {
        let mut walk = WalkBuilder::new(root);
        walk.standard_filters(false).sort_by_file_name(Ord::cmp);
        if self == Self::Nothing {
            return walk.build();
        }
        walk.git_ignore(true).require_git(false).filter_entry(move |entry| {
            entry.depth() == 0 || !(is_litter(entry) || self == Self::AsGit && is_lock(entry))
        });
        if self == Self::AsGit
            && let Some(repository) = repository_around(root)
        {
            // With `require_git`, the rules of the folders above end at the repository's top.
            walk.require_git(true).parents(true).git_exclude(true).git_global(true);
            walk.current_dir(&repository);
            if let Some(file) = excludes_file(&repository) {
                walk.add_ignore(file);
            }
        }
        walk.build()
    }
}

fn is_litter(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    LITTER.contains(&&*name) || name.ends_with(".egg-info")
}

fn is_lock(entry: &DirEntry) -> bool {
    let heading = LOCK_HEADING.trim_end().as_bytes();
    let mut start = Vec::new();
    entry.path().extension().is_some_and(|extension| extension == "lock")
        && entry.file_type().is_some_and(|kind| kind.is_file())
        && fs_err::File::open(entry.path())
            .and_then(|file| file.take(heading.len() as u64).read_to_end(&mut start))
            .is_ok_and(|_| start == heading)
}

fn repository_around(folder: &Path) -> Option<PathBuf> {
    let folder = fs_err::canonicalize(folder).ok()?;
    folder.ancestors().find(|above| above.join(".git").exists()).map(Path::to_path_buf)
}

/// `core.excludesFile` may be set in a repository's config or an included one, which only git reads.
fn excludes_file(repository: &Path) -> Option<PathBuf> {
    let mut git = Command::new("git");
    git.args(["config", "--path", "core.excludesFile"])
        .current_dir(repository)
        .stdin(Stdio::null());
    let path = String::from_utf8(git.output().ok()?.stdout).ok()?;
    Some(repository.join(path.strip_suffix('\n')?))
}
