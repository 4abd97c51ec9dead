//! Names, hashes and keys, each validated once, when it is made.

mod as_text;
pub(crate) mod closure_id;
pub(crate) mod cpu;
pub(crate) mod digest;
pub(crate) mod name;
pub(crate) mod object_name;
pub(crate) mod platform;
pub(crate) mod relpath;
pub(crate) mod signing;

pub(crate) use self::as_text::serde_as_text;
