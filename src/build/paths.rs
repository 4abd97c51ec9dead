//! The paths that a build sees, and the variables that tell it of them.

use std::collections::BTreeMap;
use std::path::Path;

use crate::names::object_name::ObjectName;
use crate::recipes::variables::Variables;
use crate::store::{MODIFIED, Store};

/// Binaries keep this much room for their real prefix. It leaves a shebang under the kernel's 255.
const PREFIX_LENGTH: usize = 224;

pub struct Paths {
    pub store: String,
    /// Empty at first, and what the build installs into.
    pub prefix: String,
    /// The main closure. As long as `prefix`, so that one can replace the other in a binary.
    pub deps: String,
    pub work: String,
    /// The folder of the seed's commands.
    pub basic: String,
}

impl Paths {
    /// What a build writes into its scripts should also be there on a host: `/bin/sed`.
    pub fn in_sandbox() -> Self {
        Self::new("/mlpkg", "/mlpkg/store".into(), "/bin".into())
    }

    pub fn on_host(store: &Store, scratch: &Path, seed: &ObjectName) -> Self {
        let store = store.objects_folder();
        let basic = format!("{store}/{seed}/bin");
        Self::new(&scratch.to_string_lossy(), store, basic)
    }

    fn new(base: &str, store: String, basic: String) -> Self {
        let padded = |name: &str| {
            let start = format!("{base}/{name}");
            let padding =
                "_placeholder".chars().cycle().take(PREFIX_LENGTH.saturating_sub(start.len()));
            start.chars().chain(padding).collect()
        };
        let work = format!("{base}/work");
        Self { store, prefix: padded("prefix"), deps: padded("inputs"), work, basic }
    }

    /// For people to read.
    pub fn abbreviate(&self, text: &str) -> String {
        text.replace(&self.prefix, "$PREFIX").replace(&self.deps, "$DEPS")
    }

    /// The whole environment. `tools` is the object that has their commands.
    pub fn variables(
        &self,
        tools: &ObjectName,
        jobs: usize,
        of_recipes: &Variables,
    ) -> BTreeMap<String, String> {
        let Self { store, prefix, deps, work, basic } = self;
        let jobs = jobs.to_string();
        let fixed = [
            ("PATH", format!("{store}/{tools}/bin:{deps}/bin:{basic}")),
            ("PREFIX", prefix.clone()),
            ("DEPS", deps.clone()),
            ("HOME", format!("{work}/tmp")),
            ("TMPDIR", format!("{work}/tmp")),
            ("LC_ALL", "C".into()),
            ("TZ", "UTC".into()),
            ("SOURCE_DATE_EPOCH", MODIFIED.to_string()),
            ("PYTHONHASHSEED", "0".into()),
            ("PYTHONDONTWRITEBYTECODE", "1".into()),
            ("CFLAGS", "-O2".into()),
            ("CXXFLAGS", "-O2".into()),
            ("CPPFLAGS", format!("-I{deps}/include")),
            // With a sysroot, only `-rpath-link` lets the linker find what a library needs in turn.
            ("LDFLAGS", format!("-L{deps}/lib -Wl,-rpath,{prefix}/lib -Wl,-rpath-link,{deps}/lib")),
            ("MAKEFLAGS", format!("-j{jobs}")),
            ("CMAKE_BUILD_PARALLEL_LEVEL", jobs.clone()),
            ("MAX_JOBS", jobs.clone()),
            ("JOBS", jobs),
        ];
        let mut all: BTreeMap<_, _> =
            fixed.into_iter().map(|(name, value)| (name.to_string(), value)).collect();
        let resolved = of_recipes.resolve(|name| all.get(name).map(Into::into));
        all.extend(
            resolved.into_iter().map(|(name, value)| (name, value.to_string_lossy().into())),
        );
        all
    }
}
