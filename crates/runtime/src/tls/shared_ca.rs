//! `tls.mode: self`: the replicas keep their own CAs in a Secret, and each signs its own
//! certificate.
//!
//! There is no leader. Every write names the `resourceVersion` that was read, so a replica that
//! loses a race reads again. The program's [`CaPublisher`] puts the CAs where its clients look.

use std::fmt::Debug;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, anyhow};
use futures::stream::{self, BoxStream, StreamExt};
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use kube::api::{Api, Patch, PatchParams};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Client, Resource};
use serde::de::DeserializeOwned;
use serde_json::json;

use super::authority::{Authority, Root};
use super::serving::ServingCertificate;
use super::{rotation, stored};

const LEAF_LIFETIME: Duration = Duration::from_hours(24);
const LEAF_RENEWAL_AGE: Duration = Duration::from_hours(1);
const SYNC_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_SYNC_INTERVAL: Duration = Duration::from_secs(10);
const DELAY_AFTER_ERROR: Duration = Duration::from_secs(1);
const DELAY_AFTER_CONFLICT: Duration = Duration::from_millis(50);
/// Changes that are already waiting, up to this number, cause a single sync.
const CHANGES_PER_SYNC: usize = 16;
const FIELD_MANAGER: &str = "op-injector";

/// Puts the CAs' certificates where the server's clients read them.
pub trait CaPublisher {
    /// Yields whenever a published bundle may have changed. See [`watch_for_changes`].
    fn changes(&self) -> BoxStream<'static, ()>;

    /// Calls [`SharedCa::sync_secret`], then writes each bundle that [`SharedCa::next_bundle`]
    /// gives, and then calls [`SharedCa::mark_published`].
    fn sync(&self, ca: &mut SharedCa) -> impl Future<Output = Result<()>> + Send;
}

pub struct SharedCa {
    /// The name that the serving certificate is for.
    dns_name: String,
    ca_lifetime: Duration,
    secrets: Api<Secret>,
    secret_name: String,
    serving: Arc<ServingCertificate>,
    /// The CAs as last read, oldest first. A lost Secret is restored from these.
    authorities: Vec<Authority>,
    secret_metadata: ObjectMeta,
    /// For each CA, the time at which this replica first saw it published.
    published_since: Vec<(Root, SystemTime)>,
    last_signing: Option<Signing>,
}

/// Says which CA signed the serving certificate, and when.
struct Signing {
    authority: Authority,
    time: SystemTime,
}

impl SharedCa {
    /// The Service and the Secret `<service>-ca` are in the client's default namespace.
    pub fn new(
        client: Client,
        service: &str,
        ca_lifetime: Duration,
        serving: Arc<ServingCertificate>,
    ) -> Self {
        Self {
            dns_name: format!("{service}.{}.svc", client.default_namespace()),
            ca_lifetime,
            secrets: Api::default_namespaced(client),
            secret_name: format!("{service}-ca"),
            serving,
            authorities: Vec::new(),
            secret_metadata: ObjectMeta::default(),
            published_since: Vec::new(),
            last_signing: None,
        }
    }

    /// Keeps the Secret, the published bundles and the serving certificate current. Never returns.
    pub async fn run(mut self, publisher: impl CaPublisher) {
        let secret_changes = watch_for_changes(&self.secrets, &self.secret_name);
        let mut changes =
            stream::select(secret_changes, publisher.changes()).ready_chunks(CHANGES_PER_SYNC);
        // Timers stand still while a machine is suspended, so the wall clock is read often.
        let interval = (rotation::settling_time(self.ca_lifetime) / 4).min(MAX_SYNC_INTERVAL);
        loop {
            let synced = match tokio::time::timeout(SYNC_TIMEOUT, publisher.sync(&mut self)).await {
                Ok(outcome) => outcome,
                Err(elapsed) => Err(anyhow!(elapsed).context("the API server did not answer")),
            };
            // The serving certificate is renewed even while the API server cannot be reached.
            match self.renew_leaf_if_due().and(synced) {
                Ok(()) => {
                    tokio::time::timeout(interval, changes.next()).await.ok();
                }
                Err(error) if is_conflict(&error) => tokio::time::sleep(DELAY_AFTER_CONFLICT).await,
                Err(error) => {
                    let error = crate::api_error::describe(error.as_ref());
                    tracing::warn!(error, "cannot keep the CA");
                    self.serving.error_counter().inc();
                    tokio::time::sleep(DELAY_AFTER_ERROR).await;
                }
            }
        }
    }

    /// Reads the Secret, and writes it if it has no CA with enough life left. If the Secret has to
    /// be created, it gets `owner`, so that an uninstall removes it.
    pub async fn sync_secret(&mut self, owner: Option<OwnerReference>) -> Result<()> {
        let outcome = self.read_or_write_secret(owner).await;
        outcome.with_context(|| format!("Secret {}", self.secret_name))
    }

    /// The PEM bundle that should replace `published`, or `None` if it needs no change.
    pub fn next_bundle(&self, published: &[u8]) -> Option<String> {
        let needed: Vec<&Root> = self.usable_authorities().map(|ca| &ca.root).collect();
        if needed.is_empty() {
            return None;
        }
        let bundle = rotation::next_bundle(&Root::all_in(published), &needed, SystemTime::now())?;
        Some(bundle.iter().map(Root::pem).collect())
    }

