//! Fetches pages and metadata on other threads, ahead of the solver's need.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Mutex, mpsc};
use std::thread::{self, Scope};

use anyhow::Result;
use pubgrub::Ranges;
use uv_normalize::PackageName;
use uv_pep440::Version;
use uv_pep508::Requirement;

use super::knowledge::{Knowledge, is_pin, range};
use crate::fetch::ProjectFile;
use crate::mutex;
use crate::python::WheelName;

const FIRST_THREADS: usize = 12;
/// More threads start only once the solver walks back through a project's versions.
const MAX_THREADS: usize = 64;
/// Reading a wheel's metadata may mean downloading it, which only a small one is worth on a guess.
const SMALL_WHEEL_BYTES: u64 = 8 << 20;
/// For each version of a project that has failed, this many older ones are fetched.
const LOOKAHEAD_PER_FAILURE: usize = 16;
const MAX_LOOKAHEAD: usize = 2 * MAX_THREADS;

enum Guess {
    /// The page of its project, and the version that will probably answer it.
    Requirement(Requirement),
    File(PackageName, Box<ProjectFile>),
}

/// The solver's end.
pub struct Prefetcher<'a> {
    knowledge: &'a Knowledge<'a>,
    guesses: mpsc::Sender<Guess>,
    walks: RefCell<BTreeMap<PackageName, Retreat>>,
}

/// How far the solver has gone back through one project's versions.
struct Retreat {
    lowest_tried: Version,
    failures: usize,
    lowest_fetched: Version,
}

struct Workers<'a> {
    knowledge: &'a Knowledge<'a>,
    guesses: Mutex<mpsc::Receiver<Guess>>,
    count: AtomicUsize,
    is_over: AtomicBool,
}

/// Runs `work`, while other threads fetch for it.
pub fn with_prefetcher<T>(knowledge: &Knowledge, work: impl FnOnce(Prefetcher) -> T) -> T {
    let (guesses, receiver) = mpsc::channel();
    let workers =
        Workers { knowledge, guesses: receiver.into(), count: 0.into(), is_over: false.into() };
    thread::scope(|scope| {
        (0..FIRST_THREADS).for_each(|_| workers.start_one(scope));
        let result = work(Prefetcher { knowledge, guesses, walks: RefCell::default() });
        workers.is_over.store(true, Ordering::Relaxed);
        result
    })
}

impl Prefetcher<'_> {
    pub fn expect(&self, requirement: &Requirement) {
        drop(self.guesses.send(Guess::Requirement(requirement.clone())));
    }

    /// Takes note that `version` is tried. If a newer one was before, older ones may be next.
    pub fn follow(
        &self,
        project: &PackageName,
        version: &Version,
        allowed: &Ranges<Version>,
    ) -> Result<()> {
        let mut walks = self.walks.borrow_mut();
        let first = || Retreat {
            lowest_tried: version.clone(),
            failures: 0,
            lowest_fetched: version.clone(),
        };
        let walk = walks.entry(project.clone()).or_insert_with(first);
        if *version >= walk.lowest_tried || self.knowledge.installed(project).is_some() {
            return Ok(());
        }
        walk.lowest_tried = version.clone();
        walk.failures += 1;
        let Some(releases) = self.knowledge.releases(project)? else { return Ok(()) };
        // Where a dependent pins it, the walk is really through that one's versions.
        let is_pinned = !releases.range(..version).any(|(older, _)| allowed.contains(older));
        let is_likely =
            |older: &Version| (is_pinned || allowed.contains(older)) && !older.any_prerelease();
        let older = releases.range(..version).rev().filter(|(older, _)| is_likely(older));
        let files = older.filter_map(|(older, file)| Some((older, file.as_ref().ok()?)));
        for (older, file) in files.take(MAX_LOOKAHEAD.min(walk.failures * LOOKAHEAD_PER_FAILURE)) {
            // A wheel for any platform is seldom large, whatever its page leaves out.
            let is_worth_it =
                is_cheap(file) || (file.size.is_none() && file.name.ends_with("-any.whl"));
            if *older < walk.lowest_fetched && is_worth_it {
                walk.lowest_fetched = older.clone();
                drop(self.guesses.send(Guess::File(project.clone(), file.clone().into())));
            }
        }
        Ok(())
    }
}

impl<'env> Workers<'env> {
    /// Without a thread, or after a failure, the solver fetches what it needs itself.
    fn start_one<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>) {
        if self.count.fetch_add(1, Ordering::Relaxed) < MAX_THREADS {
            drop(thread::Builder::new().spawn_scoped(scope, move || self.work(scope)));
        }
    }

    fn work<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>) {
        let next = || mutex::lock(&self.guesses).recv().ok();
        while let Some(guess) = next().filter(|_| !self.is_over.load(Ordering::Relaxed)) {
            match guess {
                Guess::Requirement(requirement) => drop(self.fetch_likely(&requirement)),
                Guess::File(project, file) => {
                    self.start_one(scope);
                    drop(self.knowledge.metadata(&project, &file));
                }
            }
        }
    }

    fn fetch_likely(&self, requirement: &Requirement) -> Result<()> {
        let knowledge = self.knowledge;
        let project = &requirement.name;
        if knowledge.installed(project).is_some() {
            return Ok(());
        }
        let Some(releases) = knowledge.releases(project)? else { return Ok(()) };
        let wanted = range(requirement);
        let locked =
            knowledge.problem.preferred.get(project).filter(|version| wanted.contains(*version));
        let likely = releases.iter().rev().find_map(|(version, file)| {
            let newest = wanted.contains(version)
                && (knowledge.policy.pre_releases || !version.any_prerelease());
            file.as_ref().ok().filter(|_| locked.map_or(newest, |locked| locked == version))
        });
        let is_sure = locked.is_some() || is_pin(requirement);
        if let Some(file) = likely.filter(|file| is_cheap(file) || (is_sure && is_wheel(file))) {
            knowledge.metadata(project, file)?;
        }
        Ok(())
    }
}

/// An sdist is never built on a guess.
fn is_cheap(file: &ProjectFile) -> bool {
    is_wheel(file)
        && (file.has_metadata_file || file.size.is_some_and(|size| size < SMALL_WHEEL_BYTES))
}

fn is_wheel(file: &ProjectFile) -> bool {
    WheelName::parse(&file.name).is_ok()
}
