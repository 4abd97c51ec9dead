//! Works out which member's file goes at each path of a prefix. It reads listings, and writes nothing.

use std::collections::{BTreeMap, btree_map};

use anyhow::{Context, Result, anyhow};

use crate::binary::placeholder::Placeholder;
use crate::error::Hint;
use crate::names::object_name::ObjectName;
use crate::names::relpath::{RelPath, folders_above};
use crate::store::listing::{Entry, Kind, Listing};

/// In a Python package, stands for the closure's `lib/pythonX.Y/site-packages`.
pub const SITE_PACKAGES: &str = "site-packages";
/// In a Python package, stands for the folder of the closure's `Python.h`.
pub const PYTHON_INCLUDE: &str = "python-include";

/// As many as Linux follows.
const MAX_SYMLINKS: usize = 40;

pub struct Merged {
    pub paths: BTreeMap<RelPath, MemberEntry>,
    pub python: Option<Python>,
    /// The paths that a loser and a winner both claimed, with different contents.
    pub conflicts: BTreeMap<(ObjectName, ObjectName), Vec<RelPath>>,
}

pub struct MemberEntry {
    pub object: ObjectName,
    pub path: RelPath,
    pub entry: Entry,
}

/// The bytecode of a member.
pub struct Compiled {
    pub member: ObjectName,
    pub object: ObjectName,
    pub listing: Listing,
}

/// The member that holds the interpreter, known by its standard library.
pub struct Python {
    pub object: ObjectName,
    /// `lib/python3.7`
    pub stdlib: String,
    /// `include/python3.7m`
    pub include: String,
}

impl Merged {
    /// Where two of `members` claim one path, the later wins.
    pub fn new(members: &[(ObjectName, Listing)]) -> Result<Self> {
        let python = members.iter().find_map(|(object, listing)| Python::find(object, listing));
        let mut merged = Self { paths: BTreeMap::new(), python, conflicts: BTreeMap::new() };
        let mut claims = Vec::new();
        for (object, listing) in members {
            for (path, entry) in &listing.entries {
                let claim = MemberEntry {
                    object: object.clone(),
                    path: path.clone(),
                    entry: entry.clone(),
                };
                claims.push((merged.place(listing.header.kind, &claim)?, claim));
            }
        }
        // One package's `lib64 -> lib` decides where another's `lib64/x` goes.
        let symlinks: BTreeMap<_, _> = (claims.iter())
            .filter(|(_, claim)| matches!(claim.entry, Entry::Symlink(_)))
            .map(|(path, claim)| (path.clone(), claim.entry.clone()))
            .collect();
        let folders = folders_above(claims.iter().map(|(path, _)| path));
        let is_any_crossed = symlinks.keys().any(|link| folders.contains(link.as_str()));
        for (path, claim) in claims {
            let real = is_any_crossed.then(|| real_place(&symlinks, &path)).flatten();
            merged.claim(real.unwrap_or(path), claim);
        }
        merged.check_folders()?;
        Ok(merged)
    }

    /// The files that need the prefix written into them, each with its place.
    pub fn placeholders(&self) -> impl Iterator<Item = (&RelPath, &MemberEntry, &Placeholder)> {
        (self.paths.iter()).filter_map(|(path, claim)| {
            Some((path, claim, claim.entry.as_file()?.placeholder.as_ref()?))
        })
    }

    fn place(&self, kind: Kind, claim: &MemberEntry) -> Result<RelPath> {
        let MemberEntry { object, path, .. } = claim;
        let (top, rest) = path.split_once('/').unwrap_or((path, ""));
        if kind != Kind::PythonPackage || ![SITE_PACKAGES, PYTHON_INCLUDE].contains(&top) {
            return Ok(path.clone());
        }
        let Python { stdlib, include, .. } = (self.python.as_ref())
            .with_context(|| {
                format!("{} is a Python package, and its closure has no Python", object.label())
            })
            .hint("add `python` beside it")?;
        RelPath::new(if top == SITE_PACKAGES {
            format!("{stdlib}/{path}")
        } else {
            format!("{include}/{rest}")
        })
    }

    fn claim(&mut self, path: RelPath, claim: MemberEntry) {
        let mut claimed = match self.paths.entry(path) {
            btree_map::Entry::Vacant(free) => {
                free.insert(claim);
                return;
            }
            btree_map::Entry::Occupied(_) if claim.entry == Entry::Folder => return,
            btree_map::Entry::Occupied(claimed) => claimed,
        };
        let earlier = claimed.get();
        if ![&claim.entry, &Entry::Folder].contains(&&earlier.entry)
            && earlier.object != claim.object
        {
            let pair = (earlier.object.clone(), claim.object.clone());
            self.conflicts.entry(pair).or_default().push(claimed.key().clone());
        }
        claimed.insert(claim);
    }

    /// A file where another member needs a folder has no winner.
    fn check_folders(&self) -> Result<()> {
        let above = folders_above(self.paths.keys()).into_iter();
        let claimed = above.filter_map(|folder| self.paths.get_key_value(folder));
        let clash =
            claimed.filter(|(_, claim)| claim.entry != Entry::Folder).min_by_key(|(path, _)| *path);
        let Some((folder, outer)) = clash else { return Ok(()) };
        let inner = self.paths.iter().find(|(path, _)| path.below(folder).is_some());
        let outer = outer.object.label();
        let inner = inner.map_or("", |(_, claim)| claim.object.label());
        Err(anyhow!("{folder} is a file in {outer} and a folder in {inner}")
            .hint("remove one of them, or give it a closure of its own under [tools]"))
    }
}

impl Python {
    pub(super) fn find(object: &ObjectName, listing: &Listing) -> Option<Self> {
        let folder_of = |top: &str, landmark: &str| {
            let is_landmark = |path: &&RelPath| {
                path.starts_with(top)
                    && path.file_name() == landmark
                    && path.ancestors().count() == 2
            };
            listing
                .files()
                .map(|(path, _)| path)
                .find(is_landmark)
                .map(|path| path.folder().to_string())
        };
        let stdlib = folder_of("lib/python", "os.py")?;
        let include = folder_of("include/python", "Python.h")
            .unwrap_or_else(|| stdlib.replacen("lib", "include", 1));
        Some(Self { object: object.clone(), stdlib, include })
    }
}

/// `path` with the symlinks among its folders followed. `None` if they lead outside, or in a circle.
fn real_place(entries: &BTreeMap<RelPath, Entry>, path: &RelPath) -> Option<RelPath> {
    let mut path = path.clone();
    for _ in 0..MAX_SYMLINKS {
        let mut above = path.ancestors().filter_map(|folder| entries.get_key_value(folder));
        let Some((link, Entry::Symlink(target))) =
            above.find(|(_, entry)| matches!(entry, Entry::Symlink(_)))
        else {
            drop(above);
            return Some(path);
        };
        drop(above);
        path = link.follow(&format!("{target}/{}", path.below(link)?))?;
    }
    None
}

/// Where `path` really leads, with every symlink followed. Nothing need be there.
pub fn real_path(entries: &BTreeMap<RelPath, Entry>, path: &RelPath) -> Option<RelPath> {
    let mut path = path.clone();
    for _ in 0..MAX_SYMLINKS {
        path = real_place(entries, &path)?;
        match entries.get(&path) {
            Some(Entry::Symlink(target)) => path = path.follow(target)?,
            _ => return Some(path),
        }
    }
    None
}
