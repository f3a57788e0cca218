//! Flags that several commands share.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use k8s_openapi::api::core::v1::ResourceRequirements;
use op_core::settings::{Defaults, SettingSource, options};
use op_runtime::logging;
use op_webhook::registry::{self, HostPattern, Hosts, Mirror};
use serde::de::DeserializeOwned;

const PULL_POLICIES: [&str; 3] = ["Always", "IfNotPresent", "Never"];
pub const DEFAULTS_VARIABLE: &str = "OP_INJECTOR_DEFAULTS";
pub const INIT_IMAGE_VARIABLE: &str = "OP_INJECTOR_INIT_IMAGE";

#[derive(clap::Args)]
pub struct LogFlags {
    /// The form of log lines
    #[arg(
        long,
        env = "OP_INJECTOR_LOG_FORMAT",
        default_value = "json",
        value_name = "FORMAT"
    )]
    log_format: logging::LogFormat,
    /// error, warn, info or debug
    #[arg(
        long,
        env = "OP_INJECTOR_LOG_LEVEL",
        default_value = "info",
        value_name = "LEVEL"
    )]
    log_level: tracing::Level,
}

impl LogFlags {
    pub fn init(&self) {
        logging::init(self.log_format, self.log_level, std::io::stdout);
    }

    pub fn init_on_stderr(&self) {
        logging::init(self.log_format, self.log_level, std::io::stderr);
    }
}

#[derive(clap::Args)]
pub struct CertificateFlags {
    /// Serve this certificate chain, reloading it on change, and keep no CA
    #[arg(
        long,
        env = "OP_INJECTOR_TLS_CERT_FILE",
        requires = "tls_key_file",
        value_name = "FILE"
    )]
    tls_cert_file: Option<PathBuf>,
    /// Its private key
    #[arg(
        long,
        env = "OP_INJECTOR_TLS_KEY_FILE",
        requires = "tls_cert_file",
        value_name = "FILE"
    )]
    tls_key_file: Option<PathBuf>,
}

impl CertificateFlags {
    /// The files of the chain and of the key.
    pub fn into_files(self) -> Option<(PathBuf, PathBuf)> {
        self.tls_cert_file.zip(self.tls_key_file)
    }
}

#[derive(clap::Args)]
pub struct DefaultFlags {
    /// A default setting, without the domain, such as mode=isolated. May be repeated
    #[arg(long = "default", value_name = "SETTING=VALUE", value_parser = parse_setting)]
    single_defaults: Vec<(String, String)>,
    /// Default settings as a JSON object of strings
    #[arg(
        long,
        env = DEFAULTS_VARIABLE,
        value_name = "JSON",
        value_parser = parse_json::<BTreeMap<String, String>>,
        hide_env_values = true
    )]
    defaults: Option<BTreeMap<String, String>>,
}

impl DefaultFlags {
    /// `by_name` has the settings that the flags add to, or replace.
    pub fn add_to(self, mut by_name: BTreeMap<String, String>) -> anyhow::Result<Defaults> {
        // A `--default` beats the same setting in `--defaults`.
        by_name.extend(self.defaults.unwrap_or_default());
        by_name.extend(self.single_defaults);
        let defaults = Defaults::from_names(by_name);
        defaults
            .settings(SettingSource::Chart)
            .try_for_each(options::check_default)
            .map_err(anyhow::Error::msg)?;
        Ok(defaults)
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "What is injected")]
pub struct PodFlags {
    #[command(flatten)]
    defaults: DefaultFlags,
    /// The op image, without a tag
    #[arg(
        long,
        env = "OP_INJECTOR_OP_IMAGE_REPOSITORY",
        default_value = "docker.io/1password/op",
        value_name = "NAME"
    )]
    op_image_repository: String,
    /// Pull policy of the op image
    #[arg(
        long,
        env = "OP_INJECTOR_OP_IMAGE_PULL_POLICY",
        default_value = "IfNotPresent",
        value_parser = PULL_POLICIES,
        value_name = "POLICY"
    )]
    op_image_pull_policy: String,
    /// The image that holds op-launch, for modes isolated and files
    #[arg(
        long,
        env = INIT_IMAGE_VARIABLE,
        default_value = concat!("localhost/op-injector:", env!("CARGO_PKG_VERSION")),
        value_name = "IMAGE"
    )]
    init_image: String,
    /// Pull policy of that image
    #[arg(
        long,
        env = "OP_INJECTOR_INIT_IMAGE_PULL_POLICY",
        default_value = "IfNotPresent",
        value_parser = PULL_POLICIES,
        value_name = "POLICY"
    )]
    init_image_pull_policy: String,
    /// Pull secrets to add to injected pods
    #[arg(
        long,
        env = "OP_INJECTOR_INIT_IMAGE_PULL_SECRETS",
        value_delimiter = ',',
        value_name = "NAMES"
    )]
    init_image_pull_secrets: Vec<String>,
    /// The uid of our init containers, or "inherit"
    #[arg(
        long,
        env = "OP_INJECTOR_INIT_RUN_AS_USER",
        default_value = "999",
        value_parser = parse_helper_uid,
        value_name = "UID"
    )]
    init_run_as_user: HelperUid,
    /// Their resources, in place of a copy of the app's
    #[arg(
        long,
        env = "OP_INJECTOR_INIT_RESOURCES",
        value_parser = parse_json::<ResourceRequirements>,
        value_name = "JSON"
    )]
    init_resources: Option<ResourceRequirements>,
    /// The resources of op-refresh, in place of the usual ones. They are fitted to the pod's class
    #[arg(
        long,
        env = "OP_INJECTOR_REFRESH_RESOURCES",
        value_parser = parse_json::<ResourceRequirements>,
        value_name = "JSON"
    )]
    refresh_resources: Option<ResourceRequirements>,
    /// A config map in the pod's namespace with the CA of a private Connect server
    #[arg(long, env = "OP_INJECTOR_INIT_CA_CONFIG_MAP", value_name = "NAME")]
    init_ca_config_map: Option<String>,
}

