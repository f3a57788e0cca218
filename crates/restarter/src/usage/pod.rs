//! What one injected pod holds.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use k8s_openapi::api::core::v1::{ContainerState, ContainerStatus, PodStatus};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{OwnerReference, Time};
use op_contract::credentials::is_token;
use op_contract::receipt::{Receipt, ReceiptEntry};
use serde::Deserialize;

use super::declared::Declared;
use super::lean::Digest;
use op_core::observe::{Observation, Observed};
use op_core::pod::{Pod, ValueFrom};
use op_core::settings::Mode;
use op_core::settings::restarts::LAST_RESTARTED;

#[derive(Clone, Default)]
pub struct PodUse {
    /// The kind and name of its controller.
    pub owner: Option<(String, String)>,
    pub labels: BTreeMap<String, String>,
    /// It tells which of its workload's templates it is of.
    pub last_restarted: Option<String>,
    pub ready_since: Option<SystemTime>,
    /// Whether it is being deleted. It may use its secrets until it has ended.
    pub is_leaving: bool,
    pub modes: Vec<Mode>,
    pub token_secrets: Vec<String>,
    /// One for each fetch that has ended, and each container in mode `run` that has started.
    pub receipts: Vec<Receipt>,
}

#[derive(Deserialize)]
struct Outside {
    metadata: Metadata,
    #[serde(default)]
    status: PodStatus,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    labels: BTreeMap<String, String>,
    owner_references: Vec<OwnerReference>,
    deletion_timestamp: Option<Time>,
}

impl Digest for PodUse {
    /// Pods that have ended hold nothing.
    fn of(json: &str, _: &str) -> Option<Self> {
        let pod: Pod<'_> = serde_json::from_str(json).ok()?;
        let observation = Some(Observation::of(&pod)).filter(Observation::was_injected)?;
        let Outside { metadata, status } = serde_json::from_str(json).ok()?;
        if matches!(status.phase.as_deref(), Some("Succeeded" | "Failed")) {
            return None;
        }
        let apps: Vec<&Observed<'_>> = observation
            .containers
            .iter()
            .filter(|app| app.role.is_none() && app.was_injected())
            .collect();
        let mut modes: Vec<Mode> = apps.iter().map(|app| mode_of(app)).collect();
        modes.dedup();
        let owner = metadata
            .owner_references
            .into_iter()
            .find(|owner| owner.controller == Some(true));
        let ready = status
            .conditions
            .iter()
            .flatten()
            .find(|condition| condition.type_ == "Ready" && condition.status == "True");
        Some(Self {
            owner: owner.map(|owner| (owner.kind, owner.name)),
            labels: metadata.labels,
            last_restarted: pod
                .metadata
                .annotations
                .get(LAST_RESTARTED)
                .map(String::from),
            ready_since: ready
                .and_then(|ready| Some(ready.last_transition_time.as_ref()?.0.into())),
            is_leaving: metadata.deletion_timestamp.is_some(),
            modes,
            token_secrets: Vec::from_iter(
                apps.iter()
                    .flat_map(|app| token_secrets(app))
                    .collect::<BTreeSet<_>>(),
            ),
            receipts: receipts(&apps, &observation, &status),
        })
    }
}

impl PodUse {
    /// The items that only a restart renews, each with the time of its fetch.
    pub fn held(&self) -> impl Iterator<Item = (&ReceiptEntry, SystemTime)> {
        let all = self
            .receipts
            .iter()
            .flat_map(|receipt| receipt.entries.iter().map(|entry| (entry, receipt.fetched)));
        all.filter(|(entry, _)| !entry.is_refreshed)
    }
}

fn mode_of(app: &Observed<'_>) -> Mode {
    app.wrapper.map_or(Mode::Files, |wrapper| wrapper.mode)
}

fn token_secrets(app: &Observed<'_>) -> Vec<String> {
    let own = app.container.env.iter().map(|entry| (&*entry.name, entry));
    let tokens = own
        .chain(app.copies.iter().copied())
        .filter(|(name, _)| is_token(name));
    tokens
        .filter_map(|(_, entry)| Some(ValueFrom::read(entry.value_from?).secret_key_ref?.name))
        .collect()
}

fn receipts(
    apps: &[&Observed<'_>],
    observation: &Observation<'_>,
    status: &PodStatus,
) -> Vec<Receipt> {
    let statuses = [&status.init_container_statuses, &status.container_statuses]
        .into_iter()
        .flatten()
        .flatten();
    let statuses: BTreeMap<&str, &ContainerStatus> =
        statuses.map(|status| (&*status.name, status)).collect();
    // By the container that asked 1Password.
    let mut receipts: BTreeMap<&str, Option<Receipt>> = BTreeMap::new();
    for app in apps {
        let asker = app.fetch.map_or(app.name(), |fetch| &fetch.name);
        let state = statuses.get(asker).and_then(|status| status.state.as_ref());
        let receipt = receipts
            .entry(asker)
            .or_insert_with(|| state.and_then(|state| receipt(state, app.fetch.is_some())));
        let Some(receipt) = receipt.as_mut().filter(|receipt| receipt.is_partial) else {
            continue;
        };
        let declared = Declared::by(app, mode_of(app), observation);
        for name in declared.items {
            if !receipt.entries.iter().any(|entry| entry.name == name) {
                receipt.entries.push(ReceiptEntry {
                    is_refreshed: false,
                    name,
                    item_version: None,
                });
            }
        }
        receipt.is_partial = declared.is_partial || app.fetch.is_some();
    }
    let mut receipts: Vec<Receipt> = receipts.into_values().flatten().collect();
    // The restarter holds those of every pod.
    for receipt in &mut receipts {
        receipt.entries.shrink_to_fit();
    }
    receipts.shrink_to_fit();
    receipts
}

/// Where the container has left none, an empty and partial one of the time at which it started.
fn receipt(state: &ContainerState, is_fetch: bool) -> Option<Receipt> {
    let ended = state
        .terminated
        .as_ref()
        .filter(|ended| ended.exit_code == 0);
    if let Some(written) = ended
        .filter(|_| is_fetch)
        .and_then(|ended| Receipt::decode(ended.message.as_ref()?))
    {
        return Some(written);
    }
    let running = state
        .running
        .as_ref()
        .filter(|_| !is_fetch)
        .map(|running| &running.started_at);
    let started = running.or(ended.map(|ended| &ended.started_at))?.as_ref()?;
    Some(Receipt {
        fetched: started.0.into(),
        entries: Vec::new(),
        is_partial: true,
    })
}
