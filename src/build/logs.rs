//! Each build's log, and what a failed one has to say.

use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result, anyhow};

use super::paths::Paths;
use crate::error::Hint;
use crate::names::digest::Blake3;
use crate::names::object_name::ObjectName;
use crate::os::disk::{if_present, persist, remove_tree, temporary_beside};
use crate::store::Store;

/// What compilers, linkers, shells, CMake and Python say first. `make` only repeats that it failed.
const ERRORS: [&str; 9] = [
    "error: ",
    "Error: ",
    "CMake Error",
    "undefined reference to",
    "cannot find -l",
    "ld: cannot ",
    "command not found",
    "FAILED at",
    "ERROR: ",
];
const HARMLESS: [&str; 4] = ["(ignored)", "checking ", "warning: ", "strerror: "];
const OUT_OF_MEMORY: [&str; 4] = [
    "Killed signal terminated program",
    "internal compiler error: Killed",
    "virtual memory exhausted",
    "cc1plus: out of memory",
];
const KILLED: i32 = 128 + 9;
const KEPT: &str = "failed";
const MAX_LINE_LENGTH: usize = 300;

pub struct Log {
    file: fs_err::File,
}

pub(super) struct Failure {
    pub status: i32,
    /// Whether the kernel killed something for want of memory meanwhile.
    pub kernel_killed: bool,
    pub jobs: usize,
}

fn folder(store: &Store) -> PathBuf {
    store.home().join("logs")
}

/// The newest log of a package, given as `flex` or `flex-2.6.4`, or the newest of all.
pub fn find(store: &Store, package: Option<&str>) -> Result<PathBuf> {
    let mut logs = Vec::new();
    for entry in if_present(fs_err::read_dir(folder(store)))?.into_iter().flatten() {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        let is_of = |label: &str| match package {
            None => true,
            Some(package) => {
                label == package || label.rsplit_once('-').is_some_and(|(name, _)| name == package)
            }
        };
        if name.strip_suffix(".log").is_some_and(is_of) {
            logs.push((entry.metadata()?.modified()?, entry.path()));
        }
    }
    let absent = || {
        package
            .map_or("nothing has been built".into(), |name| format!("there is no log of `{name}`"))
    };
    logs.into_iter().max().map(|(_, path)| path).with_context(absent)
}

/// The folders that `--keep-failed` left.
pub fn kept_folders(store: &Store) -> Result<Vec<PathBuf>> {
    let entries = if_present(fs_err::read_dir(folder(store)))?.into_iter().flatten().flatten();
    let paths = entries.map(|entry| entry.path());
    Ok(paths.filter(|path| path.extension().is_some_and(|extension| extension == KEPT)).collect())
}

impl Log {
    /// Replaces the last log of the same name and version.
    pub(super) fn create(store: &Store, label: &str) -> Result<Self> {
        fs_err::create_dir_all(folder(store))?;
        let path =
            folder(store).join(format!("{}.log", ObjectName::new(Blake3::of(""), label).label()));
        if_present(fs_err::remove_file(&path))?;
        Ok(Self {
            file: fs_err::OpenOptions::new().read(true).append(true).create(true).open(path)?,
        })
    }

    pub(super) fn file(&self) -> &fs_err::File {
        &self.file
    }

    /// Moves a failed build's folder beside its log.
    pub(super) fn keep(&self, scratch: &Path) -> Result<PathBuf> {
        let kept = self.file.path().with_extension(KEPT);
        remove_tree(&kept)?;
        fs_err::rename(scratch, &kept)?;
        Ok(kept)
    }

    pub(super) fn length(&self) -> Result<u64> {
        Ok(self.file.metadata()?.len())
    }

