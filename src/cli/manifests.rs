//! Reads and writes manifests as kubectl understands them.

use anyhow::{Result, anyhow};
use serde_json::Value;

/// Null documents, which hold only comments or nothing, are left out.
pub fn parse(text: &str) -> Result<Vec<Value>> {
    let text = text.trim_start_matches('\u{feff}');
    // `kubectl get -o json` and `jq` print objects one after another, which is not YAML.
    let as_json = text
        .trim_start()
        .starts_with('{')
        .then(|| serde_json::Deserializer::from_str(text).into_iter().collect::<Result<Vec<Value>, _>>());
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
    let mut documents: Vec<Value> =
        serde_saphyr::from_multiple_with_options(text, options).map_err(|error| anyhow!("{error}"))?;
    documents.retain(|document| !document.is_null());
    Ok(documents)
}

pub fn to_yaml(document: &Value) -> Result<String> {
    let options = serde_saphyr::ser_options! { compact_list_indent: true, min_fold_chars: usize::MAX, folded_wrap_chars: usize::MAX };
    Ok(serde_saphyr::to_string_with_options(document, options)?)
}
