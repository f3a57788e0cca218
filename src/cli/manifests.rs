//! Reads and writes manifests as kubectl understands them.

use std::cell::Cell;

use anyhow::Result;
use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

/// Roughly the memory that a value takes, without its text.
const NODE_BYTES: usize = 100;
/// The memory that YAML aliases may add to a file.
const MAX_ALIAS_BYTES: usize = 32 << 20;

thread_local! {
    /// The memory that the rest of the file may take. The parser's own limits start again with each
    /// document, so they do not bound a whole file. This is a thread-local, because serde cannot
    /// pass state to a [`KubectlValue`].
    static BYTES_LEFT: Cell<usize> = const { Cell::new(0) };
}

#[derive(Debug, thiserror::Error)]
#[error("document {document}: {cause}")]
pub struct ManifestSyntaxError {
    /// The first document has the number 1.
    document: usize,
    cause: String,
    pub line: Option<u64>,
}

/// Null documents, which hold only comments or nothing, are left out.
pub fn parse(text: &str) -> Result<Vec<Value>, ManifestSyntaxError> {
    let text = text.trim_start_matches('\u{feff}');
    match parse_json_objects(text) {
        Some(documents) => Ok(documents),
        None => parse_yaml(text),
    }
}

/// `kubectl get -o json` and `jq` print objects one after another, which is not valid YAML.
fn parse_json_objects(text: &str) -> Option<Vec<Value>> {
    if !text.trim_start().starts_with('{') {
        return None;
    }
    let objects = serde_json::Deserializer::from_str(text).into_iter();
    objects.collect::<Result<_, _>>().ok()
}

fn parse_yaml(text: &str) -> Result<Vec<Value>, ManifestSyntaxError> {
    let options = serde_saphyr::options! {
        // kubectl reads YAML 1.1, where 0444 is octal and `yes` is true.
        legacy_octal_numbers: true,
        duplicate_keys: serde_saphyr::DuplicateKeyPolicy::LastWins,
        // A snippet could show a Secret's data in a CI log.
        with_snippet: false,
        emit_comments: false,
        budget: serde_saphyr::budget! {
            max_documents: 100_000,
            max_nodes: 10_000_000,
            max_events: 20_000_000,
            max_depth: 128,
            enforce_alias_anchor_ratio: false
        },
    };
    // A value that is written out takes at least one character, so only aliases can use this up.
    BYTES_LEFT.set(MAX_ALIAS_BYTES + text.len() * NODE_BYTES);
    let mut documents = Vec::new();
    for document in serde_saphyr::read_with_options(&mut text.as_bytes(), options) {
        let KubectlValue(document) = document.map_err(|error| ManifestSyntaxError {
            document: documents.len() + 1,
            cause: error.to_string(),
            line: error.location().map(|location| location.line()),
        })?;
        if !document.is_null() {
            documents.push(document);
        }
    }
    Ok(documents)
}

pub fn to_yaml(document: &Value) -> Result<String> {
    let options = serde_saphyr::ser_options! {
        compact_list_indent: true,
        prefer_block_scalars: !has_leading_tab(document),
        min_fold_chars: usize::MAX,
        folded_wrap_chars: usize::MAX
    };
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
struct KubectlValue(Value);

impl<'de> Deserialize<'de> for KubectlValue {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = deserializer.deserialize_any(KubectlValueVisitor)?;
        let bytes = NODE_BYTES + value.as_str().map_or(0, str::len);
        let Some(bytes_left) = BYTES_LEFT.get().checked_sub(bytes) else {
            return Err(de::Error::custom(
                "aliases make the file too large; use fewer",
            ));
        };
        BYTES_LEFT.set(bytes_left);
        Ok(Self(value))
    }
}

struct KubectlValueVisitor;

impl<'de> Visitor<'de> for KubectlValueVisitor {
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
        let mut values = Vec::new();
        while let Some(KubectlValue(value)) = items.next_element()? {
            values.push(value);
        }
        Ok(values.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let mut fields = Map::new();
        while let Some((KubectlValue(key), KubectlValue(value))) = entries.next_entry()? {
            let name = match key {
                Value::String(text) => text,
                // Writing nested keys as text would double the escapes at each level.
                Value::Array(_) | Value::Object(_) => {
                    return Err(de::Error::custom("a list or a mapping cannot be a key"));
                }
                scalar => scalar.to_string(),
            };
            fields.insert(name, value);
        }
        Ok(fields.into())
    }
}
