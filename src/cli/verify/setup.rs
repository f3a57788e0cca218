//! Reads a namespace's images, credentials and inherited settings from a pod that the webhook has
//! injected there.

use k8s_openapi::api::core::v1::{Container, EnvVar, LocalObjectReference, Pod, PodSpec};
use op_contract::backend::Backend;
use op_contract::credentials::Credentials;
use op_contract::reference::SCHEME;
use op_contract::spec::{CopyName, FetchSpec};
use op_core::names::COPY_LAUNCH;
use op_core::observe::{Observation, read_spec};
use op_core::settings::Mode;

use super::pod_base::{APP, PodBase};
use super::trial::{Trial, TrialUid};
use crate::cli::tokens::StoredToken;

pub struct NamespaceSetup {
    pub base: PodBase,
    pub backend: Backend,
    /// The helper that has our own image. Unless the back end is `op`, that is the fetch.
    pub installer: Container,
    /// With the back end `op`, the fetch has the image of `op`.
    pub fetch: Container,
    pub pull_secrets: Vec<LocalObjectReference>,
    /// `OpenShift` assigns uids, and refuses a pod that asks for another uid.
    pub cluster_assigns_uids: bool,
    /// The app's env entries, tokens included, as the fetch's copies show them.
    pub app_env: Vec<EnvVar>,
    pub credentials: Credentials<()>,
    /// The tokens are read from their Secrets later, so this starts empty.
    pub tokens: Vec<StoredToken>,
}

impl NamespaceSetup {
    /// Returns `None` if the pod was not injected.
    pub fn from_pod(pod: &Pod, mut base: PodBase) -> Option<Self> {
        let json = serde_json::to_string(pod).ok()?;
        let view = serde_json::from_str::<op_core::pod::Pod<'_>>(&json).ok()?;
        let observation = Observation::of(&view);
        let app = observation.named(APP)?;
        let fetch_view = app.fetch?;

        let spec = pod.spec.as_ref()?;
        let fetch = init_container(spec, &fetch_view.name)?;
        let backend = app.earlier_backend?;
        let installer = match backend {
            Backend::Op => init_container(spec, COPY_LAUNCH)?,
            Backend::Connect | Backend::Gateway => fetch,
        };
        let app_env = original_env(fetch);
        // Reading the namespace's own secrets would cost more requests than `verify` announces.
        for name in inherited_secrets(read_spec(fetch_view), &app_env) {
            base.cancel_setting(&name);
        }
        Some(Self {
            base,
            backend,
            installer: installer.clone(),
            fetch: fetch.clone(),
            pull_secrets: spec.image_pull_secrets.clone().unwrap_or_default(),
            // The pod was sent without a uid.
            cluster_assigns_uids: app_uid(spec).is_some(),
            credentials: Credentials::choose_by_name(|name| has_variable(&app_env, name)),
            app_env,
            tokens: Vec::new(),
        })
    }

    pub fn fetch_image(&self) -> &str {
        self.fetch.image.as_deref().unwrap_or_default()
    }

    pub fn summary(&self) -> String {
        if self.backend == Backend::Gateway {
            return "pods are injected with resolver gateway, and need no token".into();
        }
        let kind = if self.credentials.is_connect() {
            "a Connect token"
        } else {
            "a service account's token"
        };
        let sources: Vec<&str> = self.tokens.iter().map(|token| &*token.source).collect();
        format!(
            "pods are injected with resolver {}, and look for {kind} in {}",
            self.backend,
            sources.join(" and ")
        )
    }

    /// Why the trial cannot be run in this namespace.
    pub fn reason_to_skip(&self, trial: Trial) -> Option<&'static str> {
        let needs_op = matches!(trial, Trial::Version | Trial::Secret(Mode::Run, _));
        if needs_op && self.backend == Backend::Connect {
            Some("resolver connect needs no op; to try op too, pass --resolver op")
        } else if needs_op && self.backend == Backend::Gateway {
            Some("with the gateway, no pod runs op")
        } else if self.cluster_assigns_uids && matches!(trial, Trial::Secret(_, TrialUid::Unknown))
        {
            Some("the cluster assigns uids, so its own stands in for an unknown one")
        } else {
            None
        }
    }
}

pub fn has_variable(env: &[EnvVar], name: &str) -> bool {
    env.iter().any(|entry| entry.name == name)
}

fn init_container<'a>(spec: &'a PodSpec, name: &str) -> Option<&'a Container> {
    let containers = spec.init_containers.as_ref()?;
    containers.iter().find(|container| container.name == name)
}

fn app_uid(spec: &PodSpec) -> Option<i64> {
    let app = spec
        .containers
        .iter()
        .find(|container| container.name == APP)?;
    let own_uid = app
        .security_context
        .as_ref()
        .and_then(|context| context.run_as_user);
    own_uid.or_else(|| spec.security_context.as_ref()?.run_as_user)
}

/// The fetch's copies of the app's env entries, under their original names.
fn original_env(fetch: &Container) -> Vec<EnvVar> {
    let mut env = Vec::new();
    for copy in fetch.env.iter().flatten() {
        if let Some(copy_name) = CopyName::parse(&copy.name) {
            env.push(EnvVar {
                name: copy_name.name.into(),
                ..copy.clone()
            });
        }
    }
    env
}

/// The names of the settings by which the namespace or the chart gives secrets to every pod.
fn inherited_secrets(spec: Option<FetchSpec>, app_env: &[EnvVar]) -> Vec<String> {
    let mut settings = Vec::new();
    let containers = spec.map(|spec| spec.containers).unwrap_or_default();
    for files in containers
        .into_iter()
        .filter_map(|container| container.files)
    {
        settings.extend(files.references.keys().map(|name| format!("file.{name}")));
        settings.extend(
            files
                .templates
                .keys()
                .map(|name| format!("template.{name}")),
        );
    }
    for entry in app_env {
        if entry
            .value
            .as_ref()
            .is_some_and(|value| value.contains(SCHEME))
        {
            settings.push(format!("env.{}", entry.name));
        }
    }
    settings
}
