//! Reads the proxy variables as `op` does, so that the token takes the same route under either
//! resolver.

use std::borrow::Cow;

use hyper_util::client::proxy::matcher::Matcher;
use reqwest::Proxy;
use url::{Host, Url};

use crate::op_env::OpEnv;
use crate::store::error::StoreError;

/// The proxy for `server`, with the name of the variable that gives it.
pub fn for_server(
    server: &Url,
    connection: &OpEnv,
) -> Result<Option<(&'static str, Proxy)>, StoreError> {
    let variable = if server.scheme() == "https" {
        "HTTPS_PROXY"
    } else {
        "HTTP_PROXY"
    };
    let Some(address) = read_variable(connection, variable) else {
        return Ok(None);
    };
    let no_proxy = read_variable(connection, "NO_PROXY").unwrap_or_default();
    if is_loopback(server) || is_exempt(server, &no_proxy) {
        return Ok(None);
    }
    if let Some((scheme, _)) = address.split_once("://")
        && !["http", "https"].contains(&scheme)
    {
        return Err(StoreError::BadProxy(variable));
    }
    let proxy = Proxy::all(&*address).map_err(|_| StoreError::BadProxy(variable))?;
    Ok(Some((variable, proxy)))
}

/// The name in upper case wins over the name in lower case.
fn read_variable<'a>(connection: &'a OpEnv, name: &str) -> Option<Cow<'a, str>> {
    let value = connection
        .get(name)
        .or_else(|| connection.get(&name.to_lowercase()))?;
    Some(String::from_utf8_lossy(value))
}

/// Go accepts three forms in `NO_PROXY` that hyper's matcher lacks: `*.svc`, `host:port`, and a `*`
/// that also covers IP addresses.
fn is_exempt(server: &Url, no_proxy: &str) -> bool {
    let entries: Vec<&str> = no_proxy.split(',').map(str::trim).collect();
    if entries.contains(&"*") {
        return true;
    }
    let port = format!(":{}", server.port_or_known_default().unwrap_or_default());
    let hosts: Vec<&str> = entries
        .iter()
        .map(|entry| entry.trim_start_matches('*').trim_end_matches(&port))
        .collect();
    let matcher = Matcher::builder()
        .all("http://any")
        .no(hosts.join(","))
        .build();
    server
        .as_str()
        .parse()
        .is_ok_and(|uri| matcher.intercept(&uri).is_none())
}

fn is_loopback(server: &Url) -> bool {
    match server.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        other => other == Some(Host::Domain("localhost")),
    }
}
