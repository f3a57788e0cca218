//! Parses the values of settings. Each error reads on from the setting's name, and says what to write.

use std::collections::BTreeSet;
use std::time::Duration;

use op_contract::item_path::ItemPath;
use op_contract::paths::is_file_name;
use op_contract::reference::{ReferenceError, flaw};
use op_contract::refresh::{MIN_INTERVAL, SIGNALS};

use crate::syntax;

/// As `render-volumes`, says that the pod's references in volumes are meant as text.
pub const NONE: &str = "none";

pub fn list(value: &str) -> impl Iterator<Item = &str> {
    value
        .split(',')
        .map(str::trim)
        .filter(|item| !item.is_empty())
}

pub fn boolean(word: &str) -> Result<bool, &'static str> {
    word.to_ascii_lowercase()
        .parse()
        .map_err(|_| "must be true or false")
}

pub fn interval(word: &str) -> Result<Duration, &'static str> {
    humantime::parse_duration(word)
        .ok()
        .filter(|interval| (MIN_INTERVAL..=Duration::from_hours(24 * 30)).contains(interval))
        .ok_or("must be a duration from 5s to 30d, such as 5m, or empty for none")
}

pub fn signal(word: &str) -> Result<&'static str, &'static str> {
    let name = word.to_ascii_uppercase();
    let found = SIGNALS
        .into_iter()
        .find(|signal| *signal == name.strip_prefix("SIG").unwrap_or(&name));
    found.ok_or("must be HUP, INT, QUIT, TERM, USR1, USR2 or WINCH")
}

pub fn image_tag(word: &str) -> Result<&str, &'static str> {
    let (tag, digest) = word
        .split_once('@')
        .map_or((word, None), |(tag, digest)| (tag, Some(digest)));
    if syntax::is_image_tag(tag) && digest.is_none_or(syntax::is_digest) {
        Ok(word)
    } else {
        Err("must be an image tag such as 2 or 2.39.0, optionally with @sha256:<digest>")
    }
}

pub fn paths(text: &str) -> Result<Vec<&str>, &'static str> {
    if list(text).any(|path| path.starts_with('-')) {
        return Err("must be paths split by commas, none starting with a hyphen");
    }
    Ok(list(text).collect())
}

pub fn patterns(text: &str) -> Result<Vec<&str>, &'static str> {
    let is_pattern = |pattern: &str| {
        pattern.len() <= 63
            && pattern
                .bytes()
                .all(|byte| byte.is_ascii_graphic() && !b"=?[".contains(&byte))
    };
    if list(text).count() > 32 || text.matches('*').count() > 16 || !list(text).all(is_pattern) {
        return Err(
            "must be at most 32 names of up to 63 characters, split by commas, with at most 16 * and no other wildcard",
        );
    }
    Ok(list(text).collect())
}

pub fn volume_names(text: &str) -> Result<BTreeSet<&str>, &'static str> {
    if text.trim() == NONE {
        return Ok(BTreeSet::new());
    }
    let names: BTreeSet<&str> = list(text).collect();
    if names.is_empty()
        || names
            .iter()
            .any(|name| name.contains(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c)))
    {
        return Err("must be names of the pod's volumes, split by commas, or none");
    }
    Ok(names)
}

pub fn items(text: &str) -> Result<Vec<&str>, &'static str> {
    if list(text).next().is_none() || list(text).any(|item| ItemPath::parse(item).is_none()) {
        return Err(
            "must be items split by commas: op://vault/item or vaults/V/items/I, each with an optional ?prefix=P_",
        );
    }
    Ok(list(text).collect())
}

pub fn command(text: &str) -> Result<Vec<String>, &'static str> {
    serde_json::from_str::<Vec<String>>(text)
        .ok()
        .filter(|words| words.first().is_some_and(|program| !program.is_empty()))
        .ok_or(r#"must be a JSON array of strings, such as ["/app", "--serve"]"#)
}

pub fn file_mode(word: &str) -> Result<u32, &'static str> {
    u32::from_str_radix(word, 8)
        .ok()
        .filter(|mode| *mode <= 0o777 && word.len() >= 3 && !word.starts_with('+'))
        .ok_or("must be an octal mode from 0000 to 0777, in quotes, such as \"0440\"")
}

/// A Secret's name, and a key in it.
pub fn secret(word: &str) -> Result<(&str, &str), &'static str> {
    let (name, key) = word.split_once('/').unwrap_or((word, "token"));
    if syntax::is_object_name(name) && is_file_name(key) {
        Ok((name, key))
    } else {
        Err("must be a Secret's name, or name/key")
    }
}

pub fn file_name(name: &str) -> Result<&str, &'static str> {
    if is_file_name(name) {
        Ok(name)
    } else {
        Err("must end in a file name of letters, digits and -_. that does not start with two dots")
    }
}

/// One that `op` would refuse for a lesser flaw gets only a warning.
pub fn reference(word: &str) -> Result<&str, &'static str> {
    if flaw(word) == Some(ReferenceError::Malformed) {
        return Err("must be a reference: op://vault/item/[section/]field");
    }
    Ok(word)
}
