//! Vaults and items, as Connect sends them and `op` prints them. Any member but an id may be absent or null, and unknown ones are passed over.

use std::fmt;

use serde::de::{DeserializeSeed, Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

/// How decoding says that a list passes its limit.
pub const TOO_MANY: &str = "too many entries";
/// Of a list, in a fetch.
pub const MOST_KEPT: usize = 2_000;

/// Whether `text` can stand as an id in a path, an argument or a receipt.
pub fn is_id(text: &str) -> bool {
    (1..=64).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_alphanumeric())
}

/// A vault, or an item without its fields.
#[derive(Clone, Deserialize)]
pub struct Summary {
    pub id: String,
    #[serde(alias = "title")]
    pub name: Option<String>,
    #[serde(default)]
    pub state: State,
}

/// An item without its fields, with all that tells whether it has changed.
#[derive(Deserialize)]
pub struct Listed {
    pub id: String,
    pub title: Option<String>,
    #[serde(default)]
    pub state: State,
    pub version: Option<u64>,
    #[serde(alias = "updatedAt")]
    pub updated_at: Option<String>,
    #[serde(default, deserialize_with = "members")]
    pub tags: Vec<String>,
}

#[derive(Clone, Deserialize)]
pub struct Item {
    pub id: String,
    pub vault: Option<VaultId>,
    pub version: Option<u64>,
    #[serde(default, deserialize_with = "members")]
    pub urls: Vec<Url>,
    #[serde(default)]
    pub state: State,
    #[serde(default, deserialize_with = "members")]
    pub sections: Vec<Section>,
    #[serde(default, deserialize_with = "members")]
    pub fields: Vec<Field>,
    #[serde(default, deserialize_with = "members")]
    pub files: Vec<File>,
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
    /// An empty field has none.
    pub value: Option<String>,
    pub totp: Option<String>,
    pub section: Option<Section>,
}

#[derive(Clone, Deserialize)]
pub struct File {
    pub id: String,
    pub name: Option<String>,
    pub size: Option<u64>,
    pub section: Option<Section>,
}

/// A list that may be null, or too long. A limit on bytes alone would not bound memory, as an entry of three bytes can
/// take a hundred.
pub struct Entries<'k, T> {
    pub keeps: &'k dyn Fn(&T) -> bool,
    pub most: usize,
}

fn members<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Vec<T>, D::Error> {
    Entries {
        keeps: &|_| true,
        most: MOST_KEPT,
    }
    .deserialize(deserializer)
}

impl<'de, T: Deserialize<'de>> DeserializeSeed<'de> for Entries<'_, T> {
    type Value = Vec<T>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Vec<T>, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for Entries<'_, T> {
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
            if entries.len() == self.most {
                return Err(A::Error::custom(TOO_MANY));
            }
            entries.extend(Some(entry).filter(self.keeps));
        }
        Ok(entries)
    }
}
