//! Takes single locales out of glibc's `locale-archive`, which has them all.

/// The files of a locale, in the order of its record. The gap is `LC_ALL`'s.
const CATEGORIES: [&str; 13] = [
    "LC_CTYPE",
    "LC_NUMERIC",
    "LC_TIME",
    "LC_COLLATE",
    "LC_MONETARY",
    "LC_MESSAGES/SYS_LC_MESSAGES",
    "",
    "LC_PAPER",
    "LC_NAME",
    "LC_ADDRESS",
    "LC_TELEPHONE",
    "LC_MEASUREMENT",
    "LC_IDENTIFICATION",
];
/// An entry of the table of names has a hash, the place of its name, and that of its record.
const NAME_ENTRY_SIZE: usize = 12;

/// The name and the contents of each file of `locale`, if the archive has it whole.
pub(crate) fn files<'a>(archive: &'a [u8], locale: &str) -> Option<Vec<(&'static str, &'a [u8])>> {
    let number = |at: usize| Some(u32::from_le_bytes(*archive.get(at..)?.first_chunk()?) as usize);
    let name = format!("{locale}\0");
    let entries = (number(8)?..archive.len()).step_by(NAME_ENTRY_SIZE).take(number(16)?);
    let mut named = entries.filter(|entry| {
        number(entry + 4)
            .and_then(|at| archive.get(at..))
            .is_some_and(|text| text.starts_with(name.as_bytes()))
    });
    // A record starts with a count of the names that share it.
    let extents = (number(named.next()? + 8)? + 4..).step_by(8);
    let categories = CATEGORIES.into_iter().zip(extents).filter(|(file, _)| !file.is_empty());
    categories
        .map(|(file, at)| Some((file, archive.get(number(at)?..)?.get(..number(at + 4)?)?)))
        .collect()
}
