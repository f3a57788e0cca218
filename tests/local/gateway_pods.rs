//! A pod's fetch against the gateway: what it is told, and whom it trusts.

use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use op_contract::gateway::GatewayEndpoint;
use serde_json::{Value, json};

use crate::app_pod::AppPod;
use crate::kubelet::Kubelet;
use crate::support::certificates::Ca;
use crate::support::connect::id_of;
use crate::support::gateway::{Gateway, UPSTREAMS, Upstream};
use crate::support::in_process::TestInjector;
use crate::support::mock::{Mock, Reply};
use crate::support::resolvers::{Resolver, account_with};
use crate::support::token_reviews::{AUDIENCE, pod_token};
use crate::support::{PROJECT, assert_mentions, pod, without_records, yaml};
use crate::volume::LOOPBACK;

const OWN: &str = "op://k8s-shop/db/password";

fn rules() -> Value {
    yaml(
        "[{name: teams, namespaces: ['*'], vaults: ['k8s-{namespace}']},
          {name: payments, namespaces: [shop], serviceAccounts: [api], vaults: [shared], items: ['stripe*']}]",
    )
}

fn start(upstream: Upstream) -> Resolver {
    let account = account_with(&[
        OWN,
        "op://k8s-bank/db/password",
        "op://shared/stripe-live/key",
        "op://shared/payroll/key",
    ]);
    Resolver::Gateway(Gateway::start(upstream, &account, &rules()).into())
}

fn with_own_secret(endpoint: GatewayEndpoint) -> Kubelet {
    let asked = pod(
        &format!("inject: app, file.f: {OWN}"),
        "containers: [{name: app, command: [/app]}]",
    );
    let injector = TestInjector::new(&[]).with_gateway(&rules(), endpoint);
    Kubelet::new(&injector.inject(&asked), [])
}

fn endpoint_of(server: &Mock, ca: &Ca) -> GatewayEndpoint {
    let address: std::net::SocketAddr = server.host.parse().unwrap();
    GatewayEndpoint {
        host: AUDIENCE.into(),
        port: address.port(),
        address: Some(address.ip()),
        ca: ca.pem(),
    }
}

#[test]
fn a_refused_pod_learns_the_reference_and_nothing_about_what_exists() {
    for upstream in UPSTREAMS {
        let gateway = start(upstream);
        let app = AppPod::with_resolver(&gateway, &[("A", OWN)], &[]);
        app.fetch().ok();
        let calls_before = gateway.store().paths();
        let (bank, nowhere, db) = (id_of("k8s-bank"), id_of("nowhere"), id_of("db"));
        for item in [
            "k8s-bank/db",
            "k8s-bank/dd",
            "K8S-BANK/db",
            "k8s-bnak/db",
            "shared/stripe-live",
            &format!("{bank}/{db}"),
            &format!("{nowhere}/{db}"),
        ] {
            let (whole, field) = (format!("op://{item}"), format!("op://{item}/password"));
            for (setting, value) in [("file.f", &field), ("files-from-item", &whole)] {
                let app = AppPod::with_resolver(&gateway, &[("A", OWN)], &[(setting, value)]);
                let message = without_records(&app.fetch().failure());
                let refusal = "no rule allows it for namespace shop and service account default";
                assert_mentions(&message, &[refusal, value]);
                assert!(!message.contains("did you mean"), "{message}");
                assert_eq!(app.files(), ["..failed"]);
            }
        }
        let new_calls = gateway.store().paths().split_off(calls_before.len());
        assert!(!new_calls.concat().contains(&bank), "{new_calls:?}");
    }
}

#[test]
fn the_service_account_is_the_tokens_and_not_the_manifests() {
    let gateway = start(Upstream::Connect);
    let fetch = |item: &str| {
        let reference = format!("op://shared/{item}/key");
        let app = AppPod::with_resolver(&gateway, &[], &[("file.f", &reference)]);
        app.set_pod_token(&pod_token("shop", "api", "test"));
        app.fetch();
        fs::read_to_string(app.path("f")).ok()
    };
    assert_eq!(
        fetch("stripe-live").unwrap(),
        "shared.stripe-live.key.s3cret"
    );
    assert_eq!(fetch("payroll"), None);
    assert_eq!(fetch(&id_of("payroll")), None);
}

