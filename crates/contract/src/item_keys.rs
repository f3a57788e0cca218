//! The keys that 1Password's Operator would give an item's Secret.

use std::collections::BTreeMap;

use crate::records::{File, Item};

const LONGEST_KEY: usize = 253;

#[derive(Clone, Copy)]
pub enum KeyContent<'a> {
    Text(&'a str),
    Attachment(&'a File),
}

/// URLs, then fields, which overwrite, then attachments, which only fill gaps. Empty values are left out.
/// A key may start with dots, so it is no safe file name.
pub fn of(item: &Item) -> BTreeMap<String, KeyContent<'_>> {
    fn text<'a>(label: Option<&str>, value: Option<&'a str>) -> Option<(String, KeyContent<'a>)> {
        Some((
            key(label.unwrap_or_default()),
            KeyContent::Text(value.filter(|value| !value.is_empty())?),
        ))
    }
    let (primary, others): (Vec<_>, Vec<_>) =
        item.urls.iter().partition(|url| url.primary == Some(true));
    // Of URLs with one label, the primary one stays, or else the first.
    let urls = others
        .into_iter()
        .rev()
        .chain(primary)
        .filter_map(|url| text(url.label.as_deref(), url.href.as_deref()));
    let fields = item
        .fields
        .iter()
        .filter_map(|field| text(field.label.as_deref(), field.value.as_deref()));
    let mut keys: BTreeMap<String, KeyContent<'_>> = urls.chain(fields).collect();
    for file in item.files.iter().filter(|file| file.size != Some(0)) {
        keys.entry(key(file.name.as_deref().unwrap_or_default()))
            .or_insert(KeyContent::Attachment(file));
    }
    keys.remove("");
    keys
}

/// The labels of fields and the names of attachments of which nothing is left in a key.
pub fn keyless(item: &Item) -> impl Iterator<Item = &str> {
    let fields = item
        .fields
        .iter()
        .filter(|field| field.value.as_ref().is_some_and(|value| !value.is_empty()));
    let labels = fields
        .map(|field| &field.label)
        .chain(item.files.iter().map(|file| &file.name));
    labels
        .flatten()
        .map(String::as_str)
        .filter(|label| !label.is_empty() && key(label).is_empty())
}

/// Other characters are cut from both ends, and each inner run of them becomes `-`.
fn key(label: &str) -> String {
    let runs = label.split(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c));
    let mut key = runs
        .filter(|run| !run.is_empty())
        .collect::<Vec<_>>()
        .join("-");
    key.truncate(LONGEST_KEY);
    key
}
