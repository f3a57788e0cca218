//! Learns from a dry run how the webhook would inject a pod in the namespace. The only right that
//! this needs is the right to create pods there.

use std::collections::BTreeMap;

use anyhow::Result;
use k8s_openapi::api::core::v1::{EnvVar, Namespace};
use kube::{Api, Client};
use op_contract::backend::Backend;
use op_contract::credentials::{CONNECT_HOST, CONNECT_TOKEN, Credentials};
use op_contract::diagnostic::Diagnostic;
use op_core::codes::MISSING_CREDENTIALS;
use op_core::settings::Mode;

use super::pod_base::{APP, PodBase};
use super::setup::{NamespaceSetup, has_variable};
use crate::cli::flags::INIT_IMAGE_VARIABLE;
use crate::cli::webhooks::{self, DRY_RUN_IMAGE, DryRun, InstalledWebhook};
use crate::cli::{codes, tokens};

pub enum Preflight {
    Passed(Box<NamespaceSetup>),
    /// No pod in the namespace can get a secret, so no trial is run.
    Failed(Box<Diagnostic>),
}

impl Preflight {
    fn failed(diagnostic: Diagnostic) -> Self {
        Self::Failed(Box::new(diagnostic))
    }
}

/// `settings` are the settings that the user's flags give.
pub async fn run(
    client: &Client,
    namespace: &str,
    install_name: Option<&str>,
    settings: BTreeMap<String, String>,
    service_account: Option<String>,
) -> Result<Preflight> {
    let mut labels = BTreeMap::new();
    let mut image = None;
    match (
        find_install(client, namespace, install_name).await,
        install_name,
    ) {
        (Ok(Some(install)), _) => {
            labels = webhooks::selected_labels(&install.webhook);
            image = init_image(client, &install).await;
        }
        (Ok(None), Some(name)) => {
            let cause = format!("no install named \"{name}\" selects this namespace");
            let diagnostic = Diagnostic::new(codes::NOT_INSTALLED, cause)
                .with_remedy("correct --name, or leave it out");
            return Ok(Preflight::failed(diagnostic));
        }
        // The user may lack the right to see the installs. The dry run then shows if one is there.
        (Ok(None), None) | (Err(_), _) => {}
    }

    let mut base = PodBase::new(labels, settings, service_account);
    let image = image.as_deref().unwrap_or(DRY_RUN_IMAGE);
    let see_check =
        format!("`op-injector check -n {namespace}` looks at the install and the namespace");
    let (pod, warnings) =
        match dry_run_with_fitting_limits(client, namespace, image, &mut base).await? {
            DryRun::Admitted { pod, warnings } => (serde_json::from_value(pod)?, warnings),
            DryRun::Refused { message, .. } => {
                let cause = format!("a test pod is refused: {message}");
                let diagnostic = Diagnostic::new(codes::POD_REFUSED, cause).with_remedy(see_check);
                return Ok(Preflight::failed(diagnostic));
            }
        };
    let Some(mut setup) = NamespaceSetup::from_pod(&pod, base) else {
        // If the webhook has declined to inject the pod, its last warning says why.
        let cause = warnings
            .last_of_ours()
            .unwrap_or("a test pod comes back without injection".into());
        let diagnostic =
            Diagnostic::new(codes::TEST_POD_NOT_INJECTED, cause).with_remedy(see_check);
        return Ok(Preflight::failed(diagnostic));
    };
    if setup.credentials == Credentials::Missing && setup.backend != Backend::Gateway {
        return Ok(Preflight::failed(missing_credentials(&setup.app_env)));
    }
    let secrets = Api::namespaced(client.clone(), namespace);
    setup.tokens = tokens::read(&secrets, &setup.app_env).await;
    Ok(Preflight::Passed(Box::new(setup)))
}

/// The last install that selects the namespace. If the user may not read the
/// Namespace, any install counts.
async fn find_install(
    client: &Client,
    namespace: &str,
    install_name: Option<&str>,
) -> kube::Result<Option<InstalledWebhook>> {
    let mut installs = webhooks::find(client, install_name).await?;
    if let Ok(namespace) = Api::<Namespace>::all(client.clone()).get(namespace).await {
        installs.retain(|install| install.selects(&namespace));
    }
    Ok(installs.pop())
}

/// The dry run uses a real image if it can, because a policy may allow only some registries.
async fn init_image(client: &Client, install: &InstalledWebhook) -> Option<String> {
    let mut variables = install.read_variables(client).await?;
    variables.remove(INIT_IMAGE_VARIABLE)
}

/// A quota may demand limits, while a `LimitRange` may refuse our limits and supply its own. So a
/// refused pod is sent again without limits. If that fails too, the first refusal is returned.
async fn dry_run_with_fitting_limits(
    client: &Client,
    namespace: &str,
    image: &str,
    base: &mut PodBase,
) -> Result<DryRun> {
    let with_limits = dry_run(client, namespace, image, base).await?;
    if matches!(with_limits, DryRun::Admitted { .. }) {
        return Ok(with_limits);
    }
    base.remove_resource_limits();
    match dry_run(client, namespace, image, base).await? {
        DryRun::Refused { .. } => Ok(with_limits),
        admitted @ DryRun::Admitted { .. } => Ok(admitted),
    }
}

async fn dry_run(client: &Client, namespace: &str, image: &str, base: &PodBase) -> Result<DryRun> {
    let app = base.container(APP, image, &["/op-launch"]);
    webhooks::dry_run(client, namespace, &base.injected_pod(Mode::Isolated, &app)).await
}

fn missing_credentials(env: &[EnvVar]) -> Diagnostic {
    let cause = if has_variable(env, CONNECT_TOKEN) {
        "there is a Connect token without OP_CONNECT_HOST"
    } else if has_variable(env, CONNECT_HOST) {
        "there is a Connect host without OP_CONNECT_TOKEN"
    } else {
        "the namespace names no 1Password credentials"
    };
    let remedy = "pass --service-account-secret, or --connect-secret and --connect-host";
    Diagnostic::new(MISSING_CREDENTIALS, cause).with_remedy(remedy)
}
