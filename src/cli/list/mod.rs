//! `op-injector list`

mod filter;
mod gather;
mod rows;
mod table;

use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use op_contract::environment;
use serde_json::json;

use super::connection::Connection;
use super::output::{Format, print};
use filter::Filter;
use op_onepassword::catalog::{self, Access, Reading};
use rows::Row;

#[derive(clap::Args)]
pub struct Args {
    /// The namespace to look in [default: the context's]
    #[arg(short, long)]
    namespace: Option<String>,
    /// Look in every namespace
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    all_namespaces: bool,
    /// Show only those that use this vault or item
    #[arg(long, value_name = "op://VAULT[/ITEM]")]
    item: Option<Filter>,
    /// Ask 1Password with your own OP_* credentials, show only those that hold an outdated item, and exit with 1 if any do
    #[arg(long)]
    stale: bool,
    /// The form of the output
    #[arg(short, long, default_value = "text", value_name = "FORMAT")]
    output: Format,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let client = args.connection.open().await?;
    let namespace = (!args.all_namespaces).then(|| {
        args.namespace
            .as_deref()
            .unwrap_or(client.default_namespace())
    });
    let inventory = gather::inventory(&client, namespace).await?;
    let catalog = if args.stale {
        let ca_dir = std::env::var_os("SSL_CERT_DIR").map(Into::into);
        let access = Access {
            variables: environment::variables(std::env::vars_os()),
            ca_dir,
        };
        let mut reading = Reading {
            vaults: inventory.vaults(),
            ..Reading::default()
        };
        reading
            .vaults
            .extend(args.item.iter().map(|filter| filter.vault.clone()));
        let catalog =
            tokio::task::spawn_blocking(move || catalog::read(&access, &mut reading)).await?;
        Some(catalog.context("--stale cannot ask 1Password")?)
    } else {
        None
    };

    if let Some(why) = args
        .item
        .as_ref()
        .zip(catalog.as_ref())
        .and_then(|(filter, catalog)| filter.fault(catalog))
    {
        bail!("it cannot tell who holds an old one of that item: {why}");
    }

    let groups = inventory.groups();
    let groups = groups.iter().filter(|group| !group.pods.is_empty());
    let mut rows: Vec<Row> = groups
        .map(|group| Row::new(group, args.item.as_ref(), catalog.as_ref()))
        .collect();
    if args.stale || args.item.is_some() {
        for warning in rows::blind_spots(&rows, args.stale && args.item.is_some()) {
            eprintln!("warning: {warning}");
        }
    }
    if args.stale && args.item.is_some() && rows.iter().all(|row| row.items.is_empty()) {
        eprintln!("warning: no workload here is known to use that item");
    }
    // A script that waits for one item must not take "not checked" for "current".
    let is_unsure = args.item.is_some() && rows.iter().any(Row::has_doubts);
    rows.retain(|row| {
        if args.stale {
            row.is_stale()
        } else {
            args.item.is_none() || !row.items.is_empty()
        }
    });
    match args.output {
        Format::Json => print(&format!("{:#}\n", json!({"workloads": rows})))?,
        Format::Text if rows.is_empty() && is_unsure => {}
        Format::Text if rows.is_empty() => {
            eprintln!(
                "No {} workload found.",
                if args.stale { "stale" } else { "injected" }
            );
        }
        Format::Text => print(&table::of(&rows, args.stale))?,
    }
    ensure!(
        !is_unsure,
        "it cannot tell whether all that use the item are current; see the warnings"
    );
    Ok(if args.stale && !rows.is_empty() {
        ExitCode::FAILURE
    } else {
        ExitCode::SUCCESS
    })
}
