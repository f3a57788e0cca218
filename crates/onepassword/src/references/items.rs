//! Finds an item from the names of its vault and itself, with as few requests as possible.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use op_contract::item_path::ItemName;
use op_contract::receipt::ItemVersion;
use op_contract::records::{Field, File, Item, Summary, looks_like_id};

use super::memo::Memo;
use crate::matching::{Candidate, Suggest, may_be_typo_of, pick};
use crate::store::{ItemFilter, ItemStore, NameKind, Retries, StoreError};

const PARALLEL_READS: usize = 4;
/// In a vault of numbered items, hundreds of titles are one typo away from each title.
const MAX_SUGGESTIONS: usize = 8;

type SharedResult<T> = Result<Arc<T>, StoreError>;

/// An item, with the ids under which it was read.
pub struct FoundItem {
    vault_id: String,
    item_id: String,
    pub item: Item,
}

impl FoundItem {
    pub fn version(&self) -> ItemVersion {
        ItemVersion {
            vault_id: self.vault_id.clone(),
            item_id: self.item_id.clone(),
            version: self.item.version,
        }
    }
}

/// Everything that a reader will be asked for. The reader keeps only what it may need for that,
/// because a fetch may have little memory.
#[derive(Default)]
pub struct ReadPlan {
    pub items: BTreeSet<ItemName>,
    /// The labels and ids of the fields, in lower case.
    pub fields: BTreeSet<String>,
    /// True if any item is asked for as a whole. The values of all fields are then kept.
    pub has_whole_items: bool,
}

impl ReadPlan {
    fn needs_value_of(&self, field: &Field) -> bool {
        let mut names = std::iter::once(&field.id).chain(&field.label);
        self.has_whole_items || names.any(|name| self.fields.contains(&name.to_ascii_lowercase()))
    }

    /// Whether the item will be asked for, or could be suggested in place of one that is missing.
    /// `suggestions` counts, for each of `self.items`, the items that were kept only to suggest.
    fn may_need(&self, item: &Summary, suggestions: &[Cell<usize>]) -> bool {
        let candidate = Candidate::new(&item.id, item.name.as_deref());
        if self.items.iter().any(|name| candidate.matches(&name.item)) {
            return true;
        }
        let title = item.name.as_deref().unwrap_or_default();
        for (name, count) in self.items.iter().zip(suggestions) {
            if count.get() < MAX_SUGGESTIONS && may_be_typo_of(title, &name.item) {
                count.set(count.get() + 1);
                return true;
            }
        }
        false
    }
}

/// Reads the items of one fetch. It remembers each result, errors included, so that every reference
/// to an item sees the same version. It must therefore not outlive that fetch.
pub struct ItemReader {
    store: Arc<dyn ItemStore>,
    retries: Retries,
    plan: ReadPlan,
    vaults: Vec<Summary>,
    /// By vault id.
    similar_items: Memo<String, SharedResult<Vec<Summary>>>,
    /// By vault id and title.
    summaries: Memo<[String; 2], Result<Summary, StoreError>>,
    /// By vault id and item id.
    items: Memo<[String; 2], SharedResult<FoundItem>>,
    /// By vault id, item id and file id.
    attachments: Memo<[String; 3], SharedResult<Vec<u8>>>,
}

impl ItemReader {
    /// Lists the vaults, and reads the items of `plan` ahead.
    pub fn open(
        store: Arc<dyn ItemStore>,
        retries: Retries,
        plan: ReadPlan,
    ) -> Result<Self, StoreError> {
        // One request finds every vault, in whatever case a reference spells its name.
        let vaults = retries.run(|timeout| store.vaults(timeout))?;
        let reader = Self {
            store,
            retries,
            plan,
            vaults,
            similar_items: Memo::new(),
            summaries: Memo::new(),
            items: Memo::new(),
            attachments: Memo::new(),
        };
        reader.read_ahead();
        Ok(reader)
    }

    /// `vault` and `item` are each a name or an id, as a reference has them.
    pub fn find(&self, vault: &str, item: &str) -> SharedResult<FoundItem> {
        let vault_id = match pick(
            NameKind::Vault,
            vault,
            &candidates(&self.vaults),
            Suggest::Closest,
        ) {
            Ok(index) => &self.vaults[index].id,
            // Asking with an unknown id shows whether the vault exists outside the token's scope.
            Err(StoreError::Missing { .. }) if looks_like_id(vault) => vault,
            Err(error) => return Err(error),
        };
        if looks_like_id(item) {
            match self.read_item(vault_id, item, None) {
                // A title may look like an id, so the search goes on.
                Err(StoreError::Missing { .. } | StoreError::UnexpectedStatus(400)) => {}
                outcome => return outcome,
            }
        }
        let key = [vault_id.into(), item.into()];
        let summary = self
            .summaries
            .get_or_compute(key, || self.look_up_title(vault_id, item))?;
        self.read_item(vault_id, &summary.id, summary.version)
    }

