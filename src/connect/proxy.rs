//! Reads the proxy variables as `op` does, so that a change of resolver sends the token no other way.

use op_launch::fetch::Passed;
use reqwest::{NoProxy, Proxy};
use url::{Host, Url};

use super::fault::Fault;

pub fn for_server(server: &Url, variables: &Passed<'_>) -> Result<Option<Proxy>, Fault> {
    let read = |name: &str| {
        let value = variables.get(name).or_else(|| variables.get(&*name.to_lowercase()))?;
        Some(String::from_utf8_lossy(value))
    };
    let name = if server.scheme() == "https" { "HTTPS_PROXY" } else { "HTTP_PROXY" };
    let exemptions = read("NO_PROXY").unwrap_or_default();
    let exempts_all = exemptions.split(',').any(|entry| entry.trim() == "*");
    let Some(address) = read(name).filter(|_| !exempts_all && !is_loopback(server)) else { return Ok(None) };
    if address.split_once("://").is_some_and(|(scheme, _)| !["http", "https"].contains(&scheme)) {
        return Err(Fault::BadProxy(name));
    }
    let proxy = Proxy::all(&*address).map_err(|_| Fault::BadProxy(name))?;

    // reqwest knows neither `*.svc` nor `host:port`.
    let port = format!(":{}", server.port_or_known_default().unwrap_or_default());
    let entries = exemptions.split(',').map(|entry| entry.trim().trim_start_matches('*').trim_end_matches(&port));
    Ok(Some(proxy.no_proxy(NoProxy::from_string(&entries.collect::<Vec<_>>().join(",")))))
}

fn is_loopback(server: &Url) -> bool {
    match server.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        other => other == Some(Host::Domain("localhost")),
    }
}
