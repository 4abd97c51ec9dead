//! How much an archive may unpack to, given its own size.

use std::cell::Cell;
use std::io::{self, Read};
use std::rc::Rc;

const MAX_GIB: u64 = 128;
/// Any archive may unpack to this much, however well it is compressed.
const FREE_GIB: u64 = 1;
/// Code and weights compress a few times over, and zeros a thousand times.
const MAX_RATIO: u64 = 200;

/// Clones share their counts.
#[derive(Clone, Default)]
pub struct Budget(Rc<Counts>);

#[derive(Default)]
struct Counts {
    /// The archive's size, or as much as has been read of a stream.
    packed: Cell<u64>,
    is_stream: Cell<bool>,
    unpacked: Cell<u64>,
    /// What copies of the hard links would take.
    linked: Cell<u64>,
}

impl Budget {
    pub fn set_file_size(&self, size: u64) {
        self.0.packed.set(size);
    }

    /// Wraps `input`, each byte of which now raises the budget.
    pub fn stream<R: Read>(&self, input: R) -> Stream<R> {
        self.0.is_stream.set(true);
        Stream { input, budget: self.clone() }
    }

    /// Refuses, before they are unpacked, bytes that can already be seen not to fit.
    pub fn expect(&self, size: u64) -> io::Result<()> {
        let packed = if self.0.is_stream.get() { u64::MAX } else { self.0.packed.get() };
        self.check(packed, self.0.unpacked.get().saturating_add(size))
    }

    pub fn spend(&self, size: u64) -> io::Result<()> {
        self.0.unpacked.update(|unpacked| unpacked.saturating_add(size));
        self.check(self.0.packed.get(), self.0.unpacked.get())
    }

    /// A hard link becomes a copy in a zip, or once its file is edited.
    pub fn spend_on_link(&self, size: u64) -> io::Result<()> {
        self.0.linked.update(|linked| linked.saturating_add(size));
        self.spend(0)
    }

    fn check(&self, packed: u64, unpacked: u64) -> io::Result<()> {
        let refuse =
            |amount| Err(io::Error::other(format!("the archive unpacks to over {amount}")));
        if unpacked.saturating_add(self.0.linked.get()) > MAX_GIB << 30 {
            return refuse(format!("{MAX_GIB} GiB"));
        }
        if unpacked.saturating_sub(FREE_GIB << 30) > packed.saturating_mul(MAX_RATIO) {
            return refuse(format!("{MAX_RATIO} times its size, like a decompression bomb"));
        }
        Ok(())
    }
}

pub struct Stream<R> {
    input: R,
    budget: Budget,
}

impl<R: Read> Read for Stream<R> {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        let count = self.input.read(output)?;
        self.budget.0.packed.update(|packed| packed + count as u64);
        Ok(count)
    }
}
