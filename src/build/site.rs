//! The place where one build runs: its folder, its inputs and its log.

use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::io::Write as _;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use fs_err::os::unix::fs::symlink;

use super::logs::{Failure, Log};
use super::options::BuildOptions;
use super::paths::Paths;
use super::project;
use super::pyproject::BuildSystem;
use crate::names::object_name::ObjectName;
use crate::os::disk::{remove_tree, write_file};
use crate::os::sandbox::resources::{self, Resources};
use crate::os::sandbox::{self, Root, Spec};
use crate::plan::{BuildPlan, Product, SourcePlan, commands};
use crate::realise::{Member, Supplier, Tree, TreePlace, merge_spec, programs_in};
use crate::recipes::recipe::Words;
use crate::recipes::variables::Variables;
use crate::store::listing::{Entry, PrefixPlace};
use crate::store::{Scratch, Store};
use crate::text::shell::quote;

/// Lets the main closure's packages set their variables, as conda would, and names a command that fails.
const PRELUDE: &str = r#"
for mlpkg_script in "$DEPS"/etc/conda/activate.d/*.sh; do
    if [ -f "$mlpkg_script" ]; then CONDA_PREFIX=$DEPS . "$mlpkg_script" || true; fi
done
set -e -o pipefail
trap 'echo "--- failed: $BASH_COMMAND" >&2' ERR
"#;

const DEFAULT_GIGABYTES_PER_JOB: f32 = 1.0;

/// The objects that a build reads, each list in the order of its plan.
pub(super) struct SiteInputs {
    /// Each with the path in it of its one file or its top folder.
    pub sources: Vec<(ObjectName, PathBuf)>,
    pub seed: Vec<Member>,
    pub closures: Vec<Vec<Member>>,
}

pub(super) struct Site<'a> {
    pub paths: Paths,
    pub tree: Tree,
    pub words: Words,
    pub jobs: usize,
    pub log: Log,
    store: &'a Store,
    is_sandboxed: bool,
    scratch: Scratch,
    inputs: SiteInputs,
    seed: ObjectName,
    /// The tools' commands, and the wrappers that recipes ask for.
    commands: ObjectName,
    /// What `commands` lead to, but for the main closure.
    tools: Vec<ObjectName>,
}

impl<'a> Site<'a> {
    pub fn prepare(
        supplier: Supplier<'a>,
        options: BuildOptions,
        build: &BuildPlan,
        inputs: SiteInputs,
    ) -> Result<Self> {
        let store = supplier.store;
        let scratch = store.scratch()?;
        let seed_within = |folder| {
            supplier.environment(&merge_spec(&inputs.seed, PrefixPlace::Within(folder), false))
        };
        let (seed, paths) = if options.no_sandbox {
            let seed = seed_within(store.objects_folder())?;
            let paths = Paths::on_host(store, scratch.path(), &seed);
            (seed, paths)
        } else {
            let paths = Paths::in_sandbox();
            (seed_within(paths.store.clone())?, paths)
        };
        let place = TreePlace::Build { store: &paths.store, main: &paths.deps };
        let tree = supplier.tree(&build.inputs, &inputs.closures, place)?;
        let mut draft = store.draft()?;
        let header = tree.write(&mut draft)?;
        // `configure` must find the closure's commands in `$DEPS`, the one place that outlasts the build.
        for (path, entry) in draft.entries().clone() {
            if matches!(entry, Entry::Symlink(target) if target.starts_with(&paths.deps)) {
                draft.remove(&path)?;
            }
        }
        let tools = header.references.iter().filter(|object| *object != tree.main_environment());
        Ok(Self {
            tools: tools.cloned().collect(),
            commands: draft.commit(header, "build-tools")?,
            words: tree.words(build.inputs.platform),
            jobs: options.jobs.map_or_else(|| jobs_that_fit(build), usize::from),
            log: Log::create(store, &build.label)?,
            is_sandboxed: !options.no_sandbox,
            paths,
            tree,
            store,
            scratch,
            inputs,
            seed,
        })
    }

    pub fn main_members(&self) -> &[Member] {
        &self.inputs.closures[0]
    }

    /// The folder on the host with what the build has installed.
    pub fn output(&self) -> PathBuf {
        let name =
            if self.is_sandboxed { "prefix".as_ref() } else { Path::new(&self.paths.prefix) };
        self.scratch.path().join(name)
    }

    pub fn run_build(&self, build: &BuildPlan) -> Result<()> {
        let work = self.scratch.path().join("work");
        for folder in [work.join("source"), work.join("patches"), work.join("tmp"), self.output()] {
            fs_err::create_dir_all(folder)?;
        }
        for (number, patch) in build.patches.iter().enumerate() {
            write_file(work.join(format!("patches/{number}")), patch)?;
        }
        let mut script = String::new();
        for ((object, top), (_, path)) in self.inputs.sources.iter().zip(&build.sources) {
            let on_host = self.store.path(object).join(top);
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
            if !matches!(build.product, Product::Prefix(_)) {
                let project = on_host.join(build.subdirectory.as_deref().unwrap_or_default());
                let system = BuildSystem::of(&self.store.path(object), &project)?;
                project::write_scripts(&work, &system, None)?;
            }
        }
        if let [(SourcePlan::Editable { path, .. }, _)] = &build.sources[..] {
            let copy = work.join("source");
            project::copy_editable(path, &copy)?;
            let project = copy.join(build.subdirectory.as_deref().unwrap_or_default());
            project::write_scripts(&work, &BuildSystem::of(&copy, &project)?, Some(path))?;
        }
        for (name, value) in &build.variables {
            writeln!(script, "export {name}={}", quote(&self.words.expand(value)))?;
        }
        script += &build.script;
        self.run(&script, self.tree.main_environment(), &self.tree.variables, "source")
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
        let work = self.scratch.path().join("work");
        let built = self.scratch.path().join("built");
        if built.exists() {
            remove_tree(&work)?;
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

    fn run(
        &self,
        script: &str,
        closure: &ObjectName,
        variables: &Variables,
        folder: &str,
    ) -> Result<()> {
        let Paths { work, deps, basic, .. } = &self.paths;
        write_file(self.scratch.path().join("work/script"), format!("{PRELUDE}{script}"))?;
        let root = if self.is_sandboxed {
            Some(self.root(closure)?)
        } else {
            remove_tree(deps.as_ref())?;
            symlink(self.store.path(closure), deps)?;
            None
        };
        let spec = Spec {
            command: vec![format!("{basic}/bash"), format!("{work}/script")],
            variables: self.paths.variables(&self.commands, self.jobs, variables),
            folder: format!("{work}/{folder}"),
            root,
        };
        let start = self.log.length()?;
        let kills = Resources::this().oom_kills();
        match sandbox::run(&spec, self.log.file())? {
            0 => Ok(()),
            status => {
                let kernel_killed = Resources::this().oom_kills() > kills;
                let failure = Failure { status, kernel_killed, jobs: self.jobs };
                Err(self.log.explain(start, &failure, &self.paths))
            }
        }
    }

    fn root(&self, closure: &ObjectName) -> Result<Root> {
        let Self { store, paths, .. } = self;
        let scratch = self.scratch.path();
        let sources = self.inputs.sources.iter().map(|(object, _)| object);
        let objects = sources.chain(&self.tools).chain([&self.seed, &self.commands]);
        let mut read_only: BTreeMap<_, _> = objects
            .map(|object| (format!("{}/{object}", paths.store), store.path(object)))
            .collect();
        read_only.insert(paths.deps.clone(), store.path(closure));

        let listing = store.listing(&self.seed)?;
        let seed = format!("{}/{}", paths.store, self.seed);
        let libc = listing.entries.keys().find(|path| path.file_name() == "libc.so.6");
        read_only.insert(
            "/lib64".into(),
            store.path(&self.seed).join(libc.context("the seed has no glibc")?.folder()),
        );
        let mut symlinks =
            BTreeMap::from([("/lib".into(), "lib64".into()), ("/usr/bin".into(), "../bin".into())]);
        let basic = commands::among(&programs_in(&listing), &seed).into_iter();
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

/// One job for each core, or fewer where memory is short.
fn jobs_that_fit(build: &BuildPlan) -> usize {
    let per_job = build.gigabytes_per_job.unwrap_or(DEFAULT_GIGABYTES_PER_JOB) * 1e9;
    let cores = crate::os::parallel::cores();
    resources::jobs(cores, Resources::this().free_memory(), per_job as u64)
}
