use std::io::{Cursor, Write};

use ::tar::{EntryType, Header};
use ::zip::write::SimpleFileOptions;
use ::zip::{CompressionMethod, ZipWriter};

use super::*;
use crate::damage::for_each_damaged;

const FIXTURES: [&str; 10] = [
    "appended.run",
    "bzdio.rpm",
    "gzdio.rpm",
    "pax.tar.gz",
    "tree.zip",
    "v7.tar.xz",
    "xz.deb",
    "xzdio.rpm",
    "zstd.deb",
    "zstdio.rpm",
];

fn fixture(name: &str) -> Vec<u8> {
    fs_err::read(Path::new("tests/fixtures/archives").join(name)).unwrap()
}

/// Returns one sorted line for each entry. A hard link is shown as the file that it names.
fn list(read: impl FnOnce(&mut Visit) -> Result<()>) -> Result<Vec<String>> {
    let mut entries = std::collections::BTreeMap::new();
    read(&mut |path, entry| {
        let description = match entry {
            ArchiveEntry::File { executable, modified, data } => {
                let text = std::io::read_to_string(data)?;
                let mark = if executable { "*" } else { "" };
                format!("{mark} {:?} {}", text.trim(), modified.unwrap_or_default())
            }
            ArchiveEntry::Folder => "/".into(),
            ArchiveEntry::Symlink { target } => format!(" -> {target}"),
            ArchiveEntry::HardLink { original } => {
                entries.get(&original).cloned().context("no original")?
            }
        };
        entries.insert(path, description);
        Ok(())
    })?;
    Ok(entries.iter().map(|(path, description)| format!("{path}{description}")).collect())
}

fn list_source(bytes: &[u8]) -> Result<Vec<String>> {
    list(|visit| {
        anyhow::ensure!(read_any(Cursor::new(bytes), &mut Gate::new(visit))?, "not an archive");
        Ok(())
    })
}

fn list_conda(name: &str, mut bytes: &[u8]) -> Result<Vec<String>> {
    list(|visit| read_conda_package(name, &mut bytes, visit))
}

fn refusal(bytes: &[u8]) -> String {
    format!("{:#}", list_source(bytes).unwrap_err())
}

/// The header is written by hand, since the tar crate refuses bad names.
fn tar_header(name: &[u8], kind: EntryType, size: u64) -> Vec<u8> {
    let mut header = Header::new_gnu();
    header.as_old_mut().name[..name.len()].copy_from_slice(name);
    header.set_entry_type(kind);
    header.set_mode(0o644);
    header.set_size(size);
    header.set_cksum();
    header.as_bytes().to_vec()
}

fn tar_of(name: &str, text: &str) -> Vec<u8> {
    let mut header = Header::new_gnu();
    header.set_mode(0o644);
    header.set_size(text.len() as u64);
    let mut builder = ::tar::Builder::new(Vec::new());
    builder.append_data(&mut header, name, text.as_bytes()).unwrap();
    builder.into_inner().unwrap()
}

/// Compresses into two frames, each of which asks for a window above zstd's default limit.
fn zstd_of(bytes: &[u8]) -> Vec<u8> {
    let frame = |half: &[u8]| {
        let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
        encoder.window_log(28).unwrap();
        encoder.write_all(half).unwrap();
        // Once it has written a header, the encoder cannot shrink the window to fit.
        encoder.flush().unwrap();
        let frame = encoder.finish().unwrap();
        assert_eq!(frame[5] >> 3, 28 - 10);
        frame
    };
    bytes.chunks(bytes.len().div_ceil(2)).flat_map(frame).collect()
}

