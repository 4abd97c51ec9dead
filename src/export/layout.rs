//! Where each closure lies in an export.

use super::sh::ROOT;
use crate::catalog::{ClosureOutline, MAIN};
use crate::recipes::recipe::{Recipe, Words};

/// Empty, or with a leading `/`.
pub fn folder_of(closure: &str) -> String {
    match closure {
        MAIN => String::new(),
        other => format!("/tools/{}", other.trim_start_matches("tool:")),
    }
}

/// For the files that its recipes bring.
pub fn files_folder(outline: &ClosureOutline) -> String {
    format!("{}/.mlpkg/files", folder_of(&outline.name))
}

pub fn words(outline: &ClosureOutline) -> Words {
    outline.words(top_of)
}

pub fn recipe_words(outline: &ClosureOutline, recipe: &Recipe) -> Words {
    outline.recipe_words(recipe, top_of).with("files", format!("{ROOT}{}", files_folder(outline)))
}

pub fn top_of(closure: &str) -> String {
    format!("{ROOT}{}", folder_of(closure))
}
