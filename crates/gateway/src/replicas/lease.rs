//! The task that follows the Lease, and takes, renews and releases it.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta};
use k8s_openapi::jiff::Timestamp;
use kube::api::{Patch, PostParams};
use kube::{Api, Client};
use op_contract::failure_codes::RATE_LIMITED;
use op_onepassword::store::StoreError;
use op_runtime::api_error;
use op_runtime::shutdown::StopSignals;
use op_runtime::tls::shared_ca::patch_params;
use tokio::time::{Instant, sleep};

use super::election::{self, Election, holder_of};
use super::handover;
use super::shared::Replicas;
use super::state::ReplicaState;
use crate::error::is_about_the_token;

const INTERVAL: Duration = Duration::from_secs(2);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(3);
/// After `helm uninstall`, the replicas stop and lose their rights within this time.
const DELAY_BEFORE_RESTORING: Duration = Duration::from_secs(10);

struct LeaseTask {
    replicas: Arc<Replicas>,
    api: Api<Lease>,
    name: String,
    election: Election,
    /// True from a successful claim until another holder is seen.
    holds: bool,
    is_stopping: bool,
    /// Our annotations as last read. This is `None` until the first attempt has had an answer.
    annotations: Option<BTreeMap<String, String>>,
    missing_since: Option<Instant>,
}

impl Replicas {
    /// The Lease is in the client's own namespace. Never returns.
    pub async fn follow_lease(self: Arc<Self>, client: Client, name: String, stop: StopSignals) {
        let mut task = LeaseTask {
            election: Election::new(self.address),
            replicas: self,
            api: Api::default_namespaced(client),
            name,
            holds: false,
            is_stopping: false,
            annotations: None,
            missing_since: None,
        };
        let mut stop = pin!(stop.wait());
        let mut has_failed = false;
        loop {
            match task.step().await {
                Err(kube::Error::Api(status)) if status.is_conflict() => {}
                Err(error) if !has_failed => {
                    has_failed = true;
                    let error = api_error::describe(&error);
                    tracing::warn!(error, "cannot keep the Lease; the roles stay as they are");
                }
                outcome => has_failed = outcome.is_err(),
            }
            tokio::select! {
                () = sleep(INTERVAL) => {}
                _ = &mut stop, if !task.is_stopping => task.is_stopping = true,
            }
        }
    }
}

impl LeaseTask {
    async fn step(&mut self) -> kube::Result<()> {
        let began = Instant::now();
        let outcome = api_error::within(REQUEST_TIMEOUT, self.api.get(&self.name)).await;
        let is_first_look = self.annotations.is_none();
        self.note_look(&outcome, began);
        if self.must_restore() {
            return self.restore().await;
        }

        let (mut lease, now) = (outcome?, Instant::now());
        let has_caught_up = self.replicas.has_caught_up();
        let spec = lease.spec.get_or_insert_default();
        let may_hold = self.election.may_hold(spec, has_caught_up, now);
        // A Lease that has never had a holder shows that no replica has any copy.
        let is_new_install = is_first_look && spec.holder_identity.is_none();
        let outage = self.replicas.cache.outage();
        let is_failing = self.holds && outage.as_ref().is_some_and(may_be_local);
        let must_yield = self.election.must_yield(is_failing, now) || self.is_stopping;
        if may_hold && (self.holds || !must_yield) {
            self.claim(lease, must_yield).await?;
            if is_new_install {
                self.replicas.update(ReplicaState::note_no_need_to_copy);
            }
        }
        Ok(())
    }

    fn note_look(&mut self, outcome: &kube::Result<Lease>, began: Instant) {
        if outcome.is_err() {
            self.election.note_failed_look();
        }
        match outcome {
            Ok(lease) => {
                self.missing_since = None;
                self.adopt_annotations(lease);
                self.note_other_holder(lease);
            }
            // Nobody can publish a floor in a Lease that has been deleted.
            Err(kube::Error::Api(status)) if status.is_not_found() => {
                self.missing_since.get_or_insert(began);
                self.annotations.get_or_insert_default();
            }
            Err(_) => {
                self.missing_since = None;
                let now = Instant::now();
                return self.replicas.update(|state| state.note_failed_look(now));
            }
        }
        self.replicas.update(|state| state.note_look(began));
    }

    fn must_restore(&self) -> bool {
        let time_missing = self.missing_since.map(|since| since.elapsed());
        !self.is_stopping && time_missing >= Some(DELAY_BEFORE_RESTORING)
    }

    /// Uses a server-side apply, because RBAC can limit an apply to one name, and a create to none.
    async fn restore(&self) -> kube::Result<()> {
        let last_holder = self.replicas.state.borrow().holder();
        let patch = Patch::Apply(Lease {
            metadata: ObjectMeta {
                name: Some(self.name.clone()),
                annotations: self.annotations.clone(),
                ..ObjectMeta::default()
            },
            spec: Some(LeaseSpec {
                holder_identity: last_holder.map(|address| address.to_string()),
                ..LeaseSpec::default()
            }),
        });
        let params = patch_params();
        api_error::within(REQUEST_TIMEOUT, self.api.patch(&self.name, &params, &patch)).await?;
        tracing::info!("restored the Lease, which had been deleted");
        Ok(())
    }

    fn adopt_annotations(&mut self, lease: &Lease) {
        self.annotations = Some(handover::own_annotations(lease));
        self.replicas.floors.send_modify(|floors| {
            if floors.read(lease) {
                self.replicas.cache.set_floors(floors.by_item());
            }
        });
    }

    fn note_other_holder(&mut self, lease: &Lease) {
        let holder = lease.spec.as_ref().and_then(holder_of);
        if let Some(holder) = holder.filter(|holder| *holder != self.replicas.address) {
            self.holds = false;
            self.replicas.add_peer(holder);
            self.replicas
                .update(|state| state.note_holder(holder, Instant::now()));
        }
    }

    /// The write names the `resourceVersion` that was read, so only one of two replicas succeeds.
    async fn claim(&mut self, mut lease: Lease, must_yield: bool) -> kube::Result<()> {
        let replicas = self.replicas.clone();
        let (budget, now) = (replicas.cache.budget(), Timestamp::now());
        if !self.holds
            && let Some((saved, age)) = handover::read_budget(&lease, now)
        {
            budget.restore(saved, age);
        }
        if let Some(saved) = budget.save() {
            handover::write_budget(&mut lease, &saved);
        }
        let added_floors = replicas.floors.borrow().pending.clone();
        handover::add_floors(&mut lease, &added_floors);

        let spec = lease.spec.get_or_insert_default();
        self.election.claim(spec, MicroTime(now));
        if must_yield {
            election::release(spec);
        }
        let params = PostParams::default();
        let write = self.api.replace(&self.name, &params, &lease);
        let written = api_error::within(REQUEST_TIMEOUT, write).await?;

        self.holds = true;
        self.adopt_annotations(&written);
        replicas.floors.send_modify(|floors| {
            let pending = &mut floors.pending;
            pending.retain(|item, version| added_floors.get(item) != Some(version));
        });
        replicas.update(|state| state.note_holder(replicas.address, Instant::now()));
        Ok(())
    }
}

/// Whether another replica, on another node, might not have this fault.
fn may_be_local(fault: &StoreError) -> bool {
    !is_about_the_token(fault) && fault.diagnostic().code != RATE_LIMITED
}
