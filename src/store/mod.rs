//! The folders under `MLPKG_HOME`, which `store-layout.md` specifies.
//!
//! Everything is made under a temporary name, synced, and published by one `rename`. The folders are
//! the truth; the SQLite index only summarises them.

mod backups;
mod checked;
mod claims;
mod destroy;
mod draft;
mod file_lock;
mod gc;
mod generations;
mod home;
mod index;
mod layers;
mod lease;
pub(crate) mod listing;
mod loans;
mod mend;
pub(crate) mod pack;
mod packing;
mod purged;
mod realisation;
mod scratch;
mod sealed;
mod shared_sync;
mod shelve;
mod trust;
pub mod umask;
mod usage;
mod verify;

pub use self::checked::{copy_buffers, read_checked};
pub use self::draft::Draft;
pub use self::file_lock::FileLock;
pub use self::gc::Garbage;
pub use self::generations::Generation;
pub use self::home::Store;
pub use self::lease::Lease;
pub use self::realisation::Realisation;
pub use self::scratch::Scratch;
pub use self::sealed::MODIFIED;
pub use self::trust::TrustedCache;
pub use self::verify::{Damage, Fault};
