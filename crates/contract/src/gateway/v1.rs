//! Version 1 of a fetch's request to the gateway, and of the answer.
//!
//! A pod keeps its image for life, so every later gateway must go on serving this version. A field
//! may be added if the other side can ignore it. Any other change needs a new module and route.
//!
//! The request is JSON, with the pod's token as a bearer token. An answer with the status 200 is
//! one line of JSON, the [`AnswerHead`], and then the bytes of each value, in the order in which
//! the head lists them. So a value may be binary, and a fetch holds a large value only once. An
//! answer with any other status is a line of text for people.

use serde::{Deserialize, Serialize};

use crate::diagnostic::Diagnostic;
use crate::receipt::ItemVersion;

pub const ROUTE: &str = "/v1/fetch";
/// The limit on the references and whole items of one request, together.
pub const MAX_ENTRIES: usize = 2_000;
pub const MAX_REQUEST_BYTES: usize = 1 << 20;
pub const MAX_ANSWER_BYTES: usize = 32 << 20;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct FetchRequest {
    pub references: Vec<String>,
    pub items: Vec<WholeItemRequest>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WholeItemRequest {
    pub vault: String,
    pub item: String,
    #[serde(default)]
    pub with_attachments: bool,
}

/// Each list has one outcome for each entry of the request's list. The head holds no value.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AnswerHead {
    pub references: Vec<Outcome<ServedValue>>,
    pub items: Vec<Outcome<ServedItem>>,
    /// This is set if the gateway could not ask 1Password, and has served copies. It is the time
    /// since 1Password last confirmed the oldest of them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stale_seconds: Option<u64>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Outcome<T> {
    Served(T),
    Failed(Box<FailedEntry>),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ServedValue {
    pub source: ItemVersion,
    pub bytes: usize,
    /// True if the reference also matches another field of its item.
    pub has_namesake: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ServedItem {
    pub source: ItemVersion,
    pub keys: Vec<ServedKey>,
    pub labels_without_a_key: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct ServedKey {
    pub key: String,
    pub kind: KeyKind,
    pub bytes: usize,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum KeyKind {
    Text,
    Attachment,
    /// The item was asked for without its attachments.
    UnreadAttachment,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FailedEntry {
    /// It quotes no part of the entry, which the fetch may have to hide.
    #[serde(flatten)]
    pub diagnostic: Diagnostic,
    /// True if asking again soon may help.
    pub is_passing: bool,
    /// False if any other entry would have failed too.
    pub is_about_the_entry: bool,
    /// A name that the pod may read, and that is close to a name in the entry.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub suggestion: Option<String>,
}
