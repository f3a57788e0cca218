//! Vaults and items, as Connect sends them and as `op` prints them.
//!
//! Every JSON member except an id may be absent or null. Members that are not listed here are
//! dropped while decoding, so an item's old passwords are never kept. A field's value has a type that
//! cannot be printed or encoded, and that is wiped when it is dropped.

use std::fmt;

use secrecy::{ExposeSecret, SecretString};
use serde::de::{DeserializeSeed, Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

/// The start of the decoding error for a list that passes its limit. serde's errors carry only
/// text.
pub const TOO_MANY_ENTRIES: &str = "too many entries";
/// The limit on the vaults of a token, and on each list inside an item.
pub const MAX_LIST_ENTRIES: usize = 2_000;

/// Whether `text` is safe to use as an id in a URL, on a command line and in a receipt.
pub fn is_id(text: &str) -> bool {
    (1..=64).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_alphanumeric())
}

/// Whether `text` has the form of the ids that 1Password makes.
pub fn looks_like_id(text: &str) -> bool {
    text.len() == 26
        && text
            .bytes()
            .all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit())
}

/// The id and name of a vault, or the id and title of an item.
#[derive(Clone, Deserialize)]
pub struct Summary {
    pub id: String,
    #[serde(alias = "title")]
    pub name: Option<String>,
    #[serde(default)]
    pub state: State,
    /// Only an item has this.
    pub version: Option<u64>,
    /// Only a vault has this. It rises when one of the vault's items is made or edited.
    #[serde(alias = "contentVersion")]
    pub content_version: Option<u64>,
}

/// An item in the list of a vault. It has no fields, but shows whether the item has changed.
#[derive(Deserialize)]
pub struct ListedItem {
    pub id: String,
    pub title: Option<String>,
    #[serde(default)]
    pub state: State,
    pub version: Option<u64>,
    #[serde(alias = "updatedAt")]
    pub updated_at: Option<String>,
    #[serde(default, deserialize_with = "bounded_list")]
    pub tags: Vec<String>,
}

impl ListedItem {
    /// 1Password's Operator does not restart workloads for an item with this tag, and neither do we.
    pub const IGNORE_TAG: &str = "operator.1password.io:ignore-secret";

    pub fn is_ignored(&self) -> bool {
        self.tags.iter().any(|tag| tag == Self::IGNORE_TAG)
    }
}

#[derive(Clone, Deserialize)]
pub struct Item {
    pub id: String,
    pub title: Option<String>,
    pub vault: Option<VaultId>,
    pub version: Option<u64>,
    #[serde(default, deserialize_with = "bounded_list")]
    pub urls: Vec<Url>,
    #[serde(default)]
    pub state: State,
    #[serde(default, deserialize_with = "bounded_list")]
    pub sections: Vec<Section>,
    #[serde(default, deserialize_with = "bounded_list")]
    pub fields: Vec<Field>,
    #[serde(default, deserialize_with = "bounded_list")]
    pub files: Vec<File>,
}

impl Item {
    /// Whether this is the item that was asked for. A server may leave the vault out.
    pub fn has_ids(&self, vault_id: &str, item_id: &str) -> bool {
        self.id == item_id && self.vault.as_ref().is_none_or(|vault| vault.id == vault_id)
    }

    pub fn is_older_than(&self, version: Option<u64>) -> bool {
        matches!((self.version, version), (Some(own), Some(other)) if own < other)
    }
}

#[derive(Clone, Deserialize)]
pub struct VaultId {
    pub id: String,
}

#[derive(Clone, Deserialize)]
pub struct Url {
    pub label: Option<String>,
    pub primary: Option<bool>,
    pub href: Option<String>,
}

/// An item that is in use has no state, or the state `ACTIVE`.
#[derive(Clone, Deserialize, Default)]
pub struct State(Option<String>);

impl State {
    pub fn is_gone(&self) -> bool {
        matches!(self.0.as_deref(), Some("ARCHIVED" | "DELETED"))
    }
}

#[derive(Clone, Deserialize)]
pub struct Section {
    #[serde(default)]
    pub id: String,
    pub label: Option<String>,
}

#[derive(Clone, Deserialize)]
pub struct Field {
    #[serde(default)]
    pub id: String,
    pub label: Option<String>,
    #[serde(rename = "type")]
    pub kind: Option<String>,
    pub purpose: Option<String>,
    /// This is `None` if the field is empty.
    pub value: Option<SecretString>,
    /// The current code, if the field is a one-time password.
    pub totp: Option<SecretString>,
    pub section: Option<Section>,
}

impl Field {
    /// The value, which is empty if the field has none.
    pub fn text(&self) -> &str {
        self.value.as_ref().map_or("", ExposeSecret::expose_secret)
    }

    pub fn one_time_code(&self) -> Option<&str> {
        self.totp.as_ref().map(ExposeSecret::expose_secret)
    }

    /// Whether `name` is the field's id or label, in any case.
    pub fn has_name(&self, name: &str) -> bool {
        let mut names = std::iter::once(&self.id).chain(&self.label);
        names.any(|own| own.eq_ignore_ascii_case(name))
    }
}

/// An attachment, without its content.
#[derive(Clone, Deserialize)]
pub struct File {
    pub id: String,
    pub name: Option<String>,
    pub size: Option<u64>,
    pub section: Option<Section>,
}

impl File {
    /// Whether `content` has the size that the item gives for this attachment, if it gives one.
    pub fn has_size_of(&self, content: &[u8]) -> bool {
        self.size.is_none_or(|size| size == content.len() as u64)
    }
}

/// Decodes a list that may be null, and refuses a list that has too many entries.
///
/// A limit on bytes alone would not bound memory, because an entry that takes three bytes of JSON
/// can take a hundred bytes once it is decoded.
pub struct BoundedList<'k, T> {
    /// An entry for which this returns false is dropped at once, and does not count.
    pub keeps: &'k dyn Fn(&T) -> bool,
    pub max_entries: usize,
}

impl<T> BoundedList<'_, T> {
    /// Keeps every entry.
    pub fn of_all(max_entries: usize) -> Self {
        Self {
            keeps: &|_| true,
            max_entries,
        }
    }
}

fn bounded_list<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Vec<T>, D::Error> {
    BoundedList::of_all(MAX_LIST_ENTRIES).deserialize(deserializer)
}

impl<'de, T: Deserialize<'de>> DeserializeSeed<'de> for BoundedList<'_, T> {
    type Value = Vec<T>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Vec<T>, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for BoundedList<'_, T> {
    type Value = Vec<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list")
    }

    /// Go writes an empty list as null.
    fn visit_unit<E: Error>(self) -> Result<Self::Value, E> {
        Ok(Vec::new())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut sequence: A) -> Result<Self::Value, A::Error> {
        let mut entries = Vec::new();
        while let Some(entry) = sequence.next_element()? {
            if entries.len() == self.max_entries {
                return Err(A::Error::custom(TOO_MANY_ENTRIES));
            }
            if (self.keeps)(&entry) {
                entries.push(entry);
            }
        }
        Ok(entries)
    }
}
