//! The digest of one injected pod: its owner, its readiness, and the items that it holds.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use k8s_openapi::api::core::v1::{ContainerState, ContainerStatus, PodCondition, PodStatus};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{OwnerReference, Time};
use op_contract::credentials::is_token;
use op_contract::gateway::versions::PodAccount;
use op_contract::receipt::{Receipt, ReceiptEntry};
use op_core::observe::{HelperRole, Observation, ObservedContainer, read_spec};
use op_core::pod::{Pod, ValueFrom};
use op_core::settings::restarts::{AUTO_RESTART, is_on};
use op_core::settings::{Key, Mode, NONE};
use serde::Deserialize;

use super::declared::DeclaredItems;
use super::digest::Digest;
use super::restart_mark::RestartMark;

#[derive(Clone, Default)]
pub struct PodDigest {
    pub owner: Option<PodOwner>,
    pub labels: BTreeMap<String, String>,
    /// The annotation `auto-restart`, which the pod has from its template.
    pub auto_restart: Option<bool>,
    /// This equals the mark of the workload's template if the pod was created after the last
    /// restart.
    pub restart_mark: RestartMark,
    pub created: Option<SystemTime>,
    /// True if the scheduler has found no node for the pod.
    pub is_unschedulable: bool,
    /// This is `None` while the pod is not ready.
    pub ready_since: Option<SystemTime>,
    /// True if the pod is being deleted. It may use its secrets until it has ended.
    pub is_terminating: bool,
    /// The modes of the injected containers.
    pub modes: Vec<Mode>,
    /// The names of the Secrets that the pod's 1Password tokens come from.
    pub token_secrets: Vec<String>,
    /// A receipt for each fetch that has succeeded, and for each container in mode `run` that has
    /// started. Where a receipt is missing or cut short, it is made up from the pod's spec.
    pub receipts: Vec<Receipt>,
    /// This is set if any of the pod's fetches asks a gateway.
    pub gateway: Option<Box<GatewayUse>>,
    /// The names of the sidecars whose reports are not among the receipts. While there is one, a
    /// refreshed entry says only what the pod held at its start.
    pub unread_sidecars: Vec<String>,
}

#[derive(Clone)]
pub struct GatewayUse {
    pub host: String,
    pub account: PodAccount,
    /// The fetches through the gateway have this many receipts, which come first.
    pub receipt_count: usize,
}

/// The controller that a pod's owner references name.
#[derive(Clone)]
pub struct PodOwner {
    pub api_version: String,
    pub kind: String,
    pub name: String,
}

/// The fields of a pod that the webhook's own [`Pod`] leaves out.
#[derive(Deserialize)]
struct PodJson {
    metadata: PodMetadataJson,
    #[serde(default)]
    status: PodStatus,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct PodMetadataJson {
    namespace: String,
    labels: BTreeMap<String, String>,
    owner_references: Vec<OwnerReference>,
    creation_timestamp: Option<Time>,
    deletion_timestamp: Option<Time>,
}

impl Digest for PodDigest {
    /// A pod that is not injected, or that has ended, holds no secret and has no digest.
    fn of(json: &str, _kind: &str) -> Option<Self> {
        let pod: Pod<'_> = serde_json::from_str(json).ok()?;
        let observation = Observation::of(&pod);
        if !observation.was_injected() {
            return None;
        }
        let PodJson { metadata, status } = serde_json::from_str(json).ok()?;
        if matches!(status.phase.as_deref(), Some("Succeeded" | "Failed")) {
            return None;
        }

        let apps = injected_containers(&observation);
        let Receipts { all, gateway } = receipts(&apps, &observation, &status);
        let gateway = gateway.map(|(host, receipt_count)| GatewayUse {
            host,
            account: PodAccount {
                namespace: metadata.namespace,
                service_account: pod.service_account().into(),
            },
            receipt_count,
        });
        Some(Self {
            owner: controller(metadata.owner_references),
            labels: metadata.labels,
            auto_restart: pod.metadata.annotations.get(AUTO_RESTART).and_then(is_on),
            restart_mark: RestartMark::read(|key| pod.metadata.annotations.get(key)),
            created: metadata.creation_timestamp.map(|Time(time)| time.into()),
            is_unschedulable: find_condition(&status, "PodScheduled", "False").is_some(),
            ready_since: ready_since(&status),
            is_terminating: metadata.deletion_timestamp.is_some(),
            modes: modes(&apps),
            token_secrets: token_secrets(&apps),
            receipts: all,
            gateway: gateway.map(Box::new),
            unread_sidecars: sidecars(&observation),
        })
    }
}

impl PodDigest {
    /// The digest that a pod of this injected template would have, as far as the spec shows it. The
    /// time in its receipts means nothing.
    pub fn of_template(json: &str) -> Option<Self> {
        let pod: Pod<'_> = serde_json::from_str(json).ok()?;
        let observation = Observation::of(&pod);
        let apps = injected_containers(&observation);
        let mut receipts = Vec::new();
        for app in &apps {
            let mut receipt = Receipt {
                fetched: SystemTime::UNIX_EPOCH,
                entries: Vec::new(),
                is_partial: false,
            };
            add_declared_items(&mut receipt, app, &observation);
            receipt.is_partial |= renders_volumes(app, &observation);
            receipts.push(receipt);
        }
        (!apps.is_empty()).then(|| Self {
            modes: modes(&apps),
            token_secrets: token_secrets(&apps),
            receipts,
            ..Self::default()
        })
    }

