//! Connect's routes, each with a limit on its reply.

use std::io::{BufReader, Read};

use serde::de::DeserializeOwned;
use serde_json::error::Category;
use url::form_urlencoded::byte_serialize;

use super::fault::{Fault, Kind};
use super::records::{AtMost, File, Item, Summary, TOO_MANY};
use super::transport::Transport;

const MIB: u64 = 1 << 20;
type List = AtMost<Summary, 20_000>;

struct Limit {
    bytes: u64,
    fault: Fault,
}

const VAULTS: Limit =
    Limit { bytes: 2 * MIB, fault: Fault::TooLarge("the list of vaults, at over 2 MiB,", "use a narrower token") };
const ITEMS: Limit = Limit {
    bytes: 8 * MIB,
    fault: Fault::TooLarge("the list of items, at over 8 MiB or 20,000,", "use the item's exact title or its id"),
};
const ITEM: Limit = Limit {
    bytes: 2 * MIB,
    fault: Fault::TooLarge("the item, at over 2 MiB or 2,000 fields,", "move long text to an attachment"),
};
const ATTACHMENT: Limit =
    Limit { bytes: 8 * MIB, fault: Fault::TooLarge("the attachment, at over 8 MiB,", "set resolver to op") };

pub struct Api(pub Transport);

impl Api {
    /// Those in the token's scope.
    pub fn vaults(&self) -> Result<Vec<Summary>, Fault> {
        self.json::<List>("vaults", &VAULTS).map(|list| list.0)
    }

    /// All that are in use, or those of exactly this title.
    pub fn items(&self, vault: &str, title: Option<&str>) -> Result<Vec<Summary>, Fault> {
        let mut path = format!("vaults/{}/items", segment(vault)?);
        if let Some(title) = title {
            // A reference's names hold no quote.
            let filter: String = byte_serialize(format!("title eq \"{title}\"").as_bytes()).collect();
            path = format!("{path}?filter={}", filter.replace('+', "%20"));
        }
        let mut items = self.json::<List>(&path, &ITEMS).map_err(in_vault(Kind::Vault))?.0;
        items.retain(|item| !item.state.is_gone());
        Ok(items)
    }

    pub fn item(&self, vault: &str, item: &str) -> Result<Item, Fault> {
        let path = format!("vaults/{}/items/{}", segment(vault)?, segment(item)?);
        let item: Item = self.json(&path, &ITEM).map_err(in_vault(Kind::Item))?;
        if item.state.is_gone() { Err(Fault::missing(Kind::Item)) } else { Ok(item) }
    }

    /// The path is built from ids, as the `content_path` that Connect gives has been wrong.
    pub fn content(&self, vault: &str, item: &str, file: &File) -> Result<Vec<u8>, Fault> {
        if file.size.is_some_and(|size| size > ATTACHMENT.bytes) {
            return Err(ATTACHMENT.fault);
        }
        let path = format!("vaults/{}/items/{}/files/{}/content", segment(vault)?, segment(item)?, segment(&file.id)?);
        let outcome = self.0.get(&path, |response| {
            // With no length, a lost connection looks like the end.
            let expected = if response.content_length().is_none() { file.size.unwrap_or(0) } else { 0 };
            let mut content = Vec::new();
            let length = response.take(ATTACHMENT.bytes + 1).read_to_end(&mut content);
            match length.map_err(|error| self.0.why_unfinished(&error))? as u64 {
                length if length > ATTACHMENT.bytes => Err(ATTACHMENT.fault),
                length if length < expected => Err(Fault::CutShort),
                _ => Ok(content),
            }
        });
        outcome.map_err(in_vault(Kind::Member))
    }

    /// Decodes as it reads, so that only what is kept takes memory.
    fn json<T: DeserializeOwned>(&self, path: &str, limit: &Limit) -> Result<T, Fault> {
        self.0.get(path, |response| {
            let mut body = response.take(limit.bytes + 1);
            let outcome = serde_json::from_reader(BufReader::new(&mut body));
            if body.limit() == 0 {
                return Err(limit.fault.clone());
            }
            // The decoder's own words may quote a value.
            outcome.map_err(|error| match error.classify() {
                Category::Io => self.0.why_unfinished(&error.into()),
                Category::Eof if body.limit() <= limit.bytes => Fault::CutShort,
                Category::Data if error.to_string().starts_with(TOO_MANY) => limit.fault.clone(),
                _ => Fault::BadReply,
            })
        })
    }
}

/// What a status means on the routes below a vault.
fn in_vault(asked_for: Kind) -> impl Fn(Fault) -> Fault {
    move |fault| match fault {
        Fault::Status(403) => Fault::Scope,
        Fault::Status(404) => Fault::missing(asked_for),
        other => other,
    }
}

/// An id from a reply must not lead to another route.
fn segment(id: &str) -> Result<&str, Fault> {
    let is_plain = (1..=64).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_alphanumeric());
    is_plain.then_some(id).ok_or(Fault::BadReply)
}
