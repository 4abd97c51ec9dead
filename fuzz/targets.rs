//! What must hold for any input, besides that nothing panics, hangs or fills the memory.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::sync::LazyLock;

use bzip2::read::{BzEncoder, MultiBzDecoder};
use mlpkg::fetch::Settings;
use mlpkg::formats::archive::{self, Entry};
use mlpkg::formats::digest::Blake3;
use mlpkg::formats::elf::{self, Elf};
use mlpkg::formats::fatbin::Kernels;
use mlpkg::formats::manifest::Manifest;
use mlpkg::formats::object_name::ObjectName;
use mlpkg::formats::pack;
use mlpkg::formats::signing::{PublicKey, SecretKey};
use mlpkg::import::Import;
use mlpkg::profile::Editor;
use mlpkg::store::Store;
use tempfile::NamedTempFile;

pub type Target = fn(&[u8]);

/// Each has its seeds in the folder of its name.
pub const TARGETS: &[(&str, Target)] = &[
    ("archive", any_archive),
    ("bzip2", bzip2_stream),
    ("elf", elf_edit),
    ("fatbin", fat_binary),
    ("pack", object_pack),
    ("record", cache_record),
    ("requirements", requirements),
    ("zip", streamed_zip),
];

/// Keeps the runs short.
const MAX_OUTPUT: u64 = 1 << 20;

fn file_of(bytes: &[u8]) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    fs_err::write(file.path(), bytes).unwrap();
    file
}

fn start_of(input: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    input.take(MAX_OUTPUT).read_to_end(&mut bytes).map(|_| bytes)
}

/// No name leaves the archive.
fn any_archive(bytes: &[u8]) {
    let visit: &mut archive::Visit = &mut |path, entry| {
        assert!(path.split('/').all(|part| !matches!(part, "" | "." | "..")), "{path}");
        if let Entry::File { data, .. } = entry {
            anyhow::ensure!((start_of(data)?.len() as u64) < MAX_OUTPUT, "that is enough");
        }
        Ok(())
    };
    let _ = archive::read_source(file_of(bytes).path(), visit);
    let _ = archive::read_conda_package("a.conda", &mut &*bytes, visit);
}

/// Whatever can be read as a stream gives the same files when it is read by its directory.
fn streamed_zip(bytes: &[u8]) {
    let describe = |entry: Entry| match entry {
        Entry::File { executable, data, .. } => Ok(Some((executable, start_of(data)?))),
        Entry::Folder => Ok(None),
        _ => anyhow::bail!("no stream has links"),
    };
    let (mut streamed, mut listed) = (BTreeMap::new(), BTreeMap::new());
    let outcome = archive::stream_zip(bytes, bytes.len() as u64, &mut |path, entry| {
        streamed.extend(describe(entry)?.map(|file| (path, file)));
        Ok(())
    });
    let Ok(Some(executables)) = outcome else { return };
    streamed.iter_mut().for_each(|(path, file)| file.0 = executables.contains(path));
    let outcome = archive::read_zip(io::Cursor::new(bytes), &mut |path, entry| {
        listed.extend(describe(entry)?.map(|file| (path, file)));
        Ok(())
    });
    outcome.unwrap();
    assert!(streamed == listed);
}

/// We decode whatever the reference decoder does, and to the same bytes. Checksums make most
/// changed streams invalid, so other input is compressed first, as a stream for each line.
fn bzip2_stream(bytes: &[u8]) {
    let decode = |stream: &[u8]| start_of(archive::decompress(stream)?);
    if !matches!(bytes, [b'B', b'Z', b'h', b'1'..=b'9', ..] | []) {
        let encode = |line| start_of(BzEncoder::new(line, bzip2::Compression::fast())).unwrap();
        let lines: Vec<_> = bytes.splitn(4, |&byte| byte == b'\n').collect();
        let streams: Vec<_> = lines.iter().copied().flat_map(encode).collect();
        return assert!(decode(&streams).unwrap() == lines.concat());
    }
    let (ours, mut reference) = (decode(bytes), Vec::new());
    let verdict = MultiBzDecoder::new(bytes).take(MAX_OUTPUT).read_to_end(&mut reference);
    match (ours, verdict) {
        // The reference has not yet checked the block that it is in.
        (_, Ok(size)) if size as u64 == MAX_OUTPUT => {}
        // The reference overlooks a table with too many codes, which no encoder writes.
        (Err(ours), Ok(_)) if ours.to_string().ends_with("invalid tables") => {}
        (ours, Ok(_)) => assert!(ours.unwrap() == reference),
        // We pass over what follows the last stream, and over damage that does no harm.
        (Ok(ours), Err(_)) => assert!(ours.starts_with(&reference)),
        (Err(_), Err(_)) => {}
    }
}

