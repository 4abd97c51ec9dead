//! Lays a lock's text out so that git can merge it and no editor can change what it says.

use anyhow::Result;
use toml_edit::visit_mut::{self, VisitMut};
use toml_edit::{DocumentMut, Item, KeyMut, Table, Value};
use toml_writer::{ToTomlValue, TomlStringBuilder};

/// The tables whose lists grow and shrink with the manifest.
const CHANGING_TABLES: [&str; 3] = ["closure", "request", "end"];

pub(super) fn for_merging(text: &str) -> Result<String> {
    let mut document: DocumentMut = text.parse()?;
    MergeableLayout.visit_document_mut(&mut document);
    Ok(document.to_string())
}

struct MergeableLayout;

impl VisitMut for MergeableLayout {
    fn visit_table_like_kv_mut(&mut self, key: KeyMut<'_>, item: &mut Item) {
        if CHANGING_TABLES.contains(&key.get()) {
            match item {
                Item::Table(table) => spread_lists(table),
                Item::ArrayOfTables(tables) => tables.iter_mut().for_each(spread_lists),
                Item::None | Item::Value(_) => {}
            }
        }
        visit_mut::visit_table_like_kv_mut(self, key, item);
    }

    /// A script or a patch goes on one line, where line ends and blank lines cannot get into it.
    fn visit_value_mut(&mut self, value: &mut Value) {
        let long = value.as_str().filter(|text| text.contains('\n'));
        let escaped = long.map(|text| TomlStringBuilder::new(text).as_basic().to_toml_value());
        match escaped.and_then(|text| text.parse::<Value>().ok()) {
            Some(mut escaped) => {
                *escaped.decor_mut() = value.decor().clone();
                *value = escaped;
            }
            None => visit_mut::visit_value_mut(self, value),
        }
    }
}

/// Gives each element a line, so that two branches may each add one.
fn spread_lists(table: &mut Table) {
    let lists = table.iter_mut().filter_map(|(_, item)| item.as_array_mut());
    for list in lists.filter(|list| !list.is_empty()) {
        list.iter_mut().for_each(|element| element.decor_mut().set_prefix("\n    "));
        list.set_trailing_comma(true);
        list.set_trailing("\n");
    }
}
