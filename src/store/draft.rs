//! An object in the making. Everything that enters the store passes through here, so this is where
//! writes are kept inside the object and where metadata becomes canonical.

use std::collections::{BTreeMap, HashSet};
use std::io::{self, BufWriter, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::sealed::{self, Hashing, describe, seal, share};
use super::{Store, read_checked};
use crate::archive;
use crate::binary::placeholder::Placeholder;
use crate::names::object_name::ObjectName;
use crate::names::relpath::{RelPath, folders_above};
use crate::os::{disk, parallel};
use crate::store::listing::{self, Entry, File, Header, Listing};

/// A draft is removed when dropped, unless it was committed.
pub struct Draft<'a> {
    store: &'a Store,
    root: PathBuf,
    entries: BTreeMap<RelPath, Entry>,
    /// The real folders under `root`. Nothing is written below any other path.
    folders: HashSet<String>,
    /// Those of them that are yet to be made, by their depth.
    unmade: BTreeMap<usize, Vec<PathBuf>>,
    _enrolment: Arc<()>,
}

impl Store {
    /// The object that `fill` makes of a new draft.
    pub fn make(
        &self,
        label: &str,
        fill: impl FnOnce(&mut Draft) -> Result<Header>,
    ) -> Result<ObjectName> {
        let mut draft = self.draft()?;
        let header = fill(&mut draft)?;
        draft.commit(header, label)
    }

    pub fn draft(&self) -> Result<Draft<'_>> {
        let root = self.scratch_folder()?;
        Ok(Draft {
            store: self,
            root,
            entries: BTreeMap::new(),
            folders: HashSet::new(),
            unmade: BTreeMap::new(),
            _enrolment: self.sync.enrol(),
        })
    }
}

