//! Gets the current versions for `--stale`, with the user's own credentials or from the gateway.

use std::collections::BTreeSet;
use std::time::SystemTime;

use anyhow::{Context, Result, anyhow, bail};
use kube::Client;
use op_contract::credentials::{CONNECT_HOST, CONNECT_TOKEN, Credentials, SERVICE_ACCOUNT_TOKEN};
use op_contract::environment;
use op_contract::gateway::versions::{Purpose, UsedItem};
use op_contract::item_path::ItemName;
use op_onepassword::catalog::{Catalog, Poll};
use op_onepassword::store::Access;
use op_runtime::api_error;

use super::filter::ListFilter;
use crate::cli::gateway_viewer::{GatewayName, is_forbidden};

pub struct Versions {
    pub catalog: Catalog,
    /// This is set if the gateway could not afford a check. It is the time since its last one.
    pub unchecked_seconds: Option<u64>,
}

/// This fails if `filter` names a vault or an item that cannot be found.
pub async fn read(
    client: &Client,
    gateway: Option<&GatewayName>,
    mut items: BTreeSet<ItemName>,
    filter: Option<&ListFilter>,
) -> Result<Versions> {
    items.extend(filter.map(ListFilter::name_to_poll));
    let access = Access {
        variables: environment::variables(std::env::vars_os()),
        ca_dir: std::env::var_os("SSL_CERT_DIR").map(Into::into),
        token_file: None,
    };
    let has_credentials = !matches!(
        access.read_connection()?.credentials(),
        Credentials::Missing
    );
    let outcome = match gateway {
        Some(gateway) => ask_gateway(client, gateway, &items).await,
        None if has_credentials => {
            tokio::task::spawn_blocking(move || ask_1password(&access, &items)).await?
        }
        None => ask_only_gateway(client, &items).await,
    };
    let versions = outcome.context("--stale cannot ask 1Password")?;
    if let Some(reason) = filter.and_then(|filter| filter.fault(&versions.catalog)) {
        bail!("it cannot tell who holds an old one of that item: {reason}");
    }
    Ok(versions)
}

fn poll_of(items: &BTreeSet<ItemName>) -> Poll<'_> {
    Poll {
        items,
        earlier: None,
        quota: None,
        clock: &SystemTime::now,
    }
}

fn ask_1password(access: &Access, items: &BTreeSet<ItemName>) -> Result<Versions> {
    Ok(Versions {
        catalog: poll_of(items).run(&*access.open()?).catalog?,
        unchecked_seconds: None,
    })
}

async fn ask_only_gateway(client: &Client, items: &BTreeSet<ItemName>) -> Result<Versions> {
    let gateway = GatewayName::find(client).await.map_err(|error| {
        anyhow!(
            "there are no credentials; set {CONNECT_HOST} and {CONNECT_TOKEN}, or \
             {SERVICE_ACCOUNT_TOKEN}. A gateway would need none, but {error}"
        )
    })?;
    ask_gateway(client, &gateway, items).await
}

async fn ask_gateway(
    client: &Client,
    gateway: &GatewayName,
    items: &BTreeSet<ItemName>,
) -> Result<Versions> {
    let used = items.iter().cloned().map(UsedItem::named);
    let report = match gateway
        .ask(client, Purpose::ListStale, used.collect())
        .await
    {
        Ok(report) => report,
        Err(error) if is_forbidden(&error) => bail!(
            "you may not ask the gateway; if its name is right, have an administrator bind {} to you",
            gateway.needed_role()
        ),
        Err(error) => bail!(
            "cannot ask the gateway {}: {}",
            gateway.host(),
            api_error::describe(error.as_ref()).trim()
        ),
    };
    Ok(Versions {
        unchecked_seconds: report.unchecked_seconds,
        catalog: poll_of(items).read_report(report)?,
    })
}
