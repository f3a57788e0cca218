//! Runs a test that is written for `op` and a service account under `resolver: connect` too.

use serde_json::{Value, json};

use super::connect::Connect;
use super::doubles::{from_hex, hex};
use super::items;

pub enum Resolver {
    Op,
    Connect(Connect),
}

/// The double for `op` makes up a value for any reference. The double for Connect is given the same
/// values for `references`.
pub fn both(ip: &str, references: &[impl AsRef<str>]) -> [Resolver; 2] {
    [
        Resolver::Op,
        Resolver::Connect(Connect::start(ip, &account_with(references))),
    ]
}

impl Resolver {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Op => "op",
            Self::Connect(_) => "connect",
        }
    }

    /// Rewrites a pod, or an object that holds a token, to use this resolver.
    pub fn adapt(&self, object: &Value) -> Value {
        match self {
            Self::Op => object.clone(),
            Self::Connect(connect) => connect.serving(object, "connect"),
        }
    }

    /// The names of our init containers, in a pod that has one fetch.
    pub fn helpers<'a>(&self, fetch: &'a str) -> Vec<&'a str> {
        match self {
            Self::Op => vec!["copy-op-launch", fetch],
            Self::Connect(_) => vec![fetch],
        }
    }
}

/// An account that holds a value for each reference, which must have no section. A value that is
/// not text becomes an attachment.
pub fn account_with(references: &[impl AsRef<str>]) -> Value {
    let mut account = json!([]);
    for reference in references {
        let parts: Vec<&str> = reference
            .as_ref()
            .strip_prefix("op://")
            .unwrap()
            .split('/')
            .collect();
        let [vault, item, field] = parts[..] else {
            panic!("{parts:?}")
        };
        let value = match item {
            "hex" => from_hex(field),
            "token" => b"TOKEN".into(),
            _ => format!("{vault}.{item}.{field}.s3cret").into(),
        };
        let item = entry(
            &mut entry(&mut account, "name", vault)["items"],
            "title",
            item,
        );
        match String::from_utf8(value) {
            Ok(text) => entry(&mut item["fields"], "label", field)["value"] = text.into(),
            Err(binary) => {
                entry(&mut item["files"], "name", field)["hex"] = hex(binary.as_bytes()).into();
            }
        }
    }
    account
}

fn entry<'a>(list: &'a mut Value, member: &str, name: &str) -> &'a mut Value {
    let index = items(list)
        .iter()
        .position(|entry| entry[member] == name)
        .unwrap_or_else(|| {
            *list = [items(list), &[json!({member: name})]].concat().into();
            items(list).len() - 1
        });
    &mut list[index]
}
