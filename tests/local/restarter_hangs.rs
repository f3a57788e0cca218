//! The restarter, against an API server that lists the cluster and answers nothing else.

use std::fs;
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::connect::Connect;
use crate::support::mock::{Mock, Reply, Request};
use crate::support::running::Running;
use crate::support::{injector, key, yaml};
use crate::volume::LOOPBACK;

/// A `StatefulSet` whose pod holds an outdated item, or that pod.
fn object_of(resource: &str, name: &str) -> Value {
    let metadata = json!({
        "namespace": "apps", "name": name, "uid": name, "resourceVersion": "1",
        "annotations": {key("auto-restart"): "true"},
    });
    if resource == "statefulsets" {
        let status = json!({"replicas": 1, "updatedReplicas": 1});
        return json!({"metadata": metadata, "spec": {"replicas": 1}, "status": status});
    }
    let receipt = "op-injector receipt 1: fetched 2020-01-01T00:00:00Z, items: 1\nop://v/x\n";
    let mut pod = json!({
        "metadata": metadata,
        "spec": {
            "initContainers": [{"name": "op-fetch-app", "command": ["/op-injector", "fetch"]}],
            "containers": [{"name": "app"}],
        },
        "status": {"initContainerStatuses": [
            {"name": "op-fetch-app", "state": {"terminated": {"exitCode": 0, "message": receipt}}},
        ]},
    });
    pod["metadata"]["ownerReferences"] =
        json!([{"kind": "StatefulSet", "name": name, "controller": true}]);
    pod
}

fn answer_only_lists(request: &Request) -> Reply {
    if !request.path.contains("limit=") {
        std::thread::sleep(Duration::from_mins(5));
        return Reply::status(504);
    }
    let mut items = Vec::new();
    for resource in ["statefulsets", "pods"] {
        if request.path.contains(resource) {
            items.extend(["a", "b"].map(|name| object_of(resource, name)));
        }
    }
    Reply::ok(json!({"metadata": {"resourceVersion": "1"}, "items": items}).to_string())
}

#[test]
fn a_request_that_hangs_is_given_up_and_the_next_workload_is_tried() {
    let api = Mock::start(LOOPBACK, None, answer_only_lists);
    let connect = Connect::start(LOOPBACK, &yaml("[{name: v, items: [{title: x}]}]"));
    let kubeconfig = json!({
        "clusters": [{"name": "c", "cluster": {"server": format!("http://{}", api.host)}}],
        "contexts": [{"name": "c", "context": {"cluster": "c"}}],
        "current-context": "c",
    });
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, kubeconfig.to_string()).unwrap();

    let restarter = Running::start(
        injector()
            .env("KUBECONFIG", file.path())
            .env("OP_CONNECT_TOKEN", "test-restarter")
            .args([
                "restarter",
                "--admin-listen=127.0.0.1:0",
                "--connect-host",
                &connect.url,
            ]),
    );
    restarter.await_log("no answer within 15 seconds", 1);
    restarter.await_log("StatefulSet apps/b", 1);
}