/// `None` stands for "inherit". clap would take a bare `Option` for a flag that may be left out.
#[derive(Clone)]
struct HelperUid(Option<i64>);

impl PodFlags {
    pub fn into_config(mut self) -> anyhow::Result<op_core::Config> {
        // An empty variable gives a list with one empty name.
        self.init_image_pull_secrets.retain(|name| !name.is_empty());
        Ok(op_core::Config {
            defaults: self.defaults.add_to(BTreeMap::new())?,
            op_repository: self.op_image_repository,
            op_pull_policy: self.op_image_pull_policy,
            init_image: self.init_image,
            init_pull_policy: self.init_image_pull_policy,
            init_pull_secrets: self.init_image_pull_secrets,
            init_uid: self.init_run_as_user.0,
            init_resources: self.init_resources,
            refresh_resources: self.refresh_resources.unwrap_or_default(),
            ca_config_map: self.init_ca_config_map,
        })
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Entrypoint look-ups")]
pub struct RegistryFlags {
    /// Ask this URL in place of a registry
    #[arg(
        long,
        env = "OP_INJECTOR_REGISTRY_MIRROR",
        value_delimiter = ',',
        value_name = "HOST=URL"
    )]
    registry_mirror: Vec<Mirror>,
    /// Speak plain HTTP to this registry
    #[arg(
        long,
        env = "OP_INJECTOR_INSECURE_REGISTRY",
        value_delimiter = ',',
        value_name = "HOST"
    )]
    insecure_registry: Vec<HostPattern>,
    /// Contact only these hosts [default: any but loopback and link-local ones]
    #[arg(
        long,
        env = "OP_INJECTOR_ALLOWED_REGISTRY",
        value_delimiter = ',',
        value_name = "HOST"
    )]
    allowed_registry: Vec<HostPattern>,
    /// More CA certificates to trust, in PEM
    #[arg(long, env = "OP_INJECTOR_REGISTRY_CA_FILE", value_name = "FILE")]
    registry_ca_file: Option<PathBuf>,
    /// A Docker config.json with credentials or credential helpers [default for inject: your own]
    #[arg(long, env = "OP_INJECTOR_DOCKER_CONFIG_FILE", value_name = "FILE")]
    docker_config_file: Option<PathBuf>,
    /// How long an entrypoint is used without asking the registry again
    #[arg(
        long,
        env = "OP_INJECTOR_REGISTRY_CACHE_LIFETIME",
        default_value = "5m",
        value_parser = humantime::parse_duration,
        value_name = "DURATION"
    )]
    registry_cache_lifetime: Duration,
}

impl RegistryFlags {
    pub fn into_config(self) -> registry::RegistryConfig {
        registry::RegistryConfig {
            hosts: Hosts {
                mirrors: self.registry_mirror,
                insecure: self.insecure_registry,
                allowed: self.allowed_registry,
            },
            ca_file: self.registry_ca_file,
            docker_config: self.docker_config_file,
            cache_lifetime: self.registry_cache_lifetime,
        }
    }
}

fn parse_setting(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("expected SETTING=VALUE")?;
    Ok((name.into(), value.into()))
}

fn parse_json<T: DeserializeOwned>(text: &str) -> serde_json::Result<T> {
    serde_json::from_str(text)
}

fn parse_helper_uid(text: &str) -> Result<HelperUid, &'static str> {
    if text == "inherit" {
        return Ok(HelperUid(None));
    }
    match text.parse::<i32>() {
        Ok(uid @ 1..) => Ok(HelperUid(Some(uid.into()))),
        _ => Err("expected a uid above 0, or \"inherit\""),
    }
}
