//! Compares the items that one workload's pods hold with the catalog.

use std::collections::{BTreeMap, BTreeSet};

use op_contract::gateway::versions::{Coverage, PodAccount};
use op_contract::item_path::ItemName;
use op_contract::receipt::{Receipt, ReceiptEntry};
use op_onepassword::catalog::{Catalog, CatalogItem, GatewayCoverage, Verdict, WhyUnknown};

use crate::progress::Progress;
use crate::time::unix_seconds;
use crate::usage::PodGroup;

const MAX_ITEMS_IN_MESSAGE: usize = 3;

#[derive(Default)]
pub struct Holdings<'a> {
    /// By id, the items that only a restart renews.
    pub items: BTreeMap<&'a str, HeldItem<'a>>,
    /// An item that a new pod would not find. If there are several, this is the last.
    pub missing_item: Option<MissingItem<'a>>,
    /// An item whose current version the gateway has not been able to read.
    pub uncached_item: Option<&'a ItemName>,
    /// The name of each vault that the pods use and the restarter cannot read, with the reason.
    pub unreadable_vaults: BTreeSet<(&'a str, &'a str)>,
    /// True if a pod holds an item that no poll has looked for yet.
    pub has_unpolled_item: bool,
}

pub struct HeldItem<'a> {
    pub name: &'a ItemName,
    /// The item as it is now in 1Password.
    pub current: &'a CatalogItem,
    /// True if some pod holds an older revision.
    pub is_outdated: bool,
    /// True if such a pod is of the current template. A pod of an older template is being
    /// replaced already, and its successor will fetch the item again.
    pub is_outdated_in_new_pod: bool,
    pub is_current_in_steady_new_pod: bool,
    /// The earliest time at which a new pod that is not steady has fetched the current revision.
    pub first_fetch_by_unsteady_pod: Option<u64>,
}

pub struct MissingItem<'a> {
    pub name: &'a ItemName,
    pub reason: &'static str,
    pub remedy: &'static str,
}

/// What a pod is to its workload's rollout.
#[derive(Clone, Copy, PartialEq)]
enum PodRole {
    Old,
    NewAndSteady,
    NewAndUnsteady,
}

impl<'a> Holdings<'a> {
    pub fn of(group: &PodGroup<'a>, progress: &Progress<'a>, catalog: &'a Catalog) -> Self {
        let mut holdings = Self::default();
        // The new pods are in the order of the active pods.
        let mut new_pods = progress.new_pods.iter().peekable();
        for pod in group.active_pods() {
            let role = match new_pods.next_if(|new| std::ptr::eq(**new, pod)) {
                None => PodRole::Old,
                Some(_) if progress.is_steady(pod) => PodRole::NewAndSteady,
                Some(_) => PodRole::NewAndUnsteady,
            };
            let gateway = catalog.gateway.as_ref();
            let host = gateway.map(|coverage| coverage.host.as_str());
            for (receipt, reader) in pod.receipts_with_reader(host) {
                holdings.add_receipt(receipt, role, catalog);
                if let Some((coverage, account)) = gateway.zip(reader) {
                    holdings.add_coverage(receipt, account, coverage);
                }
            }
        }
        holdings
    }

    fn add_receipt(&mut self, receipt: &'a Receipt, role: PodRole, catalog: &'a Catalog) {
        for entry in &receipt.entries {
            match catalog.judge(entry, receipt.fetched) {
                // A new pod needs even its refreshed items in order to start.
                Verdict::Unknown(doubt) => self.add_doubt(entry, doubt),
                _ if entry.is_refreshed => {}
                Verdict::Outdated(current) => {
                    let item = self.item(entry, current);
                    item.is_outdated = true;
                    item.is_outdated_in_new_pod |= role != PodRole::Old;
                }
                Verdict::Current(current) => {
                    let fetched = unix_seconds(receipt.fetched);
                    self.item(entry, current).add_current_pod(role, fetched);
                }
            }
        }
    }

