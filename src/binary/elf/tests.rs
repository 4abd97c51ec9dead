use std::path::{Path, PathBuf};
use std::process::Command;

use object::{LittleEndian as LE, elf};

use super::image::ElfImage;
use super::*;
use crate::damage::for_each_damaged;
use crate::names::platform::{MajorMinor, Platform};

const LIBRARY: &str = "-shared -fPIC";
const ANSWER: &str = "int answer(void) { return 42; }";
const RELAY: &str = "int answer(void); int relay(void) { return answer(); }";
/// Fails unless the call works and the zeroed data, which a new segment follows, is intact.
const MAIN: &str = "int relay(void); char zeros[99999];
    int main(void) { for (int i = 0; i < 99999; i++) if (zeros[i]++) return 1; return relay() - 42; }";

struct Workshop(tempfile::TempDir);

impl Workshop {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn run(&self, command: &str) -> std::process::Output {
        let mut shell = Command::new("sh");
        shell.args(["-c", command]).current_dir(self.0.path()).env_remove("LD_LIBRARY_PATH");
        shell.env_remove("LD_RUN_PATH").output().unwrap()
    }

    fn succeed(&self, command: &str) {
        let output = self.run(command);
        assert!(output.status.success(), "{command}: {output:?}");
    }

    fn compile(&self, name: &str, source: &str, flags: &str) -> PathBuf {
        fs_err::write(self.path("source.c"), source).unwrap();
        self.succeed(&format!("mkdir -p $(dirname {name}) && cc source.c -o {name} {flags}"));
        self.path(name)
    }

    /// A program that needs `near/librelay.so`, which needs `far/libanswer.so`.
    fn chain(&self, library_flags: &str, program_flags: &str) -> (PathBuf, PathBuf) {
        self.compile("far/libanswer.so", ANSWER, LIBRARY);
        let flags = format!("{LIBRARY} -Lfar -lanswer {library_flags}");
        let library = self.compile("near/librelay.so", RELAY, &flags);
        let flags = format!("-Lnear -lrelay -Wl,-rpath-link,far {program_flags}");
        (library, self.compile("main", MAIN, &flags))
    }
}

fn read(path: &Path) -> Elf {
    Elf::read(path).unwrap().unwrap()
}

/// Sets the search path, and checks that nothing else changed.
fn set(path: &Path, folders: &[&str]) {
    let rpath: Vec<_> = folders.iter().map(|folder| folder.to_string()).collect();
    let expected = Elf { rpath, runpath: vec![], ..read(path) };
    set_search_path(path, &expected.rpath).unwrap();
    assert_eq!(read(path), expected);
}

fn tamper(path: &Path, change: impl FnOnce(&mut ElfImage)) {
    let file = fs_err::OpenOptions::new().read(true).write(true).open(path).unwrap();
    let mut image = ElfImage::read(file).unwrap();
    change(&mut image);
    image.save().unwrap();
}

fn size(path: &Path) -> u64 {
    fs_err::metadata(path).unwrap().len()
}

#[test]
fn linking_facts_are_read() {
    let shop = Workshop::new();
    fs_err::write(shop.path("versions"), "A_1 { global: f; }; A_2 {} A_1;").unwrap();
    let source = "#include <sched.h>\nint sched_getcpu(void); int f() { return sched_getcpu(); }";
    let flags = "-soname,liba.so.1,--version-script,versions,--enable-new-dtags,-rpath,/a::/b";
    let library = read(&shop.compile("liba.so", source, &format!("{LIBRARY} -Wl,{flags}")));
    assert_eq!(library.platform, Platform::host().ok());
    assert_eq!(library.soname.as_deref(), Some("liba.so.1"));
    assert_eq!(library.needed, ["libc.so.6"]);
    assert_eq!(library.runpath, ["/a", "", "/b"]);
    assert_eq!(library.version_definitions, ["A_1", "A_2"]);
    assert!(library.glibc_needed() >= Some(MajorMinor(2, 6)));
    assert!(!library.is_program && !library.executable_stack && library.rpath.is_empty());

    assert!(read(&shop.compile("main", "int main() {}", "")).is_program);
}

#[test]
fn only_dynamically_linked_files_are_read() {
    let shop = Workshop::new();
    for flags in ["-c", "-nostdlib -static", "-nostdlib -static-pie"] {
        let file = shop.compile("file", "void _start(void) {}", flags);
        assert_eq!(Elf::read(&file).unwrap(), None, "{flags}");
    }
    assert_eq!(Elf::read(&shop.path("source.c")).unwrap(), None);
    assert!(Elf::read(&shop.path("missing")).is_err());
}

