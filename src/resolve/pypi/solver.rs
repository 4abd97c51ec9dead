//! Puts the problem to pubgrub.
//!
//! pubgrub keeps its early decisions and walks back through the versions of whatever clashes with
//! them. pip instead lowers a dependency to keep its dependent new. To match, the solver starts again
//! whenever it finds that it decided a dependency too early. That costs no new request.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use indicatif::ProgressBar;
use pubgrub::{
    Dependencies, DependencyProvider, PackageResolutionStatistics, PubGrubError, Ranges,
};
use uv_normalize::{ExtraName, PackageName};
use uv_pep440::Version;
use uv_pep508::{Requirement, VersionOrUrl};

use super::choice::Chooser;
use super::explain::{NEEDS_PYTHON, explain};
use super::knowledge::{Knowledge, range};
use super::node::{Needs, Node};
use super::prefetch::Prefetcher;
use super::solution::{Outcome, Solution};
use crate::fetch::ProjectFile;
use crate::report;

#[derive(Debug, thiserror::Error)]
pub enum Interruption {
    #[error("the order of decisions changed")]
    Reordered,
    #[error(transparent)]
    Failed(#[from] anyhow::Error),
}

pub struct Solver<'a> {
    knowledge: &'a Knowledge<'a>,
    prefetcher: Prefetcher<'a>,
    // pubgrub lends its provider out immutably.
    chooser: RefCell<Chooser<'a>>,
    agenda: RefCell<Agenda>,
    needs: RefCell<Needs>,
    spinner: ProgressBar,
}

/// The order in which projects are decided, and how that is going.
#[derive(Default)]
struct Agenda {
    order: Vec<PackageName>,
    /// (dependent, dependency). Each pair is reordered at most once, so the restarts end.
    reordered: BTreeSet<(PackageName, PackageName)>,
    decided: BTreeMap<PackageName, Version>,
    /// What pubgrub last allowed for each project. It steers the project's extras.
    allowed: BTreeMap<PackageName, Ranges<Version>>,
}

impl Agenda {
    fn place(&mut self, project: &PackageName) -> usize {
        self.order.iter().position(|placed| placed == project).unwrap_or_else(|| {
            self.order.push(project.clone());
            self.order.len() - 1
        })
    }

    /// Returns whether the order changed.
    fn postpone(&mut self, dependency: &PackageName, dependent: &PackageName) -> bool {
        let from = self.place(dependency);
        let to = self.place(dependent);
        let moves = from < to && self.reordered.insert((dependent.clone(), dependency.clone()));
        if moves {
            self.order[from..=to].rotate_left(1);
        }
        moves
    }
}

impl<'a> Solver<'a> {
    pub fn new(knowledge: &'a Knowledge<'a>, prefetcher: Prefetcher<'a>) -> Self {
        let chooser = RefCell::new(Chooser::new(knowledge));
        Self {
            knowledge,
            prefetcher,
            chooser,
            agenda: RefCell::default(),
            needs: RefCell::default(),
            spinner: report::spinner("Choosing PyPI projects"),
        }
    }

    pub fn solve(self) -> Result<Outcome<Solution>> {
        loop {
            self.agenda.borrow_mut().decided.clear();
            self.agenda.borrow_mut().allowed.clear();
            let outcome = pubgrub::resolve(&self, Node::Root, Version::new([0]));
            let mut chooser = self.chooser.borrow_mut();
            let needs = self.needs.borrow();
            if chooser.has_regrets()? {
                continue;
            }
            match outcome {
                Ok(selected) => {
                    let selected: BTreeMap<_, _> = selected.into_iter().collect();
                    let in_force =
                        selected.iter().flat_map(|(node, version)| &needs[node][version]);
                    if !chooser.invite(in_force) {
                        return Solution::new(self.knowledge, &selected, &needs).map(Ok);
                    }
                }
                Err(PubGrubError::NoSolution(proof)) => {
                    return explain(self.knowledge, &needs, &proof).map(Err);
                }
                Err(
                    PubGrubError::ErrorRetrievingDependencies { source, .. }
                    | PubGrubError::ErrorChoosingVersion { source, .. }
                    | PubGrubError::ErrorInShouldCancel(source),
                ) => match source {
                    Interruption::Reordered => {}
                    Interruption::Failed(error) => return Err(error),
                },
            }
        }
    }

    /// What this version needs on the target, or why it cannot be used there.
    fn requirements(
        &self,
        node: &Node,
        version: &Version,
    ) -> Result<Result<Vec<Requirement>, String>> {
        let knowledge = self.knowledge;
        let Some(project) = node.project() else {
            return Ok(Ok(knowledge.roots().cloned().collect()));
        };
        let installed = knowledge.installed(project).is_some();
        if installed && matches!(node, Node::Project(_)) {
            return Ok(Ok(Vec::new()));
        }
        // Only conda's versions can lack a file. The solution warns of that.
        let Some(file) = knowledge.file(project, version)? else { return Ok(Ok(Vec::new())) };
        let metadata = knowledge.metadata(project, &file)?;
        if let Some(required) = &metadata.requires_python
            && !installed
            && !knowledge.picker.accepts_python(required)
        {
            return Ok(Err(format!("{NEEDS_PYTHON} {required}")));
        }
        let applies = |requirement: &&Requirement| {
            let holds =
                |extras: &[ExtraName]| requirement.evaluate_markers(&knowledge.markers, extras);
            match node {
                Node::Extra(_, extra) => holds(std::slice::from_ref(extra)) && !holds(&[]),
                Node::Root | Node::Project(_) => holds(&[]),
            }
        };
        let as_overridden = |requirement: &Requirement| match requirement.name == *project {
            // A project that asks for its own extras is no other project's concern.
            true => Some(requirement.clone()),
            false => knowledge.policy.overridden(requirement, &knowledge.markers),
        };
        Ok(Ok(metadata.requires_dist.iter().filter(applies).filter_map(as_overridden).collect()))
    }

