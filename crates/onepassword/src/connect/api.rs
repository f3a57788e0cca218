//! Connect's routes, each with a limit on its reply.

use std::io::{BufReader, Read};
use std::marker::PhantomData;

use op_contract::records::{Entries, File, Item, Listed, MOST_KEPT, Summary, TOO_MANY, is_id};
use serde::de::DeserializeSeed;
use serde_json::error::Category;
use url::form_urlencoded::byte_serialize;

use super::fault::{Fault, Kind};
use super::transport::Transport;

const MIB: u64 = 1 << 20;

struct Limit {
    bytes: u64,
    fault: Fault,
}

const VAULTS: Limit = Limit {
    bytes: 2 * MIB,
    fault: Fault::TooLarge(
        "the list of vaults, at over 2 MiB or 2,000,",
        "use a narrower token",
    ),
};
const ITEMS: Limit = Limit {
    bytes: 8 * MIB,
    fault: Fault::TooLarge(
        "the list of items, at over 8 MiB,",
        "use the item's exact title or its id",
    ),
};
const MOST_LISTED: usize = 50_000;
const LISTING: Limit = Limit {
    bytes: 64 * MIB,
    fault: Fault::TooLarge(
        "the vault, at over 50,000 items or 64 MiB of summaries,",
        "split it",
    ),
};
const ITEM: Limit = Limit {
    bytes: MIB,
    fault: Fault::TooLarge(
        "the item, at over 1 MiB or 2,000 fields,",
        "move long text to an attachment",
    ),
};
const ATTACHMENT: Limit = Limit {
    bytes: 8 * MIB,
    fault: Fault::TooLarge("the attachment, at over 8 MiB,", "set resolver to op"),
};

pub struct Api(pub Transport);

impl Api {
    /// Those in the token's scope.
    pub fn vaults(&self) -> Result<Vec<Summary>, Fault> {
        self.json("vaults", &VAULTS, || Entries {
            keeps: &|_| true,
            most: MOST_KEPT,
        })
    }

    /// Of all that are in use, or of those with exactly this title, the ones that `keeps` picks. A title must hold no quote.
    pub fn items(
        &self,
        vault: &str,
        title: Option<&str>,
        keeps: impl Fn(&Summary) -> bool,
    ) -> Result<Vec<Summary>, Fault> {
        let mut path = format!("vaults/{}/items", segment(vault)?);
        if let Some(title) = title {
            let filter: String =
                byte_serialize(format!("title eq \"{title}\"").as_bytes()).collect();
            path = format!("{path}?filter={}", filter.replace('+', "%20"));
        }
        let keeps = |item: &Summary| !item.state.is_gone() && keeps(item);
        self.json(&path, &ITEMS, || Entries {
            keeps: &keeps,
            most: MOST_KEPT,
        })
        .map_err(in_vault(Kind::Vault))
    }

    /// Every item of a vault, without any field.
    pub fn listing(&self, vault: &str) -> Result<Vec<Listed>, Fault> {
        let path = format!("vaults/{}/items", segment(vault)?);
        self.json(&path, &LISTING, || Entries {
            keeps: &|_| true,
            most: MOST_LISTED,
        })
        .map_err(in_vault(Kind::Vault))
    }

    pub fn item(&self, vault: &str, item: &str) -> Result<Item, Fault> {
        let path = format!("vaults/{}/items/{}", segment(vault)?, segment(item)?);
        let item: Item = self
            .json(&path, &ITEM, || PhantomData)
            .map_err(in_vault(Kind::Item))?;
        if item.state.is_gone() {
            Err(Fault::missing(Kind::Item))
        } else {
            Ok(item)
        }
    }

    /// The path is built from ids, as the `content_path` that Connect gives has been wrong.
    pub fn content(&self, vault: &str, item: &str, file: &File) -> Result<Vec<u8>, Fault> {
        if file.size.is_some_and(|size| size > ATTACHMENT.bytes) {
            return Err(ATTACHMENT.fault);
        }
        let path = format!(
            "vaults/{}/items/{}/files/{}/content",
            segment(vault)?,
            segment(item)?,
            segment(&file.id)?
        );
        let outcome = self.0.get(&path, |response| {
            // With no length, a lost connection looks like the end.
            let expected = if response.content_length().is_none() {
                file.size.unwrap_or(0)
            } else {
                0
            };
            // Growing would leave earlier buffers in memory. Pages that are never written cost nothing.
            let mut content =
                Vec::with_capacity(usize::try_from(ATTACHMENT.bytes + 1).unwrap_or_default());
            let length = response
                .take(ATTACHMENT.bytes + 1)
                .read_to_end(&mut content);
            match length.map_err(|error| self.0.why_unfinished(&error))? as u64 {
                length if length > ATTACHMENT.bytes => Err(ATTACHMENT.fault),
                length if length < expected => Err(Fault::CutShort),
                _ => {
                    content.shrink_to_fit();
                    Ok(content)
                }
            }
        });
        outcome.map_err(in_vault(Kind::Member))
    }

    /// Decodes as it reads, so that only what is kept takes memory.
    fn json<T, S: for<'de> DeserializeSeed<'de, Value = T>>(
        &self,
        path: &str,
        limit: &Limit,
        seed: impl Fn() -> S,
    ) -> Result<T, Fault> {
        self.0.get(path, |response| {
            let mut body = response.take(limit.bytes + 1);
            let mut json = serde_json::Deserializer::from_reader(BufReader::new(&mut body));
            let outcome = seed()
                .deserialize(&mut json)
                .and_then(|value| json.end().map(|()| value));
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
    is_id(id).then_some(id).ok_or(Fault::BadReply)
}
