//! Connect's routes. Each route has a limit on the size of its reply.

use std::io::{BufReader, Read};
use std::marker::PhantomData;
use std::path::Path;
use std::time::Duration;

use op_contract::quota::RateLimit;
use op_contract::records::{
    BoundedList, File, Item, ListedItem, MAX_LIST_ENTRIES, Summary, TOO_MANY_ENTRIES, is_id,
};
use serde::de::DeserializeSeed;
use serde_json::error::Category;
use url::form_urlencoded::byte_serialize;

use super::transport::{Transport, classify_body_error};
use crate::op_env::OpEnv;
use crate::store::error::{NameKind, StoreError};
use crate::store::item_store::{
    ATTACHMENT_TOO_LARGE, ItemFilter, ItemStore, MAX_ATTACHMENT_BYTES, StoreProperties, check_item,
};

const MIB: u64 = 1 << 20;
const MAX_ITEMS_IN_A_VAULT: usize = 50_000;

/// The largest reply of one route, and the words for a reply that is larger.
struct ReplyLimit {
    bytes: u64,
    what: &'static str,
    remedy: &'static str,
}

const VAULTS: ReplyLimit = ReplyLimit {
    bytes: 2 * MIB,
    what: "the list of vaults, at over 2 MiB or 2,000,",
    remedy: "use a narrower token",
};
const FOUND_ITEMS: ReplyLimit = ReplyLimit {
    bytes: 8 * MIB,
    what: "the list of items of one title, at over 8 MiB or 2,000,",
    remedy: "use the item's id",
};
const WHOLE_VAULT: ReplyLimit = ReplyLimit {
    bytes: 64 * MIB,
    what: "the vault, at over 50,000 items or 64 MiB of summaries,",
    remedy: "split it",
};
const ITEM: ReplyLimit = ReplyLimit {
    bytes: MIB,
    what: "the item, at over 1 MiB or 2,000 fields,",
    remedy: "move long text to an attachment",
};

impl ReplyLimit {
    fn error(&self) -> StoreError {
        StoreError::TooLarge {
            what: self.what,
            remedy: self.remedy,
        }
    }
}

/// Each call makes one request. The store must not be made or called on an async runtime's thread.
pub struct ConnectStore {
    transport: Transport,
}

impl ConnectStore {
    /// `ca_dir` is a folder with the CA of a private server. `connection_timeout` limits the making
    /// of each connection, so that a server that cannot be reached is told from a slow server.
    pub fn new(
        connection: &OpEnv,
        ca_dir: Option<&Path>,
        connection_timeout: Duration,
    ) -> Result<Self, StoreError> {
        let transport = Transport::new(connection, ca_dir, connection_timeout)?;
        Ok(Self { transport })
    }

    /// Decodes the reply while it arrives, so that only what `seed` keeps takes memory.
    fn get_json<T>(
        &self,
        path: &str,
        limit: &ReplyLimit,
        seed: impl for<'de> DeserializeSeed<'de, Value = T>,
        timeout: Duration,
    ) -> Result<T, StoreError> {
        let mut body = self.transport.get(path, timeout)?.take(limit.bytes + 1);
        let mut decoder = serde_json::Deserializer::from_reader(BufReader::new(&mut body));
        let outcome = seed
            .deserialize(&mut decoder)
            .and_then(|value| decoder.end().map(|()| value));
        let bytes_read = limit.bytes + 1 - body.limit();
        if bytes_read > limit.bytes {
            return Err(limit.error());
        }
        // The decoder's own error is never shown, because it may quote a value.
        outcome.map_err(|error| match error.classify() {
            Category::Io => classify_body_error(&error.into(), timeout),
            Category::Eof if bytes_read > 0 => StoreError::ReplyCutShort,
            Category::Data if error.to_string().starts_with(TOO_MANY_ENTRIES) => limit.error(),
            _ => StoreError::BadReply,
        })
    }

    fn get_attachment(
        &self,
        path: &str,
        file: &File,
        timeout: Duration,
    ) -> Result<Vec<u8>, StoreError> {
        let response = self.transport.get(path, timeout)?;
        // A buffer that grew would leave its earlier copies in memory.
        let expected_bytes = file.size.unwrap_or(MAX_ATTACHMENT_BYTES);
        let capacity = usize::try_from(expected_bytes + 1).unwrap_or_default();
        let mut content = Vec::with_capacity(capacity);
        let length = response
            .take(MAX_ATTACHMENT_BYTES + 1)
            .read_to_end(&mut content)
            .map_err(|error| classify_body_error(&error, timeout))? as u64;
        if length > MAX_ATTACHMENT_BYTES {
            return Err(ATTACHMENT_TOO_LARGE);
        }
        if !file.has_size_of(&content) {
            return Err(StoreError::AttachmentOfWrongSize);
        }
        content.shrink_to_fit();
        Ok(content)
    }
}

