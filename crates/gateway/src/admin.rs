//! What the gateway shows on its admin port. Any pod may be able to read it, so it names no vault
//! and no item.

use std::sync::Arc;

use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::get;
use op_contract::diagnostic::Diagnostic;
use op_runtime::admin::{AdminRouter, Readiness};
use op_runtime::metrics::set_gauge;
use serde::{Deserialize, Serialize};

use crate::cache::ItemCache;
use crate::metrics::Metrics;
use crate::replicas::{Replicas, Role};
use crate::rules::CurrentRules;

/// The body of `/status`, which `op-injector check` reads.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    /// How many vaults the token sees. This is `None` until they have been listed.
    pub vaults: Option<usize>,
    /// Why 1Password cannot be read, if that is so.
    pub error: Option<Diagnostic>,
    /// An idle gateway learns of an outage only at its next call, so the status may be this old.
    pub seconds_since_contact: Option<u64>,
    pub role: Option<Role>,
    pub cached_items: Option<usize>,
}

#[derive(Clone)]
pub struct Replica {
    pub cache: Arc<ItemCache>,
    pub replicas: Option<Arc<Replicas>>,
}

impl Replica {
    fn role(&self) -> Role {
        let replicas = self.replicas.as_ref();
        replicas.map_or(Role::Leader, |replicas| replicas.role())
    }

    fn encode_metrics(&self, metrics: &Metrics) -> String {
        self.cache.update_gauges(metrics);
        let own_role = self.role();
        for role in Role::ALL {
            let gauge = metrics.role.get_or_create(&[("role", role.label())]);
            set_gauge(&gauge, role == own_role);
        }
        metrics.encode()
    }
}

/// Failures of 1Password do not make a replica unready. An outage there must not fail an upgrade,
/// and a pod learns more from the gateway's answer than from a refused connection.
pub fn router(rules: Arc<CurrentRules>, replica: Replica, metrics: Arc<Metrics>) -> AdminRouter {
    let mut readiness = Readiness::default();
    readiness.require("no valid rules yet", move || rules.get().is_some());
    if let Some(replicas) = replica.replicas.clone() {
        readiness.require("the other replicas' cache is not copied yet", move || {
            replicas.has_caught_up()
        });
    }
    let status = get(show_status).with_state(replica.clone());
    AdminRouter::new(readiness, move || replica.encode_metrics(&metrics)).route("/status", status)
}

async fn show_status(State(replica): State<Replica>) -> impl IntoResponse {
    let cache = &replica.cache;
    let status = Status {
        vaults: cache.vault_count(),
        error: cache.public_fault(),
        seconds_since_contact: cache.time_since_contact().map(|time| time.as_secs()),
        role: Some(replica.role()),
        cached_items: Some(cache.item_count()),
    };
    let json = serde_json::json!(status).to_string();
    ([(CONTENT_TYPE, "application/json")], json)
}
