//! The parsers for the values of settings.
//!
//! An error completes a sentence that starts with the setting's name, and says what to write. A
//! parameter called `word` must be trimmed, and a parameter called `text` is the value as written.

use std::collections::BTreeSet;
use std::time::Duration;

use op_contract::item_path::ItemPath;
use op_contract::paths::is_file_name;
use op_contract::reference::{ReferenceError, flaw};
use op_contract::refresh::{MIN_INTERVAL, SIGNALS};

use crate::syntax;

/// The value of `render-volumes` that says that the references in the pod's volumes are plain text.
pub const NONE: &str = "none";

const MAX_INTERVAL: Duration = Duration::from_hours(24 * 30);

// Every variable is matched against every pattern of `literal`, so these limits bound the work.
const MAX_PATTERNS: usize = 32;
const MAX_PATTERN_BYTES: usize = 63;
const MAX_WILDCARDS: usize = 16;

/// Splits a value at its commas, trims each part, and leaves out the empty parts.
pub fn list(text: &str) -> impl Iterator<Item = &str> {
    text.split(',')
        .map(str::trim)
        .filter(|part| !part.is_empty())
}

pub fn boolean(word: &str) -> Result<bool, &'static str> {
    word.to_ascii_lowercase()
        .parse()
        .map_err(|_| "must be true or false")
}

pub fn interval(word: &str) -> Result<Duration, &'static str> {
    match humantime::parse_duration(word) {
        Ok(interval) if (MIN_INTERVAL..=MAX_INTERVAL).contains(&interval) => Ok(interval),
        _ => Err("must be a duration from 5s to 30d, such as 5m, or empty for none"),
    }
}

pub fn timeout(word: &str) -> Result<Duration, &'static str> {
    match humantime::parse_duration(word) {
        Ok(timeout) if timeout <= MAX_INTERVAL => Ok(timeout),
        _ => Err("must be a duration from 0s to 30d, such as 15m"),
    }
}

/// Returns the signal's name in upper case and without `SIG`.
pub fn signal(word: &str) -> Result<&'static str, &'static str> {
    let upper_case = word.to_ascii_uppercase();
    let name = upper_case.strip_prefix("SIG").unwrap_or(&upper_case);
    SIGNALS
        .into_iter()
        .find(|signal| *signal == name)
        .ok_or("must be HUP, INT, QUIT, TERM, USR1, USR2 or WINCH")
}

pub fn image_tag(word: &str) -> Result<&str, &'static str> {
    let is_valid = match word.split_once('@') {
        Some((tag, digest)) => syntax::is_image_tag(tag) && syntax::is_digest(digest),
        None => syntax::is_image_tag(word),
    };
    if !is_valid {
        return Err("must be an image tag such as 2 or 2.39.0, optionally with @sha256:<digest>");
    }
    Ok(word)
}

/// The paths become arguments of `op run`, so none of them may look like a flag.
pub fn paths(text: &str) -> Result<Vec<&str>, &'static str> {
    if list(text).any(|path| path.starts_with('-')) {
        return Err("must be paths split by commas, none starting with a hyphen");
    }
    Ok(list(text).collect())
}

pub fn name_patterns(text: &str) -> Result<Vec<&str>, &'static str> {
    let is_valid = list(text).count() <= MAX_PATTERNS
        && text.matches('*').count() <= MAX_WILDCARDS
        && list(text).all(is_name_pattern);
    if !is_valid {
        return Err(
            "must be at most 32 names of up to 63 characters, split by commas, \
             with at most 16 * and no other wildcard",
        );
    }
    Ok(list(text).collect())
}

fn is_name_pattern(pattern: &str) -> bool {
    pattern.len() <= MAX_PATTERN_BYTES && is_variable_name(pattern) && !pattern.contains(['?', '['])
}

pub fn is_variable_name(name: &str) -> bool {
    !name.is_empty()
        && name
            .bytes()
            .all(|byte| byte.is_ascii_graphic() && byte != b'=')
}

/// Returns an empty set for [`NONE`].
pub fn volume_names(text: &str) -> Result<BTreeSet<&str>, &'static str> {
    if text.trim() == NONE {
        return Ok(BTreeSet::new());
    }
    let names: BTreeSet<&str> = list(text).collect();
    if names.is_empty() || !names.iter().copied().all(may_be_volume_name) {
        return Err("must be names of the pod's volumes, split by commas, or none");
    }
    Ok(names)
}

fn may_be_volume_name(name: &str) -> bool {
    name.bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
}

pub fn items(text: &str) -> Result<Vec<&str>, &'static str> {
    let items: Vec<&str> = list(text).collect();
    if items.is_empty() || items.iter().any(|item| ItemPath::parse(item).is_none()) {
        return Err(
            "must be items split by commas: op://vault/item or vaults/V/items/I, \
             each with an optional ?prefix=P_",
        );
    }
    Ok(items)
}

pub fn command(text: &str) -> Result<Vec<String>, &'static str> {
    match serde_json::from_str::<Vec<String>>(text) {
        Ok(words) if words.first().is_some_and(|program| !program.is_empty()) => Ok(words),
        _ => Err(r#"must be a JSON array of strings, such as ["/app", "--serve"]"#),
    }
}

pub fn file_mode(word: &str) -> Result<u32, &'static str> {
    // `from_str_radix` would also accept a plus sign.
    let has_three_digits = word.len() >= 3 && !word.starts_with('+');
    match u32::from_str_radix(word, 8) {
        Ok(mode) if has_three_digits && mode <= 0o777 => Ok(mode),
        _ => Err("must be an octal mode from 0000 to 0777, in quotes, such as \"0440\""),
    }
}

/// Returns the name of a Secret, and a key in that Secret.
pub fn secret_key(word: &str) -> Result<(&str, &str), &'static str> {
    let (name, key) = word.split_once('/').unwrap_or((word, "token"));
    if !syntax::is_object_name(name) || !is_file_name(key) {
        return Err("must be a Secret's name, or name/key");
    }
    Ok((name, key))
}

/// Checks the suffix of `file.<name>` or `template.<name>`.
pub fn file_name(suffix: &str) -> Result<&str, &'static str> {
    if !is_file_name(suffix) {
        return Err(
            "must end in a file name of letters, digits and -_. that does not start with two dots",
        );
    }
    Ok(suffix)
}

/// Refuses only a value that lacks the shape of a reference. `lint` warns of the lesser flaws, such
/// as a character that `op` does not accept.
pub fn reference(word: &str) -> Result<&str, &'static str> {
    if flaw(word) == Some(ReferenceError::Malformed) {
        return Err("must be a reference: op://vault/item/[section/]field");
    }
    Ok(word)
}
