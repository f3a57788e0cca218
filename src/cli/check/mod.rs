//! `op-injector check`

mod explain;
mod health;
mod helper_logs;
mod install;
mod mounts;
mod namespace;
mod next_pod;
mod object_name;
mod output;
mod probe;
mod restarter;
mod workloads;

use std::process::ExitCode;

use anyhow::Result;
use k8s_openapi::api::core::v1::Namespace;
use kube::api::{Api, ListParams};

use super::connection::Connection;
use super::output::{Format, print};
use install::Install;
use namespace::Site;
use object_name::Named;
use output::Report;

/// Tried in turn, as a quota or policy may refuse the test pod in some.
const MOST_PROBES: usize = 5;

#[derive(clap::Args)]
pub struct Args {
    /// Explain this pod, or this workload, such as deploy/api
    #[arg(value_name = "POD | KIND/NAME")]
    subject: Option<Named>,
    /// Explain this namespace, try the test pod there, and check all in it that asks for injection
    #[arg(short, long)]
    namespace: Option<String>,
    /// The install's injector.applicationName [default: the only install]
    #[arg(long)]
    name: Option<String>,
    /// Try the test pod in this namespace, whether or not it has opted in
    #[arg(long, conflicts_with_all = ["namespace", "subject"], value_name = "NAMESPACE")]
    probe_namespace: Option<String>,
    /// The form of the output
    #[arg(short, long, default_value = "text", value_name = "FORMAT")]
    output: Format,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let client = args.connection.open().await?;
    let mut report = Report::default();
    install::check_old_injector(&client, &mut report).await;
    let subject = args
        .namespace
        .as_deref()
        .or(args.subject.as_ref().map(|_| client.default_namespace()));
    if let Some(install) = install::check(&client, args.name.as_deref(), subject, &mut report).await
    {
        if let Some(name) = subject {
            let namespace = explain::namespace(&client, &install, name, &mut report).await;
            let may_be_served = |namespace: &&Namespace| {
                install.selects(namespace)
                    && (install.is_guess || install.why_unserved(namespace).is_none())
            };
            if let Some(namespace) = namespace.as_ref().filter(may_be_served) {
                probe::check(
                    &client,
                    &install,
                    std::slice::from_ref(namespace),
                    &mut report,
                )
                .await;
            }
            let mut namespace = namespace.unwrap_or_default();
            namespace.metadata.name = Some(name.into());
            let site = Site::open(&client, &install, namespace).await;
            match &args.subject {
                Some(named) => workloads::one(&site, named, &mut report).await,
                None => workloads::all(&site, &mut report).await,
            }
        } else if let Some(candidates) = report.read(
            "dry-run",
            "namespaces",
            places_to_probe(&client, &install, args.probe_namespace.as_deref()).await,
        ) {
            probe::check(&client, &install, &candidates, &mut report).await;
        }
    }
    print(&match args.output {
        Format::Text => report.to_string(),
        Format::Json => format!("{:#}\n", report.to_json()),
    })?;
    Ok(if report.has_fault() {
        ExitCode::FAILURE
    } else {
        ExitCode::SUCCESS
    })
}

/// Served namespaces first. In one that is only selected, the webhook is at least called.
async fn places_to_probe(
    client: &kube::Client,
    install: &Install,
    only: Option<&str>,
) -> kube::Result<Vec<Namespace>> {
    let api: Api<Namespace> = Api::all(client.clone());
    let mut namespaces = match only {
        Some(name) => vec![api.get(name).await?],
        None => api.list(&ListParams::default()).await?.items,
    };
    namespaces.retain(|namespace| {
        namespace.metadata.deletion_timestamp.is_none() && install.selects(namespace)
    });
    namespaces.sort_by_key(|namespace| install.why_unserved(namespace).is_some());
    namespaces.truncate(MOST_PROBES);
    Ok(namespaces)
}
