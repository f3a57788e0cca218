//! An API server that lists namespaces, and then fails every watch and every read.

use std::fs;

use serde_json::{Value, json};

use crate::support::certificates::Ca;
use crate::support::mock::{Mock, Reply};
use crate::support::server::{Server, client_trusting};
use crate::support::{assert_mentions, eventually, injector, key, names, pod};

#[test]
fn a_broken_watch_backs_off_and_pods_are_told_of_old_settings() {
    let api = Mock::start("127.0.0.1", None, |request| {
        let metadata = json!({"name": "apps", "labels": {"secrets-injection": "enabled"}, "annotations": {key("env.OLD"): "x"}});
        let list = json!({"metadata": {"resourceVersion": "1"}, "items": [{"metadata": metadata}]});
        if request.path.contains("limit=") {
            Reply::ok(list.to_string())
        } else {
            Reply::status(500)
        }
    });
    let (folder, ca) = (tempfile::tempdir().unwrap(), Ca::new("test"));
    let pair = ca.issue("127.0.0.1", 2090);
    let config = json!({
        "clusters": [{"name": "c", "cluster": {"server": format!("http://{}", api.host)}}],
        "contexts": [{"name": "c", "context": {"cluster": "c"}}],
        "current-context": "c",
    });
    for (name, text) in [
        ("config", config.to_string()),
        ("crt", pair.certificate),
        ("key", pair.key),
    ] {
        fs::write(folder.path().join(name), text).unwrap();
    }
    let mut command = injector();
    command.current_dir(&folder).env("KUBECONFIG", "config");
    let mut server = Server::start_from(command, &["--tls-cert-file=crt", "--tls-key-file=key"]);
    server.client = client_trusting(&ca.pem()).build().unwrap();

    let pauses = eventually("three failures", || {
        let failures = server
            .log()
            .lines()
            .filter(|line| line.contains("watch failed"))
            .map(String::from)
            .collect::<Vec<_>>();
        let pause =
            |line: &String| serde_json::from_str::<Value>(line).unwrap()["retry_seconds"].clone();
        Some(failures.get(..3)?.iter().map(pause).collect::<Vec<_>>())
    });
    assert_eq!(pauses, [1, 2, 4]);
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
