//! The vaults and items of one reading, and the judging of receipts against them.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use jiff::Timestamp;
use op_contract::receipt::ReceiptEntry;
use op_contract::records::{Listed, Summary};

use crate::connect::{Candidate, Fault, Kind, pick};

const IGNORE_TAG: &str = "operator.1password.io:ignore-secret";

#[derive(Default)]
pub struct Catalog {
    vaults: Vec<Summary>,
    /// By the id of each vault that was asked for. An error says why it cannot be read.
    listings: BTreeMap<String, Result<Listing, String>>,
}

struct Listing {
    items: Vec<Known>,
    /// Indexes of items, by id and by title in lower case.
    by_name: HashMap<String, Vec<usize>>,
}

pub struct Known {
    pub id: String,
    title: Option<String>,
    version: Option<u64>,
    /// Rises with each change. Where the server gives no version, it is the time of the last.
    pub revision: u64,
    /// A fetch that began before this may have got an older one.
    changed: SystemTime,
    pub is_ignored: bool,
}

#[derive(Clone, Copy)]
pub enum Verdict<'a> {
    Current,
    Outdated(&'a Known),
    Unknown(Doubt<'a>),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Doubt<'a> {
    /// No receipt named its vault at the time of the reading.
    NotAsked,
    /// Why the vault cannot be read.
    Vault(&'a str),
    /// Why a new pod would not find the item.
    Item(&'static str),
}

impl Catalog {
    pub fn new(vaults: Vec<Summary>) -> Self {
        Self {
            vaults,
            listings: BTreeMap::new(),
        }
    }

    pub fn add(&mut self, vault_id: &str, items: Result<Vec<Listed>, String>) {
        self.listings
            .insert(vault_id.into(), items.map(Listing::new));
    }

    /// The ids of the vaults that `name` may mean.
    pub fn ids_of(&self, name: &str) -> impl Iterator<Item = &str> {
        let is_meant = move |vault: &&Summary| {
            vault.id == name
                || vault
                    .name
                    .as_ref()
                    .is_some_and(|own| own.eq_ignore_ascii_case(name))
        };
        self.vaults.iter().filter(is_meant).map(|vault| &*vault.id)
    }

    /// A Connect server goes on giving the old item for a while after its `updatedAt`. All that is sure is that it gives
    /// the new one `now`.
    pub(super) fn allow_for_lag(&mut self, earlier: &Self, now: SystemTime) {
        // Receipts give whole seconds.
        let now = UNIX_EPOCH + Duration::from_secs(seconds(now));
        for (vault_id, listing) in &mut self.listings {
            let (Ok(listing), Some(Ok(earlier))) = (listing, earlier.listings.get(vault_id)) else {
                continue;
            };
            for item in &mut listing.items {
                let changed = match earlier
                    .candidates(&item.id)
                    .find(|before| before.id == item.id)
                {
                    Some(before) if before.revision >= item.revision => before.changed,
                    // No pod can hold an older one of an item that is altogether new.
                    None if item
                        .title
                        .iter()
                        .flat_map(|title| earlier.candidates(title))
                        .next()
                        .is_none() =>
                    {
                        continue;
                    }
                    _ => now,
                };
                item.changed = item.changed.max(changed);
            }
        }
    }

    /// Goes by the names, as a new pod would.
    pub fn judge(&self, entry: &ReceiptEntry, fetched: SystemTime) -> Verdict<'_> {
        let (vault_id, item) = match self.find(entry) {
            Ok(found) => found,
            Err(doubt) => return Verdict::Unknown(doubt),
        };
        // The pod's token may be of another account, where the same name is another vault.
        let item_version = entry
            .item_version
            .as_ref()
            .filter(|item_version| item_version.vault_id == vault_id);
        let is_outdated = match item_version.map(|item_version| {
            (
                item_version.item_id == item.id,
                item_version.version.zip(item.version),
            )
        }) {
            Some((false, _)) => true,
            // A lower one only shows that this server lags behind the pod's.
            Some((true, Some((held, listed)))) => held < listed,
            _ => fetched < item.changed,
        };
        if is_outdated {
            Verdict::Outdated(item)
        } else {
            Verdict::Current
        }
    }

    /// The id of the item that a new pod would read.
    pub fn id_of(&self, entry: &ReceiptEntry) -> Result<&str, Doubt<'_>> {
        self.find(entry).map(|(_, item)| &*item.id)
    }

    fn find(&self, entry: &ReceiptEntry) -> Result<(&str, &Known), Doubt<'_>> {
        let read_by_pod = entry
            .item_version
            .as_ref()
            .map(|item_version| &*item_version.vault_id);
        let vault_id = match self.ids_of(&entry.name.vault).collect::<Vec<_>>()[..] {
            [] => return Err(Doubt::Vault("the token does not see it")),
            [only] => only,
            ref several => (several.iter().copied().find(|id| Some(*id) == read_by_pod))
                .ok_or(Doubt::Vault("the token sees several of that name"))?,
        };
        let listing = self
            .listings
            .get(vault_id)
            .ok_or(Doubt::NotAsked)?
            .as_ref()
            .map_err(|why| Doubt::Vault(why))?;
        let items: Vec<&Known> = listing.candidates(&entry.name.item).collect();
        let candidates: Vec<_> = items
            .iter()
            .map(|item| Candidate::new(&item.id, item.title.as_deref()))
            .collect();
        match pick(Kind::Item, &entry.name.item, &candidates) {
            Ok(index) => Ok((vault_id, items[index])),
            Err(Fault::Several { .. }) => {
                Err(Doubt::Item("its vault has several items of that title"))
            }
            Err(_) => Err(Doubt::Item("its vault has no such item")),
        }
    }
}

impl Listing {
    fn new(listed: Vec<Listed>) -> Self {
        let items: Vec<Known> = listed
            .into_iter()
            .filter(|item| !item.state.is_gone())
            .map(Known::new)
            .collect();
        let mut by_name: HashMap<String, Vec<usize>> = HashMap::new();
        for (index, item) in items.iter().enumerate() {
            for name in std::iter::once(&item.id)
                .chain(item.title.as_ref().filter(|title| **title != item.id))
            {
                by_name
                    .entry(name.to_ascii_lowercase())
                    .or_default()
                    .push(index);
            }
        }
        Self { items, by_name }
    }

    fn candidates(&self, name: &str) -> impl Iterator<Item = &Known> {
        self.by_name
            .get(&name.to_ascii_lowercase())
            .into_iter()
            .flatten()
            .map(|index| &self.items[*index])
    }
}

impl Known {
    fn new(listed: Listed) -> Self {
        let updated = listed
            .updated_at
            .and_then(|time| time.parse::<Timestamp>().ok())
            .map_or(0, |time| seconds(time.into()));
        Self {
            id: listed.id,
            title: listed.title,
            version: listed.version,
            revision: listed.version.unwrap_or(updated),
            // Within that second, a fetch may have come first.
            changed: UNIX_EPOCH + Duration::from_secs(updated + 1),
            is_ignored: listed.tags.iter().any(|tag| tag == IGNORE_TAG),
        }
    }
}

fn seconds(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH)
        .unwrap_or_default()
        .as_secs()
}
