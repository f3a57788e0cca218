//! The webhook `warn`, which sees workloads and finished pods, and only warns.

use serde_json::{Value, json};

use crate::support::server::{Server, review};
use crate::support::{assert_mentions, key, pod};

fn pod_with(settings: &str) -> Value {
    pod(settings, "containers: [{name: app, command: [/app]}]")
}

fn deployment(annotations: &Value, template: &Value) -> Value {
    json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"annotations": annotations},
        "spec": {"template": template},
    })
}

/// Returns all the warnings as one text, and checks that the object is allowed unchanged.
#[track_caller]
fn warnings_about(server: &Server, object: &Value) -> String {
    let answer = server.send("/warn", &review(object));
    assert_eq!((answer.denial, &*answer.patch), (None, ""));
    answer.warnings.concat()
}

#[test]
fn a_sound_or_unreadable_workload_gets_no_warning() {
    let server = Server::start(&[]);
    let sound = deployment(
        &json!({key("inject"): "app", key("item-path"): "x"}),
        &pod_with("inject: app, service-account-secret: s"),
    );
    assert_eq!(warnings_about(&server, &sound), "");
    let unreadable = deployment(&json!({}), &json!(7));
    assert_eq!(warnings_about(&server, &unreadable), "");
}

#[test]
fn a_workload_whose_pods_will_be_denied_gets_a_warning() {
    let server = Server::start(&[]);
    let workload = deployment(&json!({}), &pod_with("inject: app, mode: x"));
    let warnings = warnings_about(&server, &workload);
    assert_mentions(&warnings, &["its pods will be denied", "/mode"]);
}

#[test]
fn an_inject_key_on_the_workload_itself_gets_a_warning() {
    let server = Server::start(&[]);
    let annotations = json!({key("inject"): "app"});
    assert_mentions(
        &warnings_about(&server, &deployment(&annotations, &pod_with(""))),
        &["move it to spec.template.metadata"],
    );

    let job = json!({"metadata": {"annotations": annotations}, "spec": {"template": pod_with("")}});
    let cron_job =
        json!({"apiVersion": "batch/v1", "kind": "CronJob", "spec": {"jobTemplate": job}});
    assert_mentions(
        &warnings_about(&server, &cron_job),
        &["move it to spec.jobTemplate.spec.template.metadata"],
    );
}

#[test]
fn a_cron_job_that_would_use_much_of_a_quota_is_pointed_to_the_gateway() {
    let server = Server::start(&[]);
    let account = "service-account-secret: s";
    let with_file = "service-account-secret: s, mode: isolated, file.f: op://v/i/f";
    for (schedule, settings, cost) in [
        ("* * * * *", account, Some(2880)),
        ("*/15 * * * *", account, None),
        ("*/15 * * * *", with_file, Some(480)),
        (
            "* * * * *",
            "connect-secret: s, connect-host: http://c",
            None,
        ),
    ] {
        let job = json!({"spec": {"template": pod_with(&format!("inject: app, {settings}"))}});
        let spec = json!({"schedule": schedule, "jobTemplate": job});
        let cron_job = json!({"apiVersion": "batch/v1", "kind": "CronJob", "spec": spec});
        let warnings = warnings_about(&server, &cron_job);
        match cost {
            Some(cost) => assert_mentions(&warnings, &[&format!("about {cost} "), "the gateway"]),
            None => assert_eq!(warnings, ""),
        }
    }
}

#[test]
fn the_warnings_of_an_injected_pod_are_not_repeated() {
    let server = Server::start(&[]);
    let injected = server.admit(&pod_with("inject: 'app, ap'"));
    assert_mentions(&injected.warnings.concat(), &["\"ap\""]);
    assert_eq!(warnings_about(&server, &injected.pod), "");
}

#[test]
fn a_pod_that_got_the_inject_key_too_late_gets_a_warning() {
    let server = Server::start(&[]);
    let pod = pod_with("inject: '*', service-account-secret: op");
    let warnings = warnings_about(&server, &pod);
    assert_mentions(&warnings, &["not injected", "later webhook"]);
    assert_eq!(warnings_about(&server, &server.inject(&pod)), "");
}

#[test]
fn a_misspelt_prefix_gets_a_warning_and_another_products_key_does_not() {
    let server = Server::start(&[]);
    for (written, is_mistake) in [
        ("operator.onepassword.io/inject", true),
        ("operator.1Password.io/inject", true),
        ("operator.1password.com/mode", true),
        ("1password.io/inject", true),
        ("connect.1password.io/version", false),
        ("password.example/inject", false),
    ] {
        let mut template = pod_with("");
        template["metadata"]["annotations"][written] = "app".into();
        let warnings = warnings_about(&server, &deployment(&json!({}), &template));
        if is_mistake {
            assert_mentions(&warnings, &[written, "use operator.1password.io"]);
        } else {
            assert_eq!(warnings, "");
        }
    }
}
