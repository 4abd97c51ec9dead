//! Turns pubgrub's selection into files, and warns about those alone, not about versions merely tried.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use uv_normalize::{ExtraName, PackageName};
use uv_pep440::Version;

use super::Resolved;
use super::knowledge::Knowledge;
use super::solver::{Needs, Node};
use crate::fetch::ProjectFile;

#[derive(Debug, Default)]
pub struct Solution {
    pub projects: Vec<Resolved>,
    pub warnings: Vec<String>,
}

impl Solution {
    pub fn new(
        knowledge: &Knowledge,
        selected: &BTreeMap<Node, Version>,
        needs: &Needs,
    ) -> Result<Self> {
        let mut solution = Self::default();
        for (node, version) in selected {
            match node {
                Node::Project(name) if knowledge.installed(name).is_none() => {
                    let file = knowledge.file(name, version)?;
                    let file = file.with_context(|| format!("{name} {version} has no file"))?;
                    solution.check_file(knowledge, name, &file)?;
                    let parts = selected.keys().filter(|part| part.project() == Some(name));
                    let needed = parts.flat_map(|part| &needs[part][version]).map(|it| &it.name);
                    let depends: BTreeSet<_> = needed.filter(|it| *it != name).cloned().collect();
                    solution.projects.push(Resolved {
                        name: name.clone(),
                        version: version.clone(),
                        file,
                        depends: depends.into_iter().collect(),
                    });
                }
                Node::Extra(name, extra) if needs[node][version].is_empty() => {
                    solution.check_empty_extra(knowledge, name, version, extra)?;
                }
                _ => {}
            }
        }
        Ok(solution)
    }

    fn check_file(
        &mut self,
        knowledge: &Knowledge,
        name: &PackageName,
        file: &ProjectFile,
    ) -> Result<()> {
        let mut warn = |text: &str| self.warnings.push(format!("{} {text}", file.name));
        match file.yanked.as_deref() {
            Some("") => warn("is yanked"),
            Some(reason) => warn(&format!("is yanked: {reason}")),
            None => {}
        }
        if knowledge.problem.exclude_newer.is_some() && file.uploaded.is_none() {
            warn("has no upload time on the index, so it may be newer than `exclude-newer`");
        }
        for flaw in &knowledge.metadata(name, file)?.flaws {
            warn(&format!("has invalid metadata, which is ignored: `{flaw}`"));
        }
        Ok(())
    }

    fn check_empty_extra(
        &mut self,
        knowledge: &Knowledge,
        name: &PackageName,
        version: &Version,
        extra: &ExtraName,
    ) -> Result<()> {
        match knowledge.file(name, version)? {
            Some(file) if knowledge.metadata(name, &file)?.extras.contains(extra) => {}
            Some(_) => self.warnings.push(format!("{name} {version} has no extra `{extra}`")),
            None => self.warnings.push(format!(
                "nothing is added for {name}[{extra}]: conda provides {name} {version}, \
                 and the index has no usable file of that version to say what the extra needs"
            )),
        }
        Ok(())
    }
}
