//! Signing in, and what each call costs. Tokens must start with `test-`.
//!
//! If the Connect host or `HTTPS_PROXY` is `http://IP:PORT`, each call is reported there, with the
//! names in its environment and the requests that it would cost a service account. The status of
//! the answer decides what happens:
//!
//! | 200 | All is well |
//! | 404 | The item `mended` does not exist yet |
//! | 429 | The rate limit is used up |
//! | 500 | A fault after signing in |
//! | Others | A fault before the first read |
//!
//! If the answer has the header `holds: values`, that server is asked for each value and item too.

use std::net::SocketAddr;

use crate::server::{self, Answer};
use crate::vault::Vault;
use crate::{Result, machine, variable};

/// The cost of reading one reference. Users have measured 2 by ids, where the documentation says 1.
pub fn cost_of_one(reference: &str) -> usize {
    let is_id = |part: &str| {
        part.len() == 26
            && part
                .bytes()
                .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9'))
    };
    let is_by_ids = reference.split('/').skip(2).take(2).all(is_id);
    if is_by_ids { 2 } else { 3 }
}

/// Users report this cost for up to 24 references. More references are assumed to cost in
/// proportion.
pub fn cost_of_batch(references: usize) -> usize {
    2 * references.div_ceil(24)
}

pub fn sign_in(subcommand: &str, cost: usize) -> Result<Vault> {
    match initialize(subcommand, cost)
        .map_err(|error| format!("error initializing client: {error}"))?
    {
        (429, _) => Err(
            "(429) Too Many Requests: You've reached the limit. Please retry in 59 minutes".into(),
        ),
        (500, _) => Err("(500) Internal Server Error".into()),
        (_, vault) => Ok(vault),
    }
}

fn initialize(subcommand: &str, cost: usize) -> Result<(u16, Vault)> {
    let (endpoint, token) = if let Some((host, token)) =
        variable("OP_CONNECT_HOST").zip(variable("OP_CONNECT_TOKEN"))
    {
        if host.starts_with("https") {
            machine::check_roots()?;
        }
        (Some(host), token)
    } else {
        let token = variable("OP_SERVICE_ACCOUNT_TOKEN")
            .ok_or("no accounts configured for use with 1Password CLI")?;
        machine::write_session()?;
        machine::check_roots()?;
        (variable("HTTPS_PROXY"), token)
    };
    let is_valid = token.starts_with("test-") && !token.contains(char::is_whitespace);
    let account = if is_valid {
        token["test-".len()..].to_owned()
    } else {
        String::new()
    };
    let (status, server) = match endpoint.and_then(|url| url.strip_prefix("http://")?.parse().ok())
    {
        Some(address) => {
            let answer = report(
                address,
                subcommand,
                &account,
                if is_valid { cost } else { 0 },
            )?;
            (
                answer.status,
                answer.head.contains("holds: values").then_some(address),
            )
        }
        None => (200, None),
    };
    if !is_valid {
        // The error quotes the token, which is the worst that it could do. That tests our
        // redaction.
        return Err(format!("(401) Unauthorized: token {token} is not valid").into());
    }
    if ![200, 404, 429, 500].contains(&status) {
        return Err(format!("({status}) the server is not ready").into());
    }
    Ok((
        status,
        Vault {
            is_mended: status == 200,
            account,
            server,
        },
    ))
}

fn report(address: SocketAddr, subcommand: &str, account: &str, cost: usize) -> Result<Answer> {
    let names: Vec<String> = std::env::vars_os()
        .map(|(name, _)| name.to_string_lossy().into())
        .collect();
    let folders: Vec<String> = ["OP_CONFIG_DIR", "HOME", "TMPDIR"]
        .into_iter()
        .filter_map(variable)
        .collect();
    let (names, folders) = (names.join(" "), folders.join(" "));
    let headers = format!(
        "environment: {names}\r\nfolders: {folders}\r\nuid: {}\r\ncost: {cost}",
        machine::own_uid()?
    );
    server::get(
        address,
        &format!("/{subcommand}"),
        &format!("account: {account}\r\n{headers}"),
    )
}
