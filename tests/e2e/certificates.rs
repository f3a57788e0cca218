//! Each `tls.mode`, rotation and recovery.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::harness::install::{Install, decode_base64};
use crate::harness::load::assert_nothing_lost;
use crate::harness::namespace::{Namespace, is_injected, pod_with_secret};
use crate::harness::{api, kubectl, kubectl_with_input};
use crate::support::certificates::{Ca, Pair, expiry_metric};
use crate::support::server::client_trusting;
use crate::support::{assert_mentions, items, until};

fn secret(install: &Install) -> String {
    format!("/api/v1/namespaces/{0}/secrets/{0}-ca", install.name)
}

fn stored_cas(install: &Install) -> Vec<String> {
    let stored: Value = serde_json::from_str(&decode_base64(
        &api::get(&secret(install))["data"]["authorities.json"],
    ))
    .unwrap_or_default();
    items(&stored["authorities"])
        .iter()
        .map(|authority| authority["certificate"].as_str().unwrap().into())
        .collect()
}

/// An empty request to one replica, on a new connection.
fn connect(
    install: &Install,
    pod: &Value,
    bundle: &str,
) -> reqwest::Result<reqwest::blocking::Response> {
    let (name, address) = (
        format!("{0}.{0}.svc", install.name),
        format!("{}:10250", pod["status"]["podIP"].as_str().unwrap()),
    );
    client_trusting(bundle)
        .resolve(&name, address.parse().unwrap())
        .build()?
        .post(format!("https://{name}:10250/inject"))
        .send()
}

fn await_injection(namespace: &Namespace) {
    until("injection", || {
        namespace
            .dry_run(&pod_with_secret("probe", ""))
            .is_ok_and(|pod| is_injected(&pod))
    });
}

#[test]
fn a_ca_is_agreed_on_and_rotated_twice_without_loss() {
    let install = Install::new(
        "rotating",
        "{tls: {caLifetime: 2m}, injector: {replicas: 3}}",
    );
    let logs = || {
        install
            .pods()
            .iter()
            .map(|pod| api::text(&format!("{}/log", install.pod_path(pod))).unwrap())
            .collect::<Vec<_>>()
    };
    let signers = |log: &String| -> Vec<String> {
        let lines = log
            .lines()
            .filter(|line| line.contains("signed a serving certificate"));
        lines
            .map(|line| serde_json::from_str::<Value>(line).unwrap()["ca_expires"].to_string())
            .collect()
    };
    let first = stored_cas(&install).remove(0);
    assert!(install.bundle().starts_with(&first));
    assert_eq!(
        logs()
            .iter()
            .map(|log| signers(log).remove(0))
            .collect::<BTreeSet<_>>()
            .len(),
        1,
        "three replicas, one CA"
    );

    assert_nothing_lost(
        &install.namespace("rotating-load"),
        "two CA rotations",
        || {
            until("each replica to use the third CA", || {
                // The API server's open connections would hide a certificate that is not trusted.
                for pod in install.pods() {
                    assert_eq!(
                        connect(&install, &pod, &install.bundle()).unwrap().status(),
                        400
                    );
                }
                logs().iter().all(|log| signers(log).len() >= 3)
            });
            until("the first CA to be dropped", || {
                !install.bundle().contains(&first)
            });
        },
    );
    install.uninstall();
}

