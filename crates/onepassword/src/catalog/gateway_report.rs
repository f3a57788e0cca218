//! What the gateway says about the items in use, in its answers to one or more requests.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use op_contract::diagnostic::Diagnostic;
use op_contract::gateway::versions::{
    Coverage, ListedVersion, PodAccount, VaultVersions, VersionsAnswer, VersionsRequest,
};
use op_contract::item_path::ItemName;
use op_contract::records::{ListedItem, State, Summary};

pub struct GatewayReport {
    /// By id.
    pub(super) vaults: BTreeMap<String, VaultVersions>,
    pub coverage: GatewayCoverage,
    /// Why the versions may be out of date, or are missing.
    pub fault: Option<Diagnostic>,
    /// See [`VersionsAnswer::unchecked_seconds`].
    pub unchecked_seconds: Option<u64>,
}

/// What the gateway could give the new pods of each account.
#[derive(Default)]
pub struct GatewayCoverage {
    /// A cluster may have several gateways, and this tells whose pods are meant.
    pub host: String,
    by_account: BTreeMap<PodAccount, BTreeMap<ItemName, Coverage>>,
}

impl GatewayCoverage {
    /// Returns `None` if the gateway was not asked about that.
    pub fn get(&self, account: &PodAccount, name: &ItemName) -> Option<Coverage> {
        self.by_account.get(account)?.get(name).copied()
    }

    pub fn insert(&mut self, account: PodAccount, name: ItemName, coverage: Coverage) {
        let of_account = self.by_account.entry(account).or_default();
        of_account.insert(name, coverage);
    }

    /// The items whose coverage, for some account, passes `is_wanted`.
    pub fn names(&self, is_wanted: impl Fn(Coverage) -> bool) -> BTreeSet<&ItemName> {
        let all = self.by_account.values().flatten();
        let wanted = all.filter(|(_, coverage)| is_wanted(**coverage));
        wanted.map(|(name, _)| name).collect()
    }
}

impl GatewayReport {
    pub fn new(host: String) -> Self {
        Self {
            vaults: BTreeMap::new(),
            coverage: GatewayCoverage {
                host,
                ..GatewayCoverage::default()
            },
            fault: None,
            unchecked_seconds: None,
        }
    }

    pub fn add(&mut self, request: VersionsRequest, answer: VersionsAnswer) -> Result<()> {
        ensure!(
            answer.coverage.len() == request.items.len(),
            "the gateway's answer does not fit the request"
        );
        for (used, coverage) in request.items.into_iter().zip(answer.coverage) {
            if let Some((account, coverage)) = used.reader.zip(coverage) {
                self.coverage.insert(account, used.name, coverage);
            }
        }
        for mut vault in answer.vaults {
            if let Some(earlier) = self.vaults.remove(&vault.id) {
                // Of an item that two answers have, the stable sort keeps the later version.
                vault.items.extend(earlier.items);
                vault.items.sort_by(|one, other| one.id.cmp(&other.id));
                vault.items.dedup_by(|one, other| one.id == other.id);
                vault.failure = vault.failure.or(earlier.failure);
            }
            self.vaults.insert(vault.id.clone(), vault);
        }
        self.fault = self.fault.take().or(answer.fault);
        self.unchecked_seconds = self.unchecked_seconds.max(answer.unchecked_seconds);
        Ok(())
    }
}

pub(super) fn to_summary(vault: &VaultVersions) -> Summary {
    Summary {
        id: vault.id.clone(),
        name: Some(vault.name.clone()),
        state: State::default(),
        version: None,
        content_version: None,
    }
}

pub(super) fn to_listed_item(item: ListedVersion) -> ListedItem {
    let tag = item.is_ignored.then(|| ListedItem::IGNORE_TAG.into());
    ListedItem {
        id: item.id,
        title: Some(item.title),
        state: State::default(),
        version: item.version,
        updated_at: item.updated_at,
        tags: Vec::from_iter(tag),
    }
}
