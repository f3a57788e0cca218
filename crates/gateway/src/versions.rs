//! Answers a request for the versions of the items that pods use. This knows nothing of HTTP.
//!
//! The versions do not depend on the rules, because the restarter also serves pods that have tokens
//! of their own. An item is read only if the rules allow it to a pod that uses it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

use futures::stream::{self, StreamExt};
use op_contract::diagnostic::Diagnostic;
use op_contract::failure_codes::{GATEWAY_BUSY, RATE_LIMITED};
use op_contract::gateway::versions::{
    Coverage, ListedVersion, PodAccount, Purpose, UsedItem, VaultVersions, VersionsAnswer,
    VersionsRequest,
};
use op_contract::item_path::ItemName;
use op_contract::receipt::ItemVersion;
use op_contract::rules::Rules;
use tokio::time::Instant;

use crate::cache::{
    AttachmentsByItem, Freshness, ItemCache, Listing, ListingEntry, floor_key, is_fresh,
    public_diagnostic,
};
use crate::error::EntryError;
use crate::fetch::Lookup;
use crate::replicas::Floor;
use crate::requester::{Lanes, Requester};

/// These leave most of the calls at a time to pods.
const VAULTS_AT_ONCE: usize = 2;
const NAMESPACES_AT_ONCE: usize = 2;
/// No call starts after these times, which keep the answer within the restarter's time limit. Vaults
/// and namespaces take their turns in random order, so a slow one cannot always keep another waiting.
const TIME_FOR_LISTINGS: Duration = Duration::from_secs(30);
const TIME_FOR_READS: Duration = Duration::from_secs(30);
const TIME_FOR_READS_OF_A_NAMESPACE: Duration = Duration::from_secs(10);

/// An item's coverage, and its version in the listing if a pod would get that version.
type Covered = (Coverage, Option<ItemVersion>);

pub struct VersionsQuery<'a> {
    cache: &'a ItemCache,
    rules: &'a Rules,
    lanes: &'a Lanes,
    request: &'a VersionsRequest,
    /// The gateway itself pays for the listings.
    requester: Requester,
    freshness: Freshness,
}

/// An item's position in the request, its reader and its name.
type ReadItem<'a> = (usize, &'a PodAccount, &'a ItemName);

/// A vault, and the names by which the request asks for its items.
struct NamedVault<'a> {
    vault: &'a ListingEntry,
    item_names: BTreeSet<&'a str>,
}

impl<'a> VersionsQuery<'a> {
    pub fn new(
        cache: &'a ItemCache,
        rules: &'a Rules,
        lanes: &'a Lanes,
        request: &'a VersionsRequest,
    ) -> Self {
        let mut requester = lanes.own_requester(Instant::now());
        requester.may_call = request.purpose != Purpose::Check;
        Self {
            cache,
            rules,
            lanes,
            request,
            requester,
            freshness: match request.purpose {
                Purpose::Poll => Freshness::Background,
                Purpose::EarlyPoll => Freshness::Current,
                Purpose::ListStale => Freshness::AfterMiss,
                Purpose::Check => Freshness::Any,
            },
        }
    }

    /// The floors must be in force before the restarter gets the answer.
    pub async fn answer(&self) -> (VersionsAnswer, Vec<Floor>) {
        let mut answer = VersionsAnswer::default();
        let outcome = self.list_vaults(&mut answer).await;
        let mut covered = self.cover_all().await;
        let fault = outcome.err().as_ref().map(describe);
        answer.fault = self.cache.public_fault().or(fault);

        let mut floors = Vec::new();
        for (position, used) in self.request.items.iter().enumerate() {
            let (coverage, listed) = covered.remove(&position).unzip();
            answer.coverage.push(coverage);
            if answer.fault.is_none() && self.request.purpose.is_poll() {
                floors.extend(listed.flatten().and_then(|listed| floor_for(used, &listed)));
            }
        }
        (answer, floors)
    }

    async fn list_vaults(&self, answer: &mut VersionsAnswer) -> Result<(), EntryError> {
        let vaults = self.cache.vaults(&self.requester, self.freshness).await?;
        let mut named = named_vaults(&vaults, &self.request.items);
        fastrand::shuffle(&mut named);
        let mut work = Vec::new();
        for vault in named {
            work.push(self.list_vault(&vaults, vault));
        }
        let mut listings = stream::iter(work).buffer_unordered(VAULTS_AT_ONCE);
        while let Some((versions, unchecked_seconds)) = listings.next().await {
            answer.vaults.push(versions);
            answer.unchecked_seconds = answer.unchecked_seconds.max(unchecked_seconds);
        }
        answer.vaults.sort_by(|one, other| one.id.cmp(&other.id));
        Ok(())
    }

