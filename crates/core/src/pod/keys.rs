//! Decodes annotations, labels and node selectors, and keeps only the entries that we read.

use std::fmt;

use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::decoding::Text;

/// The prefix of every setting's key.
pub const DOMAIN: &str = "operator.1password.io";

/// The prefix of the keys that only our own programs write.
const INTERNAL_DOMAIN: &str = "op-injector.internal";

/// The entries of a string map whose keys we may read. The other entries may be large, and are
/// skipped.
#[derive(Default)]
pub struct Keys<'a> {
    kept: Vec<(Text<'a>, Text<'a>)>,
    /// True if the map has any entry, even an entry that was skipped.
    pub has_any: bool,
}

impl Keys<'_> {
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.kept.iter().map(|(key, value)| (&**key, &**value))
    }

    pub fn get(&self, wanted: &str) -> Option<&str> {
        self.iter()
            .find_map(|(key, value)| (key == wanted).then_some(value))
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Keys<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(KeysVisitor)
    }
}

fn is_kept(key: &str) -> bool {
    let Some((prefix, _)) = key.split_once('/') else {
        return false;
    };
    // A node selector limits a pod's architecture and operating system by keys in `kubernetes.io`.
    // "word." is in our own domain, and in the misspellings of it that get a warning.
    prefix == "kubernetes.io" || prefix == INTERNAL_DOMAIN || prefix.contains("word.")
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
            if is_kept(&key) {
                let value: Option<Text<'de>> = map.next_value()?;
                keys.kept.push((key, value.unwrap_or_default()));
            } else {
                map.next_value::<IgnoredAny>()?;
            }
        }
        Ok(keys)
    }
}
