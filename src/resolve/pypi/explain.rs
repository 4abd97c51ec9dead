//! Says in a few lines why there is no solution.
//!
//! pubgrub's proof has a step for every version tried. Only its premises are shown, merged by project:
//! first who needs what, then why versions that would have served cannot be had.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use anyhow::{Result, anyhow};
use pubgrub::{DerivationTree, External, Ranges};
use uv_normalize::PackageName;
use uv_pep440::Version;
use uv_pep508::Requirement;

use super::knowledge::{Knowledge, range, without_marker};
use super::node::{Needs, Node};
use super::release::{OtherWheels, Releases, Unusable, list};
use super::solution::Unmet;
use crate::error::{Hint, UnknownNames};
use crate::report::count;

/// Starts the reason why a version's own metadata rules it out on this Python.
pub const NEEDS_PYTHON: &str = "needs Python";
/// How many different things are said about the versions of one project.
const MAX_STATEMENTS: usize = 3;

type Proof = DerivationTree<Node, Ranges<Version>, String>;

pub fn explain(knowledge: &Knowledge, needs: &Needs, proof: &Proof) -> Result<Unmet> {
    let premises = Premises::of(proof);
    let mut story =
        Story { knowledge, lines: Vec::new(), hints: BTreeSet::new(), asked: Vec::new() };
    for ((node, dependency), versions) in &premises.dependencies {
        let tried = needs
            .get(*node)
            .into_iter()
            .flatten()
            .filter(|(version, _)| versions.contains(*version));
        story.dependency(node, dependency, tried);
    }
    let blames_python = premises.blame_python(knowledge)?;
    for (project, reasons) in premises.rejected {
        story.statements(project, reasons.into_iter().map(|(version, why)| (version, why.clone())));
    }
    let mut names = Vec::new();
    for (project, versions) in &premises.lacking {
        story.lack(project, versions)?;
        if knowledge.installed(project).is_none() && knowledge.releases(project)?.is_none() {
            names.push(project.to_string());
        }
    }

    let Story { lines, mut hints, .. } = story;
    if hints.is_empty() {
        hints.insert("change or remove one of these requirements under [pypi]".into());
    }
    let target = knowledge.problem.target;
    let message = format!(
        "the PyPI requirements cannot be met for Python {} on {}\n{}",
        target.python,
        target.platform,
        lines.join("\n")
    );
    let error = hints.into_iter().fold(anyhow!(UnknownNames { message, names }), Hint::hint);
    Ok(Unmet { error, blames_python })
}

#[derive(Default)]
struct Premises<'a> {
    /// The versions of a node whose need of a project matters.
    dependencies: BTreeMap<(&'a Node, &'a PackageName), Ranges<Version>>,
    /// Versions that their own metadata ruled out.
    rejected: BTreeMap<&'a PackageName, BTreeMap<&'a Version, &'a String>>,
    /// Ranges in which there was nothing to choose.
    lacking: BTreeMap<&'a PackageName, Ranges<Version>>,
}

impl<'a> Premises<'a> {
    fn of(proof: &'a Proof) -> Self {
        let mut premises = Self::default();
        let mut visited = BTreeSet::new();
        let mut pending = vec![proof];
        while let Some(step) = pending.pop() {
            match step {
                DerivationTree::External(premise) => drop(premises.add(premise)),
                DerivationTree::Derived(derived) => {
                    if derived.shared_id.is_none_or(|id| visited.insert(id)) {
                        pending.extend([&*derived.cause1, &*derived.cause2]);
                    }
                }
            }
        }
        premises
    }

    /// Whether a version that would have served is only for other Pythons.
    fn blame_python(&self, knowledge: &Knowledge) -> Result<bool> {
        let mut reasons = self.rejected.values().flat_map(BTreeMap::values);
        let mut blames = reasons.any(|reason| reason.starts_with(NEEDS_PYTHON));
        for (project, lacking) in &self.lacking {
            if knowledge.installed(project).is_none()
                && let Some(releases) = knowledge.releases(project)?
            {
                let mut wanted = releases.iter().filter(|(version, _)| lacking.contains(*version));
                blames |= wanted
                    .any(|(_, file)| file.as_ref().is_err_and(Unusable::is_for_other_pythons));
            }
        }
        Ok(blames)
    }

    /// `None` for a premise that is of no interest to a reader.
    fn add(&mut self, premise: &'a External<Node, Ranges<Version>, String>) -> Option<()> {
        match premise {
            External::FromDependencyOf(node, versions, dependency, _) => {
                let project = dependency.project().filter(|name| Some(*name) != node.project())?;
                let known = self.dependencies.entry((node, project)).or_insert_with(Ranges::empty);
                *known = known.union(versions);
            }
            External::NoVersions(node, versions) => {
                let known = self.lacking.entry(node.project()?).or_insert_with(Ranges::empty);
                *known = known.union(versions);
            }
            External::Custom(node, version, reason) => {
                let known = self.rejected.entry(node.project()?).or_default();
                known.insert(version.as_singleton()?, reason);
            }
            External::NotRoot(..) => return None,
        }
        Some(())
    }
}

