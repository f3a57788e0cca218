//! Picks what an entry asks for out of its item, with the same code as `resolver: connect`.

use std::sync::Mutex;

use op_contract::gateway::v1::{KeyKind, ServedItem, ServedKey, ServedValue};
use op_contract::item_keys::{self, KeyContent};
use op_contract::receipt::ItemVersion;
use op_contract::records::File;
use op_contract::reference::Reference;
use op_onepassword::references::member::{self, Content};
use op_onepassword::references::values::apply_format;
use secrecy::{ExposeSecret, SecretSlice};

use super::entries::{Entry, Wanted};
use super::lookup::{AllowedItem, Lookup};
use crate::error::EntryError;
use crate::requester::AnswerMemory;

/// The memory that each key of a whole item takes beside its name and its value.
const BYTES_PER_KEY: usize = 128;

pub type Secret = SecretSlice<u8>;

/// An entry's part of the answer's head, and the values that follow the head.
pub enum Served {
    Value(ServedValue, Secret),
    Item(ServedItem, Vec<Secret>),
}

pub struct Values<'a> {
    pub lookup: &'a Lookup<'a>,
    pub memory: Mutex<AnswerMemory>,
}

impl Values<'_> {
    pub async fn serve(
        &self,
        found: &AllowedItem,
        entry: &Entry<'_>,
    ) -> Result<Served, EntryError> {
        // Once the answer has run out of room, the fetch fails, and more work would be in vain.
        self.reserve(0)?;
        match &entry.wanted {
            Wanted::Value(reference) => self.serve_value(found, reference).await,
            Wanted::WholeItem {
                with_attachments, ..
            } => self.serve_whole_item(found, *with_attachments).await,
            Wanted::Malformed(error) => Err(error.clone().into()),
        }
    }

    async fn serve_value(
        &self,
        found: &AllowedItem,
        reference: &Reference<'_>,
    ) -> Result<Served, EntryError> {
        let selection = member::select(&found.current.item, reference, self.lookup.suggest())
            .inspect_err(|_| self.lookup.count_failure())
            // The field may be newer than a stale copy, so the pod is told of the fault, and waits.
            .map_err(|error| found.fault.clone().unwrap_or(error.into()))?;
        let value = match selection.content {
            Content::Text(text) => {
                self.reserve(text.len())?;
                text.into_bytes()
            }
            Content::Attachment(file) => self.copy_attachment(found, file).await?,
        };
        let value = apply_format(value, reference)?;
        let head = ServedValue {
            source: version_of(found),
            bytes: value.len(),
            has_namesake: selection.has_namesake,
        };
        Ok(Served::Value(head, value.into()))
    }

    async fn serve_whole_item(
        &self,
        found: &AllowedItem,
        with_attachments: bool,
    ) -> Result<Served, EntryError> {
        let item = &found.current.item;
        let mut head = ServedItem {
            source: version_of(found),
            keys: Vec::new(),
            labels_without_a_key: Vec::new(),
        };
        for label in item_keys::labels_without_a_key(item) {
            self.reserve(BYTES_PER_KEY + label.len())?;
            head.labels_without_a_key.push(label.into());
        }
        let mut values = Vec::new();
        for (key, content) in item_keys::by_key(item) {
            self.reserve(BYTES_PER_KEY + key.len())?;
            let (kind, value) = match content {
                KeyContent::Text(text) => {
                    self.reserve(text.len())?;
                    (KeyKind::Text, text.into())
                }
                KeyContent::Attachment(file) if with_attachments => {
                    match self.copy_attachment(found, file).await {
                        Ok(content) => (KeyKind::Attachment, content),
                        Err(error) => return Err(EntryError::Attachment(key, error.into())),
                    }
                }
                KeyContent::Attachment(_) => (KeyKind::UnreadAttachment, Vec::new()),
            };
            let bytes = value.len();
            head.keys.push(ServedKey { key, kind, bytes });
            values.push(value.into());
        }
        Ok(Served::Item(head, values))
    }

    async fn copy_attachment(
        &self,
        found: &AllowedItem,
        file: &File,
    ) -> Result<Vec<u8>, EntryError> {
        let Lookup {
            cache, requester, ..
        } = self.lookup;
        let content = cache.attachment(requester, &found.current, file).await?;
        self.reserve(content.expose_secret().len())?;
        Ok(content.expose_secret().to_vec())
    }

    fn reserve(&self, bytes: usize) -> Result<(), EntryError> {
        let mut memory = self.memory.lock().expect("nothing panics with the lock");
        memory.add(bytes)
    }
}

fn version_of(found: &AllowedItem) -> ItemVersion {
    let source = &found.origin.source;
    ItemVersion {
        vault_id: source.vault_id.clone(),
        item_id: source.item_id.clone(),
        version: source.version,
    }
}