#[test]
fn it_recovers_by_itself_and_may_change_nothing_but_the_bundle() {
    let install = Install::new("recovering", "{}");
    let (namespace, original) = (install.namespace("recovering-load"), stored_cas(&install));
    let write = |content: Option<&str>| {
        api::patch(
            &secret(&install),
            &json!({"data": {"authorities.json": content.map(|text| BASE64_STANDARD.encode(text))}}),
        );
    };
    assert_nothing_lost(
        &namespace,
        "an emptied, a corrupt and a deleted Secret",
        || {
            for damage in [
                &(|| write(None)) as &dyn Fn(),
                &|| write(Some("{\"version\": 1, \"autho")),
                &|| api::delete(&secret(&install)),
            ] {
                damage();
                until("the Secret to be restored", || {
                    stored_cas(&install) == original
                });
            }
        },
    );

    let edited = json!({"matchLabels": {"install": "recovering"}, "matchExpressions": [{"key": "control-plane", "operator": "DoesNotExist"}]});
    api::patch(
        &install.configuration(),
        &json!({"webhooks": [{"name": "inject.op-injector.internal", "namespaceSelector": edited}]}),
    );
    for reset in [String::new(), "garbage".into(), Ca::new("stranger").pem()] {
        install.set_bundle(&reset);
        until("the bundle to be put back", || {
            install.bundle() == original[0]
        });
    }
    assert_eq!(
        api::get(&install.configuration())["webhooks"][0]["namespaceSelector"],
        edited
    );
    install.upgrade(&["--force-conflicts"]);
    assert_eq!(
        (stored_cas(&install), install.bundle()),
        (original.clone(), original[0].clone())
    );

    let as_injector = "--as=system:serviceaccount:recovering:recovering";
    for kind in ["mutating", "validating"] {
        for (path, value) in [
            ("/webhooks/0/rules/0/resources/0", json!("secrets")),
            ("/webhooks/0/clientConfig/service/name", json!("elsewhere")),
            (
                "/webhooks/0/clientConfig",
                json!({"url": "https://example.com"}),
            ),
            ("/webhooks/0/matchConditions", Value::Null),
            ("/webhooks", json!([])),
            ("/metadata/annotations", json!({"a": "b"})),
        ] {
            let patch = json!([{"op": "add", "path": path, "value": value}]);
            let refusal = kubectl(&format!(
                "patch {kind}webhookconfiguration recovering {as_injector} --dry-run=server --type=json -p {patch}"
            ))
            .failure();
            assert_mentions(&refusal, &["may change only caBundle"]);
        }
    }
    for denied in [
        "get secrets/op -n recovering",
        "list secrets -n recovering",
        "patch mutatingwebhookconfigurations/main",
        "create pods -n recovering",
    ] {
        assert_eq!(
            kubectl(&format!("auth can-i {denied} {as_injector}"))
                .out
                .trim(),
            "no",
            "{denied}"
        );
    }

    // The Secret and the bundle hold only an expired CA, as they would after a cluster was off for
    // long.
    install.scale(0);
    write(Some(include_str!("../stored/ca-secret-v1.json")));
    let expired = stored_cas(&install);
    install.set_bundle(&expired[0]);
    install.scale(2);
    await_injection(&namespace);
    assert!(stored_cas(&install).len() == 1 && stored_cas(&install) != expired);

    // The documented way to replace a leaked CA.
    let leaked = stored_cas(&install).remove(0);
    install.scale(0);
    api::delete(&secret(&install));
    install.set_bundle("");
    install.scale(1);
    await_injection(&namespace);
    assert!(!install.bundle().contains(&leaked) && !stored_cas(&install).contains(&leaked));
    install.uninstall();
    until("the Secret to be gone", || {
        api::get(&secret(&install)).is_null()
    });
}

fn tls_secret(name: &str, pair: &Pair, ca: &Ca) -> String {
    let data = json!({"tls.crt": pair.certificate, "tls.key": pair.key, "ca.crt": ca.pem()});
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "type": "kubernetes.io/tls", "stringData": data}).to_string()
}

