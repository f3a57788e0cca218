//! `op-injector restarter`, which reads its flags and starts the restarter.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use op_restarter::{GatewaySource, Polling, Restarter, RestarterLease, VersionSource};
use op_runtime::server::listener::Address;

use super::access_flags::AccessFlags;
use super::flags::LogFlags;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    one_password: AccessFlags,
    /// Ask the gateway of this name for versions, and use no 1Password token
    #[arg(
        long,
        env = "OP_INJECTOR_GATEWAY",
        requires = "identity_file",
        value_name = "NAME"
    )]
    gateway: Option<String>,
    /// A file with this pod's own token for the gateway
    #[arg(
        long,
        env = "OP_INJECTOR_IDENTITY_FILE",
        requires = "gateway",
        value_name = "FILE"
    )]
    identity_file: Option<PathBuf>,
    /// The time between polls [default: 1m with the gateway or Connect, 1h with a service account]
    #[arg(long, env = "OP_INJECTOR_INTERVAL", value_parser = parse_interval, value_name = "DURATION")]
    interval: Option<Duration>,
    /// The namespaces to watch [default: all]
    #[arg(
        long,
        env = "OP_INJECTOR_NAMESPACES",
        value_delimiter = ',',
        value_name = "NAMES"
    )]
    namespaces: Vec<String>,
    /// The most rollouts at a time
    #[arg(
        long,
        env = "OP_INJECTOR_CONCURRENCY",
        default_value = "3",
        value_name = "COUNT"
    )]
    concurrency: NonZeroUsize,
    /// A Lease in the restarter's namespace, by which only one restarter at a time starts rollouts
    #[arg(long, env = "OP_INJECTOR_LEASE", value_name = "NAME")]
    lease: Option<String>,
    /// Where to serve /healthz, /readyz, /metrics and /status
    #[arg(
        long,
        env = "OP_INJECTOR_ADMIN_LISTEN",
        default_value = ":8080",
        value_name = "ADDRESS"
    )]
    admin_listen: Address,
    #[command(flatten)]
    log: LogFlags,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    args.log.init();
    let gateway = args.gateway.zip(args.identity_file);
    let default_interval = if gateway.is_some() || args.one_password.uses_connect() {
        Duration::from_mins(1)
    } else {
        Duration::from_hours(1)
    };
    let source = match gateway {
        Some((name, identity_file)) => VersionSource::Gateway(GatewaySource {
            client: connect().await?,
            name,
            identity_file,
        }),
        None => VersionSource::OwnToken(args.one_password.into_access()?),
    };
    let polling = Polling {
        source,
        interval: args.interval.unwrap_or(default_interval),
    };
    let client = connect().await?;
    let lease = match args.lease {
        Some(name) => {
            let pod = std::env::var("HOSTNAME").context("--lease needs the variable HOSTNAME")?;
            Some(RestarterLease::new(client.clone(), name, pod))
        }
        None => None,
    };
    let restarter = Restarter {
        client,
        lease,
        polling,
        namespaces: args.namespaces,
        concurrency: args.concurrency.get(),
        admin_listener: args.admin_listen.bind()?,
    };
    restarter.run().await?;
    Ok(ExitCode::SUCCESS)
}

async fn connect() -> Result<kube::Client> {
    let client = kube::Client::try_default().await;
    client.context("cannot find a cluster")
}

fn parse_interval(text: &str) -> Result<Duration, &'static str> {
    let allowed = Duration::from_secs(1)..=Duration::from_hours(24 * 7);
    humantime::parse_duration(text)
        .ok()
        .filter(|interval| allowed.contains(interval))
        .ok_or("expected a duration from 1s to 7d, such as 5m")
}
