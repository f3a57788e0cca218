//! Registries played on loopback, and pods that use them.

use std::fs;

use serde_json::Value;

use crate::support::mock::{Mock, Reply, Request};
use crate::support::registry::Store;
use crate::support::server::Server;
use crate::support::{items, pod};

/// `user:pass`
pub const BASIC: &str = "Basic dXNlcjpwYXNz";

pub fn registry(
    answer: impl Fn(&Store, &Request) -> Reply + Send + Sync + 'static,
) -> (Store, Mock) {
    let store = Store::default();
    store.tag("1", "/app");
    let served = store.clone();
    (
        store,
        Mock::start("127.0.0.1", None, move |request| answer(&served, request)),
    )
}

pub fn flags_for(hosts: &[&Mock]) -> [String; 2] {
    let hosts = hosts
        .iter()
        .map(|mock| &*mock.host)
        .collect::<Vec<_>>()
        .join(",");
    [
        format!("--insecure-registry={hosts}"),
        format!("--allowed-registry={hosts}"),
    ]
}

pub fn server_for(hosts: &[&Mock], more: &[&str]) -> Server {
    let flags = flags_for(hosts);
    Server::start(&[&[&*flags[0], &flags[1]], more].concat())
}

pub fn using(registry: &Mock, version: &str, fields: &str) -> Value {
    pod(
        "inject: app, service-account-secret: op",
        &format!(
            "containers: [{{name: app, image: '{}/team/app{version}', {fields}}}]",
            registry.host
        ),
    )
}

pub fn wrapped(pod: &Value) -> Vec<&str> {
    items(&pod["spec"]["containers"][0]["command"])[3..]
        .iter()
        .map(|word| word.as_str().unwrap())
        .collect()
}

pub fn config_file(config: &Value) -> (tempfile::TempDir, String) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("config.json"), config.to_string()).unwrap();
    let flag = format!(
        "--docker-config-file={}/config.json",
        folder.path().display()
    );
    (folder, flag)
}