    /// Each receipt, with the pod's account if its fetch has asked the gateway at `host`.
    pub fn receipts_with_reader<'a>(
        &'a self,
        host: Option<&str>,
    ) -> impl Iterator<Item = (&'a Receipt, Option<&'a PodAccount>)> + use<'a> {
        let gateway = self.gateway.as_deref();
        let gateway = gateway.filter(|gateway| Some(gateway.host.as_str()) == host);
        self.receipts
            .iter()
            .enumerate()
            .map(move |(index, receipt)| {
                let used = gateway.filter(|gateway| index < gateway.receipt_count);
                (receipt, used.map(|gateway| &gateway.account))
            })
    }

    /// The label by which the pod's controller tells the revisions of its template apart.
    pub fn template_hash(&self) -> Option<&String> {
        let of_deployment = self.labels.get("pod-template-hash");
        of_deployment.or_else(|| self.labels.get("controller-revision-hash"))
    }
}

fn injected_containers<'o, 'a>(observation: &'o Observation<'a>) -> Vec<&'o ObservedContainer<'a>> {
    let containers = observation.own_containers();
    containers.filter(|app| app.was_injected()).collect()
}

fn sidecars(observation: &Observation<'_>) -> Vec<String> {
    let containers = observation.containers.iter();
    let sidecars = containers.filter(|observed| observed.role == Some(HelperRole::Refresh));
    sidecars.map(|sidecar| sidecar.name().into()).collect()
}

fn modes(apps: &[&ObservedContainer<'_>]) -> Vec<Mode> {
    let mut modes: Vec<Mode> = apps.iter().copied().map(mode_of).collect();
    modes.dedup();
    modes
}

fn renders_volumes(app: &ObservedContainer<'_>, observation: &Observation<'_>) -> bool {
    let mut settings = observation.earlier_settings(app.name());
    settings.any(|setting| setting.key == Some(Key::RenderVolumes) && setting.value != NONE)
}

fn controller(owners: Vec<OwnerReference>) -> Option<PodOwner> {
    let owner = owners
        .into_iter()
        .find(|owner| owner.controller == Some(true))?;
    Some(PodOwner {
        api_version: owner.api_version,
        kind: owner.kind,
        name: owner.name,
    })
}

fn find_condition<'a>(status: &'a PodStatus, kind: &str, value: &str) -> Option<&'a PodCondition> {
    let mut conditions = status.conditions.iter().flatten();
    conditions.find(|condition| condition.type_ == kind && condition.status == value)
}

fn ready_since(status: &PodStatus) -> Option<SystemTime> {
    let ready = find_condition(status, "Ready", "True")?;
    let Time(since) = ready.last_transition_time.as_ref()?;
    Some((*since).into())
}

/// Mode `files` is the only mode that wraps no command.
fn mode_of(app: &ObservedContainer<'_>) -> Mode {
    app.wrapper.map_or(Mode::Files, |wrapper| wrapper.mode)
}

