//! The place where one build runs: its folder, its inputs and its log.

use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::io::Write as _;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use fs_err::os::unix::fs::symlink;

use super::job::{Job, Product};
use super::logs::{Failure, Log};
use super::paths::Paths;
use super::pyproject::BuildSystem;
use super::script;
use super::seed::Seed;
use crate::catalog::MAIN;
use crate::names::object_name::ObjectName;
use crate::os::disk::write_file;
use crate::os::sandbox::resources::{self, Machine};
use crate::os::sandbox::{self, Root, Spec};
use crate::realise::{Realiser, Tree, commands, merge_spec};
use crate::recipes::variables::Variables;
use crate::store::Scratch;
use crate::store::listing::{Entry, PrefixPlace};
use crate::text::shell::quote;

const DEFAULT_GIGABYTES_PER_JOB: f32 = 1.0;

pub struct Site<'a> {
    pub paths: Paths,
    pub tree: Tree,
    pub jobs: usize,
    pub log: Log,
    realiser: Realiser<'a>,
    scratch: Scratch,
    seed: ObjectName,
    /// The tools' commands, and the wrappers that recipes ask for.
    commands: ObjectName,
    /// The tools and the sources.
    inputs: Vec<ObjectName>,
}

impl<'a> Site<'a> {
    pub fn prepare(realiser: Realiser<'a>, job: &Job) -> Result<Self> {
        let Realiser { store, options, .. } = realiser;
        let scratch = store.scratch()?;
        let members = realiser.members(&[Seed::load(job.platform())?.closure()?])?.concat();
        let seed_within = |folder| {
            realiser.environment(&merge_spec(&members, PrefixPlace::Within(folder), false))
        };
        let (seed, paths) = if options.no_sandbox {
            let seed = seed_within(store.objects_folder())?;
            let paths = Paths::on_host(store, scratch.path(), &seed);
            (seed, paths)
        } else {
            let paths = Paths::in_sandbox();
            (seed_within(paths.store.clone())?, paths)
        };
        let tree = realiser.placed_tree(&job.outline, job.lock, &paths.store, Some(&paths.deps))?;
        let mut draft = store.draft()?;
        let header = tree.write(&mut draft)?;
        // `configure` must find the closure's commands in `$DEPS`, the one place that outlasts the build.
        for (path, entry) in draft.entries().clone() {
            if matches!(entry, Entry::Symlink(target) if target.starts_with(&paths.deps)) {
                draft.remove(&path)?;
            }
        }
        let mut inputs: Vec<_> = header.references.iter().cloned().collect();
        inputs.retain(|object| *object != tree.environments[MAIN]);
        let commands = draft.commit(header, "build-tools")?;

        let per_job = job.build.gigabytes_per_job.unwrap_or(DEFAULT_GIGABYTES_PER_JOB) * 1e9;
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let jobs = options.jobs.map_or_else(
            || resources::jobs(cores, Machine::this().free_memory(), per_job as u64),
            usize::from,
        );
        let log = Log::create(store, &job.label)?;
        Ok(Self { paths, tree, jobs, log, realiser, scratch, seed, commands, inputs })
    }

    /// On the host: what the build has installed.
    pub fn output(&self) -> PathBuf {
        let name =
            if self.is_sandboxed() { "prefix".as_ref() } else { Path::new(&self.paths.prefix) };
        self.scratch.path().join(name)
    }

    pub fn run_build(&mut self, job: &Job) -> Result<()> {
        let work = self.scratch.path().join("work");
        for folder in [work.join("source"), work.join("patches"), work.join("tmp"), self.output()] {
            fs_err::create_dir_all(folder)?;
        }
        for (number, patch) in job.build.patches.iter().enumerate() {
            write_file(
                work.join(format!("patches/{number}")),
                self.realiser.catalog.patch(patch)?,
            )?;
        }
        let mut script = String::new();
        for (source, path) in &job.sources {
            let (object, top) = self.realiser.source(*source)?;
            let on_host = self.realiser.store.path(&object).join(&top);
            let from = quote(&format!("{}/{object}/{}", self.paths.store, top.display()));
            let to = match path {
                Some(path) => quote(&format!("./{path}")),
                None if on_host.is_dir() => ".".into(),
                None => anyhow::bail!(
                    "its source is not an archive; give it a `path` to use it as a file"
                ),
            };
            // Every file keeps the one time that it has, so `make` regenerates nothing that was shipped.
            if on_host.is_dir() {
                writeln!(
                    script,
                    "mkdir -p {to}; tar -cC {from} . | tar -xC {to}; chmod -R u+w {to}"
                )?;
            } else {
                writeln!(script, "install -Dpm644 {from} {to}")?;
            }
            if !matches!(job.product, Product::Prefix(_)) {
                let system = BuildSystem::of(
                    &self.realiser.store.path(&object),
                    &on_host.join(job.subdirectory.as_deref().unwrap_or_default()),
                )?;
                write_file(work.join("backend.json"), serde_json::to_vec(&system)?)?;
                write_file(work.join("backend.py"), include_str!("backend.py"))?;
            }
            self.inputs.push(object);
        }
        let words = self.tree.words(&job.outline.closures[0]);
        for (name, value) in &job.build.env {
            writeln!(script, "export {name}={}", quote(&words.expand(value)))?;
        }
        script += &script::commands(job);
        self.run(&script, &self.tree.environments[MAIN], &self.tree.variables, "source")
    }

