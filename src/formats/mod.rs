//! File formats and validated names. Nothing here knows about the store or the network.

pub mod archive;
#[cfg(test)]
mod damage;
pub mod derivation;
pub mod digest;
pub mod elf;
pub mod export_rules;
pub mod fatbin;
pub mod folder;
pub mod listing;
pub mod lock;
pub mod manifest;
pub mod mistake;
pub mod name;
pub mod object_name;
pub mod pack;
pub mod placeholder;
pub mod platform;
pub mod project;
pub mod recipe;
pub mod relpath;
pub mod shebang;
pub mod shell;
pub mod signing;
pub mod source_recipe;
pub mod spec;
pub mod text;
pub mod variables;
pub mod wheel;
pub mod zip_writer;

/// Serialises a type as its `Display` text, and parses it with its validating `FromStr`.
macro_rules! serde_as_text {
    ($type:ty) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let text = String::deserialize(deserializer)?;
                text.parse().map_err(|error| serde::de::Error::custom(format_args!("{error:#}")))
            }
        }
    };
}
pub(crate) use serde_as_text;