fn token_secrets(apps: &[&ObservedContainer<'_>]) -> Vec<String> {
    let mut names = BTreeSet::new();
    for app in apps {
        // In mode `run` the app has its token. In the other modes the fetch has the only copy.
        let own_entries = app.container.env.iter().map(|entry| (&*entry.name, entry));
        for (variable, entry) in own_entries.chain(app.copies.iter().copied()) {
            if is_token(variable)
                && let Some(source) = entry.value_from
                && let Some(secret) = ValueFrom::read(source).secret_key_ref
            {
                names.insert(secret.name);
            }
        }
    }
    names.into_iter().collect()
}

struct Receipts {
    all: Vec<Receipt>,
    /// The host of the pod's gateway, and the number of receipts from it.
    gateway: Option<(String, usize)>,
}

fn receipts(
    apps: &[&ObservedContainer<'_>],
    observation: &Observation<'_>,
    status: &PodStatus,
) -> Receipts {
    let statuses = statuses_by_container(status);
    // By the container that reads 1Password. One fetch may do that for several apps.
    let mut by_reader: BTreeMap<&str, Option<Receipt>> = BTreeMap::new();
    let mut gateway_hosts: BTreeMap<&str, String> = BTreeMap::new();
    for app in apps {
        let reader = app.fetch.map_or(app.name(), |fetch| &fetch.name);
        if !by_reader.contains_key(reader)
            && let Some(endpoint) = app.fetch.and_then(|fetch| read_spec(fetch)?.gateway)
        {
            gateway_hosts.insert(reader, endpoint.host);
        }
        let receipt = by_reader.entry(reader).or_insert_with(|| {
            let state = statuses.get(reader)?.state.as_ref()?;
            if app.fetch.is_some() {
                receipt_of_fetch(state)
            } else {
                receipt_in_mode_run(state)
            }
        });
        if let Some(receipt) = receipt
            && receipt.is_partial
        {
            add_declared_items(receipt, app, observation);
            // A fetch may also have read references from volumes, which the spec does not show.
            receipt.is_partial |= app.fetch.is_some();
        }
    }

    let readers = gateway_hosts.keys();
    let mut all: Vec<Receipt> = readers.filter_map(|name| by_reader.remove(name)?).collect();
    let gateway = gateway_hosts
        .into_values()
        .next()
        .map(|host| (host, all.len()));
    all.extend(by_reader.into_values().flatten());
    // The restarter keeps the receipts of every pod in the cluster, so spare capacity adds up.
    for receipt in &mut all {
        receipt.entries.shrink_to_fit();
    }
    all.shrink_to_fit();
    Receipts { all, gateway }
}

fn statuses_by_container(status: &PodStatus) -> BTreeMap<&str, &ContainerStatus> {
    let of_init_containers = status.init_container_statuses.iter().flatten();
    let of_containers = status.container_statuses.iter().flatten();
    of_init_containers
        .chain(of_containers)
        .map(|status| (status.name.as_str(), status))
        .collect()
}

/// Returns `None` until the fetch has succeeded. The fetch of an old release leaves no receipt.
fn receipt_of_fetch(state: &ContainerState) -> Option<Receipt> {
    let terminated = state.terminated.as_ref()?;
    if terminated.exit_code != 0 {
        return None;
    }
    let written = terminated.message.as_deref().and_then(Receipt::decode);
    written.or_else(|| terminated.started_at.as_ref().map(empty_receipt))
}

/// `op run` reads 1Password when the container starts, and leaves no receipt. Returns `None` unless
/// the container is running or has succeeded.
fn receipt_in_mode_run(state: &ContainerState) -> Option<Receipt> {
    let started_at = match (&state.running, &state.terminated) {
        (Some(running), _) => &running.started_at,
        (None, Some(terminated)) if terminated.exit_code == 0 => &terminated.started_at,
        _ => return None,
    };
    started_at.as_ref().map(empty_receipt)
}

/// A receipt that tells only when the container started. It is partial, so the items in the pod's
/// spec will be added to it.
fn empty_receipt(Time(started_at): &Time) -> Receipt {
    Receipt {
        fetched: (*started_at).into(),
        entries: Vec::new(),
        is_partial: true,
    }
}

fn add_declared_items(
    receipt: &mut Receipt,
    app: &ObservedContainer<'_>,
    observation: &Observation<'_>,
) {
    let declared = DeclaredItems::of(app, mode_of(app), observation);
    for (name, is_refreshed) in declared.items {
        match receipt.entries.iter_mut().find(|entry| entry.name == name) {
            // Another container of the same fetch may have declared the item as refreshed.
            Some(entry) => entry.is_refreshed &= is_refreshed,
            None => receipt.entries.push(ReceiptEntry {
                is_refreshed,
                name,
                item_version: None,
            }),
        }
    }
    receipt.is_partial = declared.is_partial;
}
