//! All that mlpkg reads from channels, indexes and mirrors.

mod project_file;

pub use project_file::ProjectFile;
