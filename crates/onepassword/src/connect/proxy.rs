//! Reads the proxy variables as `op` does, so that a change of resolver sends the token no other way.

use hyper_util::client::proxy::matcher::Matcher;
use op_launch::fetch::Passed;
use reqwest::Proxy;
use url::{Host, Url};

use super::fault::Fault;

/// With the name of its variable.
pub fn for_server(
    server: &Url,
    variables: &Passed<'_>,
) -> Result<Option<(&'static str, Proxy)>, Fault> {
    let read = |name: &str| {
        let value = variables
            .get(name)
            .or_else(|| variables.get(&*name.to_lowercase()))?;
        Some(String::from_utf8_lossy(value))
    };
    let name = if server.scheme() == "https" {
        "HTTPS_PROXY"
    } else {
        "HTTP_PROXY"
    };
    let exemptions = read("NO_PROXY").unwrap_or_default();
    let Some(address) =
        read(name).filter(|_| !is_loopback(server) && !is_exempt(server, &exemptions))
    else {
        return Ok(None);
    };
    if address
        .split_once("://")
        .is_some_and(|(scheme, _)| !["http", "https"].contains(&scheme))
    {
        return Err(Fault::BadProxy(name));
    }
    Ok(Some((
        name,
        Proxy::all(&*address).map_err(|_| Fault::BadProxy(name))?,
    )))
}

fn is_exempt(server: &Url, exemptions: &str) -> bool {
    // The matcher knows neither `*.svc` nor `host:port`, and its `*` leaves out addresses.
    let port = format!(":{}", server.port_or_known_default().unwrap_or_default());
    let entries = || exemptions.split(',').map(str::trim);
    let plain: Vec<&str> = entries()
        .map(|entry| entry.trim_start_matches('*').trim_end_matches(&port))
        .collect();
    let matcher = Matcher::builder()
        .all("http://any")
        .no(plain.join(","))
        .build();
    entries().any(|entry| entry == "*")
        || server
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
