//! Channels that have several mirrors: what one does not deliver is asked of the next.

use std::sync::Mutex;

use url::Url;

use super::failure::Failure;
use super::urls::with_suffix;
use crate::mutex;

#[derive(Default)]
pub(super) struct Failover(Mutex<Vec<MirrorList>>);

struct MirrorList {
    /// The folder that requests name, whichever mirror then answers.
    known_as: String,
    /// Each ends in `/`. One that has failed moves to the end, so that it is waited for only once.
    mirrors: Vec<String>,
}

impl Failover {
    /// From now on, requests for files in the first of `folders` may go to any of them.
    pub fn add(&self, folders: &[Url]) {
        let [first, _, ..] = folders else { return };
        let as_folder = |url: &Url| match url.path().ends_with('/') {
            true => url.to_string(),
            false => with_suffix(url, "/").into(),
        };
        let known_as = as_folder(first);
        let mut lists = mutex::lock(&self.0);
        if lists.iter().all(|list| list.known_as != known_as) {
            lists.push(MirrorList { known_as, mirrors: folders.iter().map(as_folder).collect() });
        }
    }

    /// Calls `request` with `url` as it is on each mirror, until one delivers.
    pub fn run<T>(
        &self,
        url: &Url,
        request: impl Fn(&Url) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let Some((path, mirrors)) = self.mirrors_of(url) else { return request(url) };
        // These have another form to fall back on, which a near mirror serves sooner than a far one.
        let is_optional = path.ends_with(".zst") || path.ends_with(".json.bz2");
        let mut absent = None;
        let mut broken = None;
        for mirror in mirrors {
            let Ok(there) = Url::parse(&format!("{mirror}{path}")) else { continue };
            match request(&there) {
                Ok(reply) => return Ok(reply),
                Err(failure) if failure.is_absence() && is_optional => return Err(failure),
                Err(failure) if failure.is_absence() => absent = absent.or(Some(failure)),
                Err(failure) => {
                    self.demote(&mirror);
                    broken = broken.or(Some(failure));
                }
            }
        }
        Err(absent.or(broken).unwrap_or_else(|| Failure::missing(url)))
    }

    /// The path of `url` in its channel, and that channel's mirrors.
    fn mirrors_of<'a>(&self, url: &'a Url) -> Option<(&'a str, Vec<String>)> {
        let lists = mutex::lock(&self.0);
        lists.iter().find_map(|list| {
            Some((url.as_str().strip_prefix(&list.known_as)?, list.mirrors.clone()))
        })
    }

    fn demote(&self, failed: &str) {
        for list in mutex::lock(&self.0).iter_mut() {
            list.mirrors.sort_by_key(|mirror| mirror == failed);
        }
    }
}
