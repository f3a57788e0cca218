//! The interface through which a fetch turns references into values.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use op_contract::gateway::GatewayEndpoint;
use op_contract::item_path::ItemName;
use op_contract::receipt::ItemVersion;

use crate::error::ReadError;
use crate::op_env::OpEnv;
use crate::whole_item::WholeItem;

/// Linux refuses to start a program if a variable and its name together take 128 KiB.
pub const MAX_VARIABLE_BYTES: usize = 127 * 1024;

/// Serves one attempt of a fetch, with one set of credentials. A resolver may remember what it has
/// read, errors included, so each attempt needs a new resolver.
pub trait Resolver {
    /// The values of `references`, in their order. Each value could be an environment variable: it
    /// has no NUL, and is under [`MAX_VARIABLE_BYTES`].
    fn resolve(&self, references: &[&[u8]]) -> Result<Vec<Vec<u8>>, ReadError>;

    /// One field or attachment, byte for byte.
    fn read(&self, reference: &[u8]) -> Result<Vec<u8>, ReadError>;

    /// `template` with its references filled in. The references may use `variables`.
    fn render(&self, template: &[u8], variables: &OpEnv) -> Result<Vec<u8>, ReadError>;

    /// All the values of an item. Each attachment may take a request of its own.
    fn item(&self, name: &ItemName, with_attachments: bool) -> Result<WholeItem, ReadError>;

    /// The version of an item that an earlier call has read, if the resolver knows the version.
    fn item_version(&self, name: &ItemName) -> Option<ItemVersion>;

    /// Whether a reference that an earlier call has read also matches another field of its item,
    /// if the resolver knows that.
    fn has_namesake(&self, reference: &str) -> bool;

    /// If earlier calls were answered from a cache because 1Password was down, this is the time
    /// since 1Password last confirmed those answers.
    fn stale_age(&self) -> Option<Duration> {
        None
    }

    /// Whether any call so far may have taken requests from a service account's quota.
    fn may_have_spent_quota(&self) -> bool;
}

/// What a resolver is told when it is made.
pub struct ResolverSetup<'a> {
    /// The credentials and the proxy settings.
    pub connection_env: &'a OpEnv,
    /// A folder of CA certificates to trust beside the image's own.
    pub ca_dir: Option<&'a Path>,
    /// This is set if the fetch is to ask the gateway.
    pub gateway: Option<GatewayAccess<'a>>,
    /// The time limit for one call of `op`.
    pub time_limit: Duration,
    /// A resolver that runs `op` ignores this, because each attempt could take from a quota.
    pub retry_policy: RetryPolicy,
    /// The path of the `op` CLI.
    pub op_path: &'a Path,
    /// A folder that is private to this resolver.
    pub folder: PathBuf,
    /// Every reference that will be asked for, so that the resolver can read ahead.
    pub references: Vec<String>,
    /// Every item that will be asked for as a whole, and whether with its attachments.
    pub whole_items: BTreeMap<&'a ItemName, bool>,
}

/// How long to go on asking while a server has a passing fault.
#[derive(Clone, Copy)]
pub struct RetryPolicy {
    /// No new attempt starts after this time.
    pub period: Duration,
    /// True if the cause of the wait goes to standard error.
    pub is_logged: bool,
}

#[derive(Clone, Copy)]
pub struct GatewayAccess<'a> {
    pub endpoint: &'a GatewayEndpoint,
    /// The pod's projected token, which the kubelet renews.
    pub token_file: &'a Path,
}

/// Makes a resolver for a back end that its program can reach.
pub type OpenResolver = fn(ResolverSetup<'_>) -> Box<dyn Resolver + '_>;
