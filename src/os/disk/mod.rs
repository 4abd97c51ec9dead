//! File system steps that must be durable, or that must cope with read-only folders.

mod durable;
mod files;
mod locking;
mod pending;
pub mod process;
pub(crate) mod temporary;

pub use self::durable::{
    WRITE_BEHIND, close, start_writing_out, sync_file_system, sync_folder, write_file,
};
pub use self::files::{
    file_within, if_present, is_absent, map_file, parsed_names, remove_tree, set_mode, touch,
};
pub(crate) use self::locking::is_at;
pub use self::locking::{Access, lock};
pub(crate) use self::pending::pending_in;
pub use self::pending::{abandon_files, persist, temporary_beside, write_atomically};
