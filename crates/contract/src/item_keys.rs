//! Names the values of a whole item, with the keys that 1Password's Operator would give them in the
//! item's Secret.

use std::collections::BTreeMap;

use crate::records::{File, Item};

/// Kubernetes' limit for the key of a Secret.
const MAX_KEY_BYTES: usize = 253;

#[derive(Clone, Copy)]
pub enum KeyContent<'a> {
    Text(&'a str),
    Attachment(&'a File),
}

/// The item's values by key. Empty values are left out.
///
/// If keys clash, a field wins over a URL, and both win over an attachment. A key may start with
/// dots, so it is not safe to use as a file name without a check.
pub fn by_key(item: &Item) -> BTreeMap<String, KeyContent<'_>> {
    let mut keys = BTreeMap::new();
    // A later insertion wins. Among URLs with the same label, the primary URL must win, and
    // otherwise the last URL.
    let (primary_urls, other_urls): (Vec<_>, Vec<_>) =
        item.urls.iter().partition(|url| url.primary == Some(true));
    for url in other_urls.into_iter().chain(primary_urls) {
        insert_text(&mut keys, url.label.as_deref(), url.href.as_deref());
    }
    for field in &item.fields {
        insert_text(&mut keys, field.label.as_deref(), Some(field.text()));
    }
    for file in item.files.iter().filter(|file| file.size != Some(0)) {
        let key = to_key(file.name.as_deref().unwrap_or_default());
        keys.entry(key).or_insert(KeyContent::Attachment(file));
    }
    keys.remove("");
    keys
}

fn insert_text<'a>(
    keys: &mut BTreeMap<String, KeyContent<'a>>,
    label: Option<&str>,
    value: Option<&'a str>,
) {
    if let Some(value) = value.filter(|value| !value.is_empty()) {
        keys.insert(to_key(label.unwrap_or_default()), KeyContent::Text(value));
    }
}

/// The labels of the fields, and the names of the attachments, that [`by_key`] leaves out because
/// they have no character that a key may hold.
pub fn labels_without_a_key(item: &Item) -> impl Iterator<Item = &str> {
    let field_labels = item
        .fields
        .iter()
        .filter(|field| !field.text().is_empty())
        .filter_map(|field| field.label.as_deref());
    let file_names = item.files.iter().filter_map(|file| file.name.as_deref());
    field_labels
        .chain(file_names)
        .filter(|label| !label.is_empty() && to_key(label).is_empty())
}

/// Characters that a key may not hold are cut from both ends of the label. Each run of them inside
/// the label becomes one `-`.
fn to_key(label: &str) -> String {
    let parts: Vec<&str> = label
        .split(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c))
        .filter(|part| !part.is_empty())
        .collect();
    let mut key = parts.join("-");
    key.truncate(MAX_KEY_BYTES);
    key
}