#[test]
fn the_apps_proxy_is_not_used() {
    let proxy = Mock::start(LOOPBACK, None, |_| Reply::status(502));
    let url = format!("http://{}", proxy.host);
    let env = ["HTTPS_PROXY", "https_proxy", "ALL_PROXY"].map(|name| (name, &*url));
    let Resolver::Gateway(gateway) = start(Upstream::Connect) else {
        unreachable!()
    };
    let kubelet = with_own_secret(gateway.endpoint.clone());
    kubelet.fetch("op-fetch-app", &env).ok();
    assert_eq!(kubelet.file("app", "f"), "k8s-shop.db.password.s3cret");
    assert!(proxy.requests().is_empty());
}

#[test]
fn the_pods_token_goes_to_no_server_that_the_gateways_ca_has_not_signed() {
    let (own_ca, other_ca) = (Ca::new("own"), Ca::new("other"));
    let roots = tempfile::NamedTempFile::new().unwrap();
    fs::write(&roots, other_ca.pem()).unwrap();
    for pair in [other_ca.issue(AUDIENCE, 2100), own_ca.issue("other", 2100)] {
        let impostor = Mock::start(LOOPBACK, Some(&pair), |_| Reply::status(200));
        let kubelet = with_own_secret(endpoint_of(&impostor, &own_ca));
        let env = [("SSL_CERT_FILE", roots.path().to_str().unwrap())];
        let message = kubelet.fetch("op-fetch-app", &env).failure();
        assert_mentions(&message, &["is not trusted"]);
        assert!(impostor.requests().is_empty());
    }
}

#[test]
fn an_answer_that_is_cut_short_or_that_redirects_delivers_nothing() {
    let ca = Ca::new("own");
    let elsewhere = Mock::start(LOOPBACK, None, |_| Reply::status(200));
    let location = format!("http://{}/", elsewhere.host);
    let source = json!({"vaultId": id_of("v"), "itemId": id_of("i"), "version": 1});
    let served = json!({"served": {"source": source, "bytes": 10, "hasNamesake": false}});
    let head = json!({"references": [served], "items": []});
    for (status, cause) in [(200, "cut short"), (307, "answers 307")] {
        let (body, location) = (format!("{head}\nshort"), location.clone());
        let server = Mock::start(LOOPBACK, Some(&ca.issue(AUDIENCE, 2100)), move |_| {
            Reply(status, Vec::new(), body.clone().into()).with("location", &location)
        });
        let kubelet = with_own_secret(endpoint_of(&server, &ca));
        let ran = kubelet.fetch_with_flags("op-fetch-app", &[], &["--time-limit", "4"]);
        assert_mentions(&ran.failure(), &[cause]);
        assert!(!kubelet.volume.path("app/f").exists());
    }
    assert!(elsewhere.requests().is_empty());
}

#[test]
fn a_mesh_that_cannot_reach_the_gateway_is_waited_for_but_not_a_lasting_refusal() {
    let ca = Ca::new("own");
    for (statuses, cause) in [
        (&[502, 504, 429, 404][..], "answers 404"),
        (&[503, 503, 401, 404], "answers 404"),
        (&[503, 401, 401, 401], "does not accept the pod's identity"),
    ] {
        let count = AtomicUsize::new(0);
        let server = Mock::start(LOOPBACK, Some(&ca.issue(AUDIENCE, 2100)), move |_| {
            Reply::status(*statuses.get(count.fetch_add(1, SeqCst)).unwrap_or(&400))
        });
        let kubelet = with_own_secret(endpoint_of(&server, &ca));
        let ran = kubelet.fetch("op-fetch-app", &[]);
        assert_eq!(server.requests().len(), statuses.len(), "{ran:?}");
        assert_mentions(&kubelet.receipt(), &[cause]);
    }
}

/// The sample is never regenerated. Only the gateway's port and CA are replaced.
#[test]
fn a_stored_pod_gets_its_secrets_from_the_gateway() {
    let Resolver::Gateway(gateway) = start(Upstream::Connect) else {
        unreachable!()
    };
    let path = format!("{PROJECT}/tests/stored/pod-gateway-v2.yaml");
    let stored = fs::read_to_string(path)
        .unwrap()
        .replace(":443,", &format!(":{},", gateway.endpoint.port))
        .replace("THE-CA", &gateway.endpoint.ca.replace('\n', r"\\n"));
    let kubelet = Kubelet::new(&yaml(&stored), []);
    kubelet.fetch("op-fetch-app", &[]).ok();
    let secret = "k8s-shop.db.password.s3cret";
    assert_eq!(kubelet.file("app", "current/f"), secret);
    kubelet.round("op-refresh", "app").ok();
    let values = kubelet.file("app", "current/..values");
    assert_mentions(&values, &[OWN, secret]);
    let injector = TestInjector::new(&[]).with_gateway(&rules(), gateway.endpoint.clone());
    assert_eq!(injector.admit(&yaml(&stored)).patch, "");
}
