//! The manifest of each trial's pod. The pods use only our image and the image of `op`, and need no
//! shell in either. The app is `op-launch confirm`, which fails unless the secret has arrived.

use k8s_openapi::api::core::v1::Container;
use op_contract::backend::Backend;
use op_contract::paths::SECRETS_DIR;
use op_contract::quota::RATE_LIMIT_ARGUMENTS;
use op_contract::reference::{Reference, SCHEME};
use op_core::names::WORK_VOLUME;
use op_core::plan::OP_USER;
use op_core::settings::Mode;
use serde_json::{Value, json};

use super::pod_base::{APP, add_setting};
use super::setup::NamespaceSetup;
use super::trial::{Trial, TrialUid, UNKNOWN_UID};

/// A fetch names its failure only when it gives up, which must be before `--timeout` ends the trial.
const FETCH_TIMEOUT: &str = "30s";
const VARIABLE: &str = "VERIFIED_SECRET";
const FILE: &str = "verified-secret";
const VOLUME: &str = "verify";
const MOUNT_PATH: &str = "/verify";
const REFERENCE_ANNOTATION: &str = "op-injector.internal/reference";

pub fn for_trial(trial: Trial, setup: &NamespaceSetup, reference: &str) -> Value {
    let mut pod = match trial {
        Trial::Version => version_pod(setup),
        Trial::Secret(Mode::Run, _) => mode_run_pod(setup, reference),
        Trial::Secret(Mode::Isolated, _) => mode_isolated_pod(setup, reference),
        Trial::Secret(Mode::Files, _) => mode_files_pod(setup, reference),
        Trial::Volume => rendered_volume_pod(setup, reference),
        Trial::Item => whole_item_pod(setup, reference),
        Trial::Refresh => refreshed_pod(setup, reference),
    };
    pod["spec"]["imagePullSecrets"] = json!(setup.pull_secrets);
    let has_fetch = !matches!(trial, Trial::Version | Trial::Secret(Mode::Run, _));
    if has_fetch && setup.backend != Backend::Op {
        add_setting(&mut pod, "fetch-timeout", FETCH_TIMEOUT);
    }
    if let Trial::Secret(mode, TrialUid::Unknown) = trial {
        pod["spec"]["containers"][0]["securityContext"]["runAsUser"] = UNKNOWN_UID.into();
        if mode != Mode::Run && setup.backend == Backend::Op {
            pod["spec"]["initContainers"] = json!([fetch_with_unknown_uid(&setup.fetch)]);
        }
    }
    pod
}

/// Mode `run` gives `op` the token and the folders that it needs.
pub fn rate_limit_pod(setup: &NamespaceSetup) -> Value {
    let command = [&["/usr/local/bin/op"], &RATE_LIMIT_ARGUMENTS[..]].concat();
    let app = app_in_op_image(setup, &command);
    let mut pod = setup.base.injected_pod(Mode::Run, &app);
    pod["spec"]["imagePullSecrets"] = json!(setup.pull_secrets);
    pod
}

fn version_pod(setup: &NamespaceSetup) -> Value {
    let app = app_in_op_image(setup, &["/usr/local/bin/op", "--version"]);
    setup.base.plain_pod(&app)
}

/// In mode `run`, `op` runs in the app's own container. So the app has the image of `op`, and an
/// init container copies `op-launch` to the app.
fn mode_run_pod(setup: &NamespaceSetup, reference: &str) -> Value {
    let install = ["/op-launch", "install", MOUNT_PATH];
    let mut installer = with_image_of(&setup.installer, setup, "copy-confirm", &install);
    mount_volume(&mut installer);
    let program = format!("{MOUNT_PATH}/op-launch");
    let mut app = app_in_op_image(setup, &[&program, "confirm", "--variable", VARIABLE]);
    mount_volume(&mut app);
    app["env"] = json!([{"name": VARIABLE, "value": reference}]);

    let mut pod = setup.base.injected_pod(Mode::Run, &app);
    pod["spec"]["initContainers"] = json!([installer]);
    pod["spec"]["volumes"] = json!([{"name": VOLUME, "emptyDir": {"medium": "Memory"}}]);
    pod
}

