//! Reads and writes manifests as kubectl understands them.

use std::cell::Cell;

use anyhow::Result;
use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

/// About what a value takes in memory, without its text.
const NODE_BYTES: usize = 100;

thread_local! {
    /// The memory that the rest of the file may take. The parser's own limits start anew with each document, and it
    /// can hand no state to a [`Node`].
    static BYTES_LEFT: Cell<usize> = const { Cell::new(0) };
}

#[derive(Debug, thiserror::Error)]
#[error("document {document}: {cause}")]
pub struct Unreadable {
    document: usize,
    cause: String,
    pub line: Option<u64>,
}

/// Null documents, which hold only comments or nothing, are left out.
pub fn parse(text: &str) -> Result<Vec<Value>, Unreadable> {
    let text = text.trim_start_matches('\u{feff}');
    // `kubectl get -o json` and `jq` print objects one after another, which is not YAML.
    let as_json = text.trim_start().starts_with('{').then(|| {
        serde_json::Deserializer::from_str(text)
            .into_iter()
            .collect::<Result<Vec<Value>, _>>()
    });
    if let Some(Ok(documents)) = as_json {
        return Ok(documents);
    }
    let options = serde_saphyr::options! {
        // kubectl reads YAML 1.1, where 0444 is octal and `yes` is true. It lets a repeated key win.
        legacy_octal_numbers: true,
        duplicate_keys: serde_saphyr::DuplicateKeyPolicy::LastWins,
        // A snippet could show a Secret's data in a CI log.
        with_snippet: false,
        emit_comments: false,
        budget: serde_saphyr::budget! { max_documents: 100_000, max_nodes: 10_000_000, max_events: 20_000_000, max_depth: 128, enforce_alias_anchor_ratio: false },
    };
    // Written out, a value takes a character or more. So only aliases can use this up.
    BYTES_LEFT.set((32 << 20) + text.len() * NODE_BYTES);
    let mut documents = Vec::new();
    for document in serde_saphyr::read_with_options::<_, Node>(&mut text.as_bytes(), options) {
        let Node(document) = document.map_err(|error| Unreadable {
            document: documents.len() + 1,
            cause: error.to_string(),
            line: error.location().map(|location| location.line()),
        })?;
        documents.extend(Some(document).filter(|document| !document.is_null()));
    }
    Ok(documents)
}

pub fn to_yaml(document: &Value) -> Result<String> {
    let options = serde_saphyr::ser_options! { compact_list_indent: true, prefer_block_scalars: !has_leading_tab(document), min_fold_chars: usize::MAX, folded_wrap_chars: usize::MAX };
    Ok(serde_saphyr::to_string_with_options(document, options)?)
}

/// kubectl's parser takes a tab at the start of a block scalar for bad indentation.
fn has_leading_tab(value: &Value) -> bool {
    match value {
        Value::String(text) => text.trim_start_matches('\n').starts_with('\t'),
        Value::Array(items) => items.iter().any(has_leading_tab),
        Value::Object(fields) => fields.values().any(has_leading_tab),
        _ => false,
    }
}

/// A YAML node as kubectl turns it into JSON: keys are read as scalars first, so `on:` is
/// `"true"`, and a whole number is an integer however it was written.
struct Node(Value);

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = deserializer.deserialize_any(NodeVisitor)?;
        let left = BYTES_LEFT
            .get()
            .checked_sub(NODE_BYTES + value.as_str().map_or(0, str::len));
        BYTES_LEFT.set(
            left.ok_or_else(|| de::Error::custom("aliases make the file too large; use fewer"))?,
        );
        Ok(Self(value))
    }
}

struct NodeVisitor;

impl<'de> Visitor<'de> for NodeVisitor {
    type Value = Value;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a value that JSON can hold")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(value
            .to_string()
            .parse::<i64>()
            .map_or(value.into(), Value::from))
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose())
            .map(|item| item.map(|Node(value)| value))
            .collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let mut fields = Map::new();
        while let Some((Node(key), Node(value))) = entries.next_entry()? {
            if key.is_array() || key.is_object() {
                return Err(de::Error::custom("a list or a mapping cannot be a key"));
            }
            fields.insert(
                key.as_str().map_or_else(|| key.to_string(), String::from),
                value,
            );
        }
        Ok(fields.into())
    }
}
