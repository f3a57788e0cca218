//! Warnings about a key by itself: a misspelt prefix, or a mistake outside any pod that we read.

use op_contract::diagnostic::{Diagnostic, Location, Quoted};

use crate::codes;
use crate::message::Warnings;
use crate::pod::{DOMAIN, Metadata};
use crate::settings::{Key, Setting, SettingSource, options, unknown_setting};

const SPELLINGS_OF_1PASSWORD: [&str; 4] =
    ["1password.", "1pasword.", "onepassword.", "onepasword."];

/// Warns of each annotation and label that was meant as a setting, but has another prefix.
pub fn check_prefixes(metadata: &Metadata<'_>, warnings: &mut Warnings) {
    for (key, _) in metadata.annotations.iter().chain(metadata.labels.iter()) {
        if let Some(diagnostic) = check_prefix(key) {
            warnings.push(diagnostic);
        }
    }
}

/// Whether a key was meant as a setting, but has another prefix.
pub fn has_wrong_prefix(metadata: &Metadata<'_>) -> bool {
    let mut entries = metadata.annotations.iter().chain(metadata.labels.iter());
    entries.any(|(key, _)| check_prefix(key).is_some())
}

fn check_prefix(key: &str) -> Option<Diagnostic> {
    let (prefix, name) = key.split_once('/')?;
    if prefix.ends_with(DOMAIN) {
        return None;
    }
    let prefix = prefix.to_ascii_lowercase();
    let mut spellings = SPELLINGS_OF_1PASSWORD.iter();
    // 1Password's other products have prefixes of their own, with names as common as `version`.
    let is_meant_for_us = match Key::parse(name)? {
        Key::Inject => true,
        _ => prefix.contains("operator"),
    };
    if !is_meant_for_us || !spellings.any(|spelling| prefix.contains(spelling)) {
        return None;
    }
    let cause = format!("key {} has a prefix that nothing reads", Quoted(key));
    Some(
        Diagnostic::new(codes::UNKNOWN_SETTING, cause)
            .with_remedy(format_args!("use {DOMAIN}"))
            .at(Location::Key(key.into())),
    )
}

/// Checks a key whose pod is not known, as in a custom resource. With no `value`, only the key is
/// checked.
pub fn about_key_without_pod(
    key: &str,
    value: Option<&str>,
    source: SettingSource,
) -> Option<Diagnostic> {
    let Some(setting) = Setting::read(key, value.unwrap_or_default(), source) else {
        return check_prefix(key);
    };
    if setting.key.is_none() {
        return Some(unknown_setting(&setting));
    }
    Some(options::why_invalid(setting)?.diagnostic(&setting))
}
