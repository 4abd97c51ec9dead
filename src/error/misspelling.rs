//! Finds the name that a user probably meant.

/// The candidate that `typed` is most likely a misspelling of.
pub fn closest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    near_misses(typed, candidates).into_iter().next()
}

/// The candidates that `typed` may be a misspelling of, the likeliest first.
fn near_misses<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let tolerance = typed.len().div_ceil(3);
    let length = typed.chars().count();
    let mut near: Vec<_> = candidates
        .into_iter()
        // Most of a channel's names are ruled out by their length, which is far cheaper.
        .filter(|candidate| candidate.chars().count().abs_diff(length) <= tolerance)
        .map(|candidate| (strsim::damerau_levenshtein(typed, candidate), candidate))
        .filter(|(distance, _)| (1..=tolerance).contains(distance))
        .collect();
    near.sort_unstable();
    near.dedup();
    near.into_iter().map(|(_, candidate)| candidate).collect()
}

/// The hint that names the [`closest`] candidate.
pub fn suggest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<String> {
    closest(typed, candidates).map(|near| format!("did you mean `{near}`?"))
}

/// Like [`suggest`], for candidates so many that the closest may well be the wrong one.
pub(crate) fn suggest_several<'a>(
    typed: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<String> {
    const MAX_OTHERS: usize = 4;
    let near = near_misses(typed, candidates);
    let (first, others) = near.split_first()?;
    let others: Vec<_> = others.iter().take(MAX_OTHERS).map(|name| format!("`{name}`")).collect();
    Some(match others.is_empty() {
        true => format!("did you mean `{first}`?"),
        false => format!("did you mean `{first}`? Also near: {}", others.join(", ")),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_near_misses_are_suggested() {
        assert_eq!(closest("pyhton", ["perl", "python"]), Some("python"));
        assert_eq!(closest("cuda", ["perl", "python"]), None);
    }
}