    /// The second result is the listing's age in seconds, if it was not checked for this request.
    async fn list_vault(
        &self,
        vaults: &Listing,
        NamedVault { vault, item_names }: NamedVault<'_>,
    ) -> (VaultVersions, Option<u64>) {
        let mut requester = self.lanes.own_requester(Instant::now());
        requester.may_call =
            self.requester.may_call && self.requester.arrived.elapsed() < TIME_FOR_LISTINGS;
        let mut versions = VaultVersions {
            id: vault.id.clone(),
            name: vault.name.clone(),
            items: Vec::new(),
            failure: None,
        };
        let mut age = None;
        let titles = self.cache.titles(&requester, vaults, vault, self.freshness);
        match titles.await {
            Ok(titles) => {
                versions.items = named_items(&titles.listing, &item_names);
                if !is_fresh(titles.confirmed_at, &self.requester) {
                    age = Some(titles.confirmed_at.elapsed().as_secs());
                }
            }
            Err(error) => versions.failure = Some(describe(&error).cause),
        }
        (versions, age)
    }

    /// By their positions in the request, the items that have a reader.
    async fn cover_all(&self) -> HashMap<usize, Covered> {
        let mut by_namespace: HashMap<&str, Vec<ReadItem<'_>>> = HashMap::new();
        for (position, used) in self.request.items.iter().enumerate() {
            if let Some(reader) = &used.reader {
                let items = by_namespace.entry(&reader.namespace).or_default();
                items.push((position, reader, &used.name));
            }
        }
        let attachments = self.cache.attachments_by_item();
        let deadline = Instant::now() + TIME_FOR_READS;
        let mut work = Vec::new();
        for items in by_namespace.into_values() {
            work.push(self.cover_namespace(items, &attachments, deadline));
        }
        fastrand::shuffle(&mut work);
        let covered = stream::iter(work).buffer_unordered(NAMESPACES_AT_ONCE);
        covered.concat().await.into_iter().collect()
    }

    async fn cover_namespace(
        &self,
        items: Vec<ReadItem<'_>>,
        attachments: &AttachmentsByItem,
        deadline: Instant,
    ) -> Vec<(usize, Covered)> {
        let deadline = deadline.min(Instant::now() + TIME_FOR_READS_OF_A_NAMESPACE);
        let mut covered = Vec::new();
        for (position, reader, name) in items {
            let mut requester = self.lanes.requester(&reader.namespace, Instant::now());
            requester.may_call = self.request.purpose.is_poll() && Instant::now() < deadline;
            let grants = self
                .rules
                .grants(&reader.namespace, &reader.service_account);
            let lookup = Lookup::new(self.cache, &requester, &grants);
            covered.push((position, lookup.cover(name, attachments).await));
            // A request with thousands of items must not keep a worker from other requests.
            tokio::task::yield_now().await;
        }
        covered
    }
}

/// A floor is always a version that 1Password has listed, as a pod can forge what it holds.
fn floor_for(used: &UsedItem, listed: &ItemVersion) -> Option<Floor> {
    let may_be_restarted = used.causes_restarts && used.held.as_ref() != Some(listed);
    let version = listed
        .version
        .filter(|version| may_be_restarted && *version > 1)?;
    Some((floor_key(&listed.vault_id, &listed.item_id), version))
}

fn named_vaults<'a>(vaults: &'a Listing, items: &'a [UsedItem]) -> Vec<NamedVault<'a>> {
    let mut by_id = BTreeMap::new();
    for used in items {
        for vault in vaults.with_name_or_id(&used.name.vault) {
            let named = by_id.entry(&vault.id).or_insert_with(|| NamedVault {
                vault,
                item_names: BTreeSet::new(),
            });
            named.item_names.insert(used.name.item.as_str());
        }
    }
    by_id.into_values().collect()
}

fn named_items(titles: &Listing, names: &BTreeSet<&str>) -> Vec<ListedVersion> {
    let entries = names.iter().flat_map(|name| titles.with_name_or_id(name));
    let by_id: BTreeMap<_, _> = entries.map(|entry| (&entry.id, entry)).collect();
    let versions = by_id.into_values().map(|entry| ListedVersion {
        id: entry.id.clone(),
        title: entry.name.clone(),
        version: entry.version,
        updated_at: entry.updated_at.as_deref().map(String::from),
        is_ignored: entry.is_ignored,
    });
    versions.collect()
}

fn describe(error: &EntryError) -> Diagnostic {
    match error {
        EntryError::Store(error) => public_diagnostic(error),
        EntryError::ShareSpent => {
            Diagnostic::new(RATE_LIMITED, "the gateway cannot afford to list it now")
        }
        _ => Diagnostic::new(GATEWAY_BUSY, "the gateway has not been able to list it yet"),
    }
}
