//! A pod's `imagePullSecrets`, in the namespaces where the administrator allows reading them.

use k8s_openapi::api::core::v1::Secret;
use kube::Api;

use crate::registry::Keyring;
use op_core::syntax::is_object_name;

const MOST_SECRETS: usize = 32;

pub struct PullSecrets {
    pub client: kube::Client,
    pub all_namespaces: bool,
    pub namespaces: Vec<String>,
}

impl PullSecrets {
    pub fn may_read(&self, namespace: &str) -> bool {
        is_object_name(namespace)
            && (self.all_namespaces || self.namespaces.iter().any(|listed| listed == namespace))
    }

    /// Like the kubelet, passes over a Secret that is missing or holds no Docker config.
    pub async fn read(&self, namespace: &str, names: &[String]) -> kube::Result<Keyring> {
        let api: Api<Secret> = Api::namespaced(self.client.clone(), namespace);
        let names = names
            .iter()
            .filter(|name| is_object_name(name))
            .take(MOST_SECRETS);
        let reads: Vec<_> = names.map(|name| api.get_opt(name)).collect();
        let mut keyring = Keyring::default();
        for secret in futures::future::try_join_all(reads)
            .await?
            .into_iter()
            .flatten()
        {
            let data = |key: &str| {
                secret
                    .data
                    .as_ref()
                    .and_then(|data| data.get(key))
                    .map(|bytes| &bytes.0[..])
                    .unwrap_or_default()
            };
            match secret.type_.as_deref() {
                Some("kubernetes.io/dockerconfigjson") => {
                    keyring.add_config(data(".dockerconfigjson"))
                }
                Some("kubernetes.io/dockercfg") => keyring.add_legacy_config(data(".dockercfg")),
                _ => {}
            }
        }
        Ok(keyring)
    }
}
