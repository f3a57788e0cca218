//! The second webhook, which sees workloads and finished pods, and only warns.

use serde_json::json;

use crate::support::server::{Server, review};
use crate::support::{assert_mentions, key, pod};

fn app(fields: &str) -> String {
    format!("containers: [{{name: app, command: [/app], {fields}}}]")
}

#[test]
fn workloads_are_warned_of_and_never_denied() {
    let server = Server::start(&[]);
    let warnings = |object: serde_json::Value| {
        let answer = server.send("/warn", &review(&object));
        assert_eq!((answer.denial, &*answer.patch), (None, ""));
        answer.warnings.concat()
    };
    let (good, bad) = (
        pod("inject: app, service-account-secret: s", &app("")),
        pod("inject: app, mode: x", &app("")),
    );
    let deployment = |annotations: serde_json::Value, template: &serde_json::Value| json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"annotations": annotations}, "spec": {"template": template}});
    assert_eq!(
        warnings(deployment(
            json!({key("inject"): "app", key("item-path"): "x"}),
            &good
        )),
        ""
    );
    assert_mentions(
        &warnings(deployment(json!({}), &bad)),
        &["its pods will be denied", "/mode"],
    );
    assert_mentions(
        &warnings(deployment(
            json!({key("inject"): "app"}),
            &pod("", &app("")),
        )),
        &["move it to spec.template.metadata"],
    );
    let misplaced = json!({"metadata": {"annotations": {key("inject"): "app"}}, "spec": {"template": pod("", &app(""))}});
    let cron_job =
        json!({"apiVersion": "batch/v1", "kind": "CronJob", "spec": {"jobTemplate": misplaced}});
    assert_mentions(
        &warnings(cron_job),
        &["move it to spec.jobTemplate.spec.template.metadata"],
    );
    assert_eq!(
        warnings(server.inject(&pod("inject: 'app, ap'", &app("")))),
        "",
        "the injector has seen this pod"
    );
    assert_eq!(warnings(deployment(json!({}), &json!(7))), "");
}

#[test]
fn a_pod_that_got_the_inject_key_too_late_gets_a_warning() {
    let (server, asked) = (
        Server::start(&[]),
        pod("inject: '*', service-account-secret: op", &app("")),
    );
    assert_mentions(
        &server.send("/warn", &review(&asked)).warnings.concat(),
        &["not injected", "later webhook"],
    );
    assert_eq!(
        server
            .send("/warn", &review(&server.inject(&asked)))
            .warnings,
        [""; 0]
    );
}
