//! The host's side: takes in what its store lacks, and installs the profile from that.

use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader, Cursor, ErrorKind, Read, Write};
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::time::Duration;

use anyhow::{Context, Result};

use super::protocol::{FRAME_SIZE, HEARTBEAT, MARKER, Offer, Reply, fingerprint};
use crate::build::BuildOptions;
use crate::fetch::{Fetcher, Settings};
use crate::manifest::ManifestFile;
use crate::names::object_name::ObjectName;
use crate::profile::{self, Blueprint, Installer, Profile};
use crate::store::Store;

/// The hidden subcommand that calls [`receive`].
pub const COMMAND: &str = "internal-receive";
/// So that the network is kept busy while an object is synced.
const BUFFERED_FRAMES: usize = 256;

/// With no `timeout`, which is in seconds, it only prints the fingerprint.
pub fn receive(timeout: &OsStr) -> Result<()> {
    if timeout.is_empty() {
        return Ok(writeln!(io::stdout(), "{}", fingerprint()?)?);
    }
    let timeout = Duration::from_secs(timeout.to_string_lossy().parse::<u32>()?.into());
    std::thread::spawn(|| {
        while writeln!(io::stdout()).is_ok() {
            std::thread::sleep(HEARTBEAT);
        }
    });
    let store = Store::open_default()?;
    let mut input = BufReader::new(Frames::of_stdin(timeout));
    reply(&Reply::Ready)?;
    let mut line = String::new();
    input.read_line(&mut line)?;
    let mut offer: Offer = serde_json::from_str(&line).context("the offer is garbled")?;
    // A project's profile is keyed by its path, which differs from one checkout to the next.
    if offer.manifest_path.take_if(|path| !path.exists()).is_some()
        && let Some(name) =
            ManifestFile::parse(&offer.manifest)?.tables.name.and_then(|name| name.parse().ok())
    {
        offer.profile = name;
    }
    if offer.repair {
        store.distrust(profile::verify(&store)?.1.into_iter().map(|damage| damage.object));
    }

    // Hosts that share a store take turns here, so that only the first is sent anything.
    let lock = store.lock_profile(&offer.profile)?;
    store.remove_debris()?;
    let wanted = lacking(&store, &offer)?;
    reply(&Reply::Wants(wanted.clone()))?;
    for object in &wanted {
        store.take_pack(object, &mut input).with_context(|| format!("cannot take in {object}"))?;
    }
    for record in &offer.records {
        store.realise_object(&record.derivation, || Ok(record.object.clone()))?;
    }
    let fetcher = Fetcher::new(Settings::from_vars(|_| None)?, store.download_cache(), true);
    let options = BuildOptions { no_sandbox: offer.impure, ..BuildOptions::default() };
    let (installer, repair) =
        (Installer { store: &store, fetcher: &fetcher, options }, offer.repair);
    let done = install(installer, offer)?;
    drop(lock);
    if repair {
        installer.repair(&profile::verify(&store)?.1)?;
    }
    reply(&done)
}

/// Where this store has its own result of a derivation, that stands.
fn lacking(store: &Store, offer: &Offer) -> Result<Vec<ObjectName>> {
    let mut lacking = Vec::new();
    for object in &offer.objects {
        let records = offer.records.iter().filter(|record| record.object == *object);
        let own =
            records.map(|record| store.lookup(&record.derivation)).collect::<Result<Vec<_>>>()?;
        if !store.hold(object)? && (own.is_empty() || own.contains(&None)) {
            lacking.push(object.clone());
        }
    }
    Ok(lacking)
}

fn install(installer: Installer, offer: Offer) -> Result<Reply> {
    let store = installer.store;
    let name = &offer.profile;
    let blueprint = Blueprint::from_texts(offer.manifest, &offer.lock, offer.catalog)?;
    let object =
        installer.next_generation(name, &Blueprint { path: offer.manifest_path, ..blueprint })?;
    let generation = match &object {
        Some(object) => installer.switch(name, object)?,
        None => Profile::current(store, name)?.generation.number,
    };
    store.set_last_installed(name)?;
    Ok(Reply::Done { generation, changed: object.is_some() })
}

fn reply(reply: &Reply) -> Result<()> {
    Ok(writeln!(io::stdout(), "\n{MARKER}{}", serde_json::to_string(reply)?)?)
}

/// The bytes of the sender's frames. A silent sender is an error, so that the lock is given up.
struct Frames {
    arriving: Receiver<Vec<u8>>,
    current: Cursor<Vec<u8>>,
    timeout: Duration,
}

impl Frames {
    fn of_stdin(timeout: Duration) -> Self {
        let (arrived, arriving) = sync_channel(BUFFERED_FRAMES);
        std::thread::spawn(move || read_frames(io::stdin().lock(), &arrived));
        Self { arriving, current: Cursor::default(), timeout }
    }
}

impl Read for Frames {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.current.fill_buf()?.is_empty() {
            let frame = self.arriving.recv_timeout(self.timeout).map_err(|error| match error {
                RecvTimeoutError::Timeout => {
                    io::Error::new(ErrorKind::TimedOut, "the sender is silent")
                }
                RecvTimeoutError::Disconnected => io::Error::other("the connection ended"),
            })?;
            self.current = Cursor::new(frame);
        }
        self.current.read(buffer)
    }
}

/// Passes a frame on as its bytes arrive, since on a slow link a whole one may outlast the timeout.
fn read_frames(mut input: impl Read, arrived: &SyncSender<Vec<u8>>) -> Option<()> {
    let mut buffer = vec![0; FRAME_SIZE];
    loop {
        let mut length = [0; 4];
        input.read_exact(&mut length).ok()?;
        let mut frame = input.by_ref().take(u32::from_le_bytes(length).into());
        if frame.limit() == 0 {
            arrived.send(Vec::new()).ok()?;
        }
        while frame.limit() > 0 {
            let count = frame.read(&mut buffer).ok().filter(|&count| count > 0)?;
            arrived.send(buffer[..count].to_vec()).ok()?;
        }
    }
}
