use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::ArgGroup;
use indicatif::DecimalBytes;

use super::arguments::{NetworkArgs, usage};
use super::help::{Example, noted_examples};
use super::output;
use crate::export::{Exporter, Format, Options, Packing, Subject, Summary, spark};
use crate::names::platform::Platform;
use crate::profile::Pick;
use crate::report;
use crate::store::Store;

const NOTE: &str = "An archive runs wherever it is unpacked, with no mlpkg.";
const EXAMPLES: &[Example] = &[
    ("For Spark's `--archives`", "mlpkg export --zip env.zip"),
    ("One file for `mlpkg run --image`", "mlpkg export --squashfs env.sqfs"),
    (
        "A small container image, with a list of what it holds",
        "mlpkg export --oci image.tar --slim --sbom image.json",
    ),
];

/// Pack a profile into an archive or a container image
#[derive(clap::Args)]
#[command(override_usage = "mlpkg export [OPTIONS] <--zip|--tar|--squashfs|--oci|--sbom> <FILE>")]
#[command(after_help = noted_examples(NOTE, EXAMPLES))]
#[command(group = ArgGroup::new("output").args(["zip", "tar", "squashfs", "oci", "sbom"]).required(true).multiple(true))]
pub struct Args {
    #[command(flatten)]
    destination: Destination,
    #[command(flatten)]
    pick: Pick,
    /// Pack for another of the manifest's platforms
    #[arg(long)]
    platform: Option<Platform>,
    /// Bring a glibc along, for hosts whose own is older than 2.34
    #[arg(long)]
    with_glibc: bool,
    /// Write a CycloneDX list of the packages, alone or beside an archive
    #[arg(long, value_name = "FILE")]
    sbom: Option<PathBuf>,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    network: NetworkArgs,
}

#[derive(clap::Args)]
#[group(multiple = false)]
struct Destination {
    /// Write a zip, as Spark and YARN take with `--archives`
    #[arg(long, value_name = "FILE")]
    zip: Option<PathBuf>,
    /// Write a .tar.gz or a .tar.zst
    #[arg(long, value_name = "FILE")]
    tar: Option<PathBuf>,
    /// Write a squashfs image, which `mlpkg run --image` takes
    #[arg(long, value_name = "FILE")]
    squashfs: Option<PathBuf>,
    /// Write a container image, as an OCI archive
    #[arg(long, value_name = "FILE")]
    oci: Option<PathBuf>,
}

impl Destination {
    fn archive(self) -> Result<Option<(Packing, PathBuf)>> {
        Ok(match self {
            Self { zip: Some(path), .. } => Some((Packing::Archive(Format::Zip), path)),
            Self { tar: Some(path), .. } => Some((Packing::Archive(Format::of_tar(&path)?), path)),
            Self { squashfs: Some(path), .. } => Some((Packing::Squashfs, path)),
            Self { oci, .. } => oci.map(|path| (Packing::Archive(Format::Oci), path)),
        })
    }
}

impl Args {
    pub fn run(self) -> Result<()> {
        let archive = self.destination.archive()?;
        let store = Store::open_default()?;
        let mut subject = Subject::pick(&store, &self.pick, self.platform)?;
        subject.adds_glibc = self.with_glibc;
        if let Some(path) = &self.sbom {
            usage(
                archive.as_ref().is_none_or(|(_, other)| other != path),
                "give `--sbom` a file of its own",
            )?;
            let packages =
                report::count(subject.write_sbom(&store, &self.options, path)?, "package");
            report::say(format_args!("Wrote {}: {packages}", path.display()));
        }
        let Some((packing, path)) = archive else { return Ok(()) };
        let exporter = Exporter { store: &store, fetcher: &self.network.fetcher(&store)? };
        let spinner = report::spinner(format_args!("Packing {}", path.display()));
        let summary = exporter.pack(&subject, &self.options, packing, &path)?;
        drop(spinner);
        describe(&summary, packing, &path);
        let Packing::Archive(format @ (Format::Zip | Format::TarGz)) = packing else {
            return Ok(());
        };
        if !summary.has_python {
            return Ok(());
        }
        if format == Format::Zip {
            match spark::write_launcher(&path) {
                Ok(launcher) => report::say(format_args!(
                    "Wrote {}, for Spark 3 outside YARN",
                    launcher.display()
                )),
                Err(error) => report::warn(format_args!("no launcher for Spark 3: {error:#}")),
            }
        }
        output::line(spark::line_to_paste(&path))
    }
}

fn describe(summary: &Summary, packing: Packing, path: &Path) {
    let Summary { size, files, packages, needs, .. } = summary;
    let list = |names: &BTreeSet<String>| Vec::from_iter(names.iter().cloned()).join(", ");
    if !needs.optional.is_empty() {
        let optional = list(&needs.optional);
        report::say(format_args!("Only plug-ins need these, which are not included: {optional}"));
    }
    let files = report::count(*files, "file");
    report::say(format_args!("Wrote {}: {}, {files}", path.display(), DecimalBytes(*size)));
    for (package, size) in packages.iter().take(5) {
        report::say(format_args!("  {:>10}  {package}", DecimalBytes(*size).to_string()));
    }
    let glibc = needs
        .glibc
        .map_or("no particular glibc".into(), |version| format!("glibc {version} or newer"));
    let driver = format!("NVIDIA's driver ({})", list(&needs.driver));
    let needed = match (packing, needs.driver.is_empty()) {
        (Packing::Archive(Format::Oci), true) => return,
        (Packing::Archive(Format::Oci), false) => driver,
        (_, true) => glibc,
        (_, false) => format!("{glibc}, and {driver}"),
    };
    report::say(format_args!("Its hosts need {needed}"));
}
