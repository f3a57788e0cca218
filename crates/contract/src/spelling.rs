//! Suggests the name that a misspelt one was meant to be.

/// The candidate that `typed` most likely stands for. A pod's author chooses both, so only a few are compared.
pub fn closest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    closest_of_first(32, typed, candidates)
}

pub fn closest_of_first<'a>(
    most_comparisons: usize,
    typed: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    const MOST_EDITS: usize = 3;
    let is_name = |text: &str| text.len() <= 63;
    let typed = is_name(typed).then(|| typed.to_lowercase())?;
    candidates
        .into_iter()
        .filter(|candidate| {
            is_name(candidate) && candidate.len().abs_diff(typed.len()) <= MOST_EDITS
        })
        .take(most_comparisons)
        .map(|candidate| {
            (
                strsim::osa_distance(&typed, &candidate.to_lowercase()),
                candidate,
            )
        })
        .filter(|(distance, candidate)| *distance <= (candidate.len() / 3).clamp(1, MOST_EDITS))
        .min()
        .map(|(_, candidate)| candidate)
}
