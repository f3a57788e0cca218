//! The contents of attachments. Each belongs to one version of its item, so it needs no check.

use std::sync::Arc;

use op_contract::quota::READ_BY_IDS;
use op_contract::records::{File, Item};

use super::budget::Payer;
use super::copies::{AttachmentKey, Content};
use super::item_cache::ItemCache;
use super::items::CurrentItem;
use super::upstream::{Plan, Resource, Step};
use crate::error::EntryError;
use crate::requester::Requester;

impl ItemCache {
    /// `file` is one of the files of `current`.
    pub async fn attachment(
        &self,
        requester: &Requester,
        current: &CurrentItem,
        file: &File,
    ) -> Result<Arc<Content>, EntryError> {
        let key = AttachmentKey {
            item: current.ids.clone(),
            item_version: current.item.version,
            file_id: file.id.clone(),
        };
        let resource = Resource::Attachment(current.ids.clone(), file.id.clone());
        let plan = || self.plan_attachment(requester, &key);
        let turn = match self.upstream.step(requester, resource, plan).await? {
            Step::Cached(content) => return Ok(content),
            Step::Read(turn) => turn,
        };
        let (ids, file) = (current.ids.clone(), file.clone());
        let (content, _) = turn
            .call(READ_BY_IDS, move |store, timeout| {
                store.attachment(&ids.vault, &ids.item, &file, timeout)
            })
            .await?;
        let content = Arc::new(Content::from(content));
        self.attachments.insert(key, content.clone());
        Ok(content)
    }

    /// Reads each attachment of `current` whose namesake in the item's `old` version is cached.
    pub(super) async fn renew_attachments(
        &self,
        requester: &Requester,
        old: &Item,
        current: &CurrentItem,
    ) -> Result<(), EntryError> {
        for old_file in &old.files {
            let key = AttachmentKey {
                item: current.ids.clone(),
                item_version: old.version,
                file_id: old_file.id.clone(),
            };
            let mut files = current.item.files.iter();
            if self.attachments.remove(&key).is_some()
                && let Some(file) = files.find(|file| file.name == old_file.name)
            {
                self.attachment(requester, current, file).await?;
            }
        }
        Ok(())
    }

    fn plan_attachment(
        &self,
        requester: &Requester,
        key: &AttachmentKey,
    ) -> Result<Plan<Arc<Content>>, EntryError> {
        if let Some(content) = self.attachments.get(key) {
            return Ok(Plan::UseCached(content));
        }
        let budget = &self.upstream.budget;
        budget.check_share(&requester.namespace, READ_BY_IDS)?;
        Ok(Plan::Read(Payer::Namespace))
    }
}
