//! Reads what a program or library needs and offers.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use anyhow::Result;
use object::{LittleEndian as LE, elf};

use super::image::ElfImage;
use super::versions;
use crate::names::platform::{MajorMinor, Platform};

/// What the dynamic loader sees in a program or library.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Elf {
    /// The platform is `None` for a machine that has no packages.
    pub platform: Option<Platform>,
    pub is_program: bool,
    pub soname: Option<String>,
    pub needed: Vec<String>,
    /// An empty element means the current folder.
    pub rpath: Vec<String>,
    pub runpath: Vec<String>,
    /// The symbol versions that each library must define.
    pub version_needs: BTreeMap<String, Vec<String>>,
    /// The symbol versions that this file defines, without the one that only repeats its name.
    pub version_definitions: Vec<String>,
    pub executable_stack: bool,
}

impl Elf {
    /// Returns `None` unless the file is a well-formed, dynamically linked program or library.
    pub fn read(path: &Path) -> Result<Option<Self>> {
        match ElfImage::read(fs_err::File::open(path)?).and_then(|image| Self::describe(&image)) {
            Ok(elf) => Ok(Some(elf)),
            Err(error) if error.is::<io::Error>() => Err(error),
            Err(_) => Ok(None),
        }
    }

    /// The oldest glibc that defines every symbol version that this file needs.
    pub fn glibc_needed(&self) -> Option<MajorMinor> {
        let versions = self.version_needs.values().flatten();
        versions
            .filter_map(|version| match version.strip_prefix("GLIBC_")? {
                "ABI_DT_RELR" => Some(MajorMinor(2, 36)),
                number => number.parse().ok(),
            })
            .max()
    }

    pub(super) fn describe(image: &ElfImage) -> Result<Self> {
        let last = |tag| image.values(tag).last().map(|offset| image.string(offset)).transpose();
        let search_path = |tag| -> Result<Vec<String>> {
            Ok(last(tag)?.iter().flat_map(|text| text.split(':')).map(String::from).collect())
        };
        let soname = last(elf::DT_SONAME)?;
        // Some libraries, such as libc, can also be run.
        let is_program = image.segment(elf::PT_INTERP).is_some()
            && (image.is_marked_as_program() || soname.is_none());
        let needed = image.values(elf::DT_NEEDED).map(|offset| image.name(offset));

        let mut version_needs = BTreeMap::<_, Vec<_>>::new();
        for (library, version) in versions::needs(image)? {
            version_needs.entry(image.name(library)?).or_default().push(image.name(version)?);
        }
        let definitions = versions::definitions(image)?.into_iter();
        let definitions = definitions.filter(|definition| !definition.names_the_file);

        Ok(Self {
            platform: match image.header.e_machine.get(LE) {
                elf::EM_X86_64 => Some(Platform::Linux64),
                elf::EM_AARCH64 => Some(Platform::LinuxAarch64),
                elf::EM_PPC64 => Some(Platform::LinuxPpc64le),
                _ => None,
            },
            is_program,
            soname,
            needed: needed.collect::<Result<_>>()?,
            rpath: search_path(elf::DT_RPATH)?,
            runpath: search_path(elf::DT_RUNPATH)?,
            version_needs,
            version_definitions: definitions
                .map(|definition| image.name(definition.name))
                .collect::<Result<_>>()?,
            executable_stack: image.has_executable_stack(),
        })
    }
}
