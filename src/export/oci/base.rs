//! An image's lowest layer: the seed's glibc and commands, and the folders that programs expect.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow};

use super::layer::Contents;
use crate::build::{Builder, missing_seed};
use crate::catalog::{Catalog, SeedTexts};
use crate::error::Hint;
use crate::export::assemble::Needs;
use crate::export::files::{Content, Stored};
use crate::manifest::ManifestFile;
use crate::names::platform::Platform;
use crate::names::relpath::RelPath;
use crate::realise::merge_spec;
use crate::store::listing::{Entry, PrefixPlace};

/// The seed's own prefix, which keeps its libraries out of the profile's sight.
const PREFIX: &str = "/opt/base";
/// NVIDIA's run time puts the driver's libraries here too.
const LIBRARIES: &str = "usr/lib64";
/// What else is taken from glibc's sysroot, and where that glibc looks for it.
const FROM_SYSROOT: [(&str, &str); 8] = [
    ("sbin/ldconfig", "usr/sbin/ldconfig"),
    ("usr/bin/getconf", "usr/bin/getconf"),
    ("usr/bin/getent", "usr/bin/getent"),
    ("usr/bin/iconv", "usr/bin/iconv"),
    ("usr/bin/ldd", "usr/bin/ldd"),
    ("usr/bin/locale", "usr/bin/locale"),
    ("usr/lib64/gconv/", "usr/lib64/gconv/"),
    ("usr/lib64/locale/C.utf8/", "usr/lib/locale/C.utf8/"),
];
const UNUSED: [&str; 6] =
    ["include", "lib/pkgconfig", "share/doc", "share/info", "share/locale", "share/man"];
const SYMLINKS: [(&str, &str); 5] = [
    ("bin", "usr/bin"),
    ("lib", LIBRARIES),
    ("lib64", LIBRARIES),
    ("sbin", "usr/sbin"),
    ("usr/bin/sh", "bash"),
];
const FOLDERS: [&str; 9] =
    ["dev", "etc/ld.so.conf.d", "home", "proc", "root", "run", "sys", "usr/sbin", "var"];
const TEXTS: [(&str, &str); 6] = [
    ("etc/group", "root:x:0:\nnobody:x:65534:\n"),
    ("etc/ld.so.conf", "include ld.so.conf.d/*.conf\n"),
    ("etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n"),
    ("etc/passwd", "root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/tmp:/bin/sh\n"),
    ("etc/protocols", "ip 0 IP\nicmp 1 ICMP\ntcp 6 TCP\nudp 17 UDP\nipv6 41 IPv6\n"),
    ("etc/services", "ssh 22/tcp\ndomain 53/tcp\ndomain 53/udp\nhttp 80/tcp\nhttps 443/tcp\n"),
];

pub(super) fn contents(builder: Builder, platform: Platform, needs: &Needs) -> Result<Contents> {
    let store = builder.supplier.store;
    let seed = Catalog::default().seed_plan(platform)?.ok_or_else(|| missing_seed(platform));
    let seed = seed.context("an image takes its glibc from the seed")?;
    let stated = ManifestFile::parse(&SeedTexts::current()?.manifest)?.target.glibc;
    if let Some((needed, has)) = needs.glibc.zip(stated)
        && needed > has
    {
        let error = anyhow!("the profile needs glibc {needed}, and the image would have {has}");
        return Err(error.hint(format!("put `glibc = \"{has}\"` under [target]")));
    }
    let members = builder.members_of(&seed)?;
    let merged = builder.supplier.environment(&merge_spec(
        &members,
        PrefixPlace::At(PREFIX.into()),
        false,
    ))?;
    let entries = store.listing(&merged)?.entries;
    let libc = entries.keys().find(|path| path.file_name() == "libc.so.6");
    let glibc = libc.context("the seed has no glibc")?.folder();

    let mut files = BTreeMap::new();
    for (path, entry) in &entries {
        let Some(place) = place(path, glibc) else { continue };
        let content = match entry.clone() {
            Entry::File(mut file) => {
                // The environment has written the prefix already.
                file.placeholder = None;
                Content::Stored(Stored::new(store.path(&merged).join(path), file, None))
            }
            Entry::Symlink(target) => Content::Symlink(target),
            Entry::Folder => Content::Folder,
        };
        files.insert(RelPath::new(place)?, content);
        if path.folder() == "bin" {
            let link = Content::Symlink(format!("../..{PREFIX}/{path}"));
            files.entry(RelPath::new(format!("usr/{path}"))?).or_insert(link);
        }
    }
    let symlinks = SYMLINKS.map(|(path, target)| (path, Content::Symlink(target.into())));
    let texts = TEXTS.map(|(path, text)| (path, Content::text(text)));
    for (path, content) in
        symlinks.into_iter().chain(texts).chain(FOLDERS.map(|folder| (folder, Content::Folder)))
    {
        files.entry(RelPath::new(path)?).or_insert(content);
    }
    // NVIDIA's hook adds the driver to the loader's cache only if there is one. This one is empty.
    let cache = [&b"glibc-ld.so.cache1.1"[..], &[0; 28]].concat();
    files.insert(RelPath::new("etc/ld.so.cache")?, Content::text(cache));
    Contents::new("base", files, &["tmp", "var/tmp"])
}

/// Where a file of the seed goes, if anywhere. `glibc` is the seed's folder with the C library.
fn place(path: &RelPath, glibc: &str) -> Option<String> {
    if let Some(rest) = path.below(glibc) {
        return Some(format!("{LIBRARIES}/{rest}"));
    }
    if let Some(inside) = glibc.rsplit_once('/').and_then(|(sysroot, _)| path.below(sysroot)) {
        return FROM_SYSROOT.iter().find_map(|(from, to)| {
            let rest =
                inside.strip_prefix(from).filter(|rest| rest.is_empty() || from.ends_with('/'));
            Some(format!("{to}{}", rest?))
        });
    }
    let is_unused =
        path.ends_with(".a") || UNUSED.iter().any(|folder| path.below(folder).is_some());
    (!is_unused).then(|| format!(".{PREFIX}/{path}"))
}