/// An edit fails, or changes what it was asked to and nothing else that the loader reads.
fn elf_edit(bytes: &[u8]) {
    let Some(before) = Elf::read(file_of(bytes).path()).unwrap() else { return };
    let _ = elf::stub(file_of(bytes).path(), "real.so");
    let file = file_of(bytes);
    for rpath in ["a", "$ORIGIN/../../a/path/longer/than/any/that/was/there", ""] {
        let rpath: Vec<_> = rpath.split_terminator(':').map(String::from).collect();
        if elf::set_search_path(file.path(), &rpath).is_err() {
            break;
        }
        let expected = Elf { rpath, runpath: Vec::new(), ..before.clone() };
        assert_eq!(Elf::read(file.path()).unwrap(), Some(expected));
    }
    let file = file_of(bytes);
    if elf::clear_executable_stack(file.path()).is_ok() {
        assert_eq!(
            Elf::read(file.path()).unwrap(),
            Some(Elf { executable_stack: false, ..before })
        );
    }
}

/// Fat binaries in a row say what each says alone.
fn fat_binary(bytes: &[u8]) {
    let _ = Kernels::of_library(bytes);
    let Ok(kernels) = Kernels::parse(bytes) else { return };
    kernels.support("sm_80".parse().unwrap());
    serde_json::to_string(&kernels).unwrap();
    assert_eq!(Kernels::parse(&[bytes, &[0; 3], bytes].concat()).unwrap(), kernels);
}

/// A pack is refused and leaves nothing, or gives an object that packs to the same contents. Names
/// are hashes, so the input is also taken as a pack's contents, under the name that suits them.
fn object_pack(bytes: &[u8]) {
    if let Ok((_, data)) = pack::read(&ObjectName::new(Blake3::of(""), "a"), bytes) {
        let _ = start_of(data);
    }
    let Some(end) = memchr::memmem::find(bytes, b"\n\n") else { return };
    let object = ObjectName::new(Blake3::of(&bytes[..=end]), "a");
    let frame =
        |data: &[u8]| [b"P*M\x18\x04\0\0\0", &(data.len() as u32).to_le_bytes()[..], data].concat();
    let packed = [frame(&zstd::bulk::compress(bytes, 1).unwrap()), frame(&[])].concat();
    if pack::read(&object, &*packed).is_err() {
        return;
    }
    let home = tempfile::tempdir().unwrap();
    let store = Store::open(home.path()).unwrap();
    let is_taken = store.take_pack(&object, &mut &*packed).is_ok();
    assert_eq!(store.objects().unwrap(), Vec::from_iter(is_taken.then(|| object.clone())));
    if is_taken {
        let mut again = Vec::new();
        store.write_pack(&object, &mut again).unwrap();
        assert!(zstd::decode_all(&*again).unwrap() == bytes);
    }
    drop(store);
    mlpkg::disk::remove_tree(home.path()).unwrap();
}

/// No change makes a signed record vouch for another object.
fn cache_record(bytes: &[u8]) {
    static KEY: LazyLock<PublicKey> = LazyLock::new(|| {
        format!("ed25519-secret:{}", "0".repeat(64)).parse::<SecretKey>().unwrap().public()
    });
    if let Ok(object) = KEY.verify(Blake3::of(""), bytes) {
        assert_eq!(object.to_string(), format!("{}-a-1", "a".repeat(32)));
    }
    if let Ok(key) = String::from_utf8_lossy(bytes).parse::<PublicKey>() {
        assert_eq!(key.to_string().parse::<PublicKey>().unwrap(), key);
    }
}

/// What can be imported gives a valid manifest.
fn requirements(bytes: &[u8]) {
    // An include must not wait on the fuzzer's own terminal or pipes.
    if ["dev/", "proc/"].iter().any(|it| memchr::memmem::find(bytes, it.as_bytes()).is_some()) {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("r.txt");
    fs_err::write(&path, bytes).unwrap();
    fs_err::write(folder.path().join("more.txt"), "a>=1\n").unwrap();
    let mirrors = ["MLPKG_CONDA_MIRROR", "MLPKG_PYPI_INDEX"];
    let settings =
        Settings::from_vars(|name| mirrors.contains(&name).then(|| "/m".into())).unwrap();
    let mut editor = Editor::blank("a").unwrap();
    let import = Import::read(&path, &settings);
    if import.and_then(|it| it.write(&mut editor, None, Some(folder.path()))).is_ok() {
        Manifest::parse(&editor.text()).unwrap();
    }
}
