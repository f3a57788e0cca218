//! The pieces that let the view of a pod borrow from the review, accept nulls and stay small.

use std::borrow::Cow;
use std::fmt;
use std::ops::Deref;

use serde::de::{IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::pod::{Container, MOST_CONTAINERS};

/// A string that borrows from the review unless it holds escapes.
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

pub fn null_as_empty<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(deserializer: D) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

/// The entries of a string map that can matter here. Others may be large, and are skipped.
#[derive(Default)]
pub struct Keys<'a> {
    kept: Vec<(Text<'a>, Text<'a>)>,
    pub has_any: bool,
}

impl Keys<'_> {
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.kept.iter().map(|(key, value)| (&**key, &**value))
    }

    pub fn get(&self, wanted: &str) -> Option<&str> {
        self.iter().find_map(|(key, value)| (key == wanted).then_some(value))
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Keys<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(KeysVisitor)
    }
}

struct KeysVisitor;

impl<'de> Visitor<'de> for KeysVisitor {
    type Value = Keys<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map of strings")
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(Keys::default())
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<Self::Value, M::Error> {
        let mut keys = Keys::default();
        while let Some(key) = map.next_key::<Text<'de>>()? {
            keys.has_any = true;
            if key.starts_with("kubernetes.io/") || super::settings::split_key(&key).is_some() {
                let value: Option<Text<'de>> = map.next_value()?;
                keys.kept.push((key, value.unwrap_or_default()));
            } else {
                map.next_value::<IgnoredAny>()?;
            }
        }
        Ok(keys)
    }
}

/// Keeps one more than the limit, which is enough to refuse the pod: `{}` decodes to hundreds of bytes.
pub fn few_containers<'de, D: Deserializer<'de>>(deserializer: D) -> Result<List<Container<'de>>, D::Error> {
    deserializer.deserialize_any(ContainersVisitor)
}

struct ContainersVisitor;

impl<'de> Visitor<'de> for ContainersVisitor {
    type Value = List<Container<'de>>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of containers")
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(List::default())
    }

    fn visit_seq<S: SeqAccess<'de>>(self, mut items: S) -> Result<Self::Value, S::Error> {
        let mut containers = Vec::with_capacity(1);
        while let Some(container) = items.next_element()? {
            if containers.len() <= MOST_CONTAINERS {
                containers.push(container);
            }
        }
        Ok(List(Some(containers)))
    }
}
