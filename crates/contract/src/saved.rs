//! The file in which a fetch saves a container's values for `op-launch exec`.
//!
//! The file has a header line, and then keys and values in turn. Each key and each value ends in a
//! NUL byte, which no environment variable can hold. Here `␀` stands for that byte, and the line
//! breaks after the header are not in the file:
//!
//! ```text
//! op-launch values 3
//! op://shop/db/password␀hunter2␀    the value of a reference
//! >API_KEY␀abc123␀                  a variable from an item (since version 3)
//! +␀␀                               the first environment is saved (since version 2)
//! =PASSWORD␀hunter2␀                a variable of the first environment (since version 2)
//! ```

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};

/// The name cannot clash with a file of the user's, because no `file.<name>` starts with two dots.
pub const FILE_NAME: &str = "..values";

const HEADER_1: &[u8] = b"op-launch values 1\n";
const HEADER_2: &[u8] = b"op-launch values 2\n";
const HEADER_3: &[u8] = b"op-launch values 3\n";

const ITEM_VARIABLE_PREFIX: &[u8] = b">";
const FIRST_VARIABLE_PREFIX: &[u8] = b"=";
/// This key tells an empty first environment from one that was not saved.
const FIRST_ENVIRONMENT_MARK: &[u8] = b"+";

/// Values, by reference or by variable name.
pub type Values<'a> = BTreeMap<&'a [u8], &'a [u8]>;

#[derive(Default, PartialEq, Debug)]
pub struct SavedValues<'a> {
    pub by_reference: Values<'a>,
    /// The *first environment*: the app's variables as they were at the time of the fetch, with the
    /// secrets filled in. It is saved only if an edit of a `ConfigMap` or Secret could change the
    /// variables when the app restarts.
    pub by_variable: Option<Values<'a>>,
    /// The variables that `env-from-item` sets. They beat the variables of the image and of
    /// Services, as `envFrom` would.
    pub from_items: Values<'a>,
}

impl<'a> SavedValues<'a> {
    pub fn encode(&self) -> Vec<u8> {
        // Version 3 is written only if it is needed, so that an older op-launch can read the rest.
        let header = if self.from_items.is_empty() {
            HEADER_2
        } else {
            HEADER_3
        };
        let mut bytes = header.to_vec();
        for (reference, value) in &self.by_reference {
            write_pair(&mut bytes, reference, value);
        }
        for (name, value) in &self.from_items {
            write_pair(&mut bytes, &[ITEM_VARIABLE_PREFIX, name].concat(), value);
        }
        if let Some(variables) = &self.by_variable {
            write_pair(&mut bytes, FIRST_ENVIRONMENT_MARK, b"");
            for (name, value) in variables {
                write_pair(&mut bytes, &[FIRST_VARIABLE_PREFIX, name].concat(), value);
            }
        }
        bytes
    }

    pub fn decode(bytes: &'a [u8]) -> Result<Self> {
        let body = [HEADER_1, HEADER_2, HEADER_3]
            .into_iter()
            .find_map(|header| bytes.strip_prefix(header))
            .context("the saved values are in a format that this op-launch does not know")?;
        let fields: Vec<&[u8]> = body.split(|byte| *byte == 0).collect();
        let (pairs, leftover) = fields.as_chunks::<2>();
        // A whole file ends in the NUL of its last value, so the split gives one more, empty field.
        ensure!(leftover == [b""], "the saved values are cut short");

        let mut saved = Self::default();
        for [key, value] in pairs {
            if *key == FIRST_ENVIRONMENT_MARK {
                saved.by_variable.get_or_insert_default();
            } else if let Some(name) = key.strip_prefix(FIRST_VARIABLE_PREFIX) {
                let variables = saved.by_variable.get_or_insert_default();
                variables.insert(name, value);
            } else if let Some(name) = key.strip_prefix(ITEM_VARIABLE_PREFIX) {
                saved.from_items.insert(name, value);
            } else {
                saved.by_reference.insert(key, value);
            }
        }
        Ok(saved)
    }
}

fn write_pair(bytes: &mut Vec<u8>, key: &[u8], value: &[u8]) {
    bytes.extend_from_slice(key);
    bytes.push(0);
    bytes.extend_from_slice(value);
    bytes.push(0);
}

#[cfg(test)]
mod tests {
    use super::{SavedValues, Values};

    fn one(key: &'static str, value: &'static str) -> Values<'static> {
        Values::from([(key.as_bytes(), value.as_bytes())])
    }

    #[test]
    fn each_kind_of_key_is_written_and_read_back() {
        let saved = SavedValues {
            by_reference: one("op://v/i/f", "a"),
            by_variable: Some(one("PASSWORD", "a")),
            from_items: one("API_KEY", "b"),
        };
        let bytes = b"op-launch values 3\nop://v/i/f\0a\0>API_KEY\0b\0+\0\0=PASSWORD\0a\0";
        assert_eq!(saved.encode(), bytes);
        assert_eq!(SavedValues::decode(bytes).unwrap(), saved);
        assert!(SavedValues::decode(&bytes[..bytes.len() - 1]).is_err());
    }

    #[test]
    fn an_empty_first_environment_differs_from_none() {
        for by_variable in [None, Some(Values::new())] {
            let saved = SavedValues {
                by_variable,
                ..SavedValues::default()
            };
            let bytes = saved.encode();
            assert!(bytes.starts_with(b"op-launch values 2\n"));
            assert_eq!(SavedValues::decode(&bytes).unwrap(), saved);
        }
    }
}
