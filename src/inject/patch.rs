//! Writes JSON Patch operations.
//!
//! Paths are made of constants and indexes only, so text from a pod can never become one.

use std::fmt::{self, Display, Write};

use serde::Serialize;

use super::message::{Denial, Reason};

/// etcd's default limit on one object.
const LARGEST_POD: usize = 1536 * 1024;
const IN_MEMORY: &str = "plain data can be written to memory";

pub struct Patch {
    json: Vec<u8>,
    /// What the patched pod holds beyond this patch's own text.
    other_bytes: usize,
}

impl Patch {
    pub fn new(pod_bytes: usize) -> Self {
        Self { json: Vec::with_capacity(2048), other_bytes: pod_bytes }
    }

    pub fn add(&mut self, path: impl Display, value: &(impl Serialize + ?Sized)) {
        self.begin("add", path);
        self.json.extend_from_slice(br#"","value":"#);
        serde_json::to_writer(&mut self.json, value).expect(IN_MEMORY);
        self.json.push(b'}');
    }

    /// Inserts into a list of `len` entries. An empty list may be absent, so it is made anew.
    pub fn insert(&mut self, list: impl Display, len: usize, index: usize, value: &impl Serialize) {
        if len == 0 {
            self.add(list, &[value]);
        } else {
            self.add(format_args!("{list}/{index}"), value);
        }
    }

    /// Carries `bytes` of the pod's own text elsewhere without putting it in the patch.
    pub fn copy(&mut self, from: impl Display, path: impl Display, bytes: usize) {
        self.other_bytes += bytes;
        self.begin("copy", path);
        write!(self, r#"","from":"{from}"}}"#).expect(IN_MEMORY);
    }

    pub fn relocate(&mut self, from: impl Display, path: impl Display) {
        self.begin("move", path);
        write!(self, r#"","from":"{from}"}}"#).expect(IN_MEMORY);
    }

    pub fn remove(&mut self, path: impl Display) {
        self.begin("remove", path);
        self.json.extend_from_slice(br#""}"#);
    }

    fn begin(&mut self, operation: &str, path: impl Display) {
        self.json.push(if self.json.is_empty() { b'[' } else { b',' });
        self.json.extend_from_slice(br#"{"op":""#);
        self.json.extend_from_slice(operation.as_bytes());
        self.json.extend_from_slice(br#"","path":""#);
        write!(self, "{path}").expect(IN_MEMORY);
    }

    pub fn check_size(&self) -> Result<(), Denial> {
        if !self.json.is_empty() && self.json.len() + self.other_bytes > LARGEST_POD {
            return Err(too_large());
        }
        Ok(())
    }

    pub fn finish(mut self) -> Option<Vec<u8>> {
        if self.json.is_empty() {
            return None;
        }
        self.json.push(b']');
        Some(self.json)
    }
}

impl Write for Patch {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.json.extend_from_slice(text.as_bytes());
        Ok(())
    }
}

/// A running total of the settings that containers are given, which refuses early what no
/// patch could hold.
#[derive(Default)]
pub struct Growth(usize);

impl Growth {
    pub fn add(&mut self, bytes: usize) -> Result<(), Denial> {
        self.0 += bytes;
        if self.0 > LARGEST_POD { Err(too_large()) } else { Ok(()) }
    }
}

fn too_large() -> Denial {
    Denial::new(
        Reason::TooLarge,
        "the injected pod would pass 1.5 MiB, more than the API server stores; \
         inject fewer containers, or scope settings to the containers that need them",
    )
}
