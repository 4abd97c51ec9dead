//! Reads `mlpkg.toml`.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Deref, DerefMut};

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;
use url::Url;
use uv_normalize::PackageName;

use super::choices::{
    ChannelPriority, Choices, CondaChoices, IndexStrategy, Override, PypiChoices,
};
use super::project::{ProjectEntry, Specifiers};
use super::source::{IN_PYPROJECT, ManifestText};
use super::tables::{Cutoff, Manifest, TOKEN_ADVICE, Target, Tool};
use super::tasks::Tasks;
use super::variants::{VARIANTS, flatten_in};
use crate::binary::launcher::PRIVATE_GLIBC;
use crate::error::Hint;
use crate::names::cpu::Cpu;
use crate::names::name::Name;
use crate::names::platform::{MajorMinor, Platform};
use crate::python::parse_requirement;
use crate::recipes::export_rules::ExportRules;
use crate::recipes::packages::{OnlyOn, Package, entries};
use crate::recipes::spec::{Constraint, PackageSpec};
use crate::recipes::variables::Variables;
use crate::secret;
use crate::text::mistake::parse_toml;

/// All that a manifest says. [`Manifest`] has a released shape, so the later keys stand beside it.
#[derive(Clone, Debug, Default)]
pub(crate) struct ManifestFile {
    pub tables: Manifest,
    pub choices: Choices,
    pub tasks: Tasks,
    /// Each is whole, with the keys that it is laid over.
    pub variants: BTreeMap<Name, ManifestFile>,
}

