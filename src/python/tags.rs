//! Which wheels a CPython can load, and which of them it prefers (PEPs 425 and 600).

use std::collections::HashMap;
use std::fmt;

use crate::names::platform::{MajorMinor, Platform};

/// The names that platforms had before they were named after their glibc.
const LEGACY_MANYLINUX: [(&str, MajorMinor); 3] = [
    ("manylinux1", MajorMinor(2, 5)),
    ("manylinux2010", MajorMinor(2, 12)),
    ("manylinux2014", MajorMinor(2, 17)),
];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Tag {
    pub python: String,
    pub abi: String,
    pub platform: String,
}

impl Tag {
    fn new(python: &str, abi: &str, platform: &str) -> Self {
        let [python, abi, platform] = [python, abi, platform].map(str::to_ascii_lowercase);
        Self { python, abi, platform }
    }

    /// Every combination of three dotted sets.
    pub(super) fn expand(pythons: &str, abis: &str, platforms: &str) -> Vec<Self> {
        let mut tags = Vec::new();
        for python in pythons.split('.') {
            for abi in abis.split('.') {
                tags.extend(platforms.split('.').map(|platform| Self::new(python, abi, platform)));
            }
        }
        tags
    }

    /// The glibc that it asks for, if it is a manylinux tag for `platform`.
    pub fn glibc(&self, platform: Platform) -> Option<MajorMinor> {
        let policy = self.platform.strip_suffix(platform.arch())?.strip_suffix('_')?;
        match policy.strip_prefix("manylinux_") {
            Some(numbers) => numbers.replace('_', ".").parse().ok(),
            None => {
                LEGACY_MANYLINUX.iter().find(|(name, _)| *name == policy).map(|&(_, glibc)| glibc)
            }
        }
    }
}

impl fmt::Display for Tag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}-{}", self.python, self.abi, self.platform)
    }
}

/// The ABI tag of an ordinary Linux build of CPython.
pub fn usual_abi(python: MajorMinor) -> String {
    let flags = match python {
        _ if python < MajorMinor(3, 3) => "mu",
        _ if python < MajorMinor(3, 8) => "m",
        _ => "",
    };
    format!("cp{}{}{flags}", python.0, python.1)
}

/// The tags that one CPython accepts, ranked as pip ranks them.
#[derive(Clone, Debug)]
pub struct CompatibleTags {
    ranks: HashMap<Tag, usize>,
}

impl CompatibleTags {
    pub fn new(python: MajorMinor, abi: &str, platform: Platform, glibc: MajorMinor) -> Self {
        let MajorMinor(major, minor) = python;
        let cpython = format!("cp{major}{minor}");
        let free_threaded = abi.strip_prefix(&cpython).is_some_and(|flags| flags.contains('t'));
        let stable_abi = if free_threaded { "abi3t" } else { "abi3" };
        let has_stable_abi = python >= MajorMinor(3, 2);
        let generic: Vec<String> = [format!("py{major}{minor}"), format!("py{major}")]
            .into_iter()
            .chain((0..minor).rev().map(|older| format!("py{major}{older}")))
            .collect();

        let mut interpreters = vec![(cpython.clone(), abi)];
        interpreters.extend(has_stable_abi.then(|| (cpython.clone(), stable_abi)));
        interpreters.push((cpython.clone(), "none"));
        if has_stable_abi {
            let older = (2..minor).rev().map(|older| format!("cp{major}{older}"));
            interpreters.extend(older.map(|python| (python, stable_abi)));
        }
        interpreters.extend(generic.iter().map(|python| (python.clone(), "none")));

        let platforms = platform_tags(platform, glibc);
        let binary = interpreters.iter().flat_map(|(python, abi)| {
            platforms.iter().map(move |platform| Tag::new(python, abi, platform))
        });
        let pure =
            [&cpython].into_iter().chain(&generic).map(|python| Tag::new(python, "none", "any"));
        Self { ranks: binary.chain(pure).zip(0..).collect() }
    }

