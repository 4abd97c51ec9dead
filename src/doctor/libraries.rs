//! Whether the dynamic loader will accept a closure's programs and libraries.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;

use super::Finding;
use crate::binary::elf::Elf;
use crate::binary::launcher::PRIVATE_GLIBC;
use crate::names::object_name::ObjectName;
use crate::names::platform::MajorMinor;
use crate::names::relpath::RelPath;
use crate::profile::Profile;
use crate::realise::linkage::{self, Linkage, Needs};
use crate::store::Store;
use crate::store::listing::Entry;

/// From this glibc on, `dlopen` refuses a library that asks for an executable stack.
const STRICT_ABOUT_STACKS: MajorMinor = MajorMinor(2, 41);

/// An environment, with its ELF files read.
pub struct Prefix {
    pub root: PathBuf,
    pub entries: BTreeMap<RelPath, Entry>,
    pub files: Vec<(RelPath, Elf)>,
    pub linkage: Linkage,
}

impl Prefix {
    pub fn read(store: &Store, profile: &Profile, environment: &ObjectName) -> Result<Self> {
        let root = store.path(environment);
        let entries = store.listing(environment)?.entries;
        let files = linkage::elf_files(&root, &entries, profile.record.platform)?;
        let linkage =
            Linkage::of_prefix(&root, &files, &entries, &profile.record.optional_libraries)?;
        Ok(Self { root, entries, files, linkage })
    }

    /// What the extensions for its Python have in their names, such as `.cpython-312`.
    pub fn python_tag(&self) -> String {
        let version = self
            .entries
            .keys()
            .find_map(|path| path.strip_prefix("lib/python")?.strip_suffix("/os.py"));
        format!(".cpython-{}", version.unwrap_or_default().replace('.', "").trim_end_matches('t'))
    }

    /// The libraries, by the names that other files ask for them by.
    pub fn providers(&self) -> BTreeMap<&str, Vec<&Elf>> {
        let mut providers = BTreeMap::<_, Vec<_>>::new();
        for (path, elf) in self.files.iter().filter(|(_, elf)| !elf.is_program) {
            providers
                .entry(elf.soname.as_deref().unwrap_or(path.file_name()))
                .or_default()
                .push(elf);
        }
        providers
    }

    /// The symbol versions that no library of the right name defines.
    fn missing_versions(&self) -> Needs {
        let providers = self.providers();
        let mut missing = Needs::new();
        for (path, elf) in &self.files {
            for (library, versions) in &elf.version_needs {
                let Some(candidates) = providers.get(library.as_str()) else { continue };
                // The loader only warns about a library that has no versions at all.
                let defines = |candidate: &Elf, version: &String| {
                    candidate.version_definitions.is_empty()
                        || candidate.version_definitions.contains(version)
                        || version == library
                };
                for version in versions {
                    if !candidates.iter().any(|candidate| defines(candidate, version)) {
                        missing
                            .entry(format!("{version} of {library}"))
                            .or_default()
                            .push(path.clone());
                    }
                }
            }
        }
        missing
    }

    fn unresolved(&self) -> Vec<String> {
        let versions = self.missing_versions();
        linkage::describe(&self.linkage.missing).chain(linkage::describe(&versions)).collect()
    }

    /// The files that need a newer glibc than `glibc`, the most demanding first.
    fn too_new_for(&self, glibc: MajorMinor) -> Vec<String> {
        let needs = self.files.iter().filter_map(|(path, elf)| Some((elf.glibc_needed()?, path)));
        let mut needs: Vec<_> = needs.filter(|(needed, _)| *needed > glibc).collect();
        needs.sort_by_key(|(needed, _)| std::cmp::Reverse(*needed));
        needs.iter().map(|(needed, path)| format!("{path} needs glibc {needed}")).collect()
    }
}

pub fn check(main: &Prefix, glibc: Option<MajorMinor>) -> Vec<Finding> {
    let unresolved = Finding::failed("libraries", "some libraries or symbol versions are missing")
        .hint("install packages that have them, or name the libraries in `optional-libraries`")
        .about(main.unresolved());
    let resolved =
        || Finding::ok("libraries", "all that are needed resolve, with their symbol versions");
    let mut findings = vec![unresolved.unwrap_or_else(resolved)];
    findings.extend(
        Finding::ok("libraries", "optional parts take these from the host, if it has them")
            .about(linkage::describe(&main.linkage.optional)),
    );
    findings.extend(glibc_floor(main, glibc));
    findings.extend(stacks(main, glibc));
    findings
}

/// A job may never call the tool, so this only warns.
pub fn check_tool(closure: &str, tool: &Prefix, glibc: Option<MajorMinor>) -> Option<Finding> {
    let too_new = glibc.and_then(|glibc| tool.too_new_for(glibc).into_iter().next());
    Finding::warning("tools", format!("parts of `{closure}` will not load"))
        .about(too_new.into_iter().chain(tool.unresolved()))
}

fn glibc_floor(main: &Prefix, glibc: Option<MajorMinor>) -> Option<Finding> {
    let (floor, file) = main.linkage.glibc.as_ref()?;
    let need = format!("the profile needs {floor}");
    match glibc {
        None => Some(Finding::warning("glibc", need).hint("say the machine's with `--glibc`")),
        Some(glibc) if glibc >= *floor => Some(Finding::ok("glibc", format!("{need}, for {file}"))),
        Some(glibc) => Finding::failed("glibc", format!("{need}, and the machine has {glibc}"))
            .hint(format!(
                "under [target], put `glibc = \"{glibc}\"` to choose older packages, \
                 or `bundle-glibc = true` to bring glibc {PRIVATE_GLIBC} along"
            ))
            .about(main.too_new_for(glibc)),
    }
}

fn stacks(main: &Prefix, glibc: Option<MajorMinor>) -> Option<Finding> {
    let asking = main.files.iter().filter(|(_, elf)| elf.executable_stack && !elf.is_program);
    let summary = format!(
        "glibc {STRICT_ABOUT_STACKS} and later cannot open these, which ask for an executable stack"
    );
    let finding = if glibc >= Some(STRICT_ABOUT_STACKS) {
        Finding::failed("stack", summary)
            .hint("put `clear-executable-stack = true` in pkgs/PACKAGE.toml beside the manifest")
    } else {
        Finding::ok("stack", summary)
    };
    finding.about(asking.map(|(path, _)| path))
}
