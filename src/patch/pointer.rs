//! A JSON Pointer. Text from a pod gets into one only by [`Pointer::key`], as a single step.

use std::fmt::Write;

use json_patch::jsonptr::Token;
use serde::Serialize;

#[derive(Default, Serialize)]
pub struct Pointer(String);

impl Pointer {
    /// `path` may hold several fields, with slashes between them.
    pub fn field(&self, path: &'static str) -> Self {
        Self([&self.0, "/", path].concat())
    }

    pub fn index(&self, index: usize) -> Self {
        let mut text = String::with_capacity(self.0.len() + "/250000".len());
        text.push_str(&self.0);
        write!(text, "/{index}").expect("a String accepts every write");
        Self(text)
    }

    pub fn key(&self, key: &str) -> Self {
        Self([&self.0, "/", Token::new(key).encoded()].concat())
    }
}
