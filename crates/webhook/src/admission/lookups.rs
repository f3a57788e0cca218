//! Gets the entrypoints that one pod needs: it reads the pull secrets, then looks the images up.

use std::sync::Arc;

use futures::StreamExt;
use op_contract::diagnostic::Diagnostic;
use op_core::codes;
use op_core::pod::{Entrypoints, ImageQuery, Pod};
use tokio::time::Instant;

use crate::cluster::pull_secrets::PullSecrets;
use crate::registry::{Keyring, LookupContext, LookupError, Registry};

const PARALLEL_LOOKUPS: usize = 16;
/// Bounds the names that a waiting review holds.
const MAX_PULL_SECRET_NAMES: usize = 64;

pub struct EntrypointLookups {
    pub registry: Arc<Registry>,
    /// This is `None` if the webhook runs without a cluster.
    pub pull_secrets: Option<PullSecrets>,
}

/// The images of one pod that must be looked up. It borrows nothing from the decoded pod.
pub(super) struct LookupRequest {
    images: Vec<ImageQuery>,
    namespace: String,
    pull_secret_names: Vec<String>,
}

#[derive(Clone)]
pub(super) struct LookupResults {
    pub entrypoints: Entrypoints,
    pub warnings: Vec<Diagnostic>,
    /// True if no failure is sure to recur. A failure may be temporary, or may be cured by the pull
    /// secrets that a pod gets from its service account, which a workload's template does not show.
    pub failures_may_pass: bool,
}

#[derive(Debug, thiserror::Error)]
enum PullSecretError {
    #[error(
        "the injector may not read this namespace's pull secrets; \
         add it to registry.pullSecrets.namespaces, or set registry.pullSecrets.allNamespaces"
    )]
    NotAllowed,
    #[error(
        "the pod's pull secrets could not be read; check the RBAC that registry.pullSecrets grants"
    )]
    ReadFailed,
}

impl EntrypointLookups {
    /// Returns the entrypoints if they need no network call, or else the request to pass to
    /// [`fetch`](Self::fetch).
    pub(super) fn cached(
        &self,
        images: Vec<ImageQuery>,
        pod: &Pod<'_>,
        namespace: &str,
    ) -> Result<Entrypoints, LookupRequest> {
        let secrets = &pod.spec.image_pull_secrets;
        // The cache is keyed by credentials, so pull secrets must be read before it is asked.
        let must_read_secrets =
            !images.is_empty() && !secrets.is_empty() && self.readable_in(namespace).is_some();
        if !must_read_secrets && let Some(entrypoints) = self.registry.cached(&images) {
            return Ok(entrypoints);
        }
        let names = secrets.iter().map(|secret| secret.name.to_string());
        Err(LookupRequest {
            images,
            namespace: namespace.into(),
            pull_secret_names: names.take(MAX_PULL_SECRET_NAMES).collect(),
        })
    }

    pub(super) async fn fetch(&self, request: LookupRequest, deadline: Instant) -> LookupResults {
        // Public images need no pull secrets, so the look-ups go ahead after an error.
        let (keyring, secret_error) = match self.read_keyring(&request, deadline).await {
            Ok(keyring) => (keyring, None),
            Err(error) => (Keyring::default(), Some(error)),
        };
        let context = LookupContext {
            namespace: &request.namespace,
            keyring: &keyring,
            deadline,
        };
        let mut lookups = futures::stream::iter(request.images)
            .map(|query| async move {
                let outcome = self.registry.look_up(&query, context).await;
                (query.image, outcome)
            })
            .buffer_unordered(PARALLEL_LOOKUPS);

        let mut results = LookupResults {
            entrypoints: Entrypoints::default(),
            warnings: Vec::new(),
            failures_may_pass: true,
        };
        while let Some((image, outcome)) = lookups.next().await {
            match outcome {
                Ok(found) => {
                    if found.is_stale {
                        results.warnings.push(stale_entrypoint(&image));
                    }
                    results.entrypoints.insert(image, Ok(found.entrypoint));
                }
                Err(error) => {
                    let may_get_secrets =
                        error == LookupError::Unauthorized && request.pull_secret_names.is_empty();
                    if !error.is_temporary() && !may_get_secrets {
                        results.failures_may_pass = false;
                    }
                    let explanation = explain(&error, secret_error.as_ref());
                    results.entrypoints.insert(image, Err(explanation));
                }
            }
        }
        results
    }

    fn readable_in(&self, namespace: &str) -> Option<&PullSecrets> {
        self.pull_secrets
            .as_ref()
            .filter(|secrets| secrets.may_read(namespace))
    }

    async fn read_keyring(
        &self,
        request: &LookupRequest,
        deadline: Instant,
    ) -> Result<Keyring, PullSecretError> {
        if request.pull_secret_names.is_empty() {
            return Ok(Keyring::default());
        }
        let namespace = &request.namespace;
        let Some(secrets) = self.readable_in(namespace) else {
            return Err(PullSecretError::NotAllowed);
        };
        let reading = secrets.read(namespace, &request.pull_secret_names);
        // Only the status code is logged, because a decoding error could quote the Secret.
        let code = match tokio::time::timeout_at(deadline, reading).await {
            Ok(Ok(keyring)) => return Ok(keyring),
            Ok(Err(kube::Error::Api(status))) => Some(status.code),
            Ok(Err(_)) | Err(_) => None,
        };
        tracing::warn!(code, namespace, "cannot read pull secrets");
        Err(PullSecretError::ReadFailed)
    }
}

fn explain(error: &LookupError, secret_error: Option<&PullSecretError>) -> String {
    match secret_error {
        Some(secret_error) if error.other_credentials_may_help() => {
            format!("the registry hides or lacks it, and {secret_error}")
        }
        _ => error.to_string(),
    }
}

fn stale_entrypoint(image: &str) -> Diagnostic {
    let cause = format!(
        "image \"{image}\": its registry did not answer, so the entrypoint seen earlier is used"
    );
    Diagnostic::new(codes::ENTRYPOINT_STALE, cause)
}
