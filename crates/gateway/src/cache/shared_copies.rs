//! The copies as one replica sends them to another.
//!
//! Replicas of two releases meet during an upgrade, which may happen in an outage. So a field may be
//! added here, and none may change. Times are sent as ages, because the nodes' clocks may differ.

use base64::prelude::{BASE64_STANDARD, Engine};
use op_contract::diagnostic::Diagnostic;
use op_contract::records::{Field, File, Item, Section, Url};
use secrecy::{ExposeSecret, SecretString};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Value, json};

use super::copies::{AttachmentKey, Content, ItemIds};
use super::journal::Cursor;
use super::listing::ListingEntry;

/// One page of a journal.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Changes {
    pub copies: Vec<SharedCopy>,
    /// Where the next page starts.
    pub cursor: Cursor,
    pub has_more: bool,
    /// Why the sender cannot read 1Password, if that is so.
    pub outage: Option<Diagnostic>,
    pub seconds_since_contact: Option<u64>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum SharedCopy {
    Vaults(SharedListing),
    Titles(SharedTitles),
    Item(Box<SharedItem>),
    Attachment(SharedAttachment),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SharedListing {
    pub entries: Vec<ListingEntry>,
    pub age_millis: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SharedTitles {
    pub vault_id: String,
    pub listing: SharedListing,
    pub content_version: Option<u64>,
    pub revision_age_millis: u64,
    pub is_doubted: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SharedItem {
    pub ids: ItemIds,
    #[serde(serialize_with = "encode_item")]
    pub item: Item,
    /// The time since 1Password last confirmed this version.
    pub age_millis: u64,
}

#[derive(Serialize, Deserialize)]
pub struct SharedAttachment {
    pub key: AttachmentKey,
    #[serde(serialize_with = "encode_content", deserialize_with = "decode_content")]
    pub content: Content,
}

/// [`Item`] cannot be encoded, so that no other code can print one. Its parts are taken apart with
/// no `..`, so a new member cannot be forgotten here.
fn encode_item<S: Serializer>(item: &Item, serializer: S) -> Result<S::Ok, S::Error> {
    let Item {
        id,
        title,
        vault: _,
        version,
        urls,
        state: _,
        sections,
        fields,
        files,
    } = item;
    json!({
        "id": id,
        "title": title,
        "version": version,
        "urls": urls.iter().map(url_to_json).collect::<Value>(),
        "sections": sections.iter().map(section_to_json).collect::<Value>(),
        "fields": fields.iter().map(field_to_json).collect::<Value>(),
        "files": files.iter().map(file_to_json).collect::<Value>(),
    })
    .serialize(serializer)
}

fn url_to_json(url: &Url) -> Value {
    let Url {
        label,
        primary,
        href,
    } = url;
    json!({"label": label, "primary": primary, "href": href})
}

fn section_to_json(Section { id, label }: &Section) -> Value {
    json!({"id": id, "label": label})
}

fn field_to_json(field: &Field) -> Value {
    let Field {
        id,
        label,
        kind,
        purpose,
        value,
        totp: _,
        section,
    } = field;
    json!({
        "id": id,
        "label": label,
        "type": kind,
        "purpose": purpose,
        "value": value.as_ref().map(ExposeSecret::expose_secret),
        "section": section.as_ref().map(section_to_json),
    })
}

fn file_to_json(file: &File) -> Value {
    let File {
        id,
        name,
        size,
        section,
    } = file;
    json!({"id": id, "name": name, "size": size, "section": section.as_ref().map(section_to_json)})
}

fn encode_content<S: Serializer>(content: &Content, serializer: S) -> Result<S::Ok, S::Error> {
    let text = SecretString::from(BASE64_STANDARD.encode(content.expose_secret()));
    serializer.serialize_str(text.expose_secret())
}

fn decode_content<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Content, D::Error> {
    let text = SecretString::deserialize(deserializer)?;
    let bytes = BASE64_STANDARD.decode(text.expose_secret());
    Ok(bytes.map_err(|_| D::Error::custom("not base64"))?.into())
}
