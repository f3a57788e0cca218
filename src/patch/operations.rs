//! JSON Patch operations, written straight to text. As a tree of JSON values, they took two fifths of a review's time.

use serde::Serialize;

use super::pointer::Pointer;

/// A JSON array of operations.
pub struct Patch(Vec<u8>);

const NO_OPERATIONS: &[u8] = b"[]";

impl Default for Patch {
    fn default() -> Self {
        let mut json = Vec::with_capacity(2048);
        json.extend_from_slice(NO_OPERATIONS);
        Self(json)
    }
}

impl Patch {
    pub fn is_empty(&self) -> bool {
        self.0 == NO_OPERATIONS
    }

    pub fn as_json(&self) -> &[u8] {
        &self.0
    }

    pub fn apply(&self, pod: &mut serde_json::Value) -> anyhow::Result<()> {
        Ok(json_patch::patch(pod, &serde_json::from_slice::<json_patch::Patch>(&self.0)?)?)
    }

    /// On a field that exists, this replaces it.
    pub(super) fn add(&mut self, path: &Pointer, value: impl Serialize) {
        self.push("add", path, Some(("value", value)));
    }

    /// Inserts into a list of `len` entries. An empty list may be absent, so it is made anew.
    pub(super) fn insert(&mut self, list: &Pointer, len: usize, index: usize, value: impl Serialize) {
        if len == 0 {
            self.add(list, [value]);
        } else {
            self.add(&list.index(index), value);
        }
    }

    pub(super) fn append(&mut self, list: &Pointer, len: usize, values: impl IntoIterator<Item = impl Serialize>) {
        for (index, value) in (len..).zip(values) {
            self.insert(list, index, index, value);
        }
    }

    pub(super) fn make_empty_list(&mut self, list: &Pointer) {
        self.add(list, [(); 0]);
    }

    /// Carries a part of the pod elsewhere without putting it in the patch.
    pub(super) fn copy(&mut self, from: &Pointer, path: &Pointer) {
        self.push("copy", path, Some(("from", from)));
    }

    pub(super) fn relocate(&mut self, from: &Pointer, path: &Pointer) {
        self.push("move", path, Some(("from", from)));
    }

    pub(super) fn remove(&mut self, path: &Pointer) {
        self.push("remove", path, None::<(_, ())>);
    }

    fn push(&mut self, operation: &'static str, path: &Pointer, operand: Option<(&'static str, impl Serialize)>) {
        let separator = if self.is_empty() { "" } else { "," };
        // The closing bracket.
        self.0.pop();
        self.write_constants([separator, r#"{"op":""#, operation, r#"","path":"#]);
        self.write_value(path);
        if let Some((name, value)) = operand {
            self.write_constants([r#",""#, name, r#"":"#]);
            self.write_value(value);
        }
        self.write_constants(["}]"]);
    }

    fn write_constants<const N: usize>(&mut self, parts: [&'static str; N]) {
        for part in parts {
            self.0.extend_from_slice(part.as_bytes());
        }
    }

    fn write_value(&mut self, value: impl Serialize) {
        serde_json::to_writer(&mut self.0, &value).expect("Kubernetes' types are plain JSON");
    }
}
