//! What Connect sends. Any member but an id may be absent or null, and unknown ones are passed over.

use std::fmt;
use std::marker::PhantomData;

use serde::de::{Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

/// How decoding says that a list passes its limit.
pub const TOO_MANY: &str = "too many entries";
const MOST_MEMBERS: usize = 2_000;

/// A vault, or an item without its fields.
#[derive(Deserialize)]
pub struct Summary {
    pub id: String,
    #[serde(alias = "title")]
    pub name: Option<String>,
    #[serde(default)]
    pub state: State,
}

#[derive(Deserialize)]
pub struct Item {
    #[serde(rename = "id")]
    _id: String,
    #[serde(default)]
    pub state: State,
    #[serde(default)]
    pub sections: AtMost<Section, MOST_MEMBERS>,
    #[serde(default)]
    pub fields: AtMost<Field, MOST_MEMBERS>,
    #[serde(default)]
    pub files: AtMost<File, MOST_MEMBERS>,
}

#[derive(Deserialize, Default)]
pub struct State(Option<String>);

impl State {
    pub fn is_gone(&self) -> bool {
        matches!(self.0.as_deref(), Some("ARCHIVED" | "DELETED"))
    }
}

#[derive(Deserialize)]
pub struct Section {
    #[serde(default)]
    pub id: String,
    pub label: Option<String>,
}

#[derive(Deserialize)]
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

#[derive(Deserialize)]
pub struct File {
    pub id: String,
    pub name: Option<String>,
    pub size: Option<u64>,
    pub section: Option<Section>,
}

/// A limit on bytes alone would not bound memory, as an entry of three bytes can take a hundred.
pub struct AtMost<T, const MOST: usize>(pub Vec<T>);

impl<T, const MOST: usize> Default for AtMost<T, MOST> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<'de, T: Deserialize<'de>, const MOST: usize> Deserialize<'de> for AtMost<T, MOST> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Entries(PhantomData))
    }
}

struct Entries<T, const MOST: usize>(PhantomData<T>);

impl<'de, T: Deserialize<'de>, const MOST: usize> Visitor<'de> for Entries<T, MOST> {
    type Value = AtMost<T, MOST>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list")
    }

    /// Go writes an empty list as null.
    fn visit_unit<E: Error>(self) -> Result<Self::Value, E> {
        Ok(AtMost::default())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut sequence: A) -> Result<Self::Value, A::Error> {
        let mut entries = Vec::new();
        while let Some(entry) = sequence.next_element()? {
            if entries.len() == MOST {
                return Err(A::Error::custom(TOO_MANY));
            }
            entries.push(entry);
        }
        Ok(AtMost(entries))
    }
}
