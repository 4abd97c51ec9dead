//! Writes a container image as an OCI archive: a base with glibc and a shell, and an export on top.

mod archive;
mod base;
mod config;
mod layer;

pub(super) use self::config::{Image, PREFIX};
