//! A list of JSON Patch operations.

use json_patch::jsonptr::{Pointer, PointerBuf};
use json_patch::{AddOperation, CopyOperation, MoveOperation, PatchOperation, RemoveOperation};
use serde::Serialize;
use serde_json::Value;

use super::paths::child;

const USUAL_PATCH_BYTES: usize = 4096;

#[derive(Default)]
pub struct Patch(Vec<PatchOperation>);

impl Patch {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn to_json(&self) -> Vec<u8> {
        let mut json = Vec::with_capacity(USUAL_PATCH_BYTES);
        serde_json::to_writer(&mut json, &self.0).expect("a patch is plain JSON");
        json
    }

    pub fn apply(&self, pod: &mut Value) -> Result<(), json_patch::PatchError> {
        json_patch::patch(pod, &self.0)
    }

    /// If the field already exists, its value is replaced.
    pub(super) fn add(&mut self, path: PointerBuf, value: impl Serialize) {
        let value = serde_json::to_value(value).expect("a plan holds plain JSON");
        self.add_json(path, value);
    }

    /// Like [`add`](Self::add), which would copy a value that is JSON already.
    pub(super) fn add_json(&mut self, path: PointerBuf, value: Value) {
        self.0
            .push(PatchOperation::Add(AddOperation { path, value }));
    }

    /// Inserts into a list that has `length` entries. An empty list may be absent from the pod, so
    /// the whole list is added then.
    pub(super) fn insert(
        &mut self,
        list: &Pointer,
        length: usize,
        index: usize,
        value: impl Serialize,
    ) {
        if length == 0 {
            self.add(list.to_buf(), [value]);
        } else {
            self.add(child(list, index), value);
        }
    }

    /// Appends to a list that has `length` entries.
    pub(super) fn append(
        &mut self,
        list: &Pointer,
        length: usize,
        values: impl IntoIterator<Item = impl Serialize>,
    ) {
        for (index, value) in (length..).zip(values) {
            self.insert(list, index, index, value);
        }
    }

    pub(super) fn add_empty_list(&mut self, list: &Pointer) {
        self.add(list.to_buf(), Value::Array(Vec::new()));
    }

    /// Copies a part of the pod, whose value then does not appear in the patch.
    pub(super) fn copy(&mut self, from: PointerBuf, path: PointerBuf) {
        self.0
            .push(PatchOperation::Copy(CopyOperation { from, path }));
    }

    pub(super) fn relocate(&mut self, from: PointerBuf, path: PointerBuf) {
        self.0
            .push(PatchOperation::Move(MoveOperation { from, path }));
    }

    pub(super) fn remove(&mut self, path: PointerBuf) {
        self.0
            .push(PatchOperation::Remove(RemoveOperation { path }));
    }
}
