//! From the names of a vault and an item to the item, with as few requests as can be.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use op_contract::receipt::ItemVersion;
use op_contract::records::{File, Item, Summary, VaultId};

use super::api::Api;
use super::fault::{Fault, Kind};
use super::matching::{Candidate, is_near, looks_like_id, pick};
use super::memo::Memo;

const AT_ONCE: usize = 4;

type Shared<T> = Result<Arc<T>, Fault>;

pub struct Found {
    vault_id: String,
    item_id: String,
    pub item: Item,
}

impl Found {
    pub fn item_version(&self) -> ItemVersion {
        ItemVersion {
            vault_id: self.vault_id.clone(),
            item_id: self.item_id.clone(),
            version: self.item.version,
        }
    }

    /// With the ids under which it was read.
    pub fn whole(&self) -> Item {
        Item {
            id: self.item_id.clone(),
            vault: Some(VaultId {
                id: self.vault_id.clone(),
            }),
            ..self.item.clone()
        }
    }
}

/// All that will be asked for. Only what may answer that is kept, as the fetch may have little memory.
#[derive(Default)]
pub struct Wanted {
    /// Each vault and item, as written.
    pub items: BTreeSet<(String, String)>,
    /// Labels and ids, in lower case.
    pub fields: BTreeSet<String>,
    pub has_whole_items: bool,
}

pub struct Items {
    api: Api,
    wanted: Wanted,
    vaults: Vec<Summary>,
    /// Each of these is keyed by a vault's id first.
    whole_lists: Memo<String, Shared<Vec<Summary>>>,
    ids_by_title: Memo<(String, String), Result<String, Fault>>,
    by_id: Memo<(String, String), Shared<Found>>,
    contents: Memo<[String; 3], Shared<Vec<u8>>>,
}

impl Items {
    /// One request finds every vault, whatever the case of its name.
    pub fn open(api: Api, wanted: Wanted) -> Result<Self, Fault> {
        let vaults = api.vaults().map_err(|fault| api.0.with_its_route(fault))?;
        let (whole_lists, ids_by_title, by_id, contents) =
            (Memo::new(), Memo::new(), Memo::new(), Memo::new());
        let this = Self {
            api,
            wanted,
            vaults,
            whole_lists,
            ids_by_title,
            by_id,
            contents,
        };
        this.read_ahead();
        Ok(this)
    }

    /// Reads several at a time, until one fails. `find` then gives each outcome with no request.
    fn read_ahead(&self) {
        let names = Vec::from_iter(&self.wanted.items);
        let (next, has_failed) = (AtomicUsize::new(0), AtomicBool::new(false));
        let work = || {
            while let Some((vault, item)) = names
                .get(next.fetch_add(1, Relaxed))
                .filter(|_| !has_failed.load(Relaxed))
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
        let item_id = self.ids_by_title.get((vault_id.into(), item.into()), || {
            self.id_of(vault_id, item)
        })?;
        self.read(vault_id, &item_id)
    }

    pub fn content(&self, found: &Found, file: &File) -> Shared<Vec<u8>> {
        let key = [&found.vault_id, &found.item_id, &file.id].map(String::clone);
        self.contents.get(key, || {
            self.api
                .content(&found.vault_id, &found.item_id, file)
                .map(Arc::new)
        })
    }

    fn read(&self, vault_id: &str, item_id: &str) -> Shared<Found> {
        self.by_id.get((vault_id.into(), item_id.into()), || {
            let mut item = self.api.item(vault_id, item_id)?;
            for field in item
                .fields
                .iter_mut()
                .filter(|_| !self.wanted.has_whole_items)
            {
                let mut spellings = std::iter::once(&field.id).chain(&field.label);
                if !spellings
                    .any(|spelling| self.wanted.fields.contains(&spelling.to_ascii_lowercase()))
                {
                    field.value = None;
                }
            }
            Ok(Arc::new(Found {
                vault_id: vault_id.into(),
                item_id: item_id.into(),
                item,
            }))
        })
    }

    fn whole_list(&self, vault_id: &str) -> Shared<Vec<Summary>> {
        let may_be_meant = |item: &Summary| {
            let candidate = Candidate::new(&item.id, item.name.as_deref());
            self.wanted
                .items
                .iter()
                .any(|(_, title)| is_near(title, candidate))
        };
        self.whole_lists.get(vault_id.into(), || {
            self.api.items(vault_id, None, may_be_meant).map(Arc::new)
        })
    }

    /// Connect's filter heeds case. The whole list is read only for a title that it does not find.
    fn id_of(&self, vault_id: &str, title: &str) -> Result<String, Fault> {
        let among = |items: &[Summary]| {
            Ok(items[pick(Kind::Item, title, &candidates(items))?]
                .id
                .clone())
        };
        // How a filter escapes these is not specified.
        let can_filter = !title.contains(['"', '\\']);
        let filtered = if can_filter {
            self.api.items(vault_id, Some(title), |_| true)?
        } else {
            Vec::new()
        };
        match &filtered[..] {
            [] => among(&self.whole_list(vault_id)?),
            [only] if only.name.is_none() => Ok(only.id.clone()),
            _ => among(&filtered),
        }
    }
}

fn candidates(summaries: &[Summary]) -> Vec<Candidate<'_>> {
    summaries
        .iter()
        .map(|summary| Candidate::new(&summary.id, summary.name.as_deref()))
        .collect()
}
