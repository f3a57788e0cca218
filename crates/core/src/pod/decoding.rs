//! Serde helpers with which the view of a pod borrows from its JSON, accepts `null` for an absent
//! field, and takes bounded memory.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

/// A string that borrows from the JSON. Only a string with an escape in it is copied.
#[derive(Deserialize, Default)]
#[serde(transparent)]
pub struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl Deref for Text<'_> {
    type Target = str;
    fn deref(&self) -> &str {
        &self.0
    }
}

impl<'a> From<&'a str> for Text<'a> {
    fn from(text: &'a str) -> Self {
        Self(text.into())
    }
}

/// A list that may be absent or null.
#[derive(Deserialize)]
#[serde(transparent)]
pub struct List<T>(Option<Vec<T>>);

impl<T> Default for List<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T> Deref for List<T> {
    type Target = [T];
    fn deref(&self) -> &[T] {
        self.0.as_deref().unwrap_or_default()
    }
}

pub fn null_as_empty<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

/// A pod with more containers than this is denied.
pub const MAX_CONTAINERS: usize = 1000;

/// Decodes a list of containers, and keeps at most [`MAX_CONTAINERS`] and one more. That is enough
/// to see that the pod is too large. The two bytes `{}` decode to hundreds, so keeping every
/// container would let a small request fill the memory.
pub fn bounded_containers<'de, D: Deserializer<'de>, C: Deserialize<'de>>(
    deserializer: D,
) -> Result<List<C>, D::Error> {
    deserializer.deserialize_any(ContainersVisitor(PhantomData))
}

struct ContainersVisitor<C>(PhantomData<C>);

impl<'de, C: Deserialize<'de>> Visitor<'de> for ContainersVisitor<C> {
    type Value = List<C>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of containers")
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(List::default())
    }

    fn visit_seq<S: SeqAccess<'de>>(self, mut items: S) -> Result<Self::Value, S::Error> {
        // Most lists have one container, and an empty `Vec` would grow to room for four.
        let mut containers = Vec::with_capacity(1);
        while let Some(container) = items.next_element()? {
            if containers.len() <= MAX_CONTAINERS {
                containers.push(container);
            }
        }
        Ok(List(Some(containers)))
    }
}