struct Story<'a> {
    knowledge: &'a Knowledge<'a>,
    lines: Vec<String>,
    hints: BTreeSet<String>,
    /// The requirements that the lines are about.
    asked: Vec<&'a Requirement>,
}

impl<'a> Story<'a> {
    fn dependency(
        &mut self,
        node: &Node,
        dependency: &PackageName,
        tried: impl Iterator<Item = (&'a Version, &'a Vec<Requirement>)>,
    ) {
        let mut statements = Vec::new();
        for (version, requirements) in tried {
            let relevant =
                requirements.iter().filter(|requirement| requirement.name == *dependency);
            self.asked.extend(relevant.clone());
            let texts: Vec<_> = relevant.map(without_marker).collect();
            statements.push((version, format!("needs {}", texts.join(" and "))));
        }
        match node {
            Node::Root => {
                self.lines.extend(statements.iter().map(|(_, text)| format!("{node} {text}")))
            }
            _ => self.statements(node, statements.into_iter()),
        }
    }

    /// Takes a statement per version, oldest first, and merges the versions that share one.
    fn statements<'v>(
        &mut self,
        subject: &dyn Display,
        statements: impl DoubleEndedIterator<Item = (&'v Version, String)>,
    ) {
        let mut groups: Vec<(String, Vec<&Version>)> = Vec::new();
        for (version, text) in statements.rev() {
            match groups.last_mut() {
                Some((known, versions)) if *known == text => versions.push(version),
                _ => groups.push((text, vec![version])),
            }
        }
        for (text, versions) in groups.iter().take(MAX_STATEMENTS) {
            self.lines.push(match versions[..] {
                [newest, .., oldest] => format!("{subject} {oldest} to {newest} {text}"),
                _ => format!("{subject} {} {text}", versions[0]),
            });
        }
        let rest: usize =
            groups.iter().skip(MAX_STATEMENTS).map(|(_, versions)| versions.len()).sum();
        if rest > 0 {
            self.lines
                .push(format!("{} of {subject} would do no better", count(rest, "older version")));
        }
    }

    fn lack(&mut self, project: &PackageName, lacking: &Ranges<Version>) -> Result<()> {
        let knowledge = self.knowledge;
        for constraint in knowledge.constraints(project) {
            self.lines.push(format!("a constraint allows only {}", without_marker(constraint)));
        }
        if let Some(installed) = knowledge.installed(project) {
            let package = &installed.conda_package;
            let version = &installed.version;
            self.lines.push(format!("conda's package {package} provides {project} {version}"));
            self.hints.insert(format!(
                "pin another version of {package} under [packages], \
                 or name {project} with another version under [pypi]"
            ));
        } else if let Some(releases) = knowledge.releases(project)? {
            self.lack_on_index(project, lacking, &releases);
        } else {
            self.lines.push(format!("the index has no project called {project}"));
            self.hints
                .insert(format!("check the spelling of {project}, and which index is in use"));
        }
        Ok(())
    }

    fn lack_on_index(&mut self, project: &PackageName, lacking: &Ranges<Version>, all: &Releases) {
        let mut asked = self
            .asked
            .iter()
            .filter(|requirement| requirement.name == *project)
            .map(|requirement| range(requirement));
        if all.is_empty() {
            self.lines.push(format!("the index has no wheel or sdist of {project}"));
        } else if asked.any(|wanted| !all.keys().any(|version| wanted.contains(version))) {
            self.lines.push(format!("the index has only {project} {}", list(all.keys().rev())));
        }
        let mut statements = Vec::new();
        for (version, file) in all.iter().filter(|(version, _)| lacking.contains(*version)) {
            if self
                .knowledge
                .constraints(project)
                .all(|constraint| range(constraint).contains(version))
            {
                statements.push((version, self.knowledge.picker.obstacle(file)));
            }
        }
        let hints = statements
            .iter()
            .rev()
            .find_map(|(version, _)| all[*version].as_ref().err().map(advice));
        self.hints.extend(hints.map(|advice| format!("for {project}, {advice}")));
        // Where releases are ruled out, their pre-releases are only noise.
        if statements.iter().any(|(version, _)| !version.any_prerelease()) {
            statements.retain(|(version, _)| !version.any_prerelease());
        }
        self.statements(project, statements.into_iter());
    }
}

fn advice(unusable: &Unusable) -> &'static str {
    match unusable {
        Unusable::TooNew => "move `exclude-newer` to a later date",
        Unusable::NeedsCuda(_) => {
            "ask for a version that is built for your CUDA, or raise `cuda` under [target] if your driver has a newer one"
        }
        Unusable::NoSdist => "use a wheel rather than a build from source",
        Unusable::NoWheel { nearest: Some(OtherWheels::Glibc(_)), .. } => {
            "raise `glibc` under [target] if your machines have a newer one, or ask for an older version"
        }
        Unusable::RequiresPython(_)
        | Unusable::NoWheel { nearest: Some(OtherWheels::Pythons(_)), .. } => {
            "ask for another version, or pin another python under [packages]"
        }
        Unusable::NoWheel { .. } => "ask for another version, or for conda's under [packages]",
    }
}
