//! Gets one pod's entrypoints: its pull secrets first, then its images in parallel.

use std::sync::Arc;

use futures::StreamExt;
use tokio::time::Instant;

use crate::cluster::pull_secrets::PullSecrets;
use crate::registry::{Asker, Keyring, LookupError, Registry};
use op_core::pod::{Entrypoints, ImageQuery, Pod};

const IMAGES_AT_ONCE: usize = 16;

pub struct Lookups {
    pub registry: Arc<Registry>,
    /// `None` without a cluster.
    pub pull_secrets: Option<PullSecrets>,
}

pub struct Wanted {
    images: Vec<ImageQuery>,
    namespace: String,
    pull_secrets: Vec<String>,
}

#[derive(Default, Clone)]
pub struct Answers {
    pub entrypoints: Entrypoints,
    pub warnings: Vec<String>,
    /// Whether every failure may pass by itself, or with the pull secrets that a pod gets from its service account.
    pub may_change: bool,
}

impl Lookups {
    /// The answers, if they need no network call; otherwise what to [`fetch`](Self::fetch).
    pub fn remembered(
        &self,
        images: Vec<ImageQuery>,
        pod: &Pod<'_>,
        namespace: &str,
    ) -> Result<Entrypoints, Wanted> {
        let secrets = &pod.spec.image_pull_secrets;
        if (images.is_empty() || secrets.is_empty() || self.readable(namespace).is_none())
            && let Some(entrypoints) = self.registry.cached(&images)
        {
            return Ok(entrypoints);
        }
        let pull_secrets = secrets
            .iter()
            .take(64)
            .map(|secret| secret.name.to_string())
            .collect();
        Err(Wanted {
            images,
            namespace: namespace.into(),
            pull_secrets,
        })
    }

    fn readable(&self, namespace: &str) -> Option<&PullSecrets> {
        self.pull_secrets
            .as_ref()
            .filter(|secrets| secrets.may_read(namespace))
    }

    pub async fn fetch(&self, wanted: Wanted, deadline: Instant) -> Answers {
        let keyring = self.keyring(&wanted, deadline).await;
        let no_keys = Keyring::default();
        let asker = Asker {
            namespace: &wanted.namespace,
            keyring: keyring.as_ref().unwrap_or(&no_keys),
            deadline,
        };
        let lookups = futures::stream::iter(wanted.images).map(|query| async move {
            let outcome = self.registry.look_up(&query, asker).await;
            (query.image, outcome)
        });
        let outcomes: Vec<_> = lookups.buffer_unordered(IMAGES_AT_ONCE).collect().await;

        let mut answers = Answers {
            may_change: true,
            ..Answers::default()
        };
        for (image, outcome) in outcomes {
            let answer = match outcome {
                Ok(found) => {
                    if found.is_stale {
                        answers.warnings.push(format!(
                            "image \"{image}\": its registry did not answer, so the entrypoint seen earlier is used"
                        ));
                    }
                    Ok(found.entrypoint)
                }
                Err(failure) => {
                    answers.may_change &= failure.is_temporary()
                        || (failure == LookupError::Unauthorized && wanted.pull_secrets.is_empty());
                    Err(match &keyring {
                        Err(why) if failure.other_credentials_may_help() => {
                            format!("the registry hides or lacks it, and {why}")
                        }
                        _ => failure.to_string(),
                    })
                }
            };
            answers.entrypoints.insert(image, answer);
        }
        answers
    }

    async fn keyring(&self, wanted: &Wanted, deadline: Instant) -> Result<Keyring, &'static str> {
        if wanted.pull_secrets.is_empty() {
            return Ok(Keyring::default());
        }
        let secrets = self.readable(&wanted.namespace).ok_or(
            "the injector may not read this namespace's pull secrets; \
             add it to registry.pullSecrets.namespaces, or set registry.pullSecrets.allNamespaces",
        )?;
        let read = tokio::time::timeout_at(
            deadline,
            secrets.read(&wanted.namespace, &wanted.pull_secrets),
        )
        .await;
        read.map_err(anyhow::Error::from).and_then(|read| Ok(read?)).map_err(|error| {
            // A decoding error could quote the Secret.
            let code = error
                .downcast_ref()
                .and_then(|error| if let kube::Error::Api(status) = error { Some(status.code) } else { None });
            tracing::warn!(code, namespace = wanted.namespace, "cannot read pull secrets");
            "the pod's pull secrets could not be read; check the RBAC that registry.pullSecrets grants"
        })
    }
}
