//! Whether each library has code for the card. CUDA would say "no kernel image is available".

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::libraries::Prefix;
use super::table::Table;
use super::{Finding, Machine};
use crate::binary::fatbin::{Architecture, Card, Kernels, Support};
use crate::names::relpath::RelPath;
use crate::os::disk::map_file;
use crate::report;

const TOPIC: &str = "kernels";

type Libraries = BTreeMap<RelPath, Kernels>;

/// With a warning about the files that could not be read.
pub fn read(main: &Prefix) -> Result<(Libraries, Option<Finding>)> {
    let mut libraries = Libraries::new();
    let mut unreadable = Vec::new();
    for (path, _) in &main.files {
        match Kernels::of_library(&map_file(&main.root.join(path))?) {
            Ok(kernels) => libraries.extend(kernels.map(|found| (path.clone(), found))),
            Err(error) => unreadable.push(format!("{path}: {error}")),
        }
    }
    Ok((libraries, Finding::warning(TOPIC, "these could not be judged").about(unreadable)))
}

pub fn check(libraries: &Libraries, machine: &Machine, table: &Table) -> Vec<Finding> {
    if libraries.is_empty() {
        return Vec::new();
    }
    if machine.gpus.is_empty() {
        let summary =
            format!("no card is known to judge {} by", report::count(libraries.len(), "file"));
        return vec![
            Finding::warning(TOPIC, summary).hint("say the GPU nodes' with `--gpu sm_NN`"),
        ];
    }
    machine.gpus.iter().flat_map(|&card| for_card(libraries, card, machine, table)).collect()
}

fn for_card(libraries: &Libraries, card: Card, machine: &Machine, table: &Table) -> Vec<Finding> {
    let mut absent = Vec::new();
    let mut too_new = Vec::new();
    let mut compiled = Vec::new();
    for (path, kernels) in libraries {
        match kernels.support(card) {
            Support::Native => {}
            Support::None => absent.push(format!("{path} has {}", describe(kernels))),
            Support::Compiled(ptx) => {
                match machine.driver.as_ref().zip(table.driver_for_ptx(ptx)) {
                    Some((driver, least)) if driver.is_short_of(least) => {
                        too_new.push(format!("{path} has PTX {ptx}, which needs driver {least}"));
                    }
                    _ => compiled.push(format!("{path} has {}", describe(kernels))),
                }
            }
        }
    }
    let cuda = table.releases_for(card).next().zip(table.releases_for(card).next_back());
    let cuda = cuda.map(|(first, last)| {
        format!(" (CUDA {} to {}.x can make them)", first.cuda, last.cuda.major())
    });
    let findings = [
        Finding::failed(TOPIC, format!("these have no code for {card}"))
            .hint(format!("use builds for {card}{}, or ask for another card", cuda.unwrap_or_default()))
            .about(absent),
        Finding::failed(TOPIC, format!("the driver is too old to compile these for {card}"))
            .hint(format!("ask for a newer driver, or use builds for {card}"))
            .about(too_new),
        Finding::warning(TOPIC, format!("these will be compiled from PTX for {card}"))
            .hint("the first start is slow; CUDA_CACHE_MAXSIZE=4294967296 lets the driver keep the result")
            .about(compiled),
    ];
    let mut findings: Vec<_> = findings.into_iter().flatten().collect();
    if findings.is_empty() {
        findings.push(Finding::ok(TOPIC, format!("every library has native code for {card}")));
    }
    findings
}

/// "native code for sm_60 sm_70, and PTX for sm_70".
fn describe(kernels: &Kernels) -> String {
    let list = |what: &str, architectures: &BTreeSet<Architecture>| {
        let names: Vec<_> = architectures.iter().map(Architecture::to_string).collect();
        if names.is_empty() {
            format!("no {what}")
        } else {
            format!("{what} for {}", names.join(" "))
        }
    };
    let ptx = kernels.ptx.iter().map(|ptx| ptx.architecture).collect();
    format!("{}, and {}", list("native code", &kernels.native), list("PTX", &ptx))
}