    /// A new pod gets its items from the gateway, and so only if the rules and the cache allow.
    fn add_coverage(&mut self, receipt: &'a Receipt, account: &PodAccount, all: &GatewayCoverage) {
        for ReceiptEntry { name, .. } in &receipt.entries {
            match all.get(account, name) {
                None => self.has_unpolled_item = true,
                Some(Coverage::Refused) => {
                    self.missing_item = Some(MissingItem {
                        name,
                        reason: "no rule of the gateway allows it",
                        remedy: "add a rule, or mend the reference",
                    });
                }
                Some(Coverage::Missing) => {
                    let reason = "the gateway finds no such item among those that the rules allow";
                    self.missing_item
                        .get_or_insert(MissingItem::new(name, reason));
                }
                Some(Coverage::NotCached | Coverage::Outdated) => self.uncached_item = Some(name),
                Some(Coverage::Expired | Coverage::Cached) => {}
            }
        }
    }

    fn add_doubt(&mut self, entry: &'a ReceiptEntry, doubt: WhyUnknown<'a>) {
        let name = &entry.name;
        match doubt {
            WhyUnknown::Item(reason) => self.missing_item = Some(MissingItem::new(name, reason)),
            WhyUnknown::Vault(reason) => _ = self.unreadable_vaults.insert((&name.vault, reason)),
            WhyUnknown::NotPolled => self.has_unpolled_item = true,
        }
    }

    fn item(&mut self, entry: &'a ReceiptEntry, current: &'a CatalogItem) -> &mut HeldItem<'a> {
        self.items.entry(&current.id).or_insert(HeldItem {
            name: &entry.name,
            current,
            is_outdated: false,
            is_outdated_in_new_pod: false,
            is_current_in_steady_new_pod: false,
            first_fetch_by_unsteady_pod: None,
        })
    }

    /// The items of which a restart would bring a new revision. That includes an item with the tag
    /// `ignore-secret`, although such an item causes no restart.
    pub fn changes(&self) -> impl Iterator<Item = &HeldItem<'a>> {
        self.items.values().filter(|item| item.is_outdated)
    }

    /// The changes that call for a restart.
    pub fn outdated_items(&self) -> impl Iterator<Item = &HeldItem<'a>> {
        self.items.values().filter(|item| item.calls_for_restart())
    }

    /// Whether some item of the pods cannot be compared with 1Password.
    pub fn has_doubts(&self) -> bool {
        self.missing_item.is_some() || !self.unreadable_vaults.is_empty() || self.has_unpolled_item
    }

    pub fn outdated_names(&self) -> String {
        self.names_of(HeldItem::calls_for_restart)
    }

    /// Some of the items for a message, such as `op://v/a, op://v/b, op://v/c, 2 more`.
    pub fn names_of(&self, is_wanted: impl Fn(&HeldItem<'a>) -> bool) -> String {
        let wanted = self.items.values().filter(|item| is_wanted(item));
        let mut names: Vec<String> = wanted.map(|item| short_name(item.name)).collect();
        let left_out = names.len().saturating_sub(MAX_ITEMS_IN_MESSAGE);
        names.truncate(MAX_ITEMS_IN_MESSAGE);
        if left_out > 0 {
            names.push(format!("{left_out} more"));
        }
        names.join(", ")
    }
}

impl<'a> MissingItem<'a> {
    fn new(name: &'a ItemName, reason: &'static str) -> Self {
        Self {
            name,
            reason,
            remedy: "mend the item or the reference",
        }
    }
}

impl<'a> HeldItem<'a> {
    pub fn id(&self) -> &'a str {
        &self.current.id
    }

    fn calls_for_restart(&self) -> bool {
        self.is_outdated && !self.current.is_ignored
    }

    fn add_current_pod(&mut self, role: PodRole, fetched: u64) {
        match role {
            PodRole::Old => {}
            PodRole::NewAndSteady => self.is_current_in_steady_new_pod = true,
            PodRole::NewAndUnsteady => {
                let first = self.first_fetch_by_unsteady_pod.get_or_insert(fetched);
                *first = fetched.min(*first);
            }
        }
    }
}

/// An item's name for a message. It is cut short, because a pod's author chooses it.
pub fn short_name(name: &ItemName) -> String {
    format!("{:.120}", name.to_string())
}
