//! Reads a pod's `imagePullSecrets`, in the namespaces where the administrator allows that.

use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use op_core::syntax::is_object_name;

use crate::registry::Keyring;

/// Bounds the requests to the API server that one pod can cause.
const MAX_SECRETS: usize = 32;

pub struct PullSecrets {
    pub client: kube::Client,
    pub all_namespaces: bool,
    pub namespaces: Vec<String>,
}

impl PullSecrets {
    pub(crate) fn may_read(&self, namespace: &str) -> bool {
        is_object_name(namespace)
            && (self.all_namespaces || self.namespaces.iter().any(|listed| listed == namespace))
    }

    /// Skips a Secret that is missing or holds no Docker config, as the kubelet does.
    pub(crate) async fn read(&self, namespace: &str, names: &[String]) -> kube::Result<Keyring> {
        let api: Api<Secret> = Api::namespaced(self.client.clone(), namespace);
        let valid_names = names.iter().filter(|name| is_object_name(name));
        let reads: Vec<_> = valid_names
            .take(MAX_SECRETS)
            .map(|name| api.get_opt(name))
            .collect();
        let secrets = futures::future::try_join_all(reads).await?;

        let mut keyring = Keyring::default();
        for secret in secrets.iter().flatten() {
            match secret.type_.as_deref() {
                Some("kubernetes.io/dockerconfigjson") => {
                    keyring.add_config(value_of(secret, ".dockerconfigjson"));
                }
                Some("kubernetes.io/dockercfg") => {
                    keyring.add_legacy_config(value_of(secret, ".dockercfg"));
                }
                _ => {}
            }
        }
        Ok(keyring)
    }
}

/// The value is empty if the Secret lacks the key.
fn value_of<'a>(secret: &'a Secret, key: &str) -> &'a [u8] {
    let value = secret.data.as_ref().and_then(|data| data.get(key));
    value.map_or(&[], |bytes| &bytes.0)
}
