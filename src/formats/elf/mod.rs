//! Reads and edits the dynamic linking facts of ELF files.
