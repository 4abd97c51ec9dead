//! Whether a profile's CUDA agrees with itself, with the driver, and with the host compiler.

use std::collections::BTreeSet;
use std::process::Command;

use super::finding::Finding;
use super::libraries::Prefix;
use super::machine::Machine;
use super::table::Table;
use super::version::Version;
use crate::lock::PinnedClosure;
use crate::names::closure_id::MAIN;
use crate::profile::driver;

pub struct Toolkit {
    /// The run times that the main closure holds or asks for.
    runtimes: Vec<Part>,
    /// Each nvcc, with the gcc that it will call.
    compilers: Vec<(Part, Option<Part>)>,
}

#[derive(Clone)]
struct Part {
    version: Version,
    /// A package or a file.
    origin: String,
}

impl Toolkit {
    pub fn find(closures: &[PinnedClosure], main: &Prefix, table: &Table) -> Self {
        let in_main = closures.iter().filter(|closure| closure.name == MAIN);
        let mut runtimes: Vec<_> =
            in_main.flat_map(|closure| packages(closure, &table.runtime_packages)).collect();
        // A wheel may bring its own run time, or count on one that nothing here provides.
        for (path, elf) in &main.files {
            for version in
                elf.soname.iter().chain(&elf.needed).filter_map(|name| runtime_version(name))
            {
                if runtimes.iter().all(|runtime| runtime.version.major() != version.major()) {
                    runtimes.push(Part { version, origin: path.to_string() });
                }
            }
        }
        let compilers = closures.iter().filter_map(|closure| {
            Some((
                packages(closure, &table.nvcc_packages).pop()?,
                gcc_for(closure, closures, table),
            ))
        });
        Self { runtimes, compilers: compilers.collect() }
    }

    pub fn check(&self, machine: &Machine, table: &Table) -> Vec<Finding> {
        let compilers = self
            .compilers
            .iter()
            .filter_map(|(nvcc, gcc)| host_compiler(nvcc, gcc.as_ref(), table));
        self.driver(machine, table).into_iter().chain(self.mixture()).chain(compilers).collect()
    }

    fn parts(&self) -> impl Iterator<Item = &Part> {
        self.runtimes.iter().chain(self.compilers.iter().map(|(nvcc, _)| nvcc))
    }

    fn driver(&self, machine: &Machine, table: &Table) -> Option<Finding> {
        let cuda = self.parts().map(|part| &part.version).max()?;
        let Some(release) = table.release(cuda) else {
            return Some(Finding::warning(
                "driver",
                format!("mlpkg does not know what CUDA {cuda} needs"),
            ));
        };
        let need = format!("CUDA {cuda} needs driver {} or later", release.driver);
        Some(match &machine.driver {
            None => Finding::warning("driver", format!("{need}, and none is known")).hint(format!(
                "say the GPU nodes' with `--driver`, or name this machine's folder in {}",
                driver::PATH_VARIABLE
            )),
            Some(driver) if driver.is_short_of(&release.driver) => {
                let older = table.newest_for_driver(driver);
                let older =
                    older.map(|release| format!(", or use packages for CUDA {}", release.cuda));
                Finding::failed("driver", format!("{need}, and the machine has {driver}"))
                    .hint(format!("ask for a newer driver{}", older.unwrap_or_default()))
            }
            Some(_) => Finding::ok("driver", need),
        })
    }

    fn mixture(&self) -> Option<Finding> {
        let majors: BTreeSet<_> = self.parts().map(|part| part.version.major()).collect();
        if majors.len() < 2 {
            return None;
        }
        Finding::failed("cuda", "the profile mixes major versions of CUDA")
            .hint("pin these to builds for one major version")
            .about(self.parts().map(|part| format!("CUDA {}: {}", part.version, part.origin)))
    }
}

fn host_compiler(nvcc: &Part, gcc: Option<&Part>, table: &Table) -> Option<Finding> {
    let newest = table.release(&nvcc.version)?.gcc;
    let limit = format!("nvcc {} accepts gcc up to {newest}", nvcc.version);
    let hint = format!("run `mlpkg install tool:gcc@{newest}`");
    let Some(Part { version, origin }) = gcc else {
        return Some(Finding::warning("nvcc", format!("{limit}, and there is none")).hint(hint));
    };
    let summary = format!("{limit}, and {origin} is {version}");
    Some(if version.major() > newest {
        Finding::failed("nvcc", summary).hint(hint)
    } else {
        Finding::ok("nvcc", summary)
    })
}

/// That of nvcc's own closure or of its companions, else a tool's, the main closure's or the host's.
fn gcc_for(nvcc: &PinnedClosure, closures: &[PinnedClosure], table: &Table) -> Option<Part> {
    let own = closures
        .iter()
        .filter(|closure| closure.serves.as_ref().unwrap_or(&closure.name) == &nvcc.name);
    let mut candidates = own.chain(closures.iter().rev());
    candidates.find_map(|closure| packages(closure, &table.gcc_packages).pop()).or_else(|| {
        let output = Command::new("gcc").arg("-dumpversion").output().ok()?;
        let version = std::str::from_utf8(&output.stdout).ok()?.trim().parse().ok()?;
        Some(Part { version, origin: "this machine's".into() })
    })
}

fn packages(closure: &PinnedClosure, patterns: &[String]) -> Vec<Part> {
    let patterns: Vec<_> = patterns.iter().flat_map(|text| glob::Pattern::new(text)).collect();
    let conda = closure.conda.iter().map(|package| (package.name.as_str(), &package.version));
    let wheels = closure.wheels.iter().map(|wheel| (wheel.name.as_str(), &wheel.version));
    (conda.chain(wheels))
        .filter(|(name, _)| patterns.iter().any(|pattern| pattern.matches(name)))
        .filter_map(|(name, version)| {
            Some(Part { version: version.parse().ok()?, origin: name.into() })
        })
        .collect()
}

/// From `libcudart.so.10.1`, or a wheel's renamed `libcudart-80664282.so.10.2`.
fn runtime_version(library: &str) -> Option<Version> {
    library.strip_prefix("libcudart")?.split_once(".so.")?.1.parse().ok()
}