    /// The place of the best of a wheel's tags, where 0 is best. `None` if it cannot be used.
    pub fn rank(&self, tags: &[Tag]) -> Option<usize> {
        tags.iter().filter_map(|tag| self.ranks.get(tag).copied()).min()
    }

    /// Whether `tag` would be accepted if it were for the right platform.
    pub fn accepts_interpreter(&self, tag: &Tag) -> bool {
        self.ranks.keys().any(|known| known.python == tag.python && known.abi == tag.abi)
    }
}

fn platform_tags(platform: Platform, glibc: MajorMinor) -> Vec<String> {
    let arch = platform.arch();
    let oldest = if platform == Platform::Linux64 { 5 } else { 17 };
    let mut tags = Vec::new();
    for minor in (oldest..=glibc.1).rev() {
        tags.push(format!("manylinux_{}_{minor}_{arch}", glibc.0));
        let legacy =
            LEGACY_MANYLINUX.iter().find(|(_, version)| *version == MajorMinor(glibc.0, minor));
        tags.extend(legacy.map(|(name, _)| format!("{name}_{arch}")));
    }
    tags.push(format!("linux_{arch}"));
    tags
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tags_of(text: &str) -> Vec<Tag> {
        let parts: Vec<_> = text.split('-').collect();
        Tag::expand(parts[0], parts[1], parts[2])
    }

    #[track_caller]
    fn check(compatible: &CompatibleTags, best_first: &[&str], refused: &[&str]) {
        let rank = |text: &&str| compatible.rank(&tags_of(text));
        let ranks: Vec<_> = best_first.iter().map(rank).collect();
        assert!(ranks[0].is_some() && ranks.is_sorted_by(|a, b| a < b), "{ranks:?}");
        for text in refused {
            assert_eq!(rank(text), None, "{text}");
        }
    }

    fn linux64(python: MajorMinor, abi: &str) -> CompatibleTags {
        CompatibleTags::new(python, abi, Platform::Linux64, MajorMinor(2, 27))
    }

    #[test]
    fn python_2_takes_only_its_own_unicode_width() {
        check(
            &linux64(MajorMinor(2, 7), &usual_abi(MajorMinor(2, 7))),
            &["cp27-cp27mu-manylinux1_x86_64", "cp27-none-linux_x86_64", "py2.py3-none-any"],
            &["cp27-cp27m-manylinux1_x86_64", "cp27-abi3-manylinux1_x86_64", "py3-none-any"],
        );
    }

    #[test]
    fn the_most_specific_wheel_comes_first() {
        check(
            &linux64(MajorMinor(3, 7), &usual_abi(MajorMinor(3, 7))),
            &[
                "cp37-cp37m-manylinux_2_27_x86_64",
                "cp37-cp37m-manylinux2014_x86_64",
                "cp37-cp37m-manylinux2010_x86_64",
                "cp37-cp37m-linux_x86_64",
                "cp36-abi3-manylinux1_x86_64",
                "py3-none-manylinux1_x86_64",
                "py3-none-any",
                "py36-none-any",
            ],
            &[
                "cp37-cp37m-manylinux_2_28_x86_64",
                "cp37-cp37m-musllinux_1_1_x86_64",
                "cp38-abi3-manylinux1_x86_64",
            ],
        );
    }

    #[test]
    fn free_threaded_python_refuses_the_ordinary_abis() {
        check(
            &linux64(MajorMinor(3, 14), "cp314t"),
            &["cp314-cp314t-manylinux2014_x86_64", "py3-none-any"],
            &["cp314-cp314-manylinux2014_x86_64", "cp39-abi3-manylinux2014_x86_64"],
        );
    }

    #[test]
    fn other_architectures_start_at_manylinux2014() {
        let glibc = MajorMinor(2, 17);
        check(
            &CompatibleTags::new(MajorMinor(3, 9), "cp39", Platform::LinuxAarch64, glibc),
            &["cp39-cp39-manylinux2014_aarch64"],
            &["cp39-cp39-manylinux1_aarch64", "cp39-cp39-manylinux2014_x86_64"],
        );
    }
}