    pub fn attachment(&self, found: &FoundItem, file: &File) -> SharedResult<Vec<u8>> {
        let FoundItem {
            vault_id, item_id, ..
        } = found;
        let key = [vault_id.clone(), item_id.clone(), file.id.clone()];
        self.attachments.get_or_compute(key, || {
            self.retries
                .run(|timeout| self.store.attachment(vault_id, item_id, file, timeout))
                .map(Arc::new)
        })
    }

    /// Reads several items at a time, and stops at the first error. A later call of `find` gives
    /// the same result with no request.
    fn read_ahead(&self) {
        let names: Vec<&ItemName> = self.plan.items.iter().collect();
        let next_index = AtomicUsize::new(0);
        let has_failed = AtomicBool::new(false);
        std::thread::scope(|scope| {
            for _ in 1..PARALLEL_READS.min(names.len()) {
                scope.spawn(|| self.read_from_queue(&names, &next_index, &has_failed));
            }
            self.read_from_queue(&names, &next_index, &has_failed);
        });
    }

    fn read_from_queue(
        &self,
        names: &[&ItemName],
        next_index: &AtomicUsize,
        has_failed: &AtomicBool,
    ) {
        while let Some(name) = names.get(next_index.fetch_add(1, Relaxed))
            && !has_failed.load(Relaxed)
        {
            if self.find(&name.vault, &name.item).is_err() {
                has_failed.store(true, Relaxed);
            }
        }
    }

    /// `listed_version` is the version that a search has shown. A replica that lags may give less.
    fn read_item(
        &self,
        vault_id: &str,
        item_id: &str,
        listed_version: Option<u64>,
    ) -> SharedResult<FoundItem> {
        let key = [vault_id.into(), item_id.into()];
        self.items.get_or_compute(key, || {
            let mut item = self.retries.run(|timeout| {
                let item = self.store.item(vault_id, item_id, timeout)?;
                if item.is_older_than(listed_version) {
                    return Err(StoreError::OlderVersion);
                }
                Ok(item)
            })?;
            for field in &mut item.fields {
                if !self.plan.needs_value_of(field) {
                    field.value = None;
                }
            }
            Ok(Arc::new(FoundItem {
                vault_id: vault_id.into(),
                item_id: item_id.into(),
                item,
            }))
        })
    }

    /// The item with this title. A search for the exact title is cheap, so it comes
    /// first. The whole vault is listed only if that search finds nothing.
    fn look_up_title(&self, vault_id: &str, title: &str) -> Result<Summary, StoreError> {
        let exact = self.find_items(vault_id, ItemFilter::Title(title))?;
        match &exact[..] {
            [] => pick_item(title, &self.list_similar_items(vault_id)?),
            // A server may leave the title out of its reply.
            [only] if only.name.is_none() => Ok(only.clone()),
            _ => pick_item(title, &exact),
        }
    }

    /// The vault's items whose titles are close to any title in the plan.
    fn list_similar_items(&self, vault_id: &str) -> SharedResult<Vec<Summary>> {
        self.similar_items.get_or_compute(vault_id.into(), || {
            let suggestions = vec![Cell::new(0); self.plan.items.len()];
            let filter = ItemFilter::Matching(&|item| self.plan.may_need(item, &suggestions));
            self.find_items(vault_id, filter).map(Arc::new)
        })
    }

    fn find_items(
        &self,
        vault_id: &str,
        filter: ItemFilter<'_>,
    ) -> Result<Vec<Summary>, StoreError> {
        self.retries
            .run(|timeout| self.store.find_items(vault_id, filter, timeout))
    }
}

fn pick_item(title: &str, items: &[Summary]) -> Result<Summary, StoreError> {
    let index = pick(NameKind::Item, title, &candidates(items), Suggest::Closest)?;
    Ok(items[index].clone())
}

fn candidates(summaries: &[Summary]) -> Vec<Candidate<'_>> {
    summaries
        .iter()
        .map(|summary| Candidate::new(&summary.id, summary.name.as_deref()))
        .collect()
}