fn bzip2_of(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = ::bzip2::write::BzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn gzip_of(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// The same package in each form that a zip writer may give it.
fn conda_packages() -> Vec<Vec<u8>> {
    fn fill<W: Write + Seek>(mut zip: ZipWriter<W>, options: SimpleFileOptions, first: usize) -> W {
        let mut members = [
            ("metadata.json", b"PK\x07\x08 is not always a descriptor".to_vec()),
            ("info-a-1-0.tar.zst", zstd_of(&tar_of("info/index.json", "{}"))),
            ("empty", vec![]),
            ("pkg-a-1-0.tar.zst", zstd_of(&tar_of("lib/a", "a"))),
        ];
        members.rotate_left(first);
        for (name, bytes) in members {
            zip.start_file(name, options).unwrap();
            zip.write_all(&bytes).unwrap();
        }
        zip.finish().unwrap()
    }
    let mut packages = Vec::new();
    for method in [CompressionMethod::Stored, CompressionMethod::Deflated] {
        for (zip64, first) in [(false, 0), (false, 3), (true, 0), (true, 3)] {
            let options = SimpleFileOptions::DEFAULT.compression_method(method).large_file(zip64);
            packages.push(fill(ZipWriter::new(Cursor::new(vec![])), options, first).into_inner());
            packages.push(fill(ZipWriter::new_stream(vec![]), options, first).into_inner());
        }
    }
    packages
}

#[test]
fn every_tool_packs_the_same_tree() {
    for name in FIXTURES {
        let mut expected = vec![
            "opt/",
            r#"opt/data "data" 1600000000"#,
            r#"opt/data-again "data" 1600000000"#,
            r#"opt/empty "" 1600000000"#,
            r#"opt/empty-again "" 1600000000"#,
            "opt/link -> data",
            r#"opt/tool* "run" 1600000000"#,
        ];
        if name == "appended.run" {
            // It has a second tar, and makeself leaves out folders that hold files.
            expected[0] = r#"more "more" 1600000000"#;
        }
        assert_eq!(list_source(&fixture(name)).context(name).unwrap(), expected, "{name}");
    }
}

#[test]
fn older_makeself_scripts_are_understood() {
    let payload = gzip_of(&tar_of("a", "a"));
    let size = payload.len();
    let offset = "offset=`head -n 4 \"$0\" | wc -c | tr -d \" \"`";
    for script in [
        format!("#!/bin/sh\n# Makeself 2.1.4\nfilesizes=\"{size}\"\n\t{offset}\n"),
        "#! /bin/sh\nskip=4\n# Makeself 1.6.0\n".into(),
    ] {
        assert_eq!(list_source(&[script.as_bytes(), &payload].concat()).unwrap(), [r#"a "a" 0"#]);
    }
}

#[test]
fn other_files_are_not_archives() {
    let script = b"#!/bin/sh\nmakeself . out.run\n";
    for bytes in [&b""[..], script, b"!<arch>\na.o/", &[0; 2048], &gzip_of(&[b'a'; 2048])] {
        assert_eq!(refusal(bytes), "not an archive");
    }
}

#[test]
fn compression_is_recognised_and_checked() {
    let tar = tar_of("a", "a");
    let list_tar = |mut bytes: &[u8]| list(|visit| read_tar(&mut bytes, visit));
    let padded_members = [gzip_of(&tar[..100]), gzip_of(&tar[100..]), vec![0; 9]].concat();
    for bytes in [&tar, &padded_members, &bzip2_of(&tar), &zstd_of(&tar)] {
        assert_eq!(list_tar(bytes).unwrap(), [r#"a "a" 0"#]);
    }
    for bytes in [gzip_of(&tar), bzip2_of(&tar), zstd_of(&tar), fixture("v7.tar.xz")] {
        assert!(list_tar(&bytes[..bytes.len() - 2]).is_err());
    }
}

#[test]
fn conda_packages_are_read_in_every_form() {
    for package in conda_packages() {
        let entries = list_conda("a-1-0.conda", &package).unwrap();
        assert_eq!(entries, [r#"info/index.json "{}" 0"#, r#"lib/a "a" 0"#]);
        assert!(list_conda("a-1-0.conda", &package[..package.len() / 2]).is_err());
    }
    let old = bzip2_of(&tar_of("lib/a", "a"));
    assert_eq!(list_conda("a-1-0.tar.bz2", &old).unwrap(), [r#"lib/a "a" 0"#]);

    let error = list_conda("a-1-0.conda", &fixture("tree.zip")).unwrap_err();
    assert_eq!(error.to_string(), "the package has no info-*.tar.zst");
}

#[test]
fn bad_entries_are_refused_by_name() {
    for (name, kind, size, reason) in [
        (&b"a/../../b"[..], EntryType::Regular, 0, "contains `..`"),
        (b"/etc/b", EntryType::Regular, 0, "is absolute"),
        (b"caf\xe9", EntryType::Regular, 0, "not UTF-8"),
        (b"pipe", EntryType::Fifo, 0, "not a file"),
        (b"disk", EntryType::Block, 0, "not a file"),
        (b"link", EntryType::Symlink, 0, "target is not valid"),
        (b"link", EntryType::Link, 0, "target is not valid"),
        (b"short", EntryType::Regular, 10, "cut short"),
        (b"bomb", EntryType::Regular, 1 << 40, "unpacks to over"),
    ] {
        let message = refusal(&tar_header(name, kind, size));
        assert!(message.contains(reason), "{message}");
        assert!(message.contains(&*String::from_utf8_lossy(name)), "{message}");
    }
}

#[test]
fn endless_names_and_entries_are_refused() {
    assert!(refusal(&tar_of(&"a/".repeat(200), "")).contains("levels deep"));
    assert!(refusal(&tar_of(&"a".repeat(5000), "")).contains("bytes long"));

    let header = tar_header(b"name", EntryType::GNULongName, 1 << 40);
    let mut endless = header.chain(std::io::repeat(b'a'));
    let error = list(|visit| read_tar(&mut endless, visit)).unwrap_err();
    assert_eq!(error.to_string(), "a tar header is too large");

    let visit: &mut Visit = &mut |_, _| Ok(());
    let mut gate = Gate::new(visit);
    let error = (0..3_000_000).find_map(|_| gate.admit(b".", gate::Unchecked::Folder).err());
    assert!(format!("{:#}", error.unwrap()).contains("entries"));
}

#[test]
fn folders_links_and_headers_count_towards_a_bomb() {
    let visit: &mut Visit = &mut |_, _| Ok(());
    let mut gate = Gate::new(visit);
    let deep = |number| format!("{number}{}", "/a".repeat(100));
    let error = (0..3000)
        .find_map(|number| gate.admit(deep(number).as_bytes(), gate::Unchecked::Folder).err());
    assert!(format!("{:#}", error.unwrap()).contains("decompression bomb"));

    let visit: &mut Visit = &mut |_, _| Ok(());
    let mut gate = Gate::new(visit);
    let size = 64 << 20;
    let data = &mut &vec![0; 64 << 20][..];
    gate.admit(b"a", gate::Unchecked::File { mode: 0, modified: None, size, data }).unwrap();
    let link = || gate::Unchecked::HardLink { original: b"a" };
    let error =
        (0..3000).find_map(|number| gate.admit(number.to_string().as_bytes(), link()).err());
    assert!(format!("{:#}", error.unwrap()).contains("128 GiB"));

    let padded = [tar_header(b".", EntryType::Directory, 1 << 19), vec![0; 1 << 19]].concat();
    let bomb = zstd::encode_all(&*padded, 1).unwrap().repeat(4000);
    assert!(refusal(&bomb).contains("decompression bomb"));
}

#[test]
fn damaged_archives_cause_no_panic() {
    let mut sources = FIXTURES.map(fixture).to_vec();
    sources.push(tar_of(&"long/".repeat(40), "a"));
    for source in sources {
        for_each_damaged(&source, |damaged| drop(list_source(damaged)));
    }
    for package in conda_packages() {
        for_each_damaged(&package, |damaged| drop(list_conda("a-1-0.conda", damaged)));
    }
}
