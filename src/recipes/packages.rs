//! The `[packages]` table, which manifests and source recipes both have.

use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;

use serde::Deserialize;
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, Deserializer};

use super::spec::{Constraint, PackageSpec};
use crate::names::name::Name;
use crate::names::platform::Platform;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Package {
    pub version: Constraint,
    pub source: bool,
    pub platforms: OnlyOn,
}

/// Limits an entry to some platforms. Empty means all.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct OnlyOn(Vec<Platform>);

impl OnlyOn {
    pub fn includes(&self, platform: Platform) -> bool {
        self.0.is_empty() || self.0.contains(&platform)
    }
}

impl Package {
    pub fn spec(&self, name: &Name) -> PackageSpec {
        PackageSpec { name: name.clone(), version: self.version.clone(), source: self.source }
    }
}

/// Reads a table whose entries may be short: `name = "1.2"` for `name = { version = "1.2" }`.
pub(crate) fn entries<'de, D, K, V>(deserializer: D) -> Result<BTreeMap<K, V>, D::Error>
where
    D: Deserializer<'de>,
    K: Deserialize<'de> + Ord + fmt::Display,
    V: Deserialize<'de>,
{
    struct Table<K, V>(PhantomData<(K, V)>);

    impl<'de, K: Deserialize<'de> + Ord + fmt::Display, V: Deserialize<'de>> de::Visitor<'de>
        for Table<K, V>
    {
        type Value = BTreeMap<K, V>;

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("a table of `name = \"version\"` lines")
        }

        fn visit_map<A: de::MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
            let mut table = BTreeMap::new();
            while let Some(name) = map.next_key::<K>()? {
                if table.contains_key(&name) {
                    return Err(de::Error::custom(format!(
                        "`{name}` is here twice, in two spellings"
                    )));
                }
                table.insert(name, map.next_value_seed(ShortOrLong(PhantomData))?);
            }
            Ok(table)
        }
    }

    deserializer.deserialize_map(Table(PhantomData))
}

struct ShortOrLong<V>(PhantomData<V>);

impl<'de, V: Deserialize<'de>> de::DeserializeSeed<'de> for ShortOrLong<V> {
    type Value = V;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<V, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de, V: Deserialize<'de>> de::Visitor<'de> for ShortOrLong<V> {
    type Value = V;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a version in quotes, or a table")
    }

    fn visit_str<E: de::Error>(self, version: &str) -> Result<V, E> {
        V::deserialize(de::value::MapDeserializer::new([("version", version)].into_iter()))
    }

    fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<V, A::Error> {
        V::deserialize(MapAccessDeserializer::new(map))
    }
}