    /// Why the commands that wrote from `start` on failed.
    pub(super) fn explain(&self, start: u64, failure: &Failure, paths: &Paths) -> Error {
        let &Failure { status, kernel_killed, jobs } = failure;
        let mut reader = BufReader::new(&self.file);
        let _ = reader.seek(SeekFrom::Start(start));
        let lines = reader
            .split(b'\n')
            .map_while(Result::ok)
            .map(|line| paths.abbreviate(&String::from_utf8_lossy(&line)));
        let reading = Reading::of(lines);
        let error = if reading.out_of_memory
            || kernel_killed && (status == KILLED || reading.killed)
        {
            anyhow!("it ran out of memory with {}", crate::report::count(jobs, "job")).hint(
                match jobs {
                    1 => "build where there is more memory, or ask the scheduler for more".into(),
                    _ => format!(
                        "try `--jobs {}`, or set `gigabytes-per-job` in its `build`",
                        jobs / 2
                    ),
                },
            )
        } else {
            anyhow!("it ended with status {status}\n{}", reading.excerpt().join("\n"))
        };
        match self.reclaim_path() {
            Ok(()) => error.hint(format!("the whole log is {}", self.file.path().display())),
            Err(_) => error,
        }
    }

    /// Another build of the same name and version may have started meanwhile, and taken it.
    fn reclaim_path(&self) -> Result<()> {
        let path = self.file.path();
        if if_present(fs_err::metadata(path))?.map(|metadata| metadata.ino())
            == Some(self.file.metadata()?.ino())
        {
            return Ok(());
        }
        let mut copy = temporary_beside(path)?;
        (&self.file).rewind()?;
        std::io::copy(&mut &self.file, &mut copy)?;
        persist(copy, path)
    }
}

#[derive(Default)]
struct Reading {
    /// The first error, and what follows it.
    first: Vec<String>,
    last: std::collections::VecDeque<String>,
    out_of_memory: bool,
    killed: bool,
}

impl Reading {
    fn of(lines: impl Iterator<Item = String>) -> Self {
        let mut reading = Self::default();
        for line in lines.filter(|line| !line.trim().is_empty()) {
            let has = |signs: &[&str]| signs.iter().any(|sign| line.contains(sign));
            reading.out_of_memory |= has(&OUT_OF_MEMORY);
            reading.killed |= has(&["Killed", "signal 9", "Error 137"]);
            let is_first = reading.first.is_empty() && has(&ERRORS) && !has(&HARMLESS);
            if is_first || (1..4).contains(&reading.first.len()) {
                reading.first.push(line);
            } else {
                reading.last.push_back(line);
            }
            if is_first {
                reading.last.clear();
            } else if reading.last.len() > if reading.first.is_empty() { 8 } else { 3 } {
                reading.last.pop_front();
            }
        }
        reading
    }

    fn excerpt(&self) -> Vec<String> {
        let gap = (!self.first.is_empty() && self.last.len() == 3).then(|| "...".to_string());
        let shorten = |line: &String| {
            line.chars().filter(|c| !c.is_control()).take(MAX_LINE_LENGTH).collect()
        };
        self.first.iter().chain(&gap).chain(&self.last).map(shorten).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_failed_build_takes_its_logs_name_back() {
        let home = tempfile::tempdir().unwrap();
        let store = Store::open(home.path()).unwrap();
        let failed = Log::create(&store, "a-1").unwrap();
        writeln!(Log::create(&store, "a-1").unwrap().file(), "later").unwrap();
        writeln!(failed.file(), "failed").unwrap();
        failed.reclaim_path().unwrap();
        assert_eq!(fs_err::read_to_string(find(&store, Some("a")).unwrap()).unwrap(), "failed\n");
    }

    #[test]
    fn the_linkers_own_complaint_comes_before_gccs() {
        let log = "x86_64-ld: cannot find /lib64/libc.so.6\ncollect2: error: ld returned 1";
        assert!(Reading::of(log.lines().map(String::from)).first[0].ends_with("libc.so.6"));
    }

    #[test]
    fn the_first_real_error_leads() {
        let log = "checking for error: no\nb.c:1: warning: error: x\na.c:3:1: error: no `x`\n1\n2\n3\n4\n5\n6\nmake: Error 1";
        let excerpt = Reading::of(log.lines().map(String::from)).excerpt();
        assert_eq!(
            excerpt,
            ["a.c:3:1: error: no `x`", "1", "2", "3", "...", "5", "6", "make: Error 1"]
        );
    }
}
