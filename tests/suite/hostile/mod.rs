//! Archives, indexes and locks that were made to do harm.

mod bombs;
mod entries;
mod names;
mod wheels;

use std::io::Read;
use std::path::PathBuf;

use mlpkg::formats::digest::Sha256;
use mlpkg::formats::zip_writer::{self, Member};
use serde_json::Value;
use tar::EntryType;
use walkdir::WalkDir;

use crate::support::{Run, SUBDIR, World};

/// An entry that no careful writer would allow.
#[derive(Clone)]
struct Item {
    name: String,
    kind: EntryType,
    mode: u32,
    /// A file's contents, or a link's target.
    data: Vec<u8>,
}

fn item(kind: EntryType, name: &str, data: impl AsRef<[u8]>) -> Item {
    Item { name: name.into(), kind, mode: 0o644, data: data.as_ref().into() }
}

fn file(name: &str, contents: impl AsRef<[u8]>) -> Item {
    item(EntryType::Regular, name, contents)
}

fn symlink(name: &str, target: &str) -> Item {
    item(EntryType::Symlink, name, target)
}

fn tar_header(item: &Item, size: u64) -> Vec<u8> {
    let mut header = tar::Header::new_gnu();
    header.as_old_mut().name[..item.name.len()].copy_from_slice(item.name.as_bytes());
    if !item.kind.is_file() {
        header.set_link_name_literal(&item.data).unwrap();
    }
    header.set_entry_type(item.kind);
    header.set_mode(item.mode);
    header.set_size(size);
    header.set_cksum();
    header.as_bytes().into()
}

fn tar_of(items: &[Item]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for item in items {
        let data = if item.kind.is_file() { &*item.data } else { &[] };
        bytes.extend([&tar_header(item, data.len() as u64), data].concat());
        bytes.resize(bytes.len().next_multiple_of(512), 0);
    }
    bytes
}

fn zip_of(items: &[Item]) -> Vec<u8> {
    zip_claiming(items, |item| item.data.len() as u64)
}

fn zip_claiming(items: &[Item], size_of: impl Fn(&Item) -> u64) -> Vec<u8> {
    let (mut bytes, mut members) = (Vec::new(), Vec::new());
    for item in items {
        let packed = all_of(flate2::read::DeflateEncoder::new(&*item.data, Default::default()));
        let kind = match item.kind {
            EntryType::Regular => 0o100_000,
            EntryType::Symlink => 0o120_000,
            _ => 0o020_000,
        };
        let member = Member {
            name: item.name.clone(),
            mode: kind | item.mode,
            modified: 1_600_000_000,
            crc: crc32fast::hash(&item.data),
            size: size_of(item),
            compressed_size: packed.len() as u64,
            offset: bytes.len() as u64,
        };
        bytes.extend([member.local_header().unwrap(), packed].concat());
        members.push(member);
    }
    bytes.extend(zip_writer::directory(&members, bytes.len() as u64).unwrap());
    bytes
}

fn all_of(mut input: impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    input.read_to_end(&mut bytes).unwrap();
    bytes
}

fn zst(bytes: &[u8]) -> Vec<u8> {
    zstd::encode_all(bytes, 1).unwrap()
}

/// `payload` is compressed already.
fn conda_of(payload: &[u8]) -> Vec<u8> {
    let info = zst(&tar_of(&[file("info/index.json", "{}")]));
    zip_of(&[file("info-a-1-0.tar.zst", info), file("pkg-a-1-0.tar.zst", payload)])
}

/// Each way in which an archive reaches the store.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Carrier {
    Conda,
    TarBz2,
    Wheel,
    Sdist,
    RecipeTar,
    RecipeZip,
}

impl Carrier {
    const ALL: [Self; 6] =
        [Self::Conda, Self::TarBz2, Self::Wheel, Self::Sdist, Self::RecipeTar, Self::RecipeZip];

    fn world(self) -> World {
        let world = World::new();
        world.python().publish();
        if matches!(self, Self::RecipeTar | Self::RecipeZip) {
            world.seed();
        }
        world
    }

    fn pack(self, items: &[Item]) -> Vec<u8> {
        let after = |first| [&[first], items].concat();
        match self {
            Self::Conda => conda_of(&zst(&tar_of(items))),
            Self::TarBz2 => {
                let tar = tar_of(&after(file("info/index.json", "{}")));
                all_of(bzip2::read::BzEncoder::new(&*tar, bzip2::Compression::fast()))
            }
            Self::Wheel => zip_of(&after(file("a-1.dist-info/METADATA", "Name: a\nVersion: 1"))),
            Self::Sdist | Self::RecipeTar => zst(&tar_of(items)),
            Self::RecipeZip => zip_of(items),
        }
    }

    /// Publishes `archive` with its true hash, and asks for it.
    fn install(self, world: &World, archive: &[u8]) -> Run {
        let sha256 = Sha256::of(archive).to_string();
        let _ = fs_err::remove_file(world.project().join("mlpkg.lock"));
        match self {
            Self::Conda | Self::TarBz2 => {
                let package = world.conda("a", "1");
                let path = if self == Self::Conda { package } else { package.tar_bz2() }.publish();
                world.write(&path, archive);
                edit_index(world, |index| {
                    let section = if self == Self::Conda { "packages.conda" } else { "packages" };
                    let record = &mut index[section][path.file_name().unwrap().to_str().unwrap()];
                    (record["sha256"], record["size"]) = (sha256.into(), archive.len().into());
                });
                world.install("packages.a = '*'")
            }
            Self::Wheel | Self::Sdist => {
                let name = if self == Self::Wheel { "a-1-py3-none-any.whl" } else { "a-1.tar.gz" };
                world.publish_on_pypi("a", name, archive, "");
                world.install("pypi.a = '*'")
            }
            Self::RecipeTar | Self::RecipeZip => {
                world.write(world.mirror().join("sources").join(&sha256), archive);
                let recipe = format!(
                    "name = 'a'\nversion = '1'\n[[source]]\nmanual = ''\nsha256 = '{sha256}'\n\
                     [build]\nscript = 'touch $PREFIX/built'"
                );
                world.write("pkgs/a.toml", recipe);
                world.install("packages.a = { source = true }")
            }
        }
    }
}

fn index_path(world: &World) -> PathBuf {
    world.mirror().join(format!("conda/conda-forge/{SUBDIR}/repodata.json"))
}

fn edit_index(world: &World, change: impl FnOnce(&mut Value)) {
    let mut index = serde_json::from_str(&world.read(index_path(world))).unwrap();
    change(&mut index);
    world.write(index_path(world), index.to_string());
}

/// Everything of this name in the world.
fn find(world: &World, name: &str) -> Vec<PathBuf> {
    let entries = WalkDir::new(world.path("")).into_iter().map(Result::unwrap);
    entries.filter(|entry| entry.file_name() == name).map(|entry| entry.into_path()).collect()
}
