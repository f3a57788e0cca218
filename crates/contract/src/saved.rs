//! The saved values: a header line with the format's version, then keys and values, each ended by NUL, which no
//! environment can hold. A key is a reference, or from version 2 on, `=` and a variable's name.
//! Version 3 is written only where there are variables from items, whose keys are `>` and a name.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};

/// No `file.<name>` can start with two dots.
pub const FILE_NAME: &str = "..values";
const HEADERS: [&[u8]; 3] = [
    b"op-launch values 1\n",
    b"op-launch values 2\n",
    b"op-launch values 3\n",
];
/// The key that says that variables are saved, even if there are none.
const HAS_VARIABLES: &[u8] = b"+";

pub type Values<'a> = BTreeMap<&'a [u8], &'a [u8]>;

#[derive(Default, PartialEq, Debug)]
pub struct Saved<'a> {
    pub by_reference: Values<'a>,
    /// The whole environment as the app first got it, where a `ConfigMap` or Secret can change it between restarts.
    pub by_variable: Option<Values<'a>>,
    /// What `env-from-item` sets. These beat the variables of the image and of Services, as `envFrom` would.
    pub from_items: Values<'a>,
}

impl<'a> Saved<'a> {
    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = HEADERS[if self.from_items.is_empty() { 1 } else { 2 }].to_vec();
        let mut add = |mark: &[u8], key: &[u8], value: &[u8]| {
            bytes.extend([mark, key, b"\0", value, b"\0"].concat())
        };
        for (reference, value) in &self.by_reference {
            add(b"", reference, value);
        }
        for (name, value) in &self.from_items {
            add(b">", name, value);
        }
        if let Some(variables) = &self.by_variable {
            add(HAS_VARIABLES, b"", b"");
            for (name, value) in variables {
                add(b"=", name, value);
            }
        }
        bytes
    }

    pub fn decode(bytes: &'a [u8]) -> Result<Self> {
        let body = HEADERS
            .iter()
            .find_map(|header| bytes.strip_prefix(*header));
        let body =
            body.context("the saved values are in a format that this op-launch does not know")?;
        let fields: Vec<&[u8]> = body.split(|byte| *byte == 0).collect();
        let (pairs, rest) = fields.as_chunks::<2>();
        ensure!(rest == [b""], "the saved values are cut short");
        let mut this = Self::default();
        for [key, value] in pairs {
            if *key == HAS_VARIABLES {
                this.by_variable.get_or_insert_default();
            } else if let Some(name) = key.strip_prefix(b"=") {
                this.by_variable.get_or_insert_default().insert(name, value);
            } else if let Some(name) = key.strip_prefix(b">") {
                this.from_items.insert(name, value);
            } else {
                this.by_reference.insert(key, value);
            }
        }
        Ok(this)
    }
}
