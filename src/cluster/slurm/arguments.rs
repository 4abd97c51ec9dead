//! Tells sbatch's options from the script and its arguments, as `getopt_long` does for sbatch.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

/// The long options that take no value, or take one only after a `=`. All others need one.
const SWITCHES: [&str; 30] = [
    "consolidate-segments",
    "contiguous",
    "exclusive",
    "external",
    "get-user-env",
    "help",
    "hold",
    "ignore-pbs",
    "nice",
    "no-kill",
    "no-requeue",
    "oom-kill-step",
    "overcommit",
    "oversubscribe",
    "parsable",
    "propagate",
    "quiet",
    "reboot",
    "requeue",
    "resv-ports",
    "spread-job",
    "stepmgr",
    "test-only",
    "usage",
    "use-min-nodes",
    "verbose",
    "version",
    "wait",
    "x11",
    "spread-segments",
];
const SHORT_SWITCHES: &[u8] = b"hHOQsuvVW";
/// `-k` takes a value only in the same word.
const SHORT_OPTIONAL: u8 = b'k';

#[derive(Default)]
pub(crate) struct SbatchArguments {
    /// All the words before the script, but for `--wrap`.
    pub(super) options: Vec<OsString>,
    /// Each option as it was spelt, without its dashes.
    values: Vec<(String, Option<OsString>)>,
    /// The script, and then its own arguments.
    pub(super) rest: Vec<OsString>,
}

impl SbatchArguments {
    pub fn parse(words: Vec<OsString>) -> Self {
        let mut parsed = Self::default();
        let mut words = words.into_iter().peekable();
        // A colon stands between the parts of a heterogeneous job.
        while let Some(word) = words.next_if(|word| matches!(word.as_bytes(), [b'-', _, ..] | b":"))
        {
            if word == "--" {
                break;
            }
            let (name, attached, needs_value) = split(word.as_bytes());
            let next = (needs_value && attached.is_none()).then(|| words.next()).flatten();
            let value = attached.map(|value| OsStr::from_bytes(value).into()).or(next.clone());
            if !is_wrap(&name) || value.is_none() {
                parsed.options.extend([word].into_iter().chain(next));
            }
            parsed.values.push((name, value));
        }
        parsed.rest = words.collect();
        parsed
    }

    /// Whether sbatch would only print something about itself.
    pub fn asks_about_sbatch(&self) -> bool {
        self.values
            .iter()
            .any(|(name, _)| ["help", "usage", "version", "h", "u", "V"].contains(&&**name))
    }

    pub(super) fn wrap(&self) -> Option<&OsStr> {
        self.values.iter().rfind(|(name, _)| is_wrap(name))?.1.as_deref()
    }

    /// The last value that was given under any of `names`.
    pub(super) fn value(&self, names: &[&str]) -> Option<&OsStr> {
        self.values.iter().rfind(|(name, _)| names.contains(&&**name))?.1.as_deref()
    }
}

fn is_wrap(name: &str) -> bool {
    name.len() >= 2 && "wrap".starts_with(name)
}

/// An option's name, the value in the same word, and whether it must have a value.
fn split(word: &[u8]) -> (String, Option<&[u8]>, bool) {
    if let Some(long) = word.strip_prefix(b"--") {
        let equals = memchr::memchr(b'=', long);
        let name = String::from_utf8_lossy(&long[..equals.unwrap_or(long.len())]).into_owned();
        // A name may be cut short, as long as it is the start of only one.
        let is_switch = SWITCHES.iter().any(|switch| switch.starts_with(&name));
        return (name, equals.map(|equals| &long[equals + 1..]), !is_switch);
    }
    // Letters may be joined, and the first that takes a value has the rest of the word.
    match word.iter().skip(1).position(|letter| !SHORT_SWITCHES.contains(letter)) {
        Some(position) => {
            let letter = word[position + 1];
            let attached = Some(&word[position + 2..]).filter(|value| !value.is_empty());
            (char::from(letter).into(), attached, letter != SHORT_OPTIONAL)
        }
        None => (String::from_utf8_lossy(&word[1..]).into(), None, false),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> SbatchArguments {
        SbatchArguments::parse(line.split(' ').map(OsString::from).collect())
    }

    #[test]
    fn the_script_is_the_first_word_that_is_no_option_or_value() {
        for options in [
            "-N 2",
            "-N2",
            "-Wv",
            "-WN 2",
            "-k",
            "--time 5",
            "--time=5",
            "--pars",
            "--wait",
            "--nice",
            "--wait-all-nodes 1",
            "--exclude node1",
            "--exclusive",
            "-n1 : -n2",
            "-o -x",
            "-Q --",
        ] {
            let parsed = parse(&format!("{options} job.sh --time 9"));
            assert_eq!(parsed.rest, ["job.sh", "--time", "9"], "{options}");
        }
    }

    #[test]
    fn wrap_is_taken_out_of_the_options() {
        for line in ["-N2 --wrap true -W", "-N2 --wrap=true -W", "-N2 --wra true -W"] {
            let parsed = parse(line);
            assert_eq!(parsed.wrap(), Some("true".as_ref()));
            assert_eq!(parsed.options, ["-N2", "-W"]);
        }
    }
}