    /// Puts a requirement's project on the agenda, behind its dependent if they clash.
    fn schedule(&self, node: &Node, requirement: &Requirement) -> Result<(), Interruption> {
        let dependency = &requirement.name;
        if self.chooser.borrow_mut().see(requirement) {
            self.prefetcher.expect(requirement);
        }
        let mut agenda = self.agenda.borrow_mut();
        agenda.place(dependency);
        let clashes = agenda
            .decided
            .get(dependency)
            .is_some_and(|decided| !range(requirement).contains(decided));
        if clashes && node.project().is_some_and(|dependent| agenda.postpone(dependency, dependent))
        {
            return Err(Interruption::Reordered);
        }
        Ok(())
    }
}

impl DependencyProvider for Solver<'_> {
    type P = Node;
    type V = Version;
    type VS = Ranges<Version>;
    /// Settled projects first, then the agenda's order, with an extra just ahead of its project.
    type Priority = (bool, Reverse<usize>, Option<Reverse<ExtraName>>);
    type M = String;
    type Err = Interruption;

    fn prioritize(
        &self,
        node: &Node,
        allowed: &Self::VS,
        _: &PackageResolutionStatistics,
    ) -> Self::Priority {
        let Some(project) = node.project() else { return (true, Reverse(0), None) };
        let mut agenda = self.agenda.borrow_mut();
        let extra = if let Node::Extra(_, extra) = node {
            Some(Reverse(extra.clone()))
        } else {
            agenda.allowed.insert(project.clone(), allowed.clone());
            None
        };
        let locked = self.knowledge.problem.preferred.get(project);
        let settled = locked.is_some_and(|version| allowed.contains(version))
            || self.chooser.borrow().is_pinned(project, allowed);
        (settled, Reverse(agenda.place(project)), extra)
    }

    fn choose_version(
        &self,
        node: &Node,
        allowed: &Self::VS,
    ) -> Result<Option<Version>, Self::Err> {
        let Some(project) = node.project() else { return Ok(Some(Version::new([0]))) };
        let mut agenda = self.agenda.borrow_mut();
        let likely = agenda.allowed.get(project).unwrap_or(allowed);
        let choice = self.chooser.borrow_mut().choose(project, allowed, likely)?;
        if let (Node::Project(_), Some(version)) = (node, &choice) {
            self.prefetcher.follow(project, version, allowed)?;
            agenda.decided.insert(project.clone(), version.clone());
            agenda.allowed.insert(project.clone(), Ranges::singleton(version.clone()));
        }
        Ok(choice)
    }

    fn get_dependencies(
        &self,
        node: &Node,
        version: &Version,
    ) -> Result<Dependencies<Node, Self::VS, String>, Self::Err> {
        if node.project().is_some() {
            self.spinner.set_message(format!("Choosing PyPI projects: trying {node} {version}"));
        }
        let requirements = match self.requirements(node, version)? {
            Ok(requirements) => requirements,
            Err(reason) => return Ok(Dependencies::Unavailable(reason)),
        };
        let mut edges = BTreeMap::<Node, Self::VS>::new();
        if let Node::Extra(project, _) = node {
            edges.insert(Node::Project(project.clone()), Ranges::singleton(version.clone()));
        }
        for requirement in &requirements {
            refuse_url(self.knowledge, node, version, requirement)?;
            self.schedule(node, requirement)?;
            let name = &requirement.name;
            let wanted = range(requirement);
            if node.project() == Some(name) && !wanted.contains(version) {
                return Ok(Dependencies::Unavailable("needs another version of itself".into()));
            }
            let extras =
                requirement.extras.iter().map(|extra| Node::Extra(name.clone(), extra.clone()));
            for target in
                extras.chain([Node::Project(name.clone())]).filter(|target| target != node)
            {
                let edge = edges.entry(target).or_insert_with(Ranges::full);
                *edge = edge.intersection(&wanted);
            }
        }
        let mut needs = self.needs.borrow_mut();
        needs.entry(node.clone()).or_default().insert(version.clone(), requirements);
        Ok(Dependencies::Available(edges.into_iter().collect()))
    }
}

/// The solver met an address. Its caller may make that the project's place, and try again.
#[derive(Debug, thiserror::Error)]
#[error("{who} needs {} from a URL, but only an index can supply it", requirement.name)]
pub(crate) struct NeedsUrl {
    pub who: String,
    /// The file whose metadata has the requirement.
    pub file: Option<ProjectFile>,
    pub requirement: Requirement,
}

fn refuse_url(
    knowledge: &Knowledge,
    node: &Node,
    version: &Version,
    requirement: &Requirement,
) -> Result<()> {
    let Some(VersionOrUrl::Url(_)) = &requirement.version_or_url else { return Ok(()) };
    let (who, file) = match node.project() {
        Some(project) => (format!("{node} {version}"), knowledge.file(project, version)?),
        None => (node.to_string(), None),
    };
    Err(NeedsUrl { who, file, requirement: requirement.clone() }.into())
}
