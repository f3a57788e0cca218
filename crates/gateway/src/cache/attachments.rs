//! The contents of attachments. Each belongs to one version of its item, so it needs no check.

use std::collections::HashMap;
use std::sync::Arc;

use op_contract::quota::READ_BY_IDS;
use op_contract::records::{File, Item};

use super::budget::Payer;
use super::copies::{AttachmentKey, Content, ItemIds};
use super::item_cache::ItemCache;
use super::items::CurrentItem;
use super::upstream::{Plan, Resource, Step};
use crate::error::EntryError;
use crate::requester::Requester;

pub type AttachmentsByItem = HashMap<ItemIds, Vec<AttachmentKey>>;

impl ItemCache {
    /// The keys of the cached attachments, which show the attachments that pods use.
    pub fn attachments_by_item(&self) -> AttachmentsByItem {
        let mut by_item = AttachmentsByItem::new();
        for (key, _) in self.attachments.iter() {
            by_item.entry(key.item.clone()).or_default().push(key);
        }
        by_item
    }

    /// `file` is one of the files of `current`.
    pub async fn attachment(
        &self,
        requester: &Requester,
        current: &CurrentItem,
        file: &File,
    ) -> Result<Arc<Content>, EntryError> {
        let payer = || {
            let budget = &self.upstream.budget;
            budget.check_share(&requester.namespace, READ_BY_IDS)?;
            Ok(Payer::Namespace)
        };
        let key = key_of(&current.ids, &current.item, file);
        self.read_attachment(requester, key, file, payer).await
    }

    /// If the cached item is newer than the attachment `old`, this replaces that attachment by its
    /// namesake in that item.
    pub async fn renew_attachment(
        &self,
        requester: &Requester,
        old: &AttachmentKey,
    ) -> Result<(), EntryError> {
        let cached = self.items.peek(&old.item);
        let Some(cached) = cached.filter(|cached| cached.item.version > old.item_version) else {
            return Ok(());
        };
        let payer = || {
            let is_affordable = self.upstream.budget.may_overdraw();
            is_affordable
                .then_some(Payer::Checks)
                .ok_or(EntryError::ShareSpent)
        };
        let files = cached.item.files.iter();
        for file in files.filter(|file| file.name == old.file_name) {
            let key = key_of(&old.item, &cached.item, file);
            self.read_attachment(requester, key, file, payer).await?;
        }
        self.attachments.remove(old);
        Ok(())
    }

    async fn read_attachment(
        &self,
        requester: &Requester,
        key: AttachmentKey,
        file: &File,
        payer: impl Fn() -> Result<Payer, EntryError>,
    ) -> Result<Arc<Content>, EntryError> {
        let resource = Resource::Attachment(key.item.clone(), file.id.clone());
        let plan = || match self.attachments.get(&key) {
            Some(content) => Ok(Plan::UseCached(content)),
            None => payer().map(Plan::Read),
        };
        let turn = match self.upstream.step(requester, resource, plan).await? {
            Step::Cached(content) => return Ok(content),
            Step::Read(turn) => turn,
        };
        let (ids, file) = (key.item.clone(), file.clone());
        let (content, _) = turn
            .call(READ_BY_IDS, move |store, timeout| {
                store.attachment(&ids.vault, &ids.item, &file, timeout)
            })
            .await?;
        let content = Arc::new(Content::from(content));
        self.store_attachment(key, content.clone());
        Ok(content)
    }
}

fn key_of(ids: &ItemIds, item: &Item, file: &File) -> AttachmentKey {
    AttachmentKey {
        item: ids.clone(),
        item_version: item.version,
        file_id: file.id.clone(),
        file_name: file.name.clone(),
    }
}