impl ItemStore for ConnectStore {
    /// This is the first request of any work, so its error says whether a proxy was in the way.
    fn vaults(&self, timeout: Duration) -> Result<Vec<Summary>, StoreError> {
        let list = BoundedList::of_all(MAX_LIST_ENTRIES);
        self.get_json("vaults", &VAULTS, list, timeout)
            .map_err(|error| self.transport.mention_proxy(error))
    }

    fn item_versions(
        &self,
        vault_id: &str,
        keeps: &dyn Fn(&ListedItem) -> bool,
        timeout: Duration,
    ) -> Result<Vec<ListedItem>, StoreError> {
        let list = BoundedList {
            keeps,
            max_entries: MAX_ITEMS_IN_A_VAULT,
        };
        self.get_json(&items_path(vault_id)?, &WHOLE_VAULT, list, timeout)
            .map_err(|error| interpret_status(error, NameKind::Vault))
    }

    fn find_items(
        &self,
        vault_id: &str,
        filter: ItemFilter<'_>,
        timeout: Duration,
    ) -> Result<Vec<Summary>, StoreError> {
        let mut path = items_path(vault_id)?;
        let server_filter = filter_query(filter);
        path.extend(server_filter.as_deref());
        let (limit, max_entries) = match server_filter {
            Some(_) => (&FOUND_ITEMS, MAX_LIST_ENTRIES),
            None => (&WHOLE_VAULT, MAX_ITEMS_IN_A_VAULT),
        };
        let list = BoundedList {
            // A server that has filtered may leave the titles out, so its choice is not checked.
            keeps: &|item: &Summary| {
                !item.state.is_gone() && (server_filter.is_some() || filter.accepts(item))
            },
            max_entries,
        };
        self.get_json(&path, limit, list, timeout)
            .map_err(|error| interpret_status(error, NameKind::Vault))
    }

    fn item(&self, vault_id: &str, item_id: &str, timeout: Duration) -> Result<Item, StoreError> {
        let path = item_path(vault_id, item_id)?;
        let item: Item = self
            .get_json(&path, &ITEM, PhantomData, timeout)
            .map_err(|error| interpret_status(error, NameKind::Item))?;
        check_item(item, vault_id, item_id)
    }

    fn attachment(
        &self,
        vault_id: &str,
        item_id: &str,
        file: &File,
        timeout: Duration,
    ) -> Result<Vec<u8>, StoreError> {
        if file.size.is_some_and(|size| size > MAX_ATTACHMENT_BYTES) {
            return Err(ATTACHMENT_TOO_LARGE);
        }
        // Connect gives a `content_path` with each file, but some versions have got it wrong.
        let item = item_path(vault_id, item_id)?;
        let path = format!("{item}/files/{}/content", checked(&file.id)?);
        self.get_attachment(&path, file, timeout)
            .map_err(|error| match error {
                StoreError::NotSynced(status) => StoreError::AttachmentNotSynced(status),
                other => interpret_status(other, NameKind::Member),
            })
    }

    fn rate_limits(&self, _: Duration) -> Result<Vec<RateLimit>, StoreError> {
        Ok(Vec::new())
    }

    fn properties(&self) -> StoreProperties {
        StoreProperties {
            has_quota: false,
            cost_of_vaults: 1,
            cost_of_item_versions: 1,
            list_timeout: Duration::from_secs(15),
        }
    }
}

fn items_path(vault_id: &str) -> Result<String, StoreError> {
    Ok(format!("vaults/{}/items", checked(vault_id)?))
}

fn item_path(vault_id: &str, item_id: &str) -> Result<String, StoreError> {
    Ok(format!("{}/{}", items_path(vault_id)?, checked(item_id)?))
}

/// Ids come from earlier replies, and an id such as `../x` must not lead to another route.
fn checked(id: &str) -> Result<&str, StoreError> {
    if is_id(id) {
        Ok(id)
    } else {
        Err(StoreError::BadReply)
    }
}

/// The query with which the server applies `filter`, if it can.
fn filter_query(filter: ItemFilter<'_>) -> Option<String> {
    let ItemFilter::Title(title) = filter else {
        return None;
    };
    // Connect does not specify how a filter escapes these characters.
    if title.contains(['"', '\\']) {
        return None;
    }
    let encoded: String = byte_serialize(format!("title eq \"{title}\"").as_bytes()).collect();
    Some(format!("?filter={}", encoded.replace('+', "%20")))
}

/// Says what a status means on the routes below a vault. `asked_for` is what the route leads to.
fn interpret_status(error: StoreError, asked_for: NameKind) -> StoreError {
    match error {
        StoreError::UnexpectedStatus(403) => StoreError::VaultOutOfScope,
        StoreError::UnexpectedStatus(404) => StoreError::missing(asked_for),
        other => other,
    }
}
