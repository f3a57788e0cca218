//! The webhook, against an API server that lists namespaces and fails every watch and every read.

use std::fs;
use std::path::Path;

use serde_json::json;

use crate::support::certificates::Ca;
use crate::support::mock::{Mock, Reply, Request};
use crate::support::server::{Server, client_trusting};
use crate::support::{assert_mentions, eventually, injector, key, names, pod};

const WATCH_FAILED: &str =
    "the namespace watch failed; asking the API server for each pod meanwhile";

fn answer_only_lists(request: &Request) -> Reply {
    if !request.path.contains("limit=") {
        return Reply::status(500);
    }
    let metadata = json!({
        "name": "apps",
        "labels": {"secrets-injection": "enabled"},
        "annotations": {key("env.OLD"): "x"},
    });
    let list = json!({"metadata": {"resourceVersion": "1"}, "items": [{"metadata": metadata}]});
    Reply::ok(list.to_string())
}

/// The server gets its certificate from files, so that it asks `api` about nothing but namespaces.
fn start_server(api: &Mock, folder: &Path) -> Server {
    let ca = Ca::new("test");
    let pair = ca.issue("127.0.0.1", 2090);
    let kubeconfig = json!({
        "clusters": [{"name": "c", "cluster": {"server": format!("http://{}", api.host)}}],
        "contexts": [{"name": "c", "context": {"cluster": "c"}}],
        "current-context": "c",
    });
    fs::write(folder.join("config"), kubeconfig.to_string()).unwrap();
    fs::write(folder.join("crt"), pair.certificate).unwrap();
    fs::write(folder.join("key"), pair.key).unwrap();

    let mut command = injector();
    command.current_dir(folder).env("KUBECONFIG", "config");
    let mut server = Server::start_from(command, &["--tls-cert-file=crt", "--tls-key-file=key"]);
    server.client = client_trusting(&ca.pem()).build().unwrap();
    server
}

#[test]
fn a_broken_watch_backs_off_and_pods_are_told_of_old_settings() {
    let api = Mock::start("127.0.0.1", None, answer_only_lists);
    let folder = tempfile::tempdir().unwrap();
    let server = start_server(&api, folder.path());

    let failures = eventually("three failures", || {
        let failures = server.logged(WATCH_FAILED);
        (failures.len() >= 3).then_some(failures)
    });
    let delays: Vec<_> = failures.iter().map(|line| &line["retry_seconds"]).collect();
    assert_eq!(delays[..3], [1, 2, 4]);
    assert_eq!(server.metric("namespaces"), Some(1));

    // For a moment after each new list, the watch counts as current and a pod gets no warning.
    let answer = eventually("an answer while the watch is down", || {
        let answer = server.admit(&pod(
            "inject: app, service-account-secret: op",
            "containers: [{name: app, command: [x]}]",
        ));
        (!answer.warnings.is_empty()).then_some(answer)
    });
    assert_mentions(&answer.warnings[0], &["as last seen"]);
    assert!(names(&answer.pod["spec"]["containers"][0]["env"]).contains(&"OLD"));
}