    /// Notes that clients can see every CA. A CA signs nothing before this call.
    pub fn mark_published(&mut self) {
        let now = SystemTime::now();
        self.published_since.retain(|(root, _)| root.expires > now);
        for Authority { root, .. } in &self.authorities {
            if root.expires > now && self.time_published(root).is_none() {
                self.published_since.push((root.clone(), now));
            }
        }
    }

    async fn read_or_write_secret(&mut self, owner: Option<OwnerReference>) -> Result<()> {
        let secret = match self.secrets.get_opt(&self.secret_name).await? {
            Some(secret) => secret,
            None => self.create_empty_secret(owner).await?,
        };
        let json = secret.data.as_ref().and_then(|data| data.get(stored::KEY));
        let mut authorities = stored::decode(json.map_or(&[], |json| &json.0))?;
        let was_lost = authorities.is_empty();
        if was_lost {
            authorities.clone_from(&self.authorities);
        }
        let now = SystemTime::now();
        authorities.retain(|authority| authority.root.expires > now);

        let newest = authorities.last().map(|authority| &authority.root);
        if rotation::needs_successor(newest, self.ca_lifetime, now) {
            authorities.push(Authority::generate(now, self.ca_lifetime)?);
            self.write_secret(&secret, &authorities).await?;
            tracing::info!(authorities = authorities.len(), "stored a new CA");
        } else if was_lost {
            self.write_secret(&secret, &authorities).await?;
            tracing::info!(authorities = authorities.len(), "restored the CA Secret");
        }
        self.authorities = authorities;
        self.secret_metadata = secret.metadata;
        Ok(())
    }

    /// Fails with a conflict if the Secret has changed since `as_read`.
    async fn write_secret(&self, as_read: &Secret, authorities: &[Authority]) -> Result<()> {
        let patch = Patch::Merge(json!({
            "metadata": {"resourceVersion": as_read.metadata.resource_version},
            "data": {stored::KEY: ByteString(stored::encode(authorities))},
        }));
        self.secrets
            .patch(&self.secret_name, &patch_params(), &patch)
            .await?;
        Ok(())
    }

    /// Uses a server-side apply, because RBAC can limit an apply to one name, and a create to none.
    /// The Secret starts empty, because two replicas' applies would both succeed.
    async fn create_empty_secret(&self, owner: Option<OwnerReference>) -> kube::Result<Secret> {
        // Helm needs its labels and annotations to recognise the Secret at the next upgrade.
        let mut annotations = self.secret_metadata.annotations.clone();
        if let Some(annotations) = &mut annotations {
            annotations.retain(|key, _| key.starts_with("meta.helm.sh/"));
        }
        let patch = Patch::Apply(Secret {
            metadata: ObjectMeta {
                name: Some(self.secret_name.clone()),
                labels: self.secret_metadata.labels.clone(),
                annotations,
                owner_references: owner.map(|owner| vec![owner]),
                ..ObjectMeta::default()
            },
            ..Secret::default()
        });
        self.secrets
            .patch(&self.secret_name, &patch_params(), &patch)
            .await
    }

    /// Signs a new serving certificate if another CA should sign, or if the certificate has aged.
    fn renew_leaf_if_due(&mut self) -> Result<()> {
        let now = SystemTime::now();
        let Some(authority) = self.choose_signer(now).cloned() else {
            return Ok(());
        };
        if let Some(last) = &self.last_signing
            && last.authority.root == authority.root
            && let Ok(age) = now.duration_since(last.time)
            && age < LEAF_RENEWAL_AGE
        {
            return Ok(());
        }
        let names = [self.dns_name.clone()];
        let leaf = authority.issue(&names, now, LEAF_LIFETIME)?;
        self.serving.set(leaf);
        tracing::info!(
            ca_expires = %humantime::format_rfc3339(authority.root.expires),
            "signed a serving certificate"
        );
        self.last_signing = Some(Signing {
            authority,
            time: now,
        });
        Ok(())
    }

    fn choose_signer(&self, now: SystemTime) -> Option<&Authority> {
        let mut published = Vec::new();
        for Authority { root, .. } in &self.authorities {
            if let Some(since) = self.time_published(root) {
                published.push((root, since));
            }
        }
        let current = self.last_signing.as_ref().map(|last| &last.authority.root);
        let chosen = rotation::signer(&published, current, self.ca_lifetime, now)?;
        self.usable_authorities()
            .find(|authority| authority.root == *chosen)
    }

    /// The CAs of the Secret, and the CA that signed last, which the Secret may have lost.
    fn usable_authorities(&self) -> impl Iterator<Item = &Authority> {
        let last_signer = self.last_signing.as_ref().map(|last| &last.authority);
        self.authorities.iter().chain(last_signer)
    }

    fn time_published(&self, root: &Root) -> Option<SystemTime> {
        let (_, since) = self.published_since.iter().find(|(each, _)| each == root)?;
        Some(*since)
    }
}

/// The parameters of each write of a CA, to the Secret or to a bundle.
pub fn patch_params() -> PatchParams {
    PatchParams::apply(FIELD_MANAGER)
}

/// Yields whenever the object of this name may have changed.
pub fn watch_for_changes<K>(api: &Api<K>, name: &str) -> BoxStream<'static, ()>
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    watcher(api.clone(), crate::watch::config_for_name(name))
        .default_backoff()
        .map(|_event| ())
        .boxed()
}

/// Returns whether another replica wrote first.
fn is_conflict(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(kube::Error::Api(status)) if status.code == 409)
}
