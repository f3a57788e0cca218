//! `op-injector serve`: builds the webhook from its flags, and runs it.

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use clap::ArgAction;
use op_core::scope::Scope;
use op_runtime::server::listener::Address;
use op_runtime::tasks::Tasks;
use op_runtime::tls::authority::Authority;
use op_runtime::tls::shared_ca::SharedCa;
use op_runtime::tls::{Acceptor, ClientAuth, ServingCertificate, files};
use op_webhook::admission::{AdmissionPolicy, AdmissionService, EntrypointLookups};
use op_webhook::cluster::ca_bundles::WebhookConfigurations;
use op_webhook::cluster::gateway::WatchedGateway;
use op_webhook::cluster::namespaces::Namespaces;
use op_webhook::cluster::pull_secrets::PullSecrets;
use op_webhook::metrics::WebhookMetrics;
use op_webhook::registry::Registry;
use op_webhook::server::WebhookServer;
use tokio::net::TcpListener;

use super::flags::{CertificateFlags, LogFlags, PodFlags, RegistryFlags};

/// Some container runtimes set a soft limit of 1024 open files, which is below our limit on
/// connections.
pub const OPEN_FILES: u64 = 16_384;

pub const OPT_IN_VARIABLE: &str = "OP_INJECTOR_NAMESPACE_OPT_IN";
pub const RESTARTER_VARIABLE: &str = "OP_INJECTOR_RESTARTER_NAMESPACES";
pub const GATEWAY_VARIABLE: &str = "OP_INJECTOR_GATEWAY";
pub const ALWAYS_VARIABLE: &str = "OP_INJECTOR_ALWAYS_NAMESPACES";

#[derive(clap::Args)]
pub struct Args {
    /// Need no cluster: use a throwaway certificate, and treat every namespace as opted in
    #[arg(long, env = "OP_INJECTOR_STANDALONE")]
    standalone: bool,
    /// Where to serve HTTPS [default: :10250, or 127.0.0.1:8443 when standalone]
    #[arg(long, env = "OP_INJECTOR_LISTEN", value_name = "ADDRESS")]
    listen: Option<Address>,
    /// Where to serve /healthz, /readyz and /metrics [default: :8080, or 127.0.0.1:8080
    /// when standalone]
    #[arg(long, env = "OP_INJECTOR_ADMIN_LISTEN", value_name = "ADDRESS")]
    admin_listen: Option<Address>,
    /// How long to go on serving after SIGTERM [default: 10s, or 0s when standalone]
    #[arg(
        long,
        env = "OP_INJECTOR_SHUTDOWN_DELAY",
        value_parser = humantime::parse_duration,
        value_name = "DURATION"
    )]
    shutdown_delay: Option<Duration>,
    #[command(flatten)]
    log: LogFlags,

    /// Whether a namespace must opt in. With false, all are served but those marked disabled
    #[arg(
        long,
        env = OPT_IN_VARIABLE,
        default_value_t = true,
        action = ArgAction::Set,
        value_name = "BOOL"
    )]
    namespace_opt_in: bool,
    /// Namespaces that need no opt-in
    #[arg(long, env = ALWAYS_VARIABLE, value_delimiter = ',', value_name = "NAMES")]
    always_namespaces: Vec<String>,
    /// Namespaces whose pull secrets may be read
    #[arg(
        long,
        env = "OP_INJECTOR_PULL_SECRET_NAMESPACES",
        value_delimiter = ',',
        value_name = "NAMES"
    )]
    pull_secret_namespaces: Vec<String>,
    /// Read pull secrets in every namespace
    #[arg(long, env = "OP_INJECTOR_PULL_SECRETS_EVERYWHERE")]
    pull_secrets_everywhere: bool,
    /// The namespaces that a restarter watches, or "*". Elsewhere, auto-restart gets a warning
    #[arg(long, env = RESTARTER_VARIABLE, value_delimiter = ',', value_name = "NAMES")]
    restarter_namespaces: Vec<String>,
    /// The name of the gateway, whose config map is in our own namespace [default: no gateway]
    #[arg(long, env = GATEWAY_VARIABLE, conflicts_with = "standalone", value_name = "NAME")]
    gateway: Option<String>,

    #[command(flatten)]
    tls: TlsFlags,
    #[command(flatten)]
    pod: PodFlags,
    #[command(flatten)]
    registry: RegistryFlags,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Certificates")]
struct TlsFlags {
    #[command(flatten)]
    certificate: CertificateFlags,
    /// The name of the Service and the webhook configurations. The CA is kept in the Secret NAME-ca
    #[arg(long, env = "OP_INJECTOR_NAME", default_value = "op-injector")]
    name: String,
    /// The life of each CA, from 1m to 20y
    #[arg(
        long,
        env = "OP_INJECTOR_CA_LIFETIME",
        default_value = "8760h",
        value_parser = parse_ca_lifetime,
        value_name = "DURATION"
    )]
    ca_lifetime: Duration,
    /// Write the throwaway certificate's CA here, for clients to trust
    #[arg(
        long,
        env = "OP_INJECTOR_WRITE_CA_FILE",
        requires = "standalone",
        conflicts_with = "tls_cert_file",
        value_name = "FILE"
    )]
    write_ca_file: Option<PathBuf>,
    /// Accept only clients with a certificate from this CA
    #[arg(long, env = "OP_INJECTOR_CLIENT_CA_FILE", value_name = "FILE")]
    client_ca_file: Option<PathBuf>,
    /// Of those, accept only these common or DNS names
    #[arg(
        long,
        env = "OP_INJECTOR_CLIENT_NAMES",
        requires = "client_ca_file",
        value_delimiter = ',',
        value_name = "NAMES"
    )]
    client_names: Vec<String>,
}

