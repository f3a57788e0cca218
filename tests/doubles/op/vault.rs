//! A made-up vault. `op://V/I/F` holds `V.I.F.s3cret`, and `op://V/hex/F` holds the bytes that F
//! spells in hex. `op://V/long/N` holds N bytes. A vault, item or field whose name starts with
//! `missing` does not exist, and two items are named `twice`.

use std::net::SocketAddr;

use crate::{Result, goes_through_connect, server};

const ID: &str = "abcdefghijklmnopqrstuvwxyz";
const ATTRIBUTES: [&str; 9] = [
    "otp", "totp", "type", "value", "id", "purpose", "content", "size", "name",
];

pub struct Vault {
    pub is_mended: bool,
    /// What follows `test-` in the token. Every field of the item `token` holds it.
    pub account: String,
    /// A test's server, which holds an account that replaces the made-up vault.
    pub server: Option<SocketAddr>,
}

impl Vault {
    /// The item as JSON. An item of the made-up vault has only the field `f`.
    pub fn item(&self, vault: &str, item: &str) -> Result<Vec<u8>> {
        if let Some(address) = self.server {
            return server::look_up(address, &[vault, item]);
        }
        let value = String::from_utf8(self.resolve(&format!("op://{vault}/{item}/f"))?)?;
        Ok(format!(r#"{{"id":"i","vault":{{"id":"v"}},"fields":[{{"id":"f","label":"f","value":{value:?}}}]}}"#).into())
    }

    pub fn resolve(&self, reference: &str) -> Result<Vec<u8>> {
        let parts = parse(reference)?;
        self.find(&parts).map_err(|error| {
            if goes_through_connect() {
                as_through_connect(&error.to_string(), &parts).into()
            } else {
                error
            }
        })
    }

    fn find(&self, parts: &[&str]) -> Result<Vec<u8>> {
        if let Some(address) = self.server.filter(|_| parts[1] != "token") {
            return server::look_up(address, parts);
        }
        let (vault, item, field) = (parts[0], parts[1], parts[parts.len() - 1]);
        if vault.starts_with("missing") {
            return Err(format!("\"{vault}\" isn't a vault in this account").into());
        }
        if item.starts_with("missing") || (item == "mended" && !self.is_mended) {
            return Err(format!(
                "could not resolve item UUID for item {item}: could not find item {item} in vault {ID}"
            )
            .into());
        }
        if item == "twice" {
            return Err(format!(
                "More than one item matches \"{item}\". Try again and specify the item by its ID"
            )
            .into());
        }
        if field.starts_with("missing") {
            return Err(format!(
                "item '{vault}/{item}' does not have a field '{}'",
                parts[2..].join(".")
            )
            .into());
        }
        if item == "token" {
            return Ok(self.account.clone().into_bytes());
        }
        if item == "long" {
            return Ok(vec![b'x'; field.parse()?]);
        }
        if item == "hex" {
            return (0..field.len())
                .step_by(2)
                .map(|at| Ok(u8::from_str_radix(&field[at..at + 2], 16)?))
                .collect();
        }
        Ok(format!("{}.s3cret", parts.join(".")).into_bytes())
    }
}

/// Through Connect, `op` has other words for the same mistakes, and names most things by id.
fn as_through_connect(error: &str, parts: &[&str]) -> String {
    let (vault, item, field) = (parts[0], parts[1], parts[parts.len() - 1]);
    if error.contains("isn't a vault") {
        format!("Found 0 vaults with title {vault:?}")
    } else if error.contains("could not find item") {
        format!("Found 0 item(s) in vault {ID:?} with title {item:?}")
    } else if error.contains("More than one item") {
        format!("Found 2 item(s) in vault {ID:?} with title {item:?}")
    } else if error.contains("does not have a field") {
        let section = match parts {
            [_, _, section, _] => format!(" in section {section}"),
            _ => String::new(),
        };
        format!("could not find field or file {field}{section} on item {ID} in vault {ID}")
    } else {
        error.into()
    }
}

pub fn parse(reference: &str) -> Result<Vec<&str>> {
    let rest = reference
        .strip_prefix("op://")
        .ok_or("secret reference should start with 'op://'")?;
    let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
    if let Some(bad) = path
        .chars()
        .find(|c| !c.is_ascii_alphanumeric() && !"-_. /".contains(*c))
    {
        return Err(format!("invalid character in secret reference: '{bad}'").into());
    }
    let is_known = |pair: &str| match pair.split_once('=') {
        Some(("attribute" | "attr", name)) => ATTRIBUTES.contains(&name),
        other => other == Some(("ssh-format", "openssh")),
    };
    let parts: Vec<&str> = path.split('/').collect();
    if !(3..=4).contains(&parts.len())
        || parts.contains(&"")
        || !query.split_terminator('&').all(is_known)
    {
        return Err(format!("invalid secret reference '{reference}'").into());
    }
    Ok(parts)
}
