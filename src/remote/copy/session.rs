//! The sender's side of the talk with one host.

use std::sync::mpsc::sync_channel;
use std::time::Duration;

use anyhow::{Result, anyhow};

use super::hosts::Host;
use super::link::Link;
use super::options::Options;
use super::outcome::{Outcome, Status};
use super::packs::Packs;
use super::protocol::{MARKER, Offer, Reply, fingerprint};
use super::receive::COMMAND;
use crate::catalog::{SeedTexts, chosen_seed};
use crate::error::{self, Hint};
use crate::names::object_name::ObjectName;
use crate::names::platform::Platform;
use crate::report;
use crate::text::shell::quote;

/// This program, even if its file has been replaced since it started.
const OWN_BINARY: &str = "/proc/self/exe";
/// How many objects are packed ahead of the one that is being sent.
const PACKED_AHEAD: usize = 8;

pub struct CopySession<'a> {
    script: String,
    offer: String,
    platform: Platform,
    packs: &'a Packs<'a>,
    options: &'a Options,
}

impl<'a> CopySession<'a> {
    pub fn new(
        offer: &Offer,
        platform: Platform,
        packs: &'a Packs,
        options: &'a Options,
    ) -> Result<Self> {
        let SeedTexts { manifest: seed_manifest, lock: seed_lock } =
            chosen_seed()?.unwrap_or_default();
        // The script starts in the host's home, which a quoted `~` would not name.
        let home = match options.home.as_deref().unwrap_or_default() {
            home if home == "~" || home.starts_with("~/") => format!(".{}", &home[1..]),
            home => home.into(),
        };
        let settings = [
            ("marker", MARKER.into()),
            ("receive", COMMAND.into()),
            ("fingerprint", fingerprint()?),
            ("machine", format!("Linux {}", platform.arch())),
            ("size", fs_err::metadata(OWN_BINARY)?.len().to_string()),
            ("timeout", options.timeout.to_string()),
            ("home", home),
            ("seed_manifest", seed_manifest),
            ("seed_lock", seed_lock),
        ];
        let settings = settings.map(|(name, text)| format!("{name}={}\n", quote(&text))).concat();
        let script = format!("{{\ncd || exit 1\n{settings}{}}}\n", include_str!("start.sh"));
        let offer = serde_json::to_string(offer)? + "\n";
        Ok(Self { script, offer, platform, packs, options })
    }

    pub fn run(&self, host: &Host) -> Outcome {
        let (generation, objects, bytes, brought_mlpkg, error) = Default::default();
        let name = host.to_string();
        let status = Status::Failed;
        let mut outcome =
            Outcome { host: name, status, generation, objects, bytes, brought_mlpkg, error };
        let timeout = Duration::from_secs(self.options.timeout.into());
        let result = Link::open(self.options.ssh.shell_on(host), timeout).and_then(|mut link| {
            let result = self.talk(&mut link, &mut outcome);
            link.close();
            link.warnings.iter().for_each(|text| report::warn(format_args!("{host}: {text}")));
            outcome.bytes = link.sent;
            result
        });
        if let Err(error) = result {
            outcome.error = Some(format!("{error:#}").trim_end().into());
            report::say(error::render(&error.context(format!("cannot copy to {host}"))).trim_end());
        }
        outcome
    }

    fn talk(&self, link: &mut Link, outcome: &mut Outcome) -> Result<()> {
        link.send_raw(self.script.as_bytes())?;
        loop {
            match link.reply()? {
                Reply::OtherMachine(machine) => {
                    let error =
                        anyhow!("it is {machine}, and the profile is for {}", self.platform);
                    return Err(
                        error.hint("copy from a machine of its kind, or use `mlpkg mirror`")
                    );
                }
                Reply::WantsMlpkg => {
                    link.send_raw(fs_err::File::open(OWN_BINARY)?)?;
                    outcome.brought_mlpkg = true;
                }
                Reply::CannotRunMlpkg => {
                    return Err(anyhow!("this mlpkg does not run there\n{}", link.close()).hint(
                        "for an older glibc, copy with the mlpkg that `bootstrap/portable-build` makes",
                    ));
                }
                Reply::Ready => link.send_frames(self.offer.as_bytes())?,
                Reply::Wants(objects) => self.send_objects(link, &objects, outcome)?,
                Reply::Done { generation, changed } => {
                    outcome.generation = Some(generation);
                    outcome.status = if changed { Status::Installed } else { Status::UpToDate };
                    return Ok(());
                }
            }
        }
    }

    fn send_objects(
        &self,
        link: &mut Link,
        objects: &[ObjectName],
        outcome: &mut Outcome,
    ) -> Result<()> {
        if objects.is_empty() {
            return Ok(());
        }
        let count = report::count(objects.len(), "object");
        report::say(format_args!("Sending {count} to {}", outcome.host));
        let bar = report::items_bar(&outcome.host, objects.len());
        std::thread::scope(|scope| {
            let (ready, packed) = sync_channel(PACKED_AHEAD);
            scope.spawn(move || {
                objects.iter().all(|object| ready.send(self.packs.open(object)).is_ok())
            });
            for pack in packed {
                link.send_frames(pack?)?;
                outcome.objects += 1;
                bar.inc(1);
            }
            Ok(())
        })
    }
}
