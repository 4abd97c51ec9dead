//! Makes what a build installed relocatable, and free of the build's time and user.

use std::io::{Read, Seek, SeekFrom, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use memchr::memmem;

use super::paths::Paths;
use super::site::Site;
use crate::archive::ArchiveEntry;
use crate::archive::folder::{self, Select};
use crate::binary::placeholder::{self, Mode, Placeholder};
use crate::names::relpath::RelPath;
use crate::os::disk::{file_within, map_file, write_file};
use crate::plan::Product;
use crate::python;
use crate::realise::unpack_wheel::{self, Extracted};
use crate::realise::{bytecode, search_path};
use crate::store::Draft;
use crate::store::listing::{Header, Kind};

pub(super) fn take(product: &Product, site: &Site, draft: &mut Draft) -> Result<Header> {
    let output = site.output();
    let paths = &site.paths;
    let built_at = [paths.prefix.as_str(), &paths.deps];
    let header = match product {
        Product::Answer => {
            let answer = file_within(&output, &output.join("answer"))?;
            let answer = fs_err::File::open(answer.context("it gave no answer")?)?;
            draft.add_file(RelPath::new("answer")?, false, answer)?;
            return Ok(Header::new(Kind::Source));
        }
        Product::Wheel => {
            let mut files = fs_err::read_dir(&output)?.flatten().map(|entry| entry.path());
            let wheel = files
                .find(|path| path.extension().is_some_and(|extension| extension == "whl"))
                .context("it made no wheel")?;
            let python =
                python::only_python(&wheel.file_name().unwrap_or_default().to_string_lossy());
            let wheel = file_within(&output, &wheel)?.context("it made no wheel")?;
            let extracted = Extracted::from_file(fs_err::File::open(wheel)?, draft)?;
            unpack_wheel::install(extracted, python.as_deref(), &built_at, draft)?
        }
        Product::Prefix(_) => {
            take_prefix(&output, &built_at, draft)?;
            Header::new(Kind::Package)
        }
    };
    for path in draft.file_paths() {
        if path.ends_with(".a") {
            draft.edit(&path, clear_archive_stamps)?;
        }
        name_hosts_commands(draft, &path, paths)?;
        record_placeholder(draft, &path, paths)?;
    }
    Ok(header)
}

fn take_prefix(output: &Path, built_at: &[&str], draft: &mut Draft) -> Result<()> {
    folder::read(output, Select::Everything, &mut |path, entry| match entry {
        _ if bytecode::is_cached(&path) => Ok(()),
        ArchiveEntry::Symlink { target } => {
            let inside = built_at.iter().find_map(|prefix| target.strip_prefix(prefix));
            let target = inside.map_or(target.clone(), |inside| path.route_to(inside));
            draft.add_symlink(path, target)
        }
        other => draft.add(path, other),
    })?;
    ensure!(!draft.entries().is_empty(), "it installed nothing into $PREFIX");
    bytecode::remove_beside_sources(draft)?;
    for path in draft.file_paths() {
        search_path::make_relative(draft, &path, &path, built_at, |_| None)?;
    }
    Ok(())
}

/// Without the sandbox, a script would name the seed's `sed`, where it should name the host's.
fn name_hosts_commands(draft: &mut Draft, path: &RelPath, paths: &Paths) -> Result<()> {
    let seeds = paths.basic.as_bytes();
    let hosts = Paths::in_sandbox().basic.into_bytes();
    if seeds == hosts {
        return Ok(());
    }
    let contents = map_file(&draft.root().join(path))?;
    if is_binary(&contents) || memmem::find(&contents, seeds).is_none() {
        return Ok(());
    }
    let text = placeholder::replace(&contents, seeds, &hosts);
    drop(contents);
    draft.edit(path, |place| write_file(place, text))
}

fn is_binary(contents: &[u8]) -> bool {
    memchr::memchr(0, contents).is_some()
}

/// At run time the output and its dependencies share a prefix, so one placeholder stands for both.
fn record_placeholder(draft: &mut Draft, path: &RelPath, paths: &Paths) -> Result<()> {
    let contents = map_file(&draft.root().join(path))?;
    let in_deps: Vec<_> = memmem::find_iter(&contents, &paths.deps).collect();
    if in_deps.is_empty() && memmem::find(&contents, paths.prefix.as_bytes()).is_none() {
        return Ok(());
    }
    let mode = if is_binary(&contents) { Mode::Binary } else { Mode::Text };
    drop(contents);
    draft.edit(path, |place| {
        let mut file = fs_err::OpenOptions::new().write(true).open(place)?;
        for offset in in_deps {
            file.seek(SeekFrom::Start(offset as u64))?;
            file.write_all(paths.prefix.as_bytes())?;
        }
        Ok(())
    })?;
    draft.mark(path, Placeholder { prefix: paths.prefix.clone(), mode });
    Ok(())
}

/// Old `ar` stamps each member with the time and the user.
fn clear_archive_stamps(place: &Path) -> Result<()> {
    let mut file = fs_err::OpenOptions::new().read(true).write(true).open(place)?;
    let mut magic = [0; 8];
    let mut header = [0; 60];
    if file.read_exact(&mut magic).is_err() || magic != *b"!<arch>\n" {
        return Ok(());
    }
    // The header is a name of 16 bytes, a time of 12, a user and a group of 6, a mode of 8, a size of 10.
    while file.read_exact(&mut header).is_ok() {
        let Ok(size) = String::from_utf8_lossy(&header[48..58]).trim().parse::<i64>() else {
            break;
        };
        if header[16] != b' ' {
            header[16..40].copy_from_slice(b"0           0     0     ");
        }
        file.seek_relative(-60)?;
        file.write_all(&header)?;
        file.seek_relative(size.max(0) + size.rem_euclid(2))?;
    }
    Ok(())
}
