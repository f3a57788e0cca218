//! A stand-in for the API server, with what the gateway's replicas need: token reviews, their Lease,
//! and their CA in the `ConfigMap`.

use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};

use super::certificates::Ca;
use super::mock::{Mock, Reply, Request};
use super::token_reviews::{self, AUDIENCE};

const LEASE: &str = "/apis/coordination.k8s.io/v1/namespaces/system/leases/op-injector-gateway";
const CONFIG_MAP: &str = "/api/v1/namespaces/system/configmaps/op-injector-gateway";

pub struct ApiServer {
    pub mock: Mock,
    /// The gateway's CA.
    pub ca: Ca,
    lease: Arc<Mutex<Value>>,
}

impl ApiServer {
    pub fn start() -> Self {
        let ca = Ca::new("gateway");
        let endpoint = json!({"host": AUDIENCE, "port": 8443, "ca": ca.pem()});
        let config_map = json!({"metadata": {}, "data": {"endpoint.json": endpoint.to_string()}});
        let metadata = json!({"name": "op-injector-gateway", "resourceVersion": "1"});
        let lease = Arc::new(Mutex::new(json!({"metadata": metadata, "spec": {}})));
        let shared = lease.clone();
        let mock = Mock::start("127.0.0.1", None, move |request| {
            match request.path.split('?').next().unwrap() {
                "/apis/authentication.k8s.io/v1/tokenreviews" => token_reviews::answer(request),
                CONFIG_MAP => Reply::ok(config_map.to_string()),
                LEASE => answer_for_lease(request, &mut shared.lock().unwrap()),
                _ => Reply::status(403),
            }
        });
        Self { mock, ca, lease }
    }

    pub fn lease(&self) -> MutexGuard<'_, Value> {
        self.lease.lock().unwrap()
    }
}

fn answer_for_lease(request: &Request, lease: &mut Value) -> Reply {
    if request.method == "PUT" {
        let mut written: Value = serde_json::from_str(&request.body).unwrap();
        let version = &mut written["metadata"]["resourceVersion"];
        if *version != lease["metadata"]["resourceVersion"] {
            let status =
                json!({"kind": "Status", "status": "Failure", "reason": "Conflict", "code": 409});
            return Reply(409, Vec::new(), status.to_string().into());
        }
        let number: u64 = version.as_str().unwrap().parse().unwrap();
        *version = (number + 1).to_string().into();
        *lease = written;
    }
    Reply::ok(lease.to_string())
}
