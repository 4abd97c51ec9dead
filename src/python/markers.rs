//! Refuses a marker whose normal form would be too large, before anything builds that form.
//!
//! The form is a decision diagram. Its width is at most 2 to the power of the rarer of `and` and
//! `or`, and at most the number of cases that the marker's variables can be told apart in.

use std::collections::BTreeMap;

const MAX_ALTERNATIONS: usize = 8;
const MAX_CASES: u64 = 1 << 16;

#[derive(Debug, thiserror::Error)]
#[error("its marker joins too many different conditions with both `and` and `or`")]
pub(crate) struct MarkerTooComplex;

pub(super) fn check(requirement: &str) -> Result<(), MarkerTooComplex> {
    let Some((_, marker)) = requirement.split_once(';') else { return Ok(()) };
    // A word in a value counts too, which errs on the safe side whatever the quoting.
    let words = marker.split(|c: char| !(c.is_ascii_alphanumeric() || "_.".contains(c)));
    let mut counts = BTreeMap::<_, u32>::new();
    words.for_each(|word| *counts.entry(word).or_default() += 1);
    let count = |word| counts.get(word).copied().unwrap_or_default();
    if count("and").min(count("or")) as usize <= MAX_ALTERNATIONS {
        return Ok(());
    }
    // Each extra and each `in` is a variable of its own. A comparison cuts a range in three at most.
    let is_variable = |word: &str| {
        ["implementation", "os", "platform", "python", "sys"]
            .iter()
            .any(|start| word.starts_with(start))
    };
    let ranges = counts
        .iter()
        .filter(|(word, _)| is_variable(word))
        .map(|(_, &uses)| 2 * u64::from(uses) + 1);
    let cases = ranges.fold(2u64.saturating_pow(count("extra") + count("in")), u64::saturating_mul);
    if cases <= MAX_CASES { Ok(()) } else { Err(MarkerTooComplex) }
}

#[cfg(test)]
mod tests {
    use super::check;

    fn joined(count: usize, joint: &str, clause: impl Fn(usize) -> String) -> String {
        format!("a; {}", (0..count).map(clause).collect::<Vec<_>>().join(joint))
    }

    #[test]
    fn pairs_of_independent_conditions_are_refused() {
        let pair = |number| format!("(extra == 'a{number}' and 'b{number}' in os_name)");
        assert!(check(&joined(8, " or ", pair)).is_ok());
        assert!(check(&joined(30, " or ", pair)).is_err());
        assert!(
            check(&joined(30, "and", |number| format!(
                "(extra=='a{number}'or extra=='z{number}')"
            )))
            .is_err()
        );
    }

    #[test]
    fn the_long_markers_that_tools_write_pass() {
        assert!(check(&joined(90, " or ", |number| format!("extra == 'e{number}'"))).is_ok());
        let row = |minor| {
            format!(
                "(python_version == '3.{minor}' and sys_platform == 'linux' and platform_machine == 'x86_64')"
            )
        };
        assert!(check(&joined(14, " or ", row)).is_ok());
    }
}
