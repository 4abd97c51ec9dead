//! Laws that hold for any input, tried on the same random inputs in every run.
//! `PROPTEST_RNG_SEED` picks others.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::{Read, Seek, SeekFrom, Write};
use std::os::unix::ffi::OsStrExt;
use std::process::Command;

use mlpkg::formats::listing::{Header, Kind};
use mlpkg::formats::placeholder::{Mode, Placeholder};
use mlpkg::formats::relpath::RelPath;
use mlpkg::formats::zip_writer::{self, Member};
use mlpkg::formats::{folder, shell};
use mlpkg::shell::Shell;
use mlpkg::store::Store;
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::support::World;

fn for_all<S: Strategy>(cases: u32, inputs: S, check: impl Fn(S::Value)) {
    let mut config = Config { cases, failure_persistence: None, ..Config::default() };
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(1);
    }
    let outcome = TestRunner::new(config).run(&inputs, |input| {
        check(input);
        Ok(())
    });
    outcome.unwrap();
}

#[derive(Clone, Debug, PartialEq)]
enum Node {
    File(String, bool),
    Symlink(String),
}

type Tree = BTreeMap<String, Node>;

/// From few names and contents, with what could be taken for the syntax of a listing.
fn tree_entry() -> impl Strategy<Value = (String, Node)> {
    let node = prop_oneof![
        ("[ab\n]{0,2}", any::<bool>()).prop_map(|(text, executable)| Node::File(text, executable)),
        "[ab\"]{1,2}".prop_map(Node::Symlink),
    ];
    ("(d[ -]?/){0,2}f[a\"\n\\\\é]{0,2}", node)
}

#[test]
fn a_trees_hash_follows_its_contents_and_not_their_order() {
    // In memory, because each commit syncs its file system.
    let home = tempfile::tempdir_in("/dev/shm").unwrap();
    let store = Store::open(home.path()).unwrap();
    let hashes = |entries: &[(String, Node)]| {
        let mut draft = store.draft().unwrap();
        for (path, node) in entries {
            let path = RelPath::new(path).unwrap();
            match node {
                Node::File(text, executable) => draft.add_file(path, *executable, text.as_bytes()),
                Node::Symlink(target) => draft.add_symlink(path, target.clone()),
            }
            .unwrap();
        }
        let of_folder = folder::hash_sources(draft.root()).unwrap();
        (draft.commit(Header::new(Kind::Package), "a").unwrap(), of_folder)
    };
    let inputs = (vec(tree_entry(), 1..8), any::<Index>(), tree_entry(), 0..3);
    for_all(200, inputs, |(entries, at, (path, node), change)| {
        let tree: Tree = entries.iter().cloned().collect();
        let mut other: Vec<_> = tree.clone().into_iter().rev().collect();
        let before = hashes(&entries);
        assert_eq!(hashes(&other), before);

        match (change, at.get_mut(&mut other)) {
            (0, (_, Node::File(_, executable))) => *executable ^= true,
            (1, (old, _)) => *old = path,
            (_, (_, old)) => *old = node,
        }
        let (after, is_same) = (hashes(&other), tree == other.into_iter().collect());
        assert_eq!((after.0 == before.0, after.1 == before.1), (is_same, is_same));
    });
    mlpkg::disk::remove_tree(home.path()).unwrap();
}

const STAND_IN: &str = "/stand/stand-in";

fn fill(mode: Mode, contents: &[u8], prefix: &str) -> Vec<u8> {
    let mut out = Vec::new();
    Placeholder { prefix: STAND_IN.into(), mode }.fill(contents, prefix, &mut out).unwrap();
    out
}

/// What lies between stand-ins: any bytes but NUL, and near misses.
fn pieces() -> impl Strategy<Value = Vec<Vec<u8>>> {
    let near_miss = (0..STAND_IN.len()).prop_map(|length| STAND_IN[..length].into());
    vec(prop_oneof![vec(1..=255u8, 0..6), near_miss], 1..5)
}

