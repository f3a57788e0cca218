//! An item as `env-from-item` and `files-from-item` deliver it: a value for each key.

use std::collections::BTreeMap;

use op_contract::item_keys::{self, KeyContent};
use op_contract::receipt::ItemVersion;
use op_contract::records::{File, Item};

use crate::error::ReadError;

/// This type has no `Debug`, so that a value cannot be printed by accident.
pub struct WholeItem {
    /// This is `None` if the item does not name its vault.
    pub version: Option<ItemVersion>,
    /// See [`item_keys::by_key`].
    pub values: BTreeMap<String, KeyValue>,
    /// See [`item_keys::labels_without_a_key`].
    pub labels_without_a_key: Vec<String>,
}

pub enum KeyValue {
    Text(Vec<u8>),
    Attachment(Vec<u8>),
    /// The item was asked for without the contents of its attachments.
    UnreadAttachment,
}

impl WholeItem {
    /// `read_attachment` is called only if `with_attachments` is true.
    pub fn of(
        item: &Item,
        version: Option<ItemVersion>,
        with_attachments: bool,
        read_attachment: impl Fn(&File) -> Result<Vec<u8>, ReadError>,
    ) -> Result<Self, ReadError> {
        let mut values = BTreeMap::new();
        for (key, content) in item_keys::by_key(item) {
            let value = match content {
                KeyContent::Text(text) => KeyValue::Text(text.into()),
                KeyContent::Attachment(file) if with_attachments => {
                    let content = read_attachment(file);
                    KeyValue::Attachment(content.map_err(|error| error.about_attachment(&key))?)
                }
                KeyContent::Attachment(_) => KeyValue::UnreadAttachment,
            };
            values.insert(key, value);
        }
        Ok(Self {
            version,
            values,
            labels_without_a_key: item_keys::labels_without_a_key(item)
                .map(String::from)
                .collect(),
        })
    }
}
