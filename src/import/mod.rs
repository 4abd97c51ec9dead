//! Turns the files of conda, pip, uv, Poetry and pixi into a manifest. Whatever has no place there
//! is reported.
//!
//! A reader for each kind of file fills an [`Import`], and `write` makes a manifest of that.

mod alternatives;
mod conda_list;
mod conda_lock;
mod environment;
mod fitting;
mod gathered;
mod indexes;
mod kind;
mod lines;
mod locked;
mod omissions;
mod packages;
mod pixi;
mod pixi_entries;
mod poetry;
mod projects;
mod pylock;
mod pyproject;
mod pythons;
mod read;
mod requirements;
mod selectors;
mod signs;
mod table_fields;
mod toml_node;
mod translate;
mod uv;
mod write;

pub use self::gathered::Import;
pub(crate) use self::translate::Translation;
pub(crate) use self::write::{Surroundings, write_drivers_target};