impl Draft<'_> {
    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn entries(&self) -> &BTreeMap<RelPath, Entry> {
        &self.entries
    }

    pub fn file_paths(&self) -> Vec<RelPath> {
        let files = self.entries.iter().filter(|(_, entry)| entry.as_file().is_some());
        files.map(|(path, _)| path.clone()).collect()
    }

    /// Adds an archive's entry. As with `tar`, the last of two with one name stays.
    pub fn add(&mut self, path: RelPath, entry: archive::ArchiveEntry) -> Result<()> {
        match entry {
            archive::ArchiveEntry::File { executable, data, .. } => {
                self.add_file(path, executable, data)
            }
            archive::ArchiveEntry::Folder => self.add_folder(path),
            archive::ArchiveEntry::Symlink { target } => self.add_symlink(path, target),
            archive::ArchiveEntry::HardLink { original } => {
                let file = self.file(&original).with_context(|| format!("cannot link {path}"))?;
                self.link(path, &self.root.join(&original), file.clone())
            }
        }
    }

    pub fn add_file(&mut self, path: RelPath, executable: bool, mut data: impl Read) -> Result<()> {
        self.write_file(path, executable, |out| Ok(io::copy(&mut data, out).map(drop)?))
    }

    /// Adds a file whose contents `write` gives.
    pub fn write_file(
        &mut self,
        path: RelPath,
        executable: bool,
        write: impl FnOnce(&mut BufWriter<Hashing>) -> Result<()>,
    ) -> Result<()> {
        let file = sealed::create(&self.clear_place(&path)?, executable, write)?;
        self.entries.insert(path, Entry::File(file));
        Ok(())
    }

    /// Shares the sealed file at `source`.
    pub fn link(&mut self, path: RelPath, source: &Path, file: File) -> Result<()> {
        share(source, &self.clear_place(&path)?, file.executable)?;
        self.entries.insert(path, Entry::File(file));
        Ok(())
    }

    /// Takes in other objects' files, on many threads. Those with a placeholder are copied, with
    /// `prefix` in its place, and the others are shared.
    pub fn merge_files(
        &mut self,
        files: Vec<(RelPath, PathBuf, &File)>,
        prefix: &str,
    ) -> Result<()> {
        let mut jobs = Vec::with_capacity(files.len());
        for (path, source, file) in files {
            jobs.push((self.claim_place(&path)?, path, source, file));
        }
        self.make_claimed_folders()?;
        // A build's sandbox could not follow a symlink into this store.
        let objects = self.store.objects_folder();
        let loans =
            if prefix.starts_with(&objects) { self.store.loans()? } else { BTreeMap::new() };
        let is_borrowed = |source: &Path| {
            let object =
                || source.strip_prefix(&objects).ok()?.iter().next()?.to_str()?.parse().ok();
            !loans.is_empty() && object().is_some_and(|object| loans.contains_key(&object))
        };
        let merged = on_many_threads(&jobs, |(place, path, source, file)| {
            let file = match &file.placeholder {
                None if is_borrowed(source) && sealed::works_through_symlink(path, file) => {
                    sealed::refer_to(source, place).map(|()| (*file).clone())
                }
                None => share(source, place, file.executable).map(|()| (*file).clone()),
                Some(placeholder) => sealed::create(place, file.executable, |out| {
                    read_checked(source, file, |input| {
                        placeholder.in_pieces(input, |piece| placeholder.fill(piece, prefix, out))
                    })
                }),
            };
            let file = file.with_context(|| format!("cannot place {}", source.display()))?;
            Ok((path.clone(), Entry::File(file)))
        })?;
        self.entries.append(&mut merged.into_iter().collect());
        Ok(())
    }

    pub fn add_symlink(&mut self, path: RelPath, target: String) -> Result<()> {
        fs_err::os::unix::fs::symlink(&target, self.clear_place(&path)?)?;
        self.entries.insert(path, Entry::Symlink(target));
        Ok(())
    }

    /// Adds symlinks, each with its target, on many threads.
    pub(crate) fn add_symlinks(&mut self, links: Vec<(RelPath, String)>) -> Result<()> {
        let mut jobs = Vec::with_capacity(links.len());
        for (path, target) in &links {
            jobs.push((target, self.claim_place(path)?));
            // Entered at once, so that none of the others can be placed below it.
            self.entries.insert(path.clone(), Entry::Symlink(target.clone()));
        }
        self.make_claimed_folders()?;
        on_many_threads(&jobs, |(target, place)| {
            Ok(fs_err::os::unix::fs::symlink(target, place)?)
        })?;
        Ok(())
    }

    pub fn add_folder(&mut self, path: RelPath) -> Result<()> {
        self.claim_folders(path.ancestors().chain([path.as_str()]))?;
        self.make_claimed_folders()?;
        self.entries.insert(path, Entry::Folder);
        Ok(())
    }

    pub fn read(&self, path: &RelPath) -> Result<Vec<u8>> {
        self.file(path)?;
        Ok(fs_err::read(self.root.join(path))?)
    }

    /// Removes a file or a symlink.
    pub fn remove(&mut self, path: &RelPath) -> Result<()> {
        if !self.folders.contains(path.as_str()) && self.entries.remove(path).is_some() {
            fs_err::remove_file(self.root.join(path))?;
        }
        Ok(())
    }

    /// Moves a file or a symlink.
    pub fn rename(&mut self, from: &RelPath, to: RelPath) -> Result<()> {
        let entry = self.entries.remove(from).with_context(|| format!("there is no {from}"))?;
        if entry != Entry::Folder {
            fs_err::rename(self.root.join(from), self.clear_place(&to)?)?;
            self.entries.insert(to, entry);
        }
        Ok(())
    }

    /// Lets `change` edit a file on disk. Other names for the same file keep the old contents.
    pub fn edit(&mut self, path: &RelPath, change: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
        let File { executable, placeholder, .. } = self.file(path)?.clone();
        let place = self.root.join(path);
        if fs_err::metadata(&place)?.nlink() > 1 {
            self.add_file(path.clone(), executable, fs_err::File::open(&place)?)?;
        }
        disk::set_mode(&place, 0o600)?;
        change(&place)?;
        let file = fs_err::File::open(&place)?;
        let described = describe(blake3::Hasher::new().update_reader(&file)?, executable);
        seal(&file, executable)?;
        self.entries.insert(path.clone(), Entry::File(File { placeholder, ..described }));
        Ok(())
    }

    /// Any other name for the file changes too.
    pub fn make_executable(&mut self, path: &RelPath) -> Result<()> {
        if let Some(Entry::File(file)) = self.entries.get_mut(path) {
            disk::set_mode(&self.root.join(path), sealed::mode(true))?;
            file.executable = true;
        }
        Ok(())
    }

    /// Starts again from nothing.
    pub fn clear(&mut self) -> Result<()> {
        *self = self.store.draft()?;
        Ok(())
    }

    /// Notes where a prefix belongs. Packages also list symlinks and absent files, which need none.
    pub fn mark(&mut self, path: &RelPath, placeholder: Placeholder) {
        if let Some(Entry::File(file)) = self.entries.get_mut(path) {
            file.placeholder = Some(placeholder);
        }
    }

    /// Publishes the object, unless an equal one is there already.
    pub fn commit(mut self, header: Header, label: &str) -> Result<ObjectName> {
        self.settle_folders()?;
        let listing = Listing { header, entries: std::mem::take(&mut self.entries) };
        let text = listing.to_text();
        let name = Listing::name(&listing.header, &text, label);
        if self.store.hold_complete(&name)? {
            return Ok(name);
        }
        let place = self.root.join(listing::FILE_NAME);
        sealed::create(&place, false, |out| Ok(out.write_all(text.as_bytes())?))?;
        let folders: Vec<_> = self.folders.iter().map(String::as_str).chain([""]).collect();
        on_many_threads(&folders, |folder| {
            seal(&fs_err::File::open(self.root.join(folder))?, true)
        })?;
        self.store.sync.wait(&self.root)?;
        self.store.publish(&self.root, &name)?;
        Ok(name)
    }

    /// Lists only the empty folders, and removes those that a move or a removal left behind.
    fn settle_folders(&mut self) -> Result<()> {
        let implied: HashSet<_> =
            folders_above(self.entries.keys()).into_iter().map(String::from).collect();
        self.entries.retain(|path, entry| *entry != Entry::Folder || !implied.contains(&**path));
        let unused =
            |folder: &String| !implied.contains(folder) && !self.entries.contains_key(&**folder);
        for folder in self.folders.extract_if(unused) {
            disk::remove_tree(&self.root.join(folder))?;
        }
        Ok(())
    }

    fn file(&self, path: &RelPath) -> Result<&File> {
        self.entries
            .get(path)
            .and_then(Entry::as_file)
            .with_context(|| format!("there is no file {path}"))
    }

    /// Makes the folders above `path`, and removes an earlier entry of that name.
    fn clear_place(&mut self, path: &RelPath) -> Result<PathBuf> {
        let place = self.claim_place(path)?;
        self.make_claimed_folders().map(|()| place)
    }

    fn claim_place(&mut self, path: &RelPath) -> Result<PathBuf> {
        ensure!(!self.folders.contains(path.as_str()), "{path} is both a folder and a file");
        ensure!(path.as_str() != listing::FILE_NAME, "the name {path} is reserved");
        if !self.folders.contains(path.folder()) {
            self.claim_folders(path.ancestors())?;
        }
        self.remove(path)?;
        Ok(self.root.join(path))
    }

    fn claim_folders<'p>(&mut self, outermost_first: impl Iterator<Item = &'p str>) -> Result<()> {
        for (depth, folder) in outermost_first.enumerate() {
            if self.folders.contains(folder) {
                continue;
            }
            match self.entries.get(folder) {
                Some(Entry::Symlink(_)) => bail!("it writes through the symlink {folder}"),
                Some(_) => bail!("{folder} is both a file and a folder"),
                None => self.unmade.entry(depth).or_default().push(self.root.join(folder)),
            }
            self.folders.insert(folder.into());
        }
        Ok(())
    }

    fn make_claimed_folders(&mut self) -> Result<()> {
        for level in std::mem::take(&mut self.unmade).into_values() {
            on_many_threads(&level, |folder| Ok(fs_err::create_dir(folder)?))?;
        }
        Ok(())
    }
}

impl Drop for Draft<'_> {
    fn drop(&mut self) {
        // What cannot be removed now is debris for the next command.
        let _ = disk::remove_tree(&self.root);
    }
}

/// A few calls are not worth a thread.
fn on_many_threads<T: Sync, R: Send>(
    items: &[T],
    call: impl Fn(&T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    if items.len() < 16 {
        items.iter().map(call).collect()
    } else {
        parallel::map_files(items, call)
    }
}
