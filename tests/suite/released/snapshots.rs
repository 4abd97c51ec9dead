//! Compares texts with files of the repository, and rewrites those on request.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

const ADVICE: &str = "hint: if users should see this change, run the test with \
    MLPKG_REWRITE_SNAPSHOTS=1 and commit the files";

/// Asserts that `file`, which is relative to the repository, holds `text`.
#[track_caller]
pub fn assert_snapshot(file: &str, text: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(file);
    if wants_rewrite() {
        fs_err::write(&path, text).unwrap();
    }
    let saved = fs_err::read_to_string(path).unwrap();
    assert!(saved == text, "{file}: {}\n{ADVICE}", describe_change(Some(&saved), Some(text)));
}

/// Asserts that `folder` holds exactly `texts`, each in a file that is named after its key.
#[track_caller]
pub fn assert_snapshots(folder: &str, texts: &BTreeMap<String, String>) {
    let snapshots = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/suite/released/snapshots");
    let folder = snapshots.join(folder);
    let current: BTreeMap<_, _> = texts
        .iter()
        .map(|(name, text)| (format!("{}.txt", name.replace(' ', "_")), text.clone()))
        .collect();
    if wants_rewrite() {
        rewrite(&folder, &current);
    }

    let saved = read_files(&folder);
    let files: BTreeSet<_> = saved.keys().chain(current.keys()).collect();
    let changes: Vec<_> = files
        .into_iter()
        .filter(|file| saved.get(*file) != current.get(*file))
        .map(|file| {
            let [saved, current] =
                [&saved, &current].map(|texts| texts.get(file).map(String::as_str));
            format!("{file}: {}", describe_change(saved, current))
        })
        .collect();
    assert!(
        changes.is_empty(),
        "the snapshots in {} differ\n{}\n{ADVICE}",
        folder.display(),
        changes.join("\n")
    );
}

fn wants_rewrite() -> bool {
    std::env::var_os("MLPKG_REWRITE_SNAPSHOTS").is_some_and(|value| value == "1")
}

fn rewrite(folder: &Path, files: &BTreeMap<String, String>) {
    mlpkg::disk::remove_tree(folder).unwrap();
    fs_err::create_dir_all(folder).unwrap();
    for (file, text) in files {
        fs_err::write(folder.join(file), text).unwrap();
    }
}

fn read_files(folder: &Path) -> BTreeMap<String, String> {
    let mut files = BTreeMap::new();
    for entry in fs_err::read_dir(folder).unwrap() {
        let entry = entry.unwrap();
        let text = fs_err::read_to_string(entry.path()).unwrap();
        files.insert(entry.file_name().into_string().unwrap(), text);
    }
    files
}

fn describe_change(saved: Option<&str>, current: Option<&str>) -> String {
    let Some(saved) = saved else { return "there is no such snapshot yet".into() };
    let Some(current) = current else { return "its command is gone".into() };
    let lines = lines_only_in(saved, current, '-') + &lines_only_in(current, saved, '+');
    if lines.is_empty() { "its lines have moved".into() } else { lines }
}

fn lines_only_in(text: &str, other: &str, sign: char) -> String {
    let others: BTreeSet<_> = other.lines().collect();
    let own = text.lines().filter(|line| !others.contains(line));
    own.map(|line| format!("\n{sign} {line}")).collect()
}
