//! What is inside the files of a package: ELF, fat binaries, shebangs and placeholders.

pub(crate) mod elf;
pub(crate) mod fatbin;
pub(crate) mod launcher;
pub(crate) mod locale_archive;
pub(crate) mod placeholder;
pub(crate) mod shebang;
