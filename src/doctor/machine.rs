//! The machine that will run the job: as the user describes it, and otherwise like this one.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::Command;

use serde::Serialize;

use super::Finding;
use super::table::Table;
use super::version::Version;
use crate::binary::fatbin::Card;
use crate::names::platform::MajorMinor;
use crate::os::host;
use crate::profile::driver::Driver;

#[derive(clap::Args)]
pub struct Described {
    /// The version of the NVIDIA driver, such as 450.80.02 [default: this machine's]
    #[arg(long, value_name = "VERSION")]
    driver: Option<Version>,
    /// The cards' compute capabilities, such as sm_70,sm_80 [default: this machine's]
    #[arg(long, value_name = "sm_NN", value_delimiter = ',')]
    gpu: Vec<Card>,
    /// The version of glibc, such as 2.17 [default: this machine's]
    #[arg(long, value_name = "VERSION")]
    glibc: Option<MajorMinor>,
}

#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
pub struct Machine {
    pub glibc: Option<MajorMinor>,
    pub driver: Option<Version>,
    /// Set if the driver is this machine's.
    pub driver_library: Option<PathBuf>,
    pub gpus: BTreeSet<Card>,
    #[serde(skip)]
    driver_needs_run: bool,
}

impl Machine {
    pub(super) fn new(described: Described, table: &Table) -> Self {
        let Described { driver, gpu, glibc } = described;
        let found = if driver.is_none() { Driver::find() } else { None };
        Self {
            glibc: glibc.or_else(host::glibc),
            driver: driver.or_else(|| version_of(found.as_ref()?)),
            driver_needs_run: found.as_ref().is_some_and(|driver| !driver.is_on_loader_path),
            driver_library: found.map(|driver| driver.library),
            gpus: if gpu.is_empty() { cards(table) } else { gpu.into_iter().collect() },
        }
    }

    /// A node of which only this is known. The cards of a login node say nothing about it.
    pub(super) fn distant(glibc: Option<MajorMinor>, driver: Option<Version>) -> Self {
        let glibc = glibc.or_else(host::glibc);
        Self { glibc, driver, driver_library: None, gpus: BTreeSet::new(), driver_needs_run: false }
    }

    pub(super) fn findings(&self) -> Vec<Finding> {
        let glibc =
            self.glibc.map_or("no known glibc".into(), |version| format!("glibc {version}"));
        let driver = match (&self.driver, &self.driver_library) {
            (Some(version), _) => format!("driver {version}"),
            (None, Some(_)) => "a driver of unknown version".into(),
            (None, None) => "no NVIDIA driver".into(),
        };
        let gpus: Vec<_> = self.gpus.iter().map(Card::to_string).collect();
        let gpus = if gpus.is_empty() { "no known GPU".into() } else { gpus.join(" and ") };
        let mut findings = vec![Finding::ok("machine", format!("{glibc}, {driver}, {gpus}"))];

        let Some(library) = &self.driver_library else { return findings };
        if self.driver_needs_run {
            let summary = format!("the loader would not find {}", library.display());
            let advice = "`run`, `shell`, `activate`, `sbatch` and exports offer it; a module or a bare path does not";
            findings.push(Finding::warning("driver", summary).hint(advice));
        }
        if let Some((version, module)) = self.driver.as_ref().zip(kernel_module())
            && *version != module
        {
            let summary = format!("its library is {version}, but its kernel module is {module}");
            findings.push(
                Finding::warning("driver", summary)
                    .hint("after an upgrade, the machine needs a restart"),
            );
        }
        findings
    }
}

pub(super) fn version_of(driver: &Driver) -> Option<Version> {
    let in_name = || {
        let real = fs_err::canonicalize(&driver.library).ok()?;
        real.file_name()?.to_str()?.strip_prefix("libcuda.so.")?.parse::<Version>().ok()
    };
    // Where the library is not named after the release, its number is that of the interface.
    (in_name().filter(|version| version.major() > 1))
        .or_else(kernel_module)
        .or_else(|| query_gpus("driver_version").first()?.parse().ok())
}

fn kernel_module() -> Option<Version> {
    fs_err::read_to_string("/sys/module/nvidia/version").ok()?.trim().parse().ok()
}

fn cards(table: &Table) -> BTreeSet<Card> {
    let stated: BTreeSet<_> =
        query_gpus("compute_cap").iter().flat_map(|line| line.parse()).collect();
    if !stated.is_empty() {
        return stated;
    }
    query_gpus("name").iter().filter_map(|name| table.card_called(name)).collect()
}

/// A line for each card, or none if `nvidia-smi` is absent or does not know `field`.
fn query_gpus(field: &str) -> Vec<String> {
    let args = [&format!("--query-gpu={field}"), "--format=csv,noheader"];
    let output = Command::new("nvidia-smi").args(args).output().ok();
    let text = output
        .filter(|output| output.status.success())
        .map(|output| output.stdout)
        .unwrap_or_default();
    String::from_utf8_lossy(&text).lines().map(|line| line.trim().into()).collect()
}
