//! Stands in the place of a program that may need a newer glibc than its host has.
//!
//! Where the host's glibc is at least as new as the private one, it simply starts the program.
//! Elsewhere it maps the private loader into this very process and jumps to it, as if the loader had
//! been started with the program's path. So `/proc/self/exe` and the command line stay what they
//! were, and nothing is inherited that would give a host's program the private glibc.
//!
//! It cannot use any libc. `build.rs` compiles it, and `src/binary/launcher.rs` fills in its settings.

#![no_std]
#![no_main]
#![no_builtins]

mod loader;
mod system;
mod text;

use core::arch::naked_asm;

use self::loader::Loader;
use self::system::fail;
use self::text::{c_string, joined};

/// mlpkg finds these by their first word, and writes three C strings over them: the program's file
/// name, the way from its folder to the private glibc's, and that glibc's minor version.
static SETTINGS: [u8; 1024] = {
    let mut bytes = [1; 1024];
    bytes.split_at_mut(14).0.copy_from_slice(b"mlpkg-settings");
    bytes
};

const HOST_LIBCS: [&[u8]; 4] = [
    b"/lib/x86_64-linux-gnu/libc.so.6\0",
    b"/lib64/libc.so.6\0",
    b"/usr/lib64/libc.so.6\0",
    b"/usr/lib/libc.so.6\0",
];
/// The private libc reads these in place of `LOCPATH` and `GCONV_PATH`, which the host's would obey too.
const LOCALES_VARIABLE: &[u8] = b"ML_PATH=";
const CONVERTERS_VARIABLE: &[u8] = b"ML_GC_PATH=";
/// These are loaded at once. A host's library with its own folder in `DT_RPATH` would otherwise
/// bring in the old ones, which work only with the old libc.
const PARTS_OF_GLIBC: &[u8] =
    b"libm.so.6 libdl.so.2 libpthread.so.0 librt.so.1 libutil.so.1 libresolv.so.2\0";
/// The loader's path, three options with their values, and the two variables.
const ADDED_WORDS: usize = 9;

const AT_NULL: usize = 0;
const AT_PHDR: usize = 3;
const AT_PHNUM: usize = 5;
const AT_ENTRY: usize = 9;
const AT_EXECFN: usize = 31;

/// What the kernel has put on the stack.
struct Start {
    arguments: &'static [usize],
    variables: &'static [usize],
    /// Pairs of a key and a value, the last of which is `AT_NULL`.
    facts: &'static [[usize; 2]],
}

#[unsafe(naked)]
#[unsafe(no_mangle)]
extern "C" fn _start() -> ! {
    naked_asm!(
        "mov rbx, rsp",
        "mov rdi, rbx",
        "call {room}",
        "sub rsp, rax",
        "and rsp, -16",
        "mov rdi, rbx",
        "mov rsi, rsp",
        "call {launch}",
        "xor edx, edx",
        "jmp rax",
        room = sym room_needed,
        launch = sym launch,
    )
}

extern "C" fn room_needed(stack: *const usize) -> usize {
    let Start { arguments, variables, facts } = Start::at(stack);
    (3 + ADDED_WORDS + arguments.len() + variables.len() + 2 * facts.len()) * size_of::<usize>()
}