/// The defaults of the flags that depend on `--standalone`.
struct ServeDefaults {
    listen: &'static str,
    admin_listen: &'static str,
    shutdown_delay: Duration,
}

const IN_CLUSTER: ServeDefaults = ServeDefaults {
    listen: ":10250",
    admin_listen: ":8080",
    shutdown_delay: Duration::from_secs(10),
};

const STANDALONE: ServeDefaults = ServeDefaults {
    listen: "127.0.0.1:8443",
    admin_listen: "127.0.0.1:8080",
    shutdown_delay: Duration::ZERO,
};

pub async fn run(args: Args) -> Result<ExitCode> {
    args.log.init();
    rlimit::increase_nofile_limit(OPEN_FILES)?;
    let config = args.pod.into_config()?;
    let metrics = Arc::new(WebhookMetrics::default());
    let registry = Registry::new(args.registry.into_config(), metrics.clone())?;

    let (client, defaults) = if args.standalone {
        (None, STANDALONE)
    } else {
        let client = kube::Client::try_default()
            .await
            .context("cannot find a cluster; pass --standalone to run without one")?;
        (Some(client), IN_CLUSTER)
    };
    let listener = bind(args.listen, defaults.listen)?;
    let admin_listener = bind(args.admin_listen, defaults.admin_listen)?;

    let mut tasks = Tasks::default();
    let namespaces = client
        .clone()
        .map(|client| Namespaces::watch(client, metrics.clone(), &mut tasks));
    let gateway = client
        .clone()
        .zip(args.gateway)
        .map(|(client, name)| WatchedGateway::watch(client, name, &mut tasks));
    let acceptor = start_tls(args.tls, client.clone(), &metrics, &mut tasks)?;
    let pull_secrets = client.map(|client| PullSecrets {
        client,
        all_namespaces: args.pull_secrets_everywhere,
        namespaces: args.pull_secret_namespaces,
    });
    let policy = AdmissionPolicy {
        config,
        scope: Scope {
            needs_opt_in: args.namespace_opt_in && !args.standalone,
            always: args.always_namespaces,
        },
        restarter_namespaces: args.restarter_namespaces,
        namespaces,
        gateway,
        lookups: EntrypointLookups {
            registry,
            pull_secrets,
        },
    };
    let server = WebhookServer {
        service: AdmissionService::new(policy, metrics),
        acceptor,
        listener,
        admin_listener,
        tasks,
        shutdown_delay: args.shutdown_delay.unwrap_or(defaults.shutdown_delay),
    };
    server.run().await?;
    Ok(ExitCode::SUCCESS)
}

fn bind(address: Option<Address>, default: &str) -> Result<TcpListener> {
    let address = match address {
        Some(address) => address,
        None => default.parse().map_err(anyhow::Error::msg)?,
    };
    address.bind()
}

/// The serving certificate comes from files if the flags name any. Otherwise it comes from the CA
/// that the replicas share or, without a cluster, from a throwaway CA.
fn start_tls(
    flags: TlsFlags,
    client: Option<kube::Client>,
    metrics: &WebhookMetrics,
    tasks: &mut Tasks,
) -> Result<Acceptor> {
    let serving = ServingCertificate::new(metrics.certificates.clone());
    if let Some((chain, key)) = flags.certificate.into_files() {
        let task = files::follow_pair(chain, key, serving.clone())?;
        tasks.spawn("follows the certificate", task);
    } else if let Some(client) = client {
        let publisher = WebhookConfigurations::new(client.clone(), flags.name.clone());
        let ca = SharedCa::new(client, &flags.name, flags.ca_lifetime, serving.clone());
        tasks.spawn("keeps the CA", ca.run(publisher));
    } else {
        use_throwaway_ca(&serving, flags.ca_lifetime, flags.write_ca_file)?;
    }
    let client_auth = flags.client_ca_file.map(|ca_file| ClientAuth {
        ca_file,
        names: flags.client_names,
    });
    Acceptor::new(serving, client_auth, tasks)
}

fn use_throwaway_ca(
    serving: &ServingCertificate,
    lifetime: Duration,
    ca_file: Option<PathBuf>,
) -> Result<()> {
    let now = SystemTime::now();
    let authority = Authority::generate(now, lifetime)?;
    let loopback_names = ["localhost", "127.0.0.1", "::1"].map(String::from);
    serving.set(authority.issue(&loopback_names, now, lifetime)?);
    if let Some(path) = ca_file {
        std::fs::write(&path, authority.root.pem())
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}

fn parse_ca_lifetime(text: &str) -> Result<Duration, &'static str> {
    let accepted = Duration::from_mins(1)..=Duration::from_hours(20 * 366 * 24);
    match humantime::parse_duration(text) {
        Ok(lifetime) if accepted.contains(&lifetime) => Ok(lifetime),
        _ => Err("expected a duration from 1m to 20y, such as 8760h"),
    }
}
