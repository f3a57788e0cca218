//! How `env-from-item` and `files-from-item` name an item.

use crate::paths::is_file_name;
use crate::reference::{Reference, SCHEME};

/// `op://vault/item`, or the Operator's `vaults/V/items/I`. Either may end in `?prefix=P`.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct ItemPath {
    pub name: ItemName,
    pub prefix: String,
}

/// Unlike those in a reference, these names may hold any character but `/`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub struct ItemName {
    pub vault: String,
    pub item: String,
}

impl ItemPath {
    pub fn parse(text: &str) -> Option<Self> {
        let (path, prefix) = match text.rsplit_once("?prefix=") {
            Some((path, prefix)) => (path, is_file_name(&format!("{prefix}x")).then_some(prefix)?),
            None => (text, ""),
        };
        let name = ItemName::parse(path)?;
        // In this form, that would be a misspelt query.
        (!path.starts_with(SCHEME) || !path.contains('?')).then(|| Self {
            name,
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

    pub fn parse(path: &str) -> Option<Self> {
        let parts: Vec<&str> = path.splitn(5, '/').collect();
        let (["op:", "", vault, item] | ["vaults", vault, "items", item]) = parts[..] else {
            return None;
        };
        let is_name = |name: &str| !name.trim().is_empty() && !name.contains(char::is_control);
        (is_name(vault) && is_name(item)).then(|| Self {
            vault: vault.into(),
            item: item.into(),
        })
    }
}

impl std::fmt::Display for ItemName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{SCHEME}{}/{}", self.vault, self.item)
    }
}
