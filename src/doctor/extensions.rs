//! Whether each compiled extension fits the framework beside it. One that was built for another
//! version fails at import with "undefined symbol".

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::PathBuf;

use anyhow::Result;
use rayon::prelude::*;

use super::Finding;
use super::libraries::Prefix;
use crate::binary::elf::{Elf, Symbols};
use crate::names::object_name::ObjectName;
use crate::names::relpath::RelPath;
use crate::profile::Profile;
use crate::python::Metadata;
use crate::realise::linkage;
use crate::realise::merge::Merged;
use crate::realise::unpack_wheel::is_metadata;
use crate::store::Store;

const TOPIC: &str = "extensions";

pub fn check(store: &Store, profile: &Profile, main: &Prefix) -> Result<Option<Finding>> {
    let undefined = undefined_symbols(main);
    if undefined.is_empty() {
        return Ok(None);
    }
    let members = Vec::from_iter(store.header(profile.main_environment()?)?.packages());
    let merged = Merged::new(&store.listings(&members)?)?;
    let owner_of = |path: &RelPath| merged.paths.get(path).map(|claim| &claim.object);
    let mut providers = HashMap::new();
    for (path, elf) in &main.files {
        let is_in_python =
            merged.python.as_ref().is_some_and(|python| path.below(&python.stdlib).is_some());
        providers.extend(
            owner_of(path).filter(|_| is_in_python).map(|owner| (name_of(path, elf), owner)),
        );
    }

    let mut lines = Vec::new();
    for (path, elf) in main.files.iter().filter(|(path, _)| undefined.contains_key(path)) {
        let Some(owner) = owner_of(path) else { continue };
        let linked =
            elf.needed.iter().filter_map(|library| providers.get(library.as_str()).copied());
        let frameworks: BTreeSet<_> = linked.filter(|provider| *provider != owner).collect();
        // A package that links only to itself was built as a whole, and may well load its parts lazily.
        if frameworks.is_empty() && !undefined[path].iter().any(|symbol| is_of_framework(symbol)) {
            continue;
        }
        let symbols = &undefined[path];
        let more = if symbols.len() > 1 {
            format!(" and {} more", symbols.len() - 1)
        } else {
            String::new()
        };
        let mut line = format!("{path} of {} lacks {}{more}", owner.label(), symbols[0]);
        for framework in frameworks {
            line += &format!("; it links to {}", framework.label());
            line.extend(
                built_for(store, owner, framework)
                    .map(|text| format!(", and was built for {text}")),
            );
        }
        lines.push(line);
    }
    Ok(Finding::failed(TOPIC, "these were built for another version of what they link to")
        .hint("install a build that was made for this version, or the version that it was made for")
        .about(lines))
}

fn name_of<'a>(path: &'a RelPath, elf: &'a Elf) -> &'a str {
    elf.soname.as_deref().unwrap_or(path.file_name())
}

/// Whether it is Python's or a C++ library's, which an extension may use without linking to it.
fn is_of_framework(symbol: &str) -> bool {
    symbol.trim_start_matches('_').starts_with("Py") || symbol.starts_with("_ZN")
}

/// The symbols that libraries in `site-packages` need, and that nothing in the prefix or in glibc has.
fn undefined_symbols(main: &Prefix) -> BTreeMap<&RelPath, Vec<String>> {
    let symbols = |path: &RelPath| Symbols::read(&main.root.join(path)).ok().flatten();
    // What a library of the host would define cannot be known.
    let absent = [&main.linkage.missing, &main.linkage.optional, &main.linkage.driver];
    let unknowable: HashSet<_> =
        absent.into_iter().flat_map(|needs| needs.values()).flatten().collect();
    let own_tag = main.python_tag();
    let judged = main.files.par_iter().filter(|(path, elf)| {
        let is_for_another_python =
            path.file_name().contains(".cpython-") && !path.contains(&own_tag);
        path.contains("/site-packages/")
            && !elf.is_program
            && !unknowable.contains(path)
            && !is_for_another_python
    });
    let mut required: BTreeMap<_, Vec<String>> = judged
        .filter_map(|(path, _)| {
            Some((
                path,
                symbols(path)?
                    .required()
                    .map(|name| String::from_utf8_lossy(name).into())
                    .collect(),
            ))
        })
        .collect();

    let wanted: HashSet<&[u8]> = required.values().flatten().map(String::as_bytes).collect();
    let places: Vec<_> =
        main.files.iter().map(|(path, _)| main.root.join(path)).chain(host_glibc()).collect();
    let defined: HashSet<Vec<u8>> = (places.par_iter())
        .filter_map(|place| Symbols::read(place).ok().flatten())
        .flat_map_iter(|symbols| {
            Vec::from_iter(symbols.defined().filter(|name| wanted.contains(name)).map(Vec::from))
        })
        .collect();
    required
        .values_mut()
        .for_each(|symbols| symbols.retain(|name| !defined.contains(name.as_bytes())));
    required.retain(|_, symbols| !symbols.is_empty());
    required
}

fn host_glibc() -> impl Iterator<Item = PathBuf> {
    let folders =
        [format!("/lib/{}-linux-gnu", std::env::consts::ARCH), "/lib64".into(), "/usr/lib".into()];
    let entries = folders.into_iter().flat_map(fs_err::read_dir).flatten().flatten();
    entries
        .filter(|entry| entry.file_name().to_str().is_some_and(linkage::is_glibc))
        .map(|entry| entry.path())
}

/// What the metadata of `extension` says about `framework`: a requirement, or a local version.
fn built_for(store: &Store, extension: &ObjectName, framework: &ObjectName) -> Option<String> {
    let listing = store.listing(extension).ok()?;
    let path = listing.entries.keys().find(|path| is_metadata(path))?;
    let metadata = Metadata::parse(&fs_err::read(store.path(extension).join(path)).ok()?).ok()?;
    let (name, _) = framework.label().rsplit_once('-')?;
    let mut requirements = metadata.requires_dist.iter();
    let stated = requirements.find(|requirement| {
        requirement.name.as_str() == name && requirement.version_or_url.is_some()
    });
    let local = extension.label().split_once('+').map(|(_, local)| local.into());
    local.or(stated.map(ToString::to_string))
}