/// The keys as they are written.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct Keys {
    name: Option<String>,
    description: Option<String>,
    platforms: Vec<Platform>,
    channels: Vec<String>,
    channel_priority: ChannelPriority,
    indexes: Vec<Url>,
    index_strategy: IndexStrategy,
    default_index: Option<bool>,
    find_links: Vec<String>,
    pre_releases: bool,
    prefer_pypi: bool,
    exclude_newer: Option<Cutoff>,
    optional_libraries: Vec<String>,
    export: ExportRules,
    target: TargetKeys,
    #[serde(deserialize_with = "entries")]
    packages: BTreeMap<Name, PackageKeys>,
    #[serde(deserialize_with = "entries")]
    pypi: BTreeMap<PackageName, ProjectEntry>,
    constraints: BTreeMap<PackageName, Specifiers>,
    overrides: BTreeMap<PackageName, Override>,
    #[serde(deserialize_with = "entries")]
    tools: BTreeMap<Name, ToolKeys>,
    env: Variables,
    checks: BTreeMap<String, String>,
    tasks: Tasks,
    variants: BTreeMap<Name, Keys>,
    extends: Vec<Name>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct TargetKeys {
    cuda: Option<MajorMinor>,
    glibc: Option<MajorMinor>,
    cpu: Option<Cpu>,
    #[serde(default, rename = "bundle-glibc")]
    bundle_glibc: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct PackageKeys {
    version: Constraint,
    source: bool,
    platforms: OnlyOn,
    channel: Option<String>,
    recipe: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ToolKeys {
    version: Constraint,
    source: bool,
    packages: Vec<PackageSpec>,
    commands: Option<Vec<String>>,
    platforms: OnlyOn,
    pypi: Option<String>,
}

impl ManifestFile {
    pub fn parse(text: &str) -> Result<Self> {
        Self::parse_written_as(text, ManifestText { text, top: &[] })
    }

    /// `text` is the manifest that `pyproject` stands for. A mistake is shown with its line there.
    pub fn parse_translated(text: &str, pyproject: &str) -> Result<Self> {
        #[derive(Default, Deserialize)]
        struct Tools {
            #[serde(default, rename = "mlpkg")]
            _mlpkg: Keys,
        }
        #[derive(Deserialize)]
        struct PyProject {
            #[serde(default, rename = "tool")]
            _tool: Tools,
        }
        parse_toml::<PyProject>(pyproject)?;
        Self::parse_written_as(text, ManifestText { text: pyproject, top: &IN_PYPROJECT })
    }

    /// The manifest as it stands, then each of its variants.
    pub fn with_variants(&self) -> impl Iterator<Item = (Option<&Name>, &Self)> {
        let variants = self.variants.iter().map(|(name, variant)| (Some(name), variant));
        [(None, self)].into_iter().chain(variants)
    }

    pub fn is_editable(&self, project: &PackageName) -> bool {
        self.choices.pypi.editable.contains(project)
    }

    /// The oldest glibc that programs will have: the target's, or the private one if that is newer.
    pub fn glibc_at_hand(&self) -> Option<MajorMinor> {
        self.target.glibc.max(self.choices.conda.bundles_glibc.then_some(PRIVATE_GLIBC))
    }

    /// What holds for a tool's projects: where they come from, and nothing about the main closure's.
    pub fn for_tools(&self) -> Self {
        let mut manifest = self.clone();
        manifest.tables.pypi.clear();
        manifest.tables.constraints.clear();
        let PypiChoices { indexes, overrides, editable, .. } = &mut manifest.choices.pypi;
        (*indexes, *overrides, *editable) = Default::default();
        manifest
    }

    fn parse_written_as(text: &str, source: ManifestText) -> Result<Self> {
        let mut keys: Keys = parse_toml(text)?;
        if !keys.extends.is_empty() {
            return Err(source.wrong(&["extends"], "only a variant `extends` others"));
        }
        let variants = std::mem::take(&mut keys.variants);
        let mut manifest = Self::checked(keys, source, &[])?;
        let table = if variants.is_empty() { toml::Table::new() } else { parse_toml(text)? };
        for (name, own) in variants {
            if !own.variants.is_empty() {
                let complaint = "a variant has no variants of its own, but another may extend it";
                return Err(source.wrong(&[VARIANTS, &name, VARIANTS], complaint));
            }
            let keys = flatten_in(source, &table, Some(&name))?.try_into()?;
            let variant = Self::checked(keys, source, &[VARIANTS, &name]);
            let variant = variant.with_context(|| format!("in the variant `{name}`"))?;
            manifest.variants.insert(name, variant);
        }
        Ok(manifest)
    }

    /// `within` leads to the variant that these keys are of, if any.
    fn checked(keys: Keys, source: ManifestText, within: &[&str]) -> Result<Self> {
        let manifest = Self::of_keys(keys)?;
        manifest.env.refuse_appending()?;
        manifest.refuse_credentials()?;
        manifest.tasks.check(source, within)?;
        for (name, requirement) in &manifest.choices.tool_projects {
            let parsed = parse_requirement(requirement).ok();
            let is_of_index = !requirement.contains('@') && parsed.is_some();
            let Tool { version, source: is_built, .. } = &manifest.tools[name];
            if !is_of_index || !version.is_any() || *is_built {
                let complaint = "a tool's `pypi` is a requirement such as \"ruff>=0.5\", \
                    which takes the place of `version` and `source`";
                return Err(source.wrong(&[within, &["tools", name]].concat(), complaint));
            }
        }
        Ok(manifest)
    }

    fn of_keys(keys: Keys) -> Result<Self> {
        let mut conda = CondaChoices {
            priority: keys.channel_priority,
            cpu: keys.target.cpu,
            bundles_glibc: keys.target.bundle_glibc,
            ..CondaChoices::default()
        };
        let mut packages = BTreeMap::new();
        for (name, PackageKeys { version, source, platforms, channel, recipe }) in keys.packages {
            if channel.is_some() || recipe == Some(false) {
                ensure!(
                    !source,
                    "`{name}` has `source = true`, so a recipe builds it and no channel has it"
                );
                conda.plain.insert(name.clone());
            }
            conda.channels.extend(channel.map(|channel| (name.clone(), channel)));
            packages.insert(name, Package { version, source, platforms });
        }
        let mut pypi = PypiChoices {
            strategy: keys.index_strategy,
            skips_default_index: keys.default_index == Some(false),
            find_links: keys.find_links,
            indexes: BTreeMap::new(),
            pre_releases: keys.pre_releases,
            wins_over_conda: keys.prefer_pypi,
            overrides: keys.overrides,
            editable: BTreeSet::new(),
        };
        let mut projects = BTreeMap::new();
        for (name, ProjectEntry { project, index, is_editable }) in keys.pypi {
            pypi.indexes.extend(index.map(|index| (name.clone(), index)));
            pypi.editable.extend(is_editable.then(|| name.clone()));
            projects.insert(name, project);
        }
        let mut tools = BTreeMap::new();
        let mut tool_projects = BTreeMap::new();
        for (name, ToolKeys { version, source, packages, commands, platforms, pypi }) in keys.tools
        {
            tool_projects.extend(pypi.map(|requirement| (name.clone(), requirement)));
            tools.insert(name, Tool { version, source, packages, commands, platforms });
        }
        let tables = Manifest {
            name: keys.name,
            description: keys.description,
            platforms: keys.platforms,
            channels: keys.channels,
            indexes: keys.indexes,
            exclude_newer: keys.exclude_newer,
            optional_libraries: keys.optional_libraries,
            export: keys.export,
            target: Target { cuda: keys.target.cuda, glibc: keys.target.glibc },
            packages,
            pypi: projects,
            constraints: keys.constraints,
            tools,
            env: keys.env,
            checks: keys.checks,
        };
        let choices = Choices { conda, pypi, tool_projects };
        Ok(Self { tables, choices, tasks: keys.tasks, variants: BTreeMap::new() })
    }

    /// A manifest is shared, and copied into the store, which others may read.
    fn refuse_credentials(&self) -> Result<()> {
        let Choices { conda, pypi, .. } = &self.choices;
        let parse = |text: &str| Url::parse(text).ok();
        let channels = self.channels.iter().chain(conda.channels.values());
        let channels: Vec<_> = channels.filter_map(|text| parse(text)).collect();
        let locations =
            self.pypi.values().filter_map(|project| project.settings.location.as_ref()?.address());
        let others = locations.chain(pypi.find_links.iter().map(String::as_str)).filter_map(parse);
        let indexes = self.indexes.iter().chain(pypi.indexes.values());
        let mut addresses = channels.iter().chain(indexes).cloned().chain(others);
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
}

impl From<Manifest> for ManifestFile {
    fn from(tables: Manifest) -> Self {
        Self { tables, ..Self::default() }
    }
}

impl Deref for ManifestFile {
    type Target = Manifest;

    fn deref(&self) -> &Manifest {
        &self.tables
    }
}

impl DerefMut for ManifestFile {
    fn deref_mut(&mut self) -> &mut Manifest {
        &mut self.tables
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pypi_entries_become_requirements() {
        let text = "[pypi]\nA_b = '1.2'\nc = { version = '>=1', extras = ['x'] }\nd = '*'";
        let projects = ManifestFile::parse(text).unwrap().tables.pypi;
        let written: Vec<_> =
            projects.iter().map(|(name, project)| project.requirement(name)).collect();
        assert_eq!(written, ["a-b==1.2", "c[x]>=1", "d"]);
    }

    #[test]
    fn a_day_lasts_to_its_end() {
        for (written, meant) in [
            ("2021-03-01", "2021-03-01T23:59:59Z"),
            ("'2021-03-01'", "2021-03-01T23:59:59Z"),
            ("2021-03-01T08:00:00+08:00", "2021-03-01T00:00:00Z"),
        ] {
            let manifest = ManifestFile::parse(&format!("exclude-newer = {written}")).unwrap();
            assert_eq!(manifest.exclude_newer.unwrap().0.to_string(), meant);
        }
    }

    #[test]
    fn a_script_has_unix_line_ends() {
        let manifest = ManifestFile::parse("[checks]\r\na = '''\r\none\r\ntwo'''\r\n").unwrap();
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
            let error = ManifestFile::parse(text).unwrap_err().to_string();
            assert!(error.contains("line 2") && error.contains(complaint), "{error}");
        }
    }
}
