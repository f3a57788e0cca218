//! Suggests the name that a misspelt name was meant to be.
//!
//! A pod's author may choose both the written name and the candidates, and one comparison takes
//! time in proportion to the product of their lengths. So the lengths and the number of comparisons
//! are limited.

const DEFAULT_MAX_COMPARISONS: usize = 32;
/// Kubernetes has this limit for a container's name, and for a key's name after its prefix.
const MAX_NAME_BYTES: usize = 63;
const MAX_EDITS: usize = 3;

/// The candidate that `written` most likely stands for, if any is close. Case is ignored.
pub fn closest<'a>(
    written: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    closest_with_limit(DEFAULT_MAX_COMPARISONS, written, candidates)
}

/// Like [`closest`], with another limit on comparisons. A candidate whose length rules it out does
/// not count towards the limit.
pub fn closest_with_limit<'a>(
    max_comparisons: usize,
    written: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    if written.len() > MAX_NAME_BYTES {
        return None;
    }
    let written = written.to_lowercase();
    let of_similar_length = candidates.into_iter().filter(|candidate| {
        candidate.len() <= MAX_NAME_BYTES && candidate.len().abs_diff(written.len()) <= MAX_EDITS
    });

    let mut close = Vec::new();
    for candidate in of_similar_length.take(max_comparisons) {
        let edits = strsim::osa_distance(&written, &candidate.to_lowercase());
        // A few edits turn any short name into any other, so a short name is allowed fewer.
        let allowed_edits = (candidate.len() / 3).clamp(1, MAX_EDITS);
        if edits <= allowed_edits {
            close.push((edits, candidate));
        }
    }
    let (_, closest) = close.into_iter().min()?;
    Some(closest)
}