#[test]
fn grown_files_run_and_can_be_stripped_and_linked_against() {
    for (kind, spare_slots) in
        [("-pie", true), ("-no-pie", true), ("-pie", false), ("-no-pie", false)]
    {
        let shop = Workshop::new();
        let (library, program) = shop.chain("", &format!("-fPIE {kind}"));
        assert!(!shop.run("./main").status.success());
        for (file, folder) in [(&library, "$ORIGIN/../far"), (&program, "$ORIGIN/near")] {
            if !spare_slots {
                tamper(file, |image| {
                    let size = image.dynamic_size();
                    let mut segments = image.segments.iter_mut();
                    let dynamic =
                        segments.find(|segment| segment.p_type.get(LE) == elf::PT_DYNAMIC).unwrap();
                    dynamic.p_filesz.set(LE, size);
                });
            }
            set(file, &["/first"]);
            set(file, &["/second", folder]);
        }
        shop.succeed("./main && strip main near/librelay.so && ./main");
        shop.compile("again", MAIN, "-Lnear -lrelay -Wl,-rpath-link,far,-rpath,near");
        shop.succeed("./again");
    }
}

#[test]
fn a_segment_that_is_left_empty_is_dropped() {
    let shop = Workshop::new();
    let (library, _) = shop.chain("", "-Wl,-rpath,near");
    let segments = |length| {
        set(&library, &[&"a".repeat(length), "far"]);
        ElfImage::read(fs_err::File::open(&library).unwrap()).unwrap().segments.len()
    };
    // After the first two, the strings are alone in their segment.
    let [.., before, after] = [10, 20, 30, 40].map(segments);
    assert_eq!(before, after);
    shop.succeed("./main && strip near/librelay.so && ./main");
}

#[test]
fn files_without_section_headers_grow_too() {
    for kind in ["-fPIE -pie", "-no-pie"] {
        let shop = Workshop::new();
        let (library, program) = shop.chain("-Wl,-rpath,/old", kind);
        for (file, folder) in [(&library, "$ORIGIN/../far"), (&program, "$ORIGIN/near")] {
            tamper(file, |image| image.header.e_shnum.set(LE, 0));
            set(file, &[folder]);
        }
        shop.succeed("./main");
    }
}

#[test]
fn a_path_that_fits_is_written_in_place_and_the_old_one_vanishes() {
    let shop = Workshop::new();
    let (library, _) = shop.chain("-Wl,-rpath,/a/long/build/folder/x0", "-Wl,-rpath,near");
    let original = fs_err::read(&library).unwrap();
    for (folders, grows) in [(&[][..], false), (&[&*"a".repeat(99)], true), (&["far"], false)] {
        fs_err::write(&library, &original).unwrap();
        set(&library, folders);
        assert_eq!(size(&library) > original.len() as u64, grows);
        assert_eq!(memchr::memmem::find(&fs_err::read(&library).unwrap(), b"/folder"), None);
    }
    shop.succeed("./main");
    assert!(set_search_path(&library, &["a:b".into()]).is_err());
}

#[test]
fn a_symbol_that_shares_the_old_path_survives() {
    let shop = Workshop::new();
    let (library, _) = shop.chain("-Wl,-rpath,/old/relay", "-Wl,-rpath,near");
    set(&library, &["././far"]);
    shop.succeed("./main");
}

#[test]
fn the_stack_can_be_made_not_executable() {
    let shop = Workshop::new();
    let (library, program) = shop.chain("-Wl,-z,execstack,-rpath,far", "-Wl,-rpath,near");
    assert!(read(&library).executable_stack);
    tamper(&program, |image| {
        image.segments.retain(|segment| segment.p_type.get(LE) != elf::PT_GNU_STACK);
        image.header.e_phnum.set(LE, image.segments.len() as u16);
    });
    assert_eq!(read(&program).executable_stack, cfg!(target_arch = "x86_64"));
    for file in [library, program] {
        clear_executable_stack(&file).unwrap();
        assert!(!read(&file).executable_stack);
    }
    shop.succeed("./main");
}

#[test]
fn damaged_files_cause_no_panic() {
    let shop = Workshop::new();
    let (library, program) = shop.chain("-s -Wl,-rpath,/old", "-s");
    let path = shop.path("damaged");
    for file in [library, program] {
        for_each_damaged(&fs_err::read(file).unwrap(), |damaged| {
            fs_err::write(&path, damaged).unwrap();
            Elf::read(&path).unwrap();
            drop(set_search_path(&path, &["/a/longer/path".into()]));
            drop(clear_executable_stack(&path));
        });
    }
}
