//! What users of a release rely on: object names, files on disk, options and JSON.
//!
//! A failure here means that a change reaches beyond the code, so it has to be made on purpose.

mod fixture;
mod fixture_writer;
mod format_2;
mod help;
mod json_shapes;
mod library;
mod object_names;
mod snapshots;
mod upgrade;
