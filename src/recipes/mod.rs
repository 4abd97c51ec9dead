//! What a recipe can say, and the words that it shares with a manifest.

pub(crate) mod export_rules;
pub(crate) mod packages;
pub(crate) mod recipe;
pub(crate) mod source_recipe;
pub(crate) mod spec;
pub(crate) mod variables;
