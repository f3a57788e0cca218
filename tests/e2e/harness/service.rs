//! Services, through which pods reach servers by name.

use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use serde_json::json;

use super::api;
use super::namespace::Namespace;
use crate::support::connect::Connect;
use crate::support::until;

/// The port of the Service that 1Password's chart makes for Connect.
const CONNECT_PORT: u16 = 8080;

/// Puts a Service `name` in front of a Connect double, and returns the URL by which pods in any
/// namespace reach the double.
pub fn expose_connect(namespace: &Namespace, name: &str, connect: &Connect) -> String {
    let (scheme, address) = connect.url.split_once("://").unwrap();
    let address: SocketAddr = address.parse().unwrap();
    // The double runs in the test's process and not in a pod, so no selector can find it.
    namespace.add(
        "services",
        &json!({"metadata": {"name": name}, "spec": {"ports": [{"port": CONNECT_PORT}]}}),
    );
    let slice = json!({
        "metadata": {"name": name, "labels": {"kubernetes.io/service-name": name}},
        "addressType": "IPv4",
        "ports": [{"name": "", "port": address.port()}],
        "endpoints": [{"addresses": [address.ip()]}],
    });
    let slices = format!(
        "/apis/discovery.k8s.io/v1/namespaces/{}/endpointslices",
        namespace.name
    );
    api::post(&slices, &slice).unwrap();
    await_route(namespace, name);
    format!("{scheme}://{name}.{}:{CONNECT_PORT}", namespace.name)
}

/// Waits until the Service accepts connections, and returns its address. The test's own process
/// needs the address, because only pods use the cluster's DNS.
pub fn await_route(namespace: &Namespace, name: &str) -> SocketAddr {
    let spec = &api::get(&namespace.path(&format!("services/{name}")))["spec"];
    let ip = spec["clusterIP"].as_str().unwrap();
    let address = format!("{ip}:{}", spec["ports"][0]["port"])
        .parse()
        .unwrap();
    until(&format!("a route to the Service {name}"), || {
        TcpStream::connect_timeout(&address, Duration::from_millis(500)).is_ok()
    });
    address
}