    /// Runs a recipe's check in an empty folder, with `closure` where the build's closure was.
    pub fn run_check(
        &self,
        name: &str,
        script: &str,
        closure: &ObjectName,
        variables: &Variables,
    ) -> Result<()> {
        writeln!(self.log.file(), "--- check: {name}")?;
        // A check must not pass thanks to what the build left behind.
        let (work, built) = (self.scratch.path().join("work"), self.scratch.path().join("built"));
        if built.exists() {
            crate::os::disk::remove_tree(&work)?;
        } else {
            fs_err::rename(&work, &built)?;
            fs_err::rename(self.output(), built.join("prefix"))?;
        }
        for folder in ["work/check", "work/tmp"] {
            fs_err::create_dir_all(self.scratch.path().join(folder))?;
        }
        // What was built comes before a tool of the same name.
        self.run(&format!("PATH=$DEPS/bin:$PATH\n{script}"), closure, variables, "check")
    }

    /// Spares the build's folder, and returns where it now is.
    pub fn keep(self) -> Result<PathBuf> {
        self.log.keep(self.scratch.path())
    }

    fn is_sandboxed(&self) -> bool {
        !self.realiser.options.no_sandbox
    }

    fn run(
        &self,
        script: &str,
        closure: &ObjectName,
        variables: &Variables,
        folder: &str,
    ) -> Result<()> {
        let Paths { work, deps, basic, .. } = &self.paths;
        write_file(
            self.scratch.path().join("work/script"),
            format!("{}{script}", script::PRELUDE),
        )?;
        let root = if self.is_sandboxed() {
            Some(self.root(closure)?)
        } else {
            crate::os::disk::remove_tree(deps.as_ref())?;
            symlink(self.realiser.store.path(closure), deps)?;
            None
        };
        let spec = Spec {
            command: vec![format!("{basic}/bash"), format!("{work}/script")],
            variables: self.paths.variables(&self.commands, self.jobs, variables),
            folder: format!("{work}/{folder}"),
            root,
        };
        let (start, kills) = (self.log.length()?, Machine::this().oom_kills());
        match sandbox::run(&spec, self.log.file())? {
            0 => Ok(()),
            status => {
                let kernel_killed = Machine::this().oom_kills() > kills;
                let failure = Failure { status, kernel_killed, jobs: self.jobs };
                Err(self.log.explain(start, &failure, &self.paths))
            }
        }
    }

    fn root(&self, closure: &ObjectName) -> Result<Root> {
        let (store, paths, scratch) = (self.realiser.store, &self.paths, self.scratch.path());
        let objects = self.inputs.iter().chain([&self.seed, &self.commands]);
        let mut read_only: BTreeMap<_, _> =
            objects.map(|it| (format!("{}/{it}", paths.store), store.path(it))).collect();
        read_only.insert(paths.deps.clone(), store.path(closure));

        let (listing, seed) =
            (store.listing(&self.seed)?, format!("{}/{}", paths.store, self.seed));
        let libc = listing.entries.keys().find(|path| path.file_name() == "libc.so.6");
        read_only.insert(
            "/lib64".into(),
            store.path(&self.seed).join(libc.context("the seed has no glibc")?.folder()),
        );
        let mut symlinks =
            BTreeMap::from([("/lib".into(), "lib64".into()), ("/usr/bin".into(), "../bin".into())]);
        let basic = commands::in_listing(&listing, &seed).into_iter();
        symlinks.extend(basic.map(|(name, command)| (format!("/bin/{name}"), command.program)));
        symlinks.entry("/bin/sh".into()).or_insert("bash".into());

        let mut writable = BTreeMap::from([
            (paths.work.clone(), scratch.join("work")),
            ("/tmp".into(), scratch.join("work/tmp")),
        ]);
        if self.output().exists() {
            writable.insert(paths.prefix.clone(), self.output());
        }
        fs_err::create_dir_all(scratch.join("root"))?;
        Ok(Root { mount_point: scratch.join("root"), read_only, writable, symlinks })
    }
}
