//! The manifests of `verify`'s pods. They use only our image and `op`'s, and need no shell in either.

use k8s_openapi::api::core::v1::Container;
use op_contract::paths::SECRETS_DIR;
use op_contract::reference::{Reference, SCHEME};
use serde_json::{Value, json};

use super::preflight::{APP, Survey};
use super::trial::{Trial, UNKNOWN_UID, Uid};
use op_contract::backend::Backend;
use op_core::names::WORK_VOLUME;
use op_core::plan::OP_USER;
use op_core::pod::DOMAIN;
use op_core::settings::Mode;

const VARIABLE: &str = "VERIFIED_SECRET";
const FILE: &str = "verified-secret";

pub fn for_trial(trial: Trial, survey: &Survey, reference: &str) -> Value {
    let mut pod = match trial {
        Trial::Version => survey.base.pod(
            &[],
            &in_op_image(survey, &["/usr/local/bin/op", "--version"]),
        ),
        Trial::Secret(Mode::Run, _) => mode_run(survey, reference),
        Trial::Secret(Mode::Isolated, _) => {
            let mut app = like(
                &survey.installer,
                survey,
                APP,
                &["/op-launch", "confirm", "--variable", VARIABLE],
            );
            app["env"] = json!([{"name": VARIABLE, "value": reference}]);
            survey
                .base
                .pod(&[("inject", APP), ("mode", "isolated")], &app)
        }
        Trial::Secret(Mode::Files, _) | Trial::Refresh => {
            let path = [SECRETS_DIR, FILE].concat();
            let app = like(
                &survey.installer,
                survey,
                APP,
                &["/op-launch", "confirm", "--file", &path],
            );
            survey.base.pod(
                &[
                    ("inject", APP),
                    ("mode", "files"),
                    (&format!("file.{FILE}"), reference),
                ],
                &app,
            )
        }
        Trial::Volume => with_rendered_volume(survey, reference),
        Trial::Item => {
            let app = like(
                &survey.installer,
                survey,
                APP,
                &["/op-launch", "confirm", "--prefix", VARIABLE],
            );
            let item = Reference::split(reference).map(|parts| {
                format!(
                    "{SCHEME}{}/{}?prefix={VARIABLE}",
                    parts.vault(),
                    parts.item()
                )
            });
            survey.base.pod(
                &[
                    ("inject", APP),
                    ("mode", "isolated"),
                    ("env-from-item", &item.unwrap_or_default()),
                ],
                &app,
            )
        }
    };
    pod["spec"]["imagePullSecrets"] = json!(survey.pull_secrets);
    if trial == Trial::Refresh {
        pod["metadata"]["annotations"][format!("{DOMAIN}/refresh")] = "1h".into();
    }
    if let Trial::Secret(mode, Uid::Unknown) = trial {
        pod["spec"]["containers"][0]["securityContext"]["runAsUser"] = UNKNOWN_UID.into();
        if mode != Mode::Run && survey.resolver == Backend::Op {
            pod["spec"]["initContainers"] = json!([with_unknown_uid(&survey.fetch)]);
        }
    }
    pod
}

/// The file comes from an annotation, so that no right is needed but to create pods.
fn with_rendered_volume(survey: &Survey, reference: &str) -> Value {
    const ANNOTATION: &str = "op-injector.internal/reference";
    let mut app = like(
        &survey.installer,
        survey,
        APP,
        &[
            "/op-launch",
            "confirm",
            "--file",
            &format!("/verify/{FILE}"),
        ],
    );
    app["volumeMounts"] = json!([{"name": "verify", "mountPath": "/verify"}]);
    let mut pod = survey.base.pod(
        &[
            ("inject", APP),
            ("mode", "files"),
            ("render-volumes", "verify"),
        ],
        &app,
    );
    pod["metadata"]["annotations"][ANNOTATION] = reference.into();
    let file = json!({"path": FILE, "fieldRef": {"fieldPath": format!("metadata.annotations['{ANNOTATION}']")}});
    pod["spec"]["volumes"] =
        json!([{"name": "verify", "projected": {"sources": [{"downwardAPI": {"items": [file]}}]}}]);
    pod
}

/// `op` runs in the app's own container, so that is `op`'s image, and the program that confirms is copied in.
fn mode_run(survey: &Survey, reference: &str) -> Value {
    let mounts = json!([{"name": "verify", "mountPath": "/verify"}]);
    let mut copy = like(
        &survey.installer,
        survey,
        "copy-confirm",
        &["/op-launch", "install", "/verify"],
    );
    copy["volumeMounts"] = mounts.clone();
    let mut app = in_op_image(
        survey,
        &["/verify/op-launch", "confirm", "--variable", VARIABLE],
    );
    app["volumeMounts"] = mounts;
    app["env"] = json!([{"name": VARIABLE, "value": reference}]);

    let mut pod = survey.base.pod(&[("inject", APP), ("mode", "run")], &app);
    pod["spec"]["initContainers"] = json!([copy]);
    pod["spec"]["volumes"] = json!([{"name": "verify", "emptyDir": {"medium": "Memory"}}]);
    pod
}

/// A container with the image of `model`.
fn like(model: &Container, survey: &Survey, name: &str, command: &[&str]) -> Value {
    let mut container =
        survey
            .base
            .container(name, model.image.as_deref().unwrap_or_default(), command);
    container["imagePullPolicy"] = json!(model.image_pull_policy);
    container
}

fn in_op_image(survey: &Survey, command: &[&str]) -> Value {
    let mut app = like(&survey.fetch, survey, APP, command);
    if !survey.cluster_assigns_uids {
        app["securityContext"]["runAsUser"] = OP_USER.into();
    }
    app
}

/// Only the chart chooses the uid of a fetch. But the webhook keeps one that a pod brings along, and completes it.
fn with_unknown_uid(fetch: &Container) -> Container {
    let mut fetch = Container {
        env: None,
        ..fetch.clone()
    };
    // The work volume's mounts say which format it is of.
    fetch
        .volume_mounts
        .get_or_insert_default()
        .retain(|mount| mount.name == WORK_VOLUME);
    fetch.security_context.get_or_insert_default().run_as_user = Some(UNKNOWN_UID);
    fetch
}
