//! `op-injector restarter`, which reads its flags and starts the restarter.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use op_contract::credentials::{CONNECT_HOST, CONNECT_TOKEN, SERVICE_ACCOUNT_TOKEN};
use op_contract::environment;
use op_onepassword::store::Access;
use op_restarter::{Polling, Restarter};
use op_runtime::server::listener::Address;

use super::flags::LogFlags;

#[derive(clap::Args)]
pub struct Args {
    /// The Connect server to poll. Without one, the token is a service account's, and op must be on the PATH
    #[arg(long, env = CONNECT_HOST, value_name = "URL")]
    connect_host: Option<String>,
    /// A file with the token, read for each poll [default: the token's usual variable]
    #[arg(long, env = "OP_INJECTOR_TOKEN_FILE", value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// A folder with the CA of a private Connect server
    #[arg(long, env = "OP_INJECTOR_CA_DIR", value_name = "DIR")]
    ca_dir: Option<PathBuf>,
    /// The time between polls [default: 1m with Connect, 1h with a service account]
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
    let polling = args.polling()?;
    let restarter = Restarter {
        client: kube::Client::try_default()
            .await
            .context("cannot find a cluster")?,
        polling,
        namespaces: args.namespaces,
        concurrency: args.concurrency.get(),
        admin_listener: args.admin_listen.bind()?,
    };
    restarter.run().await?;
    Ok(ExitCode::SUCCESS)
}

impl Args {
    fn polling(&self) -> Result<Polling> {
        let mut variables = environment::variables(std::env::vars_os());
        // A token file does not say which kind of token it holds, so the host alone decides that.
        let connect_host = self.connect_host.as_deref().filter(|host| !host.is_empty());
        let (token_variable, default_interval) = match connect_host {
            Some(host) => {
                variables.insert(CONNECT_HOST.into(), host.into());
                (CONNECT_TOKEN, Duration::from_mins(1))
            }
            None => (SERVICE_ACCOUNT_TOKEN, Duration::from_hours(1)),
        };
        ensure!(
            self.token_file.is_some() || variables.contains_key(token_variable.as_bytes()),
            "there is no token; pass --token-file, or set {token_variable}"
        );
        Ok(Polling {
            access: Access {
                variables,
                ca_dir: self.ca_dir.clone(),
            },
            token_file: self.token_file.clone().map(|path| (token_variable, path)),
            interval: self.interval.unwrap_or(default_interval),
        })
    }
}

fn parse_interval(text: &str) -> Result<Duration, &'static str> {
    let allowed = Duration::from_secs(1)..=Duration::from_hours(24 * 7);
    humantime::parse_duration(text)
        .ok()
        .filter(|interval| allowed.contains(interval))
        .ok_or("expected a duration from 1s to 7d, such as 5m")
}