/// cert-manager does not run here. The test writes the Secret and the bundle, as it would.
#[test]
fn certificate_files_are_swapped_without_loss_and_the_api_server_is_verified() {
    let install = Install::prepare(
        "managed",
        "{tls: {mode: cert-manager, clientAuth: {enabled: true}}}",
    );
    let rendered: Vec<Value> =
        serde_saphyr::from_multiple(&install.helm("template", &["--no-hooks"]).ok()).unwrap();
    let (theirs, ours): (Vec<_>, Vec<_>) = rendered
        .into_iter()
        .partition(|object| object["apiVersion"] == "cert-manager.io/v1");
    let find = |kind: &str, name: &Value| {
        &theirs
            .iter()
            .find(|object| object["kind"] == kind && object["metadata"]["name"] == *name)
            .unwrap()["spec"]
    };
    let leaf = find("Certificate", &json!("managed"));
    let root = find("Certificate", &json!("managed-root"));
    assert_eq!(
        find("Issuer", &leaf["issuerRef"]["name"])["ca"]["secretName"],
        root["secretName"]
    );
    assert!(
        root["isCA"] == true
            && find("Issuer", &root["issuerRef"]["name"])["selfSigned"].is_object()
    );
    kubectl_with_input(
        "apply -f -",
        &json!({"apiVersion": "v1", "kind": "List", "items": ours}).to_string(),
    )
    .ok();
    assert_eq!(
        api::get(&install.configuration())["metadata"]["annotations"]["cert-manager.io/inject-ca-from"],
        "managed/managed"
    );

    let name = leaf["dnsNames"][0].as_str().unwrap();
    let issue = |ca: &Ca, year| {
        kubectl_with_input(
            "apply -n managed -f -",
            &tls_secret(
                leaf["secretName"].as_str().unwrap(),
                &ca.issue(name, year),
                ca,
            ),
        )
        .ok()
    };
    let (old, new) = (Ca::new("old"), Ca::new("new"));
    issue(&old, 2090);
    install.set_bundle(&old.pem());
    install.await_replicas(2);
    let namespace = install.namespace("managed-load");
    await_injection(&namespace);
    assert_nothing_lost(&namespace, "swapped certificate files", || {
        let await_metric = |metric: &str| {
            let mut refreshes = 0..;
            until(metric, || {
                // A change to the pod makes the kubelet refresh its volumes now, and not within a
                // minute.
                kubectl(&format!(
                    "annotate -n managed pods --all --overwrite refresh={}",
                    refreshes.next().unwrap()
                ))
                .ok();
                install
                    .pods()
                    .iter()
                    .all(|pod| install.metrics(pod).contains(metric))
            });
        };
        let half_written =
            json!({"stringData": {"tls.crt": &new.issue(name, 2091).certificate[..200]}});
        api::patch(
            &format!(
                "/api/v1/namespaces/managed/secrets/{}",
                leaf["secretName"].as_str().unwrap()
            ),
            &half_written,
        );
        await_metric("certificate_errors_total 1");
        install.set_bundle(&(old.pem() + &new.pem()));
        issue(&new, 2091);
        await_metric(&expiry_metric(2091));
        install.set_bundle(&new.pem());
    });

    let pod = &install.pods()[0];
    assert_eq!(pod["status"]["containerStatuses"][0]["restartCount"], 0);
    assert!(
        connect(&install, pod, &new.pem()).is_err(),
        "a client without a certificate got in"
    );
    until("the refusal to be counted", || {
        install
            .metrics(pod)
            .contains("refusals_total{reason=\"handshake\"}")
    });
    // A misspelt account would have no rights at all, and would pass the check below.
    kubectl("auth can-i list namespaces --as=system:serviceaccount:managed:managed").ok();
    assert_eq!(
        kubectl("auth can-i patch mutatingwebhookconfigurations/managed --as=system:serviceaccount:managed:managed")
            .out
            .trim(),
        "no"
    );
}

#[test]
fn helm_3_installs_in_each_mode_and_mode_helm_keeps_its_certificate() {
    let mut install = Install::prepare(
        "helm3",
        "{injector: {replicas: 1, shutdownDelaySeconds: 0}}",
    );
    install.helm_major = 3;
    let namespace = install.namespace("helm3-apps");
    let bundles = ["self", "self", "helm", "helm"].map(|mode| {
        install.upgrade(&[&format!("--set=tls.mode={mode}")]);
        await_injection(&namespace);
        install.bundle()
    });
    assert!(bundles[0] == bundles[1] && bundles[1] != bundles[2] && bundles[2] == bundles[3]);

    let ca = Ca::new("own");
    kubectl_with_input(
        "apply -n helm3 -f -",
        &tls_secret("own", &ca.issue("helm3.helm3.svc", 2090), &ca),
    )
    .ok();
    install.upgrade(&["--set=tls.mode=secret,tls.secretName=own"]);
    await_injection(&namespace);
    assert_eq!(install.bundle(), ca.pem());
    install.uninstall();
}
