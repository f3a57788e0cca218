//! The flags of a fetch. A new pod's fetch has none, and uses the usual paths inside the pod. The
//! sidecar gives `--again`, and tests give the other flags.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::slice::Iter;
use std::time::Duration;

use anyhow::{Context, Result};
use op_contract::gateway::GatewayEndpoint;
use op_contract::paths::{
    BIN_DIR, GATEWAY_DIR, SECRETS_DIR, TERMINATION_LOG, TOKEN, VOLUMES_DIR, WORK_DIR,
};
use op_onepassword::resolver::RetryPolicy;

/// The wait of a sidecar's round, whose failure costs nothing but a later round.
const SHORT_WAIT: Duration = Duration::from_secs(30);

pub struct Flags {
    /// Where the secrets volumes are mounted, each in a folder named after its container.
    pub secrets_dir: PathBuf,
    /// The volume for `op`'s own files. This is `None` in a pod of format 1, which has none.
    pub work_dir: Option<PathBuf>,
    /// The volume from which apps run `op-launch`. This is `None` if no app needs that program.
    pub bin_dir: Option<PathBuf>,
    /// See [`VOLUMES_DIR`].
    pub volumes_dir: PathBuf,
    /// The file for the receipt, or for the cause of a failure. This is `None` outside a pod.
    pub termination_log: Option<PathBuf>,
    pub op: PathBuf,
    /// A folder of CA certificates. A fetch spec overrides this.
    pub ca_dir: Option<PathBuf>,
    /// Only a fetch spec sets this.
    pub gateway: Option<GatewayEndpoint>,
    pub gateway_token: PathBuf,
    /// The time limit for each call of `op`.
    pub time_limit: Duration,
    /// The longest wait through passing faults that the flags allow.
    longest_wait: Duration,
    /// Only a fetch spec sets this.
    pub fetch_timeout: Duration,
    /// This is set if the fetch is a round of the sidecar.
    pub containers_to_refresh: Option<Vec<String>>,
}

impl Default for Flags {
    fn default() -> Self {
        Self {
            secrets_dir: SECRETS_DIR.into(),
            work_dir: if_it_exists(WORK_DIR),
            bin_dir: if_it_exists(BIN_DIR),
            volumes_dir: VOLUMES_DIR.into(),
            termination_log: if_it_exists(TERMINATION_LOG),
            op: "/usr/local/bin/op".into(),
            ca_dir: None,
            gateway: None,
            gateway_token: Path::new(GATEWAY_DIR).join(TOKEN),
            time_limit: Duration::from_mins(2),
            longest_wait: Duration::MAX,
            fetch_timeout: SHORT_WAIT,
            containers_to_refresh: None,
        }
    }
}

fn if_it_exists(path: &str) -> Option<PathBuf> {
    Path::new(path).exists().then(|| path.into())
}

impl Flags {
    /// Applies one flag, and takes its value from `rest`. Returns false if the flag is not known.
    pub fn apply(&mut self, flag: &OsStr, rest: &mut Iter<'_, OsString>) -> Result<bool> {
        match flag.to_str() {
            Some("--dir") => self.secrets_dir = next_value(flag, rest)?.into(),
            Some("--work-dir") => self.work_dir = Some(next_value(flag, rest)?.into()),
            Some("--bin-dir") => self.bin_dir = Some(next_value(flag, rest)?.into()),
            Some("--volumes-dir") => self.volumes_dir = next_value(flag, rest)?.into(),
            Some("--receipt") => self.termination_log = Some(next_value(flag, rest)?.into()),
            Some("--op") => self.op = next_value(flag, rest)?.into(),
            Some("--ca-dir") => self.ca_dir = Some(next_value(flag, rest)?.into()),
            Some("--gateway-token") => self.gateway_token = next_value(flag, rest)?.into(),
            Some("--time-limit") => {
                let seconds = next_text(flag, rest)?.parse().context("--time-limit")?;
                self.time_limit = Duration::from_secs(seconds);
                self.longest_wait = self.time_limit / 4;
            }
            Some("--again") => {
                let names = next_text(flag, rest)?;
                self.containers_to_refresh = Some(names.split(',').map(String::from).collect());
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    pub fn retry_policy(&self) -> RetryPolicy {
        let is_round = self.containers_to_refresh.is_some();
        let wanted = if is_round {
            SHORT_WAIT
        } else {
            self.fetch_timeout
        };
        RetryPolicy {
            period: wanted.min(self.longest_wait),
            // Such lines would push the sidecar's report out of the end of its log.
            is_logged: !is_round,
        }
    }

    /// Whether this fetch is to serve the container. A round serves only those that are due.
    pub fn includes(&self, container: &str) -> bool {
        self.containers_to_refresh
            .as_ref()
            .is_none_or(|names| names.iter().any(|name| name == container))
    }
}

pub fn next_value(flag: &OsStr, rest: &mut Iter<'_, OsString>) -> Result<OsString> {
    let value = rest.next().cloned();
    value.with_context(|| format!("{} needs a value", flag.display()))
}

pub fn next_text(flag: &OsStr, rest: &mut Iter<'_, OsString>) -> Result<String> {
    Ok(next_value(flag, rest)?.to_string_lossy().into_owned())
}