#[test]
fn text_gets_the_prefix_at_every_stand_in_and_nowhere_else() {
    for_all(1000, (pieces(), "(/[a é]{1,20}|/stand/stand-in){1,3}"), |(pieces, prefix)| {
        let with = |prefix: &str| [b"text".into(), pieces.join(prefix.as_bytes())].concat();
        assert_eq!(fill(Mode::Text, &with(STAND_IN), &prefix), with(&prefix));
    });
}

#[test]
fn c_strings_get_the_prefix_and_keep_their_offsets() {
    for_all(1000, (vec(pieces(), 1..4), "/[a-z/]{0,14}"), |(strings, prefix)| {
        let with = |prefix: &str| {
            let padded = strings.iter().map(|pieces| {
                let mut string = pieces.join(prefix.as_bytes());
                string.resize(pieces.join(STAND_IN.as_bytes()).len(), 0);
                string
            });
            padded.collect::<Vec<_>>().join(&0)
        };
        assert_eq!(fill(Mode::Binary, &with(STAND_IN), &prefix), with(&prefix));
    });
}

#[test]
fn a_script_finds_its_interpreter_at_any_prefix() {
    for_all(40, "[a-z]{1,120}[ '\"$é;#]{0,3}", |name| {
        let root = tempfile::tempdir().unwrap();
        let prefix = root.path().join(name);
        fs_err::create_dir(&prefix).unwrap();
        fs_err::os::unix::fs::symlink("/bin/echo", prefix.join("python")).unwrap();
        let script = format!("#!{STAND_IN}/python -u\nbody\n");
        let filled = fill(Mode::Text, script.as_bytes(), prefix.to_str().unwrap());
        assert!(filled.iter().position(|&byte| byte == b'\n').unwrap() <= 127);
        // Copied by a child, since a file that this process wrote may be too busy to run.
        fs_err::write(root.path().join("text"), filled).unwrap();
        let mut sh = Command::new("sh");
        sh.args(["-c", "install text Script && ./Script 'a  b'"]).current_dir(&root);
        assert_eq!(sh.output().unwrap().stdout, b"-u ./Script a  b\n");
    });
}

/// Each of `words` must be one argument of exactly those bytes.
fn assert_read_back(program: &str, words: &[Vec<u8>], quote: impl Fn(&[u8]) -> String) {
    let quoted: Vec<_> = words.iter().map(|word| quote(word)).collect();
    let script = format!("env printf '%s\\0' {}", quoted.join(" "));
    let home = tempfile::tempdir().unwrap();
    for locale in ["C", "C.UTF-8"] {
        let mut shell = Command::new(program);
        shell.env_clear().env("PATH", "/usr/bin:/bin").env("HOME", home.path());
        let output = shell.env("LC_ALL", locale).args(["-c", &script]).current_dir(&home).output();
        assert_eq!(output.unwrap().stdout, [words.join(&0), vec![0]].concat(), "{program}");
    }
}

/// The suite needs only sh and bash. CI has the others too.
fn installed(program: &str) -> bool {
    let found = ["/usr/bin", "/bin"]
        .iter()
        .any(|folder| fs_err::metadata(format!("{folder}/{program}")).is_ok());
    if !found {
        assert!(!["sh", "bash"].contains(&program), "the tests need {program}");
        // The test harness would swallow `eprintln!`.
        let _ = writeln!(std::io::stderr(), "note: quoting was not tried in the absent {program}");
    }
    found
}

#[test]
fn sh_reads_back_any_quoted_text() {
    let word = prop_oneof!["[ -~\t\n]{0,6}", "['\\\\\"$`!~=]{0,4}", "[^\0]{0,4}"];
    for program in ["sh", "bash", "zsh"].into_iter().filter(|program| installed(program)) {
        for_all(5, vec(word.clone().prop_map(String::into_bytes), 200..400), |words| {
            assert_read_back(program, &words, |word| shell::quote(str::from_utf8(word).unwrap()));
        });
    }
}

