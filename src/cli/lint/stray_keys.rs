//! Checks our keys wherever they stand outside a pod that we can read, as in a custom resource's
//! pod metadata or in the values of a Helm release.

use op_contract::diagnostic::{Diagnostic, Location};
use op_core::lint;
use op_core::settings::SettingSource;
use serde_json::Value;

use crate::cli::input::template_path;

pub fn check(object: &Value) -> Vec<Diagnostic> {
    let mut search = KeySearch {
        checked_elsewhere: metadata_checked_elsewhere(object),
        path: Vec::new(),
        diagnostics: Vec::new(),
    };
    search.visit(object);
    search.diagnostics
}

/// The paths of the `metadata` of a Namespace, or of a pod and the workload around that pod.
fn metadata_checked_elsewhere(object: &Value) -> Vec<Vec<&'static str>> {
    let pod_path = match template_path(object) {
        Ok(Some(path)) => path,
        _ if object["kind"] == "Namespace" => &[],
        _ => return Vec::new(),
    };
    (0..=pod_path.len())
        .map(|depth| [&pod_path[..depth], &["metadata"]].concat())
        .collect()
}

struct KeySearch {
    checked_elsewhere: Vec<Vec<&'static str>>,
    /// The field names and list indexes that lead to the value that is being visited.
    path: Vec<String>,
    diagnostics: Vec<Diagnostic>,
}

impl KeySearch {
    fn visit(&mut self, value: &Value) {
        if self.checked_elsewhere.iter().any(|path| self.path == *path) {
            return;
        }
        match value {
            Value::Object(fields) => {
                for (key, value) in fields {
                    self.check_entry(key, value);
                    self.descend(key.clone(), value);
                }
            }
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    self.descend(index.to_string(), item);
                }
            }
            _ => {}
        }
    }

    fn descend(&mut self, step: String, value: &Value) {
        self.path.push(step);
        self.visit(value);
        self.path.pop();
    }

    fn check_entry(&mut self, key: &str, value: &Value) {
        if !key.contains('/') || !key.chars().all(is_key_character) {
            return;
        }
        let map_name = self.path.last().map(|name| name.to_ascii_lowercase());
        let source = if map_name.is_some_and(|name| name.ends_with("labels")) {
            SettingSource::PodLabel
        } else {
            SettingSource::PodAnnotation
        };
        let value = value.as_str().filter(|text| !is_placeholder(text));
        if let Some(diagnostic) = lint::about_key_without_pod(key, value, source) {
            let path = [&self.path[..], &[key.to_owned()]].concat();
            self.diagnostics.push(diagnostic.at(Location::Field(path)));
        }
    }
}

/// A policy engine's patterns, and the keys of `managedFields`, have other characters.
fn is_key_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || "-_./".contains(c)
}

/// Whether another tool fills the value in, or matches it as a pattern.
fn is_placeholder(value: &str) -> bool {
    value.contains("{{") || value.contains(['$', '*', '?', '|', '!'])
}
