//! A manifest says what the user wants. Every value is checked while it is parsed, so that a mistake
//! is shown with its line.

pub(crate) mod project;

use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;

use anyhow::{Result, anyhow, ensure};
use jiff::Timestamp;
use serde::Deserialize;
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, Deserializer};
use url::Url;
use uv_normalize::PackageName;

use crate::error::Hint;
use crate::manifest::project::{Project, Specifiers};
use crate::names::name::Name;
use crate::names::platform::{MajorMinor, Platform};
use crate::recipes::export_rules::ExportRules;
use crate::recipes::spec::{Constraint, PackageSpec};
use crate::recipes::variables::Variables;
use crate::secret;

pub const FILE_NAME: &str = "mlpkg.toml";
pub const TOKEN_ADVICE: &str = "give the channel by its name, and the token in MLPKG_CONDA_MIRROR \
    or under `custom_channels` in ~/.condarc";

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Manifest {
    pub name: Option<String>,
    pub description: Option<String>,
    /// Empty means this machine's.
    pub platforms: Vec<Platform>,
    /// In order of priority. Empty means conda-forge.
    pub channels: Vec<String>,
    /// Searched in order, before the configured one.
    pub indexes: Vec<Url>,
    pub exclude_newer: Option<Cutoff>,
    /// Patterns for libraries that the host may lack.
    pub optional_libraries: Vec<String>,
    pub export: ExportRules,
    pub target: Target,
    #[serde(deserialize_with = "entries")]
    pub packages: BTreeMap<Name, Package>,
    #[serde(deserialize_with = "entries")]
    pub pypi: BTreeMap<PackageName, Project>,
    /// Limits on PyPI projects, which do not themselves bring one in.
    pub constraints: BTreeMap<PackageName, Specifiers>,
    #[serde(deserialize_with = "entries")]
    pub tools: BTreeMap<Name, Tool>,
    pub env: Variables,
    /// Shell commands by name.
    pub checks: BTreeMap<String, String>,
}

/// The machines that will run the profile, whatever machine locks it.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Target {
    pub cuda: Option<MajorMinor>,
    pub glibc: Option<MajorMinor>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Package {
    pub version: Constraint,
    pub source: bool,
    pub platforms: OnlyOn,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tool {
    pub version: Constraint,
    pub source: bool,
    /// Empty means the package of the tool's own name.
    pub packages: Vec<PackageSpec>,
    /// Absent means all that those packages have.
    pub commands: Option<Vec<String>>,
    pub platforms: OnlyOn,
}

/// Limits an entry to some platforms. Empty means all.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct OnlyOn(Vec<Platform>);

/// A moment, or a day in UTC up to its end.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Cutoff(pub Timestamp);

impl Manifest {
    pub fn parse(text: &str) -> Result<Self> {
        let manifest: Self = crate::text::mistake::parse_toml(text)?;
        manifest.env.refuse_appending()?;
        manifest.refuse_credentials()?;
        Ok(manifest)
    }

    /// A manifest is shared, and copied into the store, which others may read.
    fn refuse_credentials(&self) -> Result<()> {
        let parse = |text: &str| Url::parse(text).ok();
        let channels: Vec<_> = self.channels.iter().filter_map(|text| parse(text)).collect();
        let locations = (self.pypi.values())
            .filter_map(|project| parse(project.settings.location.as_ref()?.address()?));
        let mut addresses = channels.iter().chain(&self.indexes).cloned().chain(locations);
        let refuse = |url: &Url, what, advice| {
            let host = url.host_str().unwrap_or_default();
            Err(anyhow!("the address of {host} holds {what}").hint(advice))
        };
        if let Some(url) = addresses.find(secret::has_login) {
            return refuse(&url, "a login", "put the login in ~/.netrc instead");
        }
        match channels.iter().find(|url| secret::conda_token(url).is_some()) {
            Some(url) => refuse(url, "a token", TOKEN_ADVICE),
            None => Ok(()),
        }
    }

    /// As PEP 508 requirements.
    pub fn constraints(&self) -> Vec<String> {
        self.constraints
            .iter()
            .map(|(name, version)| format!("{name}{}", version.as_str()))
            .collect()
    }

    pub fn platforms(&self) -> Result<Vec<Platform>> {
        let mut platforms = self.platforms.clone();
        if platforms.is_empty() {
            platforms.push(Platform::host()?);
        }
        platforms.sort();
        platforms.dedup();
        Ok(platforms)
    }
}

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

impl Tool {
    pub fn specs(&self, name: &Name) -> Result<Vec<PackageSpec>> {
        if self.packages.is_empty() {
            return Ok(vec![PackageSpec {
                name: name.clone(),
                version: self.version.clone(),
                source: self.source,
            }]);
        }
        ensure!(
            self.version.is_any() && !self.source,
            "the tool `{name}` has `packages`, so each of those says its own version and source"
        );
        Ok(self.packages.clone())
    }
}

impl TryFrom<toml::Value> for Cutoff {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        let text = match &value {
            toml::Value::String(text) => text.trim().into(),
            toml::Value::Datetime(moment) => moment.to_string(),
            other => other.to_string(),
        };
        let parsed =
            ["", "Z", "T23:59:59Z"].iter().find_map(|rest| format!("{text}{rest}").parse().ok());
        parsed.map(Self).ok_or_else(|| format!("`{text}` is not a date such as 2021-03-01"))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pypi_entries_become_requirements() {
        let text = "[pypi]\nA_b = '1.2'\nc = { version = '>=1', extras = ['x'] }\nd = '*'";
        let projects = Manifest::parse(text).unwrap().pypi;
        let written: Vec<_> = projects.iter().map(|(name, it)| it.requirement(name)).collect();
        assert_eq!(written, ["a-b==1.2", "c[x]>=1", "d"]);
    }

    #[test]
    fn a_day_lasts_to_its_end() {
        for (written, meant) in [
            ("2021-03-01", "2021-03-01T23:59:59Z"),
            ("'2021-03-01'", "2021-03-01T23:59:59Z"),
            ("2021-03-01T08:00:00+08:00", "2021-03-01T00:00:00Z"),
        ] {
            let manifest = Manifest::parse(&format!("exclude-newer = {written}")).unwrap();
            assert_eq!(manifest.exclude_newer.unwrap().0.to_string(), meant);
        }
    }

    #[test]
    fn a_script_has_unix_line_ends() {
        let manifest = Manifest::parse("[checks]\r\na = '''\r\none\r\ntwo'''\r\n").unwrap();
        assert_eq!(manifest.checks["a"], "one\ntwo");
    }

    #[test]
    fn a_mistake_is_shown_with_its_line() {
        for (text, complaint) in [
            ("\n[pakages]", "unknown field `pakages`"),
            ("[packages]\npython = 3.10", "a version in quotes"),
            ("[packages]\npython = 'new'", "`new` is not a version"),
            ("[pypi]\nsix = 'latest'", "`latest` is not a version"),
            ("[tools]\ngit = { verison = '1' }", "unknown field `verison`"),
            ("[env]\n'A B' = 'x'", "not a variable's name"),
            ("\n[pypi]\nSix = '*'\nsix = '*'", "`six` is here twice"),
        ] {
            let error = Manifest::parse(text).unwrap_err().to_string();
            assert!(error.contains("line 2") && error.contains(complaint), "{error}");
        }
    }
}
