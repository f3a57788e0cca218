//! What `list` says of one workload. As JSON, it is public.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use op_contract::item_path::ItemName;
use op_contract::receipt::ReceiptEntry;
use serde::Serialize;

use super::filter::Filter;
use op_onepassword::catalog::{Catalog, Doubt, Verdict};
use op_restarter::usage::Group;

const MOST_NAMED: usize = 5;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    pub namespace: String,
    pub kind: String,
    pub name: String,
    pub pods: usize,
    pub modes: BTreeSet<&'static str>,
    pub token_secrets: BTreeSet<String>,
    pub auto_restart: bool,
    pub oldest_fetch: Option<String>,
    /// Whether it may hold more items than these.
    pub partial: bool,
    pub items: Vec<Item>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Item {
    pub item: String,
    /// Whether every pod has it only in files that are refreshed.
    pub refreshed: bool,
    /// Only where 1Password was asked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outdated: Option<bool>,
    /// Why that is not known.
    #[serde(skip)]
    doubt: Option<String>,
}

impl Row {
    pub fn new(group: &Group<'_>, filter: Option<&Filter>, catalog: Option<&Catalog>) -> Self {
        let receipts = || group.pods.iter().flat_map(|pod| &pod.receipts);
        let mut items: BTreeMap<&ItemName, Item> = BTreeMap::new();
        for receipt in receipts() {
            for entry in receipt
                .entries
                .iter()
                .filter(|entry| filter.is_none_or(|filter| filter.admits(entry, catalog)))
            {
                let new = || Item {
                    item: entry.name.to_string(),
                    refreshed: true,
                    outdated: None,
                    doubt: None,
                };
                items
                    .entry(&entry.name)
                    .or_insert_with(new)
                    .add(entry, receipt.fetched, catalog);
            }
        }
        let oldest = receipts().map(|receipt| receipt.fetched).min();
        Self {
            namespace: group.key.namespace.clone(),
            kind: group.key.kind.clone(),
            name: group.key.name.clone(),
            pods: group.pods.len(),
            modes: group
                .pods
                .iter()
                .flat_map(|pod| &pod.modes)
                .map(|mode| mode.name())
                .collect(),
            token_secrets: group
                .pods
                .iter()
                .flat_map(|pod| pod.token_secrets.clone())
                .collect(),
            auto_restart: group.auto_restart,
            oldest_fetch: oldest.map(|time| humantime::format_rfc3339_seconds(time).to_string()),
            partial: receipts().any(|receipt| receipt.is_partial),
            items: items.into_values().collect(),
        }
    }

    pub fn is_stale(&self) -> bool {
        self.items.iter().any(|item| item.outdated == Some(true))
    }

    pub fn has_doubts(&self) -> bool {
        self.items.iter().any(|item| item.doubt.is_some())
    }

    /// As `kubectl` takes it.
    pub fn workload(&self) -> String {
        format!("{}/{}", self.kind.to_ascii_lowercase(), self.name).replace(char::is_control, " ")
    }
}

impl Item {
    fn add(&mut self, entry: &ReceiptEntry, fetched: SystemTime, catalog: Option<&Catalog>) {
        self.refreshed &= entry.is_refreshed;
        match catalog
            .filter(|_| !entry.is_refreshed)
            .map(|catalog| catalog.judge(entry, fetched))
        {
            Some(Verdict::Outdated(_)) => self.outdated = Some(true),
            Some(Verdict::Current) => self.outdated = self.outdated.or(Some(false)),
            Some(Verdict::Unknown(Doubt::Vault(why))) => {
                self.doubt = Some(format!(
                    "vault {:?} is not checked: {why}",
                    entry.name.vault
                ));
            }
            Some(Verdict::Unknown(Doubt::Item(why))) => {
                self.doubt = Some(format!("{} is not checked: {why}", entry.name));
            }
            Some(Verdict::Unknown(Doubt::NotAsked)) | None => {}
        }
    }
}

/// Why an answer may lack workloads.
pub fn blind_spots(rows: &[Row], awaits_item: bool) -> Vec<String> {
    let mut by_cause: BTreeMap<&str, BTreeSet<String>> = BTreeMap::new();
    for row in rows {
        let partial = row
            .partial
            .then_some("not all items are known, for lack of a whole receipt");
        let refreshed = (awaits_item && row.items.iter().any(|item| item.refreshed)).then_some(
            "refreshed files are not checked; allow for their interval, and run op-injector check on their pods",
        );
        for cause in row
            .items
            .iter()
            .filter_map(|item| item.doubt.as_deref())
            .chain(partial)
            .chain(refreshed)
        {
            by_cause.entry(cause).or_default().insert(format!(
                "{} in {}",
                row.workload(),
                row.namespace
            ));
        }
    }
    let line = |(cause, workloads): (&str, BTreeSet<String>)| {
        let more = workloads
            .len()
            .checked_sub(MOST_NAMED + 1)
            .map(|rest| format!("{} more", rest + 1));
        let names: Vec<String> = workloads.into_iter().take(MOST_NAMED).chain(more).collect();
        format!("{cause} ({})", names.join(", "))
    };
    by_cause.into_iter().map(line).collect()
}