/// Starts the program, or else fills `room` with the loader's stack and returns its entry point.
extern "C" fn launch(stack: *const usize, room: *mut usize) -> usize {
    let start = Start::at(stack);
    // The compiler must not take the settings for what they were when it ran.
    let mut settings = core::hint::black_box(&SETTINGS).split(|&byte| byte == 0);
    let mut setting = || settings.next().unwrap_or_default();
    let (name, route, minor) = (setting(), setting(), text::number(setting()));

    let folder = start.own_folder();
    let program = joined(&[folder, name]);
    if host_minor_version() >= minor {
        system::execute(program, start.arguments.as_ptr(), start.variables.as_ptr());
        fail(b"cannot start ", program);
    }

    let glibc = text::without_nul(joined(&[folder, route]));
    let loader_path = joined(&[glibc, b"/ld-linux-x86-64.so.2"]);
    let loader = Loader::map(loader_path).unwrap_or_else(|| fail(b"cannot load ", loader_path));
    let with_users = |[first, second, third]: [&[u8]; 3], variable: &[u8]| {
        let users = start.variable(variable);
        joined(&[first, second, third, if users.is_empty() { b"" } else { b":" }, users])
    };
    // The folder's real path may have a colon, at which the loader would cut it.
    let libraries = with_users([b"$ORIGIN", b"/", route], b"LD_LIBRARY_PATH=");
    let locales = with_users([LOCALES_VARIABLE, glibc, b"/locale"], b"LOCPATH=");
    let converters = with_users([CONVERTERS_VARIABLE, glibc, b"/gconv"], b"GCONV_PATH=");

    let address = |text: &[u8]| text.as_ptr() as usize;
    let mut next = room;
    let mut push = |word: usize| {
        // SAFETY: `room_needed` has counted every word, and `_start` has set that much aside.
        unsafe {
            next.write(word);
            next = next.add(1);
        }
    };
    let (&own_name, rest) =
        start.arguments.split_first().unwrap_or_else(|| fail(b"no name for ", program));
    let options = [
        [address(b"--argv0\0"), own_name],
        [address(b"--library-path\0"), address(libraries)],
        [address(b"--preload\0"), address(PARTS_OF_GLIBC)],
    ];
    push(2 + 2 * options.len() + rest.len());
    push(address(loader_path));
    options.into_iter().flatten().for_each(&mut push);
    push(address(program));
    rest.iter().copied().for_each(&mut push);
    push(0);
    let is_inherited = |&variable: &usize| {
        [LOCALES_VARIABLE, CONVERTERS_VARIABLE]
            .iter()
            .any(|name| c_string(variable).starts_with(name))
    };
    start.variables.iter().copied().filter(|variable| !is_inherited(variable)).for_each(&mut push);
    [address(locales), address(converters), 0].into_iter().for_each(&mut push);
    for &[key, value] in start.facts {
        push(key);
        push(match key {
            AT_PHDR => loader.headers,
            AT_PHNUM => loader.header_count,
            AT_ENTRY => loader.entry,
            _ => value,
        });
    }
    loader.entry
}

impl Start {
    fn at(stack: *const usize) -> Self {
        // SAFETY: the ABI puts a count here, then two lists that each end in null, then the facts.
        unsafe {
            let arguments = core::slice::from_raw_parts(stack.add(1), *stack);
            let variables = stack.add(arguments.len() + 2);
            let count = (0..).take_while(|&index| *variables.add(index) != 0).count();
            let facts = variables.add(count + 1).cast::<[usize; 2]>();
            let before_last = (0..).take_while(|&index| (*facts.add(index))[0] != AT_NULL).count();
            Self {
                arguments,
                variables: core::slice::from_raw_parts(variables, count),
                facts: core::slice::from_raw_parts(facts, before_last + 1),
            }
        }
    }

    /// `name` ends in `=`.
    fn variable(&self, name: &[u8]) -> &'static [u8] {
        self.variables
            .iter()
            .find_map(|&variable| c_string(variable).strip_prefix(name))
            .unwrap_or_default()
    }

    /// The folder that really holds this file, with a slash at its end.
    fn own_folder(&self) -> &'static [u8] {
        let folder_of = |path: &'static [u8]| {
            &path[..path.iter().rposition(|&byte| byte == b'/').map_or(0, |slash| slash + 1)]
        };
        if let Some(path) = system::read_link(b"/proc/self/exe\0") {
            return folder_of(path);
        }
        // A bare chroot has no /proc. The kernel has followed these symlinks, so they come to an end.
        let called = self.facts.iter().find(|[key, _]| *key == AT_EXECFN);
        let mut path = joined(&[called.map_or(b"", |&[_, path]| c_string(path))]);
        while let Some(target) = system::read_link(path) {
            path = joined(&[if target.starts_with(b"/") { b"" } else { folder_of(path) }, target]);
        }
        Some(folder_of(path)).filter(|folder| !folder.is_empty()).unwrap_or(b"./")
    }
}

/// The highest N among the `GLIBC_2.N` that the host's libc defines, or 0 if it has none.
fn host_minor_version() -> usize {
    /// The names of the versions stand near the start.
    const SEARCHED: usize = 256 << 10;
    let libcs = HOST_LIBCS.into_iter().filter_map(|path| system::map_start(path, SEARCHED));
    let is_64_bit = |libc: &&[u8]| libc.starts_with(b"\x7fELF\x02");
    let names = libcs.filter(is_64_bit).take(1).flat_map(|libc| libc.split(|&byte| byte == 0));
    names.filter_map(|name| name.strip_prefix(b"GLIBC_2.")).map(text::number).max().unwrap_or(0)
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    fail(b"a file is damaged, or a path is too long", b"")
}
