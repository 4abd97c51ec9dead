//! Linux's system calls on x86-64, and the few functions that the compiler expects of a libc.
//! Every path ends in NUL.

use core::arch::asm;

pub const PAGE_SIZE: usize = 4096;

const WRITE: usize = 1;
const OPEN: usize = 2;
const CLOSE: usize = 3;
const LSEEK: usize = 8;
const MMAP: usize = 9;
const EXECVE: usize = 59;
const READLINK: usize = 89;
const EXIT_GROUP: usize = 231;

const SEEK_END: usize = 2;
const READ_ONLY: usize = 1;
const READ_AND_WRITE: usize = 3;
const MAP_PRIVATE: usize = 0x02;
const MAP_FIXED: usize = 0x10;
const MAP_ANONYMOUS: usize = 0x20;

/// Callers pass only addresses that are valid for the call, and map only over what they reserved.
fn call(number: usize, arguments: &[usize]) -> Option<usize> {
    let argument = |index: usize| arguments.get(index).copied().unwrap_or(0);
    let result: isize;
    // SAFETY: the instruction changes only the registers named here, and memory as said above.
    unsafe {
        asm!(
            "syscall",
            inlateout("rax") number => result,
            in("rdi") argument(0), in("rsi") argument(1), in("rdx") argument(2),
            in("r10") argument(3), in("r8") argument(4), in("r9") argument(5),
            lateout("rcx") _, lateout("r11") _,
        );
    }
    result.try_into().ok()
}

pub fn open(path: &[u8]) -> Option<usize> {
    call(OPEN, &[path.as_ptr() as usize])
}

pub fn close(file: usize) {
    call(CLOSE, &[file]);
}

/// The address of `size` new bytes, all zero.
pub fn reserve(size: usize) -> Option<usize> {
    call(MMAP, &[0, size, READ_AND_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, usize::MAX])
}

pub fn allocate(size: usize) -> &'static mut [u8] {
    let address = reserve(size).unwrap_or_else(|| fail(b"there is no memory left", b""));
    // SAFETY: the mapping is new, has that size, and is never unmapped.
    unsafe { core::slice::from_raw_parts_mut(address as *mut u8, size) }
}

pub fn map_at(
    address: usize,
    size: usize,
    protection: usize,
    file: usize,
    offset: usize,
) -> Option<usize> {
    call(MMAP, &[address, size, protection, MAP_PRIVATE | MAP_FIXED, file, offset])
}

/// At most the first `limit` bytes of a file.
pub fn map_start(path: &[u8], limit: usize) -> Option<&'static [u8]> {
    let file = open(path)?;
    let size = call(LSEEK, &[file, 0, SEEK_END])?.min(limit);
    let address = call(MMAP, &[0, size, READ_ONLY, MAP_PRIVATE, file]);
    close(file);
    // SAFETY: the file has that many bytes, and the mapping is never unmapped.
    Some(unsafe { core::slice::from_raw_parts(address? as *const u8, size) })
}

pub fn read_link(path: &[u8]) -> Option<&'static [u8]> {
    let target = allocate(PAGE_SIZE);
    let length =
        call(READLINK, &[path.as_ptr() as usize, target.as_mut_ptr() as usize, PAGE_SIZE])?;
    Some(&target[..length])
}

/// Returns only if it fails. Both lists end in null.
pub fn execute(path: &[u8], arguments: *const usize, variables: *const usize) {
    call(EXECVE, &[path.as_ptr() as usize, arguments as usize, variables as usize]);
}

pub fn fail(problem: &[u8], path: &[u8]) -> ! {
    for part in [b"mlpkg: ", problem, path.strip_suffix(b"\0").unwrap_or(path), b"\n"] {
        call(WRITE, &[2, part.as_ptr() as usize, part.len()]);
    }
    loop {
        call(EXIT_GROUP, &[127]);
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn memcpy(to: *mut u8, from: *const u8, count: usize) -> *mut u8 {
    // SAFETY: the caller gives `count` bytes at each address.
    unsafe {
        asm!("rep movsb", inout("rdi") to => _, inout("rsi") from => _, inout("rcx") count => _)
    };
    to
}

#[unsafe(no_mangle)]
unsafe extern "C" fn memset(to: *mut u8, byte: i32, count: usize) -> *mut u8 {
    // SAFETY: the caller gives `count` bytes at the address.
    unsafe { asm!("rep stosb", inout("rdi") to => _, in("eax") byte, inout("rcx") count => _) };
    to
}

#[unsafe(no_mangle)]
unsafe extern "C" fn memcmp(one: *const u8, other: *const u8, count: usize) -> i32 {
    // SAFETY: the caller gives `count` bytes at each address.
    let difference = |index| unsafe { i32::from(*one.add(index)) - i32::from(*other.add(index)) };
    (0..count).map(difference).find(|&difference| difference != 0).unwrap_or(0)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn bcmp(one: *const u8, other: *const u8, count: usize) -> i32 {
    // SAFETY: it asks the same of its caller.
    unsafe { memcmp(one, other, count) }
}

/// `core` refers to this, though nothing here unwinds.
#[unsafe(no_mangle)]
extern "C" fn rust_eh_personality() {}
