//! Packs a profile into an archive that runs from any folder, with no step after unpacking.
//!
//! An export is assembled from objects, which hold no prefix, so the same lock gives the same bytes in
//! every store. It is audited, then compressed one package at a time.

mod assemble;
mod audit;
mod cache;
mod commands;
mod compress;
mod deflate;
mod exporter;
mod files;
mod gather;
mod host;
mod layout;
mod links;
mod oci;
mod options;
mod prefix;
mod python;
mod relocate;
mod sbom;
mod sh;
mod shell_script;
pub mod spark;
mod squashfs;
mod subject;
mod tar;
mod write;
mod zip;

pub use self::assemble::Needs;
pub use self::cache::ExportCache as Cache;
pub use self::exporter::{Exporter, Summary};
pub(crate) use self::options::Packing;
pub use self::options::{Format, Options};
pub use self::subject::Subject;