#[test]
fn each_hooks_shell_reads_back_any_quoted_bytes() {
    let word = prop_oneof![vec(1..=255u8, 0..8), "[ -~]{0,4}".prop_map(String::into_bytes)];
    let shells = [("bash", Shell::Bash), ("zsh", Shell::Zsh), ("fish", Shell::Fish)];
    for (program, shell) in shells.into_iter().filter(|shell| installed(shell.0)) {
        for_all(5, vec(word.clone(), 200..400), |words| {
            assert_read_back(program, &words, |word| shell.quote(OsStr::from_bytes(word)));
        });
    }
}

#[test]
fn zip_headers_are_read_back_on_both_sides_of_every_limit() {
    let edge = select(&[2, 0xf000_0000, 0xffff_ffff - 40, 0xffff_ffff, 5 << 30][..]);
    let size = (edge, 0..5u64).prop_map(|(edge, step): (u64, _)| edge + step - 2);
    let file = (size, 0..0o777u32, 315_532_800..=0x7fff_ffffu32, any::<u32>());
    for_all(200, btree_map("[a-z ]{1,9}(/[!-.]{1,9})?", file, 0..5), |files| {
        let mut sparse = tempfile::tempfile().unwrap();
        let (mut members, mut starts, mut end) = (Vec::new(), Vec::new(), 0);
        for (name, (size, mode, modified, crc)) in files {
            let (mode, compressed_size) = (0o100_000 | mode, size + size / 5000);
            let member = Member { name, mode, modified, crc, size, compressed_size, offset: end };
            sparse.write_all(&member.local_header().unwrap()).unwrap();
            starts.push(sparse.stream_position().unwrap());
            end = sparse.seek(SeekFrom::Current(compressed_size as i64)).unwrap();
            members.push(member);
        }
        sparse.write_all(&zip_writer::directory(&members, end).unwrap()).unwrap();

        let mut archive = zip::ZipArchive::new(&sparse).unwrap();
        assert_eq!(archive.len(), members.len());
        for (index, it) in members.iter().enumerate() {
            let read = archive.by_index_raw(index).unwrap();
            assert_eq!((read.name_raw(), read.unix_mode()), (it.name.as_bytes(), Some(it.mode)));
            assert_eq!((read.size(), read.compressed_size()), (it.size, it.compressed_size));
            assert_eq!((read.crc32(), read.data_start()), (it.crc, Some(starts[index])));
        }
    });
}

#[test]
fn an_exported_zip_gives_any_files_back_to_both_kinds_of_reader() {
    // Deflate works in chunks of 1 MiB.
    let size = prop_oneof![8 => 0..300usize, 1 => (1usize << 20) - 1..(1 << 20) + 2];
    let contents = (vec(any::<u8>(), 1..200), size)
        .prop_map(|(bytes, size)| bytes.repeat(size / bytes.len() + 1)[..size].to_vec());
    let files = btree_map("share/(d[ a]?/){0,2}f[ -.0-9]{0,4}", contents, 20..30);
    for_all(3, files.no_shrink(), |files| {
        let world = World::new();
        let package = world.conda("a", "1");
        files.iter().fold(package, |package, (path, bytes)| package.file(path, bytes)).publish();
        world.install("packages.a = '*'").succeeds();
        world.mlpkg(["export", "--zip", "a.zip"]).succeeds();
        world.command("unzip").args(["-qd", "out", "a.zip"]).succeeds();

        let mut zip = fs_err::File::open(world.project().join("a.zip")).unwrap();
        let mut streamed = BTreeMap::<_, Vec<u8>>::new();
        while let Some(mut member) = zip::read::read_zipfile_from_stream(&mut zip).unwrap() {
            let bytes = streamed.entry(member.name_raw().to_vec()).or_default();
            member.read_to_end(bytes).unwrap();
        }
        for (path, bytes) in files {
            assert!(streamed[path.as_bytes()] == bytes, "{path}");
            assert!(
                fs_err::read(world.project().join("out").join(&path)).unwrap() == bytes,
                "{path}"
            );
        }
    });
}
