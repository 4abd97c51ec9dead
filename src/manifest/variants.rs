//! Lays a manifest's variants over the rest of its keys.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow};
use toml::{Table, Value};

use super::entry::Section;
use super::order::Precedence;
use super::source::ManifestText;
use crate::error::{Hint, suggest};
use crate::names::name::Name;

pub(crate) const VARIANTS: &str = "variants";
const EXTENDS: &str = "extends";

/// The keys of a manifest that has no variants, and means what `variant` of `keys` means.
pub(crate) fn flatten(keys: &Table, variant: Option<&Name>) -> Result<Table> {
    flatten_in(ManifestText { text: "", top: &[] }, keys, variant)
}

pub(super) fn flatten_in(
    source: ManifestText,
    keys: &Table,
    variant: Option<&Name>,
) -> Result<Table> {
    let mut flat = keys.clone();
    flat.remove(VARIANTS);
    let Some(variant) = variant else { return Ok(flat) };
    let mut layers = BTreeMap::new();
    for (name, layer) in keys.get(VARIANTS).and_then(Value::as_table).into_iter().flatten() {
        let mut layer: Table = layer.clone().try_into()?;
        let extends: Vec<Name> =
            layer.remove(EXTENDS).map(Value::try_into).transpose()?.unwrap_or_default();
        if layers.insert(name.parse::<Name>()?, (extends, layer)).is_some() {
            return Err(source.wrong(
                &[VARIANTS, name],
                format_args!("`{name}` is here twice, in two spellings"),
            ));
        }
    }
    require_variant(variant, layers.keys())?;
    let before = layers
        .iter()
        .map(|(name, (extends, _))| (&**name, extends.iter().map(|other| &**other).collect()));
    let graph = Precedence { noun: "variant", before: before.collect() };
    let order = graph.up_to(variant).map_err(|tangle| {
        let path = [VARIANTS, tangle.at, EXTENDS];
        tangle.shown_at(source, &path)
    })?;
    for name in order {
        lay_over(&mut flat, layers[name].1.clone());
    }
    Ok(flat)
}

/// A table of `top` joins that of `base` entry by entry. Any other value takes the old one's place.
pub(crate) fn lay_over(base: &mut Table, top: Table) {
    for (key, value) in top {
        match (base.get_mut(&key), value) {
            (Some(Value::Table(old)), Value::Table(new)) => {
                let spelling = match &*key {
                    "pypi" | "constraints" | "overrides" => Some(Section::Pypi),
                    "packages" | "tools" => Some(Section::Packages),
                    _ => None,
                };
                if let Some(section) = spelling {
                    old.retain(|name, _| !new.keys().any(|other| section.same_name(name, other)));
                }
                old.extend(new);
            }
            (_, value) => drop(base.insert(key, value)),
        }
    }
}

pub(crate) fn require_variant<'a>(
    variant: &Name,
    known: impl Iterator<Item = &'a Name>,
) -> Result<()> {
    let known: Vec<&str> = known.map(|name| &**name).collect();
    if known.contains(&&**variant) {
        return Ok(());
    }
    let hint = match suggest(variant, known.iter().copied()) {
        Some(suggestion) => suggestion,
        None if known.is_empty() => {
            format!("it has none; to start one, add the line `[variants.{variant}]` to it")
        }
        None => format!("it has {}", known.join(", ")),
    };
    Err(anyhow!("the manifest has no variant `{variant}`").hint(hint))
}
