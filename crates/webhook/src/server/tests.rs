//! What no input to the real program can bring about.

use std::sync::Arc;
use std::time::Duration;

use super::Server;
use crate::admission::{AdmissionPolicy, AdmissionService, EntrypointLookups};
use crate::registry::{self, Hosts, Registry};
use op_core::scope::Scope;
use op_runtime::metrics::Metrics;
use op_runtime::server::listener::Address;
use op_runtime::tasks::Tasks;
use op_runtime::tls::{Acceptor, CertificateMetrics, ServingCertificate};

#[tokio::test]
async fn a_background_task_that_panics_ends_the_server() {
    let (metrics, serving, mut tasks) = (
        Arc::new(Metrics::default()),
        ServingCertificate::new(CertificateMetrics::default()),
        Tasks::default(),
    );
    let config = registry::Config {
        hosts: Hosts::default(),
        ca_file: None,
        docker_config: None,
        cache_lifetime: Duration::ZERO,
    };
    let policy = AdmissionPolicy {
        restarter_namespaces: Vec::new(),
        config: op_core::Config::default(),
        scope: Scope {
            needs_opt_in: false,
            always: Vec::new(),
        },
        namespaces: None,
        lookups: EntrypointLookups {
            registry: Registry::new(config, metrics.clone()).unwrap(),
            pull_secrets: None,
        },
    };
    let admission = Arc::new(AdmissionService::new(policy, metrics.clone()));
    let acceptor = Acceptor::new(serving, None, &mut tasks).unwrap();
    let [listener, admin_listener] =
        ["127.0.0.1:0"; 2].map(|address| address.parse::<Address>().unwrap().bind().unwrap());
    tasks.spawn("goes wrong", async { panic!("as the test wants") });

    let server = Server {
        admission,
        acceptor,
        listener,
        admin_listener,
        tasks,
        shutdown_delay: Duration::ZERO,
    };
    let ended = tokio::time::timeout(Duration::from_mins(1), server.run())
        .await
        .unwrap();
    assert_eq!(
        ended.unwrap_err().to_string(),
        "the task that goes wrong has ended"
    );
}