fn mode_isolated_pod(setup: &NamespaceSetup, reference: &str) -> Value {
    let mut app = confirming_app(setup, "--variable", VARIABLE);
    app["env"] = json!([{"name": VARIABLE, "value": reference}]);
    setup.base.injected_pod(Mode::Isolated, &app)
}

fn mode_files_pod(setup: &NamespaceSetup, reference: &str) -> Value {
    let app = confirming_app(setup, "--file", &format!("{SECRETS_DIR}{FILE}"));
    let mut pod = setup.base.injected_pod(Mode::Files, &app);
    add_setting(&mut pod, &format!("file.{FILE}"), reference);
    pod
}

fn refreshed_pod(setup: &NamespaceSetup, reference: &str) -> Value {
    let mut pod = mode_files_pod(setup, reference);
    add_setting(&mut pod, "refresh", "1h");
    pod
}

/// The volume's file comes from an annotation, so that the user needs no right to create a Secret.
fn rendered_volume_pod(setup: &NamespaceSetup, reference: &str) -> Value {
    let mut app = confirming_app(setup, "--file", &format!("{MOUNT_PATH}/{FILE}"));
    mount_volume(&mut app);
    let mut pod = setup.base.injected_pod(Mode::Files, &app);
    add_setting(&mut pod, "render-volumes", VOLUME);
    pod["metadata"]["annotations"][REFERENCE_ANNOTATION] = reference.into();
    let field_path = format!("metadata.annotations['{REFERENCE_ANNOTATION}']");
    let file = json!({"path": FILE, "fieldRef": {"fieldPath": field_path}});
    let source = json!({"downwardAPI": {"items": [file]}});
    pod["spec"]["volumes"] = json!([{"name": VOLUME, "projected": {"sources": [source]}}]);
    pod
}

fn whole_item_pod(setup: &NamespaceSetup, reference: &str) -> Value {
    let app = confirming_app(setup, "--prefix", VARIABLE);
    let mut pod = setup.base.injected_pod(Mode::Isolated, &app);
    if let Some(parts) = Reference::split(reference) {
        let (vault, item) = (parts.vault(), parts.item());
        let setting = format!("{SCHEME}{vault}/{item}?prefix={VARIABLE}");
        add_setting(&mut pod, "env-from-item", &setting);
    }
    pod
}

fn confirming_app(setup: &NamespaceSetup, flag: &str, value: &str) -> Value {
    let command = ["/op-launch", "confirm", flag, value];
    with_image_of(&setup.installer, setup, APP, &command)
}

fn app_in_op_image(setup: &NamespaceSetup, command: &[&str]) -> Value {
    let mut app = with_image_of(&setup.fetch, setup, APP, command);
    if !setup.cluster_assigns_uids {
        app["securityContext"]["runAsUser"] = OP_USER.into();
    }
    app
}

fn with_image_of(
    helper: &Container,
    setup: &NamespaceSetup,
    name: &str,
    command: &[&str],
) -> Value {
    let image = helper.image.as_deref().unwrap_or_default();
    let mut container = setup.base.container(name, image, command);
    container["imagePullPolicy"] = json!(helper.image_pull_policy);
    container
}

fn mount_volume(container: &mut Value) {
    container["volumeMounts"] = json!([{"name": VOLUME, "mountPath": MOUNT_PATH}]);
}

/// No setting chooses the uid of a fetch. But if a pod already has a fetch, the webhook keeps that
/// fetch's uid, and adds whatever else the fetch lacks.
fn fetch_with_unknown_uid(fetch: &Container) -> Container {
    let mut fetch = Container {
        env: None,
        ..fetch.clone()
    };
    // Without its mounts of the work volume, the fetch would be taken for a fetch of format 1.
    let mounts = fetch.volume_mounts.get_or_insert_default();
    mounts.retain(|mount| mount.name == WORK_VOLUME);
    fetch.security_context.get_or_insert_default().run_as_user = Some(UNKNOWN_UID);
    fetch
}
