//! Maps glibc's loader as the kernel would. It relocates itself.

use crate::system::{self, PAGE_SIZE};

const PT_LOAD: usize = 1;
const PROT_READ: usize = 1;
const PROT_WRITE: usize = 2;
const PROT_EXEC: usize = 4;
const HEADER_SIZE: usize = 56;

/// Addresses in this process.
pub struct Loader {
    pub entry: usize,
    pub headers: usize,
    pub header_count: usize,
}

struct Segment {
    protection: usize,
    offset: usize,
    address: usize,
    file_size: usize,
    memory_size: usize,
}

impl Loader {
    /// `path` ends in NUL.
    pub fn map(path: &[u8]) -> Option<Self> {
        let start = system::map_start(path, PAGE_SIZE)?;
        let headers_offset = field(start, 32, 8);
        let header_count = field(start, 56, 2);
        let headers = start.get(headers_offset..)?.chunks_exact(HEADER_SIZE).take(header_count);
        let segments = headers.filter(|header| field(header, 0, 4) == PT_LOAD).map(Segment::of);
        let size = segments.clone().map(|segment| segment.address + segment.memory_size).max()?;

        // What the files' pages leave of this are the zeros that the loader expects there.
        let base = system::reserve(size)?;
        let file = system::open(path)?;
        for Segment { protection, offset, address, file_size, memory_size } in segments {
            let slack = address % PAGE_SIZE;
            system::map_at(
                base + address - slack,
                file_size + slack,
                protection,
                file,
                offset - slack,
            )?;
            if memory_size > file_size && protection & PROT_WRITE != 0 {
                let end = base + address + file_size;
                // SAFETY: the rest of this page was just mapped writable, and nothing refers to it yet.
                unsafe { (end as *mut u8).write_bytes(0, end.next_multiple_of(PAGE_SIZE) - end) };
            }
        }
        system::close(file);
        Some(Self {
            entry: base + field(start, 24, 8),
            headers: base + headers_offset,
            header_count,
        })
    }
}

impl Segment {
    fn of(header: &[u8]) -> Self {
        let flags = field(header, 4, 4);
        let granted = |flag: usize, protection| if flags & flag == 0 { 0 } else { protection };
        Self {
            protection: granted(4, PROT_READ) | granted(2, PROT_WRITE) | granted(1, PROT_EXEC),
            offset: field(header, 8, 8),
            address: field(header, 16, 8),
            file_size: field(header, 32, 8),
            memory_size: field(header, 40, 8),
        }
    }
}

/// A little-endian number.
fn field(bytes: &[u8], offset: usize, size: usize) -> usize {
    bytes[offset..offset + size]
        .iter()
        .rev()
        .fold(0, |number, &byte| (number << 8) | usize::from(byte))
}
