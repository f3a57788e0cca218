//! How `env-from-item` and `files-from-item` name an item.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::paths::is_file_name;
use crate::reference::{Reference, SCHEME};

/// `op://vault/item`, or `vaults/V/items/I` as 1Password's Operator writes it. Either form may end
/// in `?prefix=P`.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct ItemPath {
    pub name: ItemName,
    /// The text that is put in front of the name of each variable or file. It may be empty.
    pub prefix: String,
}

/// An item and its vault, each by name or by id. Unlike the names in a reference, these may hold
/// any character but `/` and control characters.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Debug, Serialize, Deserialize)]
pub struct ItemName {
    pub vault: String,
    pub item: String,
}

impl ItemPath {
    pub fn parse(text: &str) -> Option<Self> {
        let (path, prefix) = text.rsplit_once("?prefix=").unwrap_or((text, ""));
        // The prefix must be able to start a file name, for which `x` stands in.
        if !is_file_name(&format!("{prefix}x")) {
            return None;
        }
        // In a path that looks like a reference, any other `?` is taken for a misspelt query.
        if path.starts_with(SCHEME) && path.contains('?') {
            return None;
        }
        Some(Self {
            name: ItemName::parse(path)?,
            prefix: prefix.into(),
        })
    }
}

impl ItemName {
    /// The item that a reference reads.
    pub fn of_reference(text: &str) -> Option<Self> {
        let reference = Reference::split(text)?;
        Self::parse(&format!(
            "{SCHEME}{}/{}",
            reference.vault(),
            reference.item()
        ))
    }

    /// Reads `op://vault/item` or `vaults/V/items/I`.
    pub fn parse(path: &str) -> Option<Self> {
        // Both forms have four segments. A fifth is enough to refuse the path, however long it is.
        let segments: Vec<&str> = path.splitn(5, '/').collect();
        let (["op:", "", vault, item] | ["vaults", vault, "items", item]) = segments[..] else {
            return None;
        };
        if !is_name(vault) || !is_name(item) {
            return None;
        }
        Some(Self {
            vault: vault.into(),
            item: item.into(),
        })
    }
}

fn is_name(text: &str) -> bool {
    !text.trim().is_empty() && !text.contains(char::is_control)
}

impl fmt::Display for ItemName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{SCHEME}{}/{}", self.vault, self.item)
    }
}
