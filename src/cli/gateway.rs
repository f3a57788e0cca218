//! `op-injector gateway`, which reads its flags and starts the gateway.

use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use op_contract::rules::Rules;
use op_gateway::{Gateway, ReplicaSettings};
use op_onepassword::store::RotatingStore;
use op_runtime::server::listener::Address;

use super::access_flags::AccessFlags;
use super::flags::{CertificateFlags, LogFlags};
use super::serve::OPEN_FILES;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    one_password: AccessFlags,
    /// The name of the gateway's Service, and of the config map with its rules. The CA is kept in
    /// the Secret NAME-ca
    #[arg(long, env = "OP_INJECTOR_NAME", default_value = "op-injector-gateway")]
    name: String,
    /// This pod's address. With it, the replicas share their cache, and the one that holds the Lease
    /// NAME reads 1Password
    #[arg(
        long,
        env = "OP_INJECTOR_POD_IP",
        requires = "identity_file",
        value_name = "IP"
    )]
    pod_ip: Option<IpAddr>,
    /// A file with this pod's own token for the gateway, by which the other replicas know it
    #[arg(
        long,
        env = "OP_INJECTOR_IDENTITY_FILE",
        requires = "pod_ip",
        value_name = "FILE"
    )]
    identity_file: Option<PathBuf>,
    /// While 1Password is down, serve a cached item for this long after it was last confirmed
    #[arg(
        long,
        env = "OP_INJECTOR_MAX_STALE",
        default_value = "24h",
        value_parser = humantime::parse_duration,
        value_name = "DURATION"
    )]
    max_stale: Duration,
    /// Read the rules once from this JSON file, and do not follow the config map
    #[arg(long, env = "OP_INJECTOR_RULES_FILE", value_name = "FILE")]
    rules_file: Option<PathBuf>,
    #[command(flatten)]
    certificate: CertificateFlags,
    /// Where to serve HTTPS
    #[arg(
        long,
        env = "OP_INJECTOR_LISTEN",
        default_value = ":8443",
        value_name = "ADDRESS"
    )]
    listen: Address,
    /// Where to serve /healthz, /readyz, /metrics and /status
    #[arg(
        long,
        env = "OP_INJECTOR_ADMIN_LISTEN",
        default_value = ":8080",
        value_name = "ADDRESS"
    )]
    admin_listen: Address,
    /// How long to go on serving after SIGTERM
    #[arg(
        long,
        env = "OP_INJECTOR_SHUTDOWN_DELAY",
        default_value = "10s",
        value_parser = humantime::parse_duration,
        value_name = "DURATION"
    )]
    shutdown_delay: Duration,
    #[command(flatten)]
    log: LogFlags,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    // Standard output is the audit log.
    args.log.init_on_stderr();
    rlimit::increase_nofile_limit(OPEN_FILES)?;
    let access = args.one_password.into_access()?;
    let store = tokio::task::spawn_blocking(|| RotatingStore::open(access)).await??;
    let listener = args.listen.bind()?;
    let port = listener.local_addr()?.port();
    let sharing = args.pod_ip.zip(args.identity_file);
    let gateway = Gateway {
        fixed_rules: args.rules_file.as_deref().map(read_rules).transpose()?,
        client: kube::Client::try_default()
            .await
            .context("cannot find a cluster")?,
        name: args.name,
        store: Arc::new(store),
        max_stale: args.max_stale,
        replica: sharing.map(|(ip, identity_file)| ReplicaSettings {
            address: SocketAddr::new(ip, port),
            identity_file,
        }),
        certificate_files: args.certificate.into_files(),
        listener,
        admin_listener: args.admin_listen.bind()?,
        shutdown_delay: args.shutdown_delay,
    };
    gateway.run().await?;
    Ok(ExitCode::SUCCESS)
}

fn read_rules(path: &Path) -> Result<Rules> {
    let problem = format!("cannot read the rules in {}", path.display());
    let text = std::fs::read_to_string(path).context(problem.clone())?;
    Rules::from_json(&text).context(problem)
}
