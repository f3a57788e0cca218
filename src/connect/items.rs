//! From the names of a vault and an item to the item, with as few requests as can be.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use super::api::Api;
use super::fault::{Fault, Kind};
use super::matching::{Candidate, looks_like_id, pick};
use super::memo::Memo;
use super::records::{File, Item, Summary};

const AT_ONCE: usize = 4;

type Shared<T> = Result<Arc<T>, Fault>;

pub struct Found {
    vault_id: String,
    item_id: String,
    pub item: Item,
}

pub struct Items {
    api: Api,
    vaults: Vec<Summary>,
    /// Each of these three is keyed by a vault's id first.
    whole_lists: Memo<String, Shared<Vec<Summary>>>,
    ids_by_title: Memo<(String, String), Result<String, Fault>>,
    by_id: Memo<(String, String), Shared<Found>>,
}

impl Items {
    /// One request finds every vault, whatever the case of its name.
    pub fn open(api: Api) -> Result<Self, Fault> {
        let vaults = api.vaults()?;
        Ok(Self { api, vaults, whole_lists: Memo::new(), ids_by_title: Memo::new(), by_id: Memo::new() })
    }

    /// Reads several at a time, until one fails. `find` then gives each outcome with no request.
    pub fn read_ahead(&self, names: BTreeSet<(&str, &str)>) {
        let names = Vec::from_iter(names);
        let (next, has_failed) = (AtomicUsize::new(0), AtomicBool::new(false));
        let work = || {
            while let Some((vault, item)) = names.get(next.fetch_add(1, Relaxed)).filter(|_| !has_failed.load(Relaxed))
            {
                has_failed.fetch_or(self.find(vault, item).is_err(), Relaxed);
            }
        };
        std::thread::scope(|scope| {
            for _ in 1..AT_ONCE.min(names.len()) {
                scope.spawn(work);
            }
            work();
        });
    }

    pub fn find(&self, vault: &str, item: &str) -> Shared<Found> {
        let vault_id = match pick(Kind::Vault, vault, &candidates(&self.vaults)) {
            Ok(index) => &self.vaults[index].id,
            // Connect then says whether it exists outside the token's scope.
            Err(Fault::Missing { .. }) if looks_like_id(vault) => vault,
            Err(fault) => return Err(fault),
        };
        if looks_like_id(item) {
            match self.read(vault_id, item) {
                Err(Fault::Missing { .. } | Fault::Status(400)) => {}
                outcome => return outcome,
            }
        }
        let item_id = self.ids_by_title.get((vault_id.into(), item.into()), || self.id_of(vault_id, item))?;
        self.read(vault_id, &item_id)
    }

    pub fn content(&self, found: &Found, file: &File) -> Result<Vec<u8>, Fault> {
        self.api.content(&found.vault_id, &found.item_id, file)
    }

    fn read(&self, vault_id: &str, item_id: &str) -> Shared<Found> {
        self.by_id.get((vault_id.into(), item_id.into()), || {
            let item = self.api.item(vault_id, item_id)?;
            Ok(Arc::new(Found { vault_id: vault_id.into(), item_id: item_id.into(), item }))
        })
    }

    /// Connect's filter heeds case. The whole list is read only for a title that it does not find.
    fn id_of(&self, vault_id: &str, title: &str) -> Result<String, Fault> {
        let among = |items: &[Summary]| Ok(items[pick(Kind::Item, title, &candidates(items))?].id.clone());
        let filtered = self.api.items(vault_id, Some(title))?;
        match &filtered[..] {
            [] => among(&self.whole_lists.get(vault_id.into(), || self.api.items(vault_id, None).map(Arc::new))?),
            [only] if only.name.is_none() => Ok(only.id.clone()),
            _ => among(&filtered),
        }
    }
}

fn candidates(summaries: &[Summary]) -> Vec<Candidate<'_>> {
    summaries.iter().map(|summary| Candidate::new(&summary.id, summary.name.as_deref())).collect()
}
