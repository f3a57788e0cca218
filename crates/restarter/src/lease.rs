//! The Lease that lets only one restarter at a time start rollouts.
//!
//! Two restarters may have different polls. If both acted in the same instant, each could give an
//! unproved change to another workload. A restarter takes the Lease only for a pass that has a
//! restart, so an idle restarter writes nothing.

use std::time::SystemTime;

use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::api::PostParams;
use kube::{Api, Client};

use crate::time::unix_seconds;
use crate::writes::within_time_limit;

/// This outlasts the patches of one pass, even if each request takes its whole time limit.
const LEASE_SECONDS: u16 = 60;

pub struct RestarterLease {
    api: Api<Lease>,
    name: String,
    identity: String,
}

impl RestarterLease {
    /// The Lease must exist in the client's own namespace. `identity` is the name of our pod.
    pub fn new(client: Client, name: String, identity: String) -> Self {
        Self {
            api: Api::default_namespaced(client),
            name,
            identity,
        }
    }

    /// Takes or renews the Lease. Returns false if another restarter has it.
    pub(crate) async fn take(&self) -> kube::Result<bool> {
        let mut lease = within_time_limit(self.api.get(&self.name)).await?;
        let now = unix_seconds(SystemTime::now());
        if !try_to_take(lease.spec.get_or_insert_default(), &self.identity, now) {
            return Ok(false);
        }
        let params = PostParams::default();
        match within_time_limit(self.api.replace(&self.name, &params, &lease)).await {
            Ok(_) => Ok(true),
            Err(kube::Error::Api(status)) if status.is_conflict() => Ok(false),
            Err(error) => Err(error),
        }
    }
}

/// Enters `identity` as the holder, unless another holder has renewed the Lease lately.
pub(crate) fn try_to_take(lease: &mut LeaseSpec, identity: &str, now: u64) -> bool {
    let is_fresh = lease.renew_time.as_ref().is_some_and(|MicroTime(renewed)| {
        now.abs_diff(unix_seconds((*renewed).into())) < LEASE_SECONDS.into()
    });
    if is_fresh && lease.holder_identity.as_deref() != Some(identity) {
        return false;
    }
    lease.holder_identity = Some(identity.into());
    lease.lease_duration_seconds = Some(LEASE_SECONDS.into());
    lease.renew_time = Timestamp::from_second(now.cast_signed())
        .ok()
        .map(MicroTime);
    true
}
