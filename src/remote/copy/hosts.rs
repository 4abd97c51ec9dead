//! Lists of hosts, as typed or as a scheduler's or MPI's file has them.

use std::collections::HashSet;
use std::fmt;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};

use crate::error::Hint;
use crate::report;
use crate::text;

/// More than any cluster that is served this way, and so a mistake.
const MAX_HOSTS: usize = 10_000;

/// `[USER@]HOST`. Neither ssh nor a shell can take it for anything else.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Host(String);

impl Host {
    fn new(name: String) -> Result<Self> {
        let plain = |c: char| c.is_ascii_alphanumeric() || "%+-.:@_".contains(c);
        let is_part = |part: &str| !part.is_empty() && !part.starts_with('-');
        ensure!(name.chars().all(plain) && name.split('@').all(is_part), "{name:?} is not a host");
        Ok(Self(name))
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Each argument is a list or a file. A host counts once.
pub fn read_hosts(arguments: &[String]) -> Result<Vec<Host>> {
    let mut hosts = Vec::new();
    for argument in arguments {
        if argument.contains('/') || Path::new(argument).is_file() {
            report::say(format_args!("Reading the hosts from {argument}"));
            hosts.extend(parse_file(&text::read(argument.as_ref())?).context(argument.clone())?);
        } else {
            hosts.extend(parse_list(argument)?);
        }
    }
    let mut seen = HashSet::new();
    hosts.retain(|host| seen.insert(host.clone()));
    ensure!(!hosts.is_empty(), "no host is named");
    Ok(hosts)
}

/// Takes each line's first word, less MPICH's `:SLOTS`.
fn parse_file(text: &str) -> Result<Vec<Host>> {
    let mut hosts = Vec::new();
    for (line, number) in text.lines().zip(1..) {
        let mut words = line.split('#').next().unwrap_or_default().split_whitespace();
        let Some(word) = words.next() else { continue };
        let is_setting = |word: &str| word.contains('=') || word.parse::<u32>().is_ok();
        if let Some(other) = words.find(|word| !is_setting(word)) {
            return Err(anyhow!("line {number} has `{other}` after its host")
                .hint("give each host a line of its own"));
        }
        let with_slots = word.split_once(':').filter(|(_, slots)| slots.parse::<u32>().is_ok());
        let list = with_slots.map_or(word, |(list, _)| list);
        hosts.extend(parse_list(list).with_context(|| format!("line {number}"))?);
    }
    Ok(hosts)
}

fn parse_list(list: &str) -> Result<Vec<Host>> {
    let mut in_brackets = false;
    let patterns = list.split(|c: char| {
        in_brackets = (in_brackets || c == '[') && c != ']';
        !in_brackets && (c == ',' || c.is_whitespace())
    });
    let mut hosts = Vec::new();
    for pattern in patterns.filter(|pattern| !pattern.is_empty()) {
        let names = expand(pattern).with_context(|| format!("cannot understand `{pattern}`"))?;
        hosts.extend(names.into_iter().map(Host::new).collect::<Result<Vec<_>>>()?);
    }
    Ok(hosts)
}

/// `gpu[08-10,12]`, with any number of brackets. A range's first number gives the width.
fn expand(pattern: &str) -> Result<Vec<String>> {
    let mut names = vec![String::new()];
    let mut rest = pattern;
    while let Some((before, opened)) = rest.split_once('[') {
        let (ranges, after) = opened.split_once(']').context("a `[` is not closed")?;
        let mut longer = Vec::new();
        for name in &names {
            for range in ranges.split(',').map(str::trim) {
                let (first, last) = range.split_once('-').unwrap_or((range, range));
                let bounds = first.parse::<u32>().ok().zip(last.parse().ok());
                let (from, to) = (bounds.filter(|(from, to)| from <= to && first.len() <= 10))
                    .with_context(|| format!("`{range}` is not a range such as `08-12`"))?;
                for number in from..=to {
                    ensure!(longer.len() < MAX_HOSTS, "that is more than {MAX_HOSTS} hosts");
                    longer.push(format!("{name}{before}{number:0width$}", width = first.len()));
                }
            }
        }
        (names, rest) = (longer, after);
    }
    Ok(names.into_iter().map(|name| name + rest).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn joined(hosts: Result<Vec<Host>>) -> String {
        Vec::from_iter(hosts.unwrap().into_iter().map(|host| host.0)).join(" ")
    }

    #[test]
    fn ranges_keep_their_width() {
        for (list, hosts) in [
            ("gpu10,gpu11", "gpu10 gpu11"),
            ("gpu[08-10,15],me@cpu[9-10].lab", "gpu08 gpu09 gpu10 gpu15 me@cpu9.lab me@cpu10.lab"),
            ("r[1-2]n[001-002]", "r1n001 r1n002 r2n001 r2n002"),
            ("a b, fe80::1%eth0", "a b fe80::1%eth0"),
        ] {
            assert_eq!(joined(parse_list(list)), hosts);
        }
    }

    #[test]
    fn a_file_may_have_comments_and_slots() {
        let text = "# rack 1\na slots=4\r\n\n  b:8 # old\nc[1-2]\n::1\n";
        assert_eq!(joined(parse_file(text)), "a b c1 c2 ::1");
        for text in ["a\nb, c", "a\nb slots=2 c"] {
            assert_eq!(parse_file(text).unwrap_err().to_string(), "line 2 has `c` after its host");
        }
    }

    #[test]
    fn nothing_else_passes_for_a_host() {
        for list in ["-oX=y", "me@-a", "me@", "a;b", "$(a)", "a[", "a]", "a[]", "a[2-1]", "a[x]"] {
            assert!(parse_list(list).is_err(), "{list}");
        }
        assert!(parse_list("a[0-4000000000]").is_err() && parse_list("a[0-999][0-999]").is_err());
    }
}
