//! Mock registries on loopback, and pods whose images are in them.

use std::fs;

use serde_json::Value;
use tempfile::{NamedTempFile, TempDir};

use crate::support::mock::{Mock, Reply, Request};
use crate::support::registry::Store;
use crate::support::server::Server;
use crate::support::{items, pod};

/// The `Authorization` header for the user `user` with the password `pass`.
pub const BASIC_AUTH: &str = "Basic dXNlcjpwYXNz";

/// Starts a registry whose store has the tag `1`, with the entrypoint `/app`.
pub fn registry(
    answer: impl Fn(&Store, &Request) -> Reply + Send + Sync + 'static,
) -> (Store, Mock) {
    let store = Store::default();
    store.tag("1", "/app");
    let served = store.clone();
    let mock = Mock::start("127.0.0.1", None, move |request| answer(&served, request));
    (store, mock)
}

/// The flags that allow these hosts, in plain HTTP, and forbid all others.
pub fn flags_for(mocks: &[&Mock]) -> [String; 2] {
    let hosts: Vec<&str> = mocks.iter().map(|mock| mock.host.as_str()).collect();
    let hosts = hosts.join(",");
    [
        format!("--insecure-registry={hosts}"),
        format!("--allowed-registry={hosts}"),
    ]
}

/// Starts a server that may contact only these hosts.
pub fn server_for(mocks: &[&Mock], more_flags: &[&str]) -> Server {
    let [insecure, allowed] = flags_for(mocks);
    let mut flags = vec![insecure.as_str(), allowed.as_str()];
    flags.extend(more_flags);
    Server::start(&flags)
}

/// Starts a server that may contact only `mock`, over HTTPS, and that also trusts `ca_bundle`.
pub fn server_trusting(mock: &Mock, ca_bundle: &str) -> Server {
    // The server reads the file once, as it starts.
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, ca_bundle).unwrap();
    Server::start(&[
        &format!("--allowed-registry={}", mock.host),
        &format!("--registry-ca-file={}", file.path().display()),
    ])
}

/// A pod with the image `team/app` from `registry`. `version` is `:TAG` or `@DIGEST`, and `fields`
/// are more fields of the container, in YAML.
pub fn pod_using(registry: &Mock, version: &str, fields: &str) -> Value {
    let image = format!("{}/team/app{version}", registry.host);
    pod(
        "inject: app, service-account-secret: op",
        &format!("containers: [{{name: app, image: '{image}', {fields}}}]"),
    )
}

/// The words of the first container's command that follow `op run --`.
pub fn wrapped_command(pod: &Value) -> Vec<&str> {
    items(&pod["spec"]["containers"][0]["command"])[3..]
        .iter()
        .map(|word| word.as_str().unwrap())
        .collect()
}

/// Writes a Docker config. Returns its folder, and the flag that names the file.
pub fn docker_config(config: &Value) -> (TempDir, String) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("config.json");
    fs::write(&path, config.to_string()).unwrap();
    (folder, format!("--docker-config-file={}", path.display()))
}

/// The distinct `Authorization` headers that `mock` has received, sorted. A request without the
/// header counts as an empty string.
pub fn authorizations_seen(mock: &Mock) -> Vec<String> {
    let mut headers = Vec::new();
    for request in mock.requests() {
        headers.push(request.header("authorization").to_owned());
    }
    headers.sort();
    headers.dedup();
    headers
}
