//! JSON Patch operations, written straight to text. As a tree of JSON values, they took two fifths of a review's time.

use serde::Serialize;

use super::pointer::Pointer;

/// A JSON array of operations.
pub struct Patch(Vec<u8>);

const PLAIN: &str = "plain data can be written to memory";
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
        Ok(json_patch::patch(
            pod,
            &serde_json::from_slice::<json_patch::Patch>(&self.0)?,
        )?)
    }

    /// On a field that exists, this replaces it.
    pub(super) fn add(&mut self, path: Pointer<'_>, value: impl Serialize) {
        self.begin("add", path);
        self.write(r#","value":"#);
        serde_json::to_writer(&mut self.0, &value).expect(PLAIN);
        self.end();
    }

    /// Inserts into a list of `len` entries. An empty list may be absent, so it is made anew.
    pub(super) fn insert(
        &mut self,
        list: Pointer<'_>,
        len: usize,
        index: usize,
        value: impl Serialize,
    ) {
        if len == 0 {
            self.add(list, [value]);
        } else {
            self.add(list.index(index), value);
        }
    }

    pub(super) fn append(
        &mut self,
        list: Pointer<'_>,
        len: usize,
        values: impl IntoIterator<Item = impl Serialize>,
    ) {
        for (index, value) in (len..).zip(values) {
            self.insert(list, index, index, value);
        }
    }

    pub(super) fn make_empty_list(&mut self, list: Pointer<'_>) {
        self.add(list, [(); 0]);
    }

    /// Carries a part of the pod elsewhere without putting it in the patch.
    pub(super) fn copy(&mut self, from: Pointer<'_>, path: Pointer<'_>) {
        self.transfer("copy", from, path);
    }

    pub(super) fn relocate(&mut self, from: Pointer<'_>, path: Pointer<'_>) {
        self.transfer("move", from, path);
    }

    pub(super) fn remove(&mut self, path: Pointer<'_>) {
        self.begin("remove", path);
        self.end();
    }

    fn transfer(&mut self, operation: &'static str, from: Pointer<'_>, path: Pointer<'_>) {
        self.begin(operation, path);
        self.write(r#","from":"#);
        from.write(&mut self.0).expect(PLAIN);
        self.end();
    }

    fn begin(&mut self, operation: &'static str, path: Pointer<'_>) {
        let separator = if self.is_empty() { "" } else { "," };
        // The closing bracket.
        self.0.pop();
        for part in [separator, r#"{"op":""#, operation, r#"","path":"#] {
            self.write(part);
        }
        path.write(&mut self.0).expect(PLAIN);
    }

    fn end(&mut self) {
        self.write("}]");
    }

    fn write(&mut self, constant: &'static str) {
        self.0.extend_from_slice(constant.as_bytes());
    }
}
