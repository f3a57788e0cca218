//! Registries and images that a node can pull from, though they are not the usual kind.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::registries::{
    BASIC_AUTH, authorizations_seen, docker_config, pod_using, registry, server_for,
    server_trusting, wrapped_command,
};
use crate::support::assert_mentions;
use crate::support::certificates::self_signed;
use crate::support::mock::{Mock, Reply};
use crate::support::registry::{Store, digest_of};
use crate::support::server::review;

#[test]
fn the_first_image_of_each_platform_counts() {
    let (store, mock) = registry(Store::serve);
    let server = server_for(&[&mock], &[]);
    let lazy = "application/vnd.amazon.soci.index.v2+json";
    let empty = store.add(&json!({}));
    let typed_artifact = json!({"artifactType": lazy, "config": {"digest": empty}});
    let typed_config = json!({"config": {"digest": empty, "mediaType": lazy}});
    // The index starts with an artifact, which each case marks as such in another place.
    let cases = [
        (Some(lazy), &typed_artifact),
        (None, &typed_artifact),
        (None, &typed_config),
    ];
    for (tag, (type_in_index, manifest)) in cases.into_iter().enumerate() {
        let mut index = store.index(&[
            ("linux/amd64", ""),
            ("linux/amd64", "/first"),
            ("linux/amd64", "/second"),
        ]);
        index["manifests"][0]["digest"] = store.add(manifest).into();
        index["manifests"][0]["artifactType"] = type_in_index.into();
        store.put(&format!("v{tag}"), &index);
        assert_eq!(
            wrapped_command(&server.inject(&pod_using(&mock, &format!(":v{tag}"), ""))),
            ["/first"]
        );
    }
}

#[test]
fn with_no_hint_only_amd64_and_arm64_are_pulled() {
    let (store, mock) = registry(Store::serve);
    let server = server_for(&[&mock], &[]);
    let rare = [
        "linux/386",
        "linux/arm",
        "linux/mips64le",
        "linux/ppc64le",
        "linux/riscv64",
        "linux/s390x",
    ];
    let rare = rare.map(|platform| (platform, "/rare"));
    let common = [("linux/amd64", "/app"), ("linux/arm64", "/app")];
    store.put("all", &store.index(&[&rare[..], &common].concat()));
    store.put("rare", &store.index(&rare));
    let mut asked = pod_using(&mock, ":all", "");
    assert_eq!(wrapped_command(&server.inject(&asked)), ["/app"]);
    assert_eq!(
        mock.requests().len(),
        5,
        "the index, and two manifests with their configs"
    );

    assert_eq!(
        wrapped_command(&server.inject(&pod_using(&mock, ":rare", ""))),
        ["/rare"]
    );
    asked["spec"]["nodeSelector"] = json!({"kubernetes.io/arch": "s390x"});
    assert_eq!(wrapped_command(&server.inject(&asked)), ["/rare"]);
}

#[test]
fn a_mirror_may_lack_a_platform() {
    let (store, mock) = registry(Store::serve);
    let server = server_for(&[&mock], &[]);
    let mut index = store.index(&[("linux/amd64", "/app"), ("linux/arm64", "/app")]);
    index["manifests"][1]["digest"] = digest_of("never mirrored").into();
    store.put("half", &index);
    assert_eq!(
        wrapped_command(&server.inject(&pod_using(&mock, ":half", ""))),
        ["/app"]
    );
    index["manifests"][0]["digest"] = digest_of("nor this").into();
    store.put("none", &index);
    assert_mentions(
        &server.denial(&pod_using(&mock, ":none", "")),
        &["no such image"],
    );
}

#[test]
fn one_request_a_second_is_enough_and_a_long_ban_is_not_waited_for() {
    let last_served = Mutex::new(None::<Instant>);
    let (store, mock) = registry(move |store, request| {
        let mut last = last_served.lock().unwrap();
        if request.path.ends_with("banned") {
            return Reply::status(429).with("retry-after", "3600");
        }
        if last.is_some_and(|last| last.elapsed() < Duration::from_secs(1)) {
            return Reply::status(429);
        }
        *last = Some(Instant::now());
        store.serve(request)
    });
    let server = server_for(&[&mock], &[]);
    assert_mentions(
        &server.denial(&pod_using(&mock, ":banned", "")),
        &["limiting requests"],
    );
    assert_eq!(mock.requests().len(), 1);
    store.put(
        "both",
        &store.index(&[("linux/amd64", "/app"), ("linux/arm64", "/app")]),
    );
    let answer = server.send(
        "/inject?timeout=30s",
        &review(&pod_using(&mock, ":both", "")),
    );
    assert_eq!(answer.denial, None);
}

#[test]
fn a_redirect_targets_challenge_is_answered_anonymously_and_its_token_stays_there() {
    let tokens = Mock::start("127.0.0.1", None, |_| Reply::ok(r#"{"token": "foreign"}"#));
    let challenge = format!(
        "Bearer realm=\"http://{}/token\",scope=\"repository:moved:pull\"",
        tokens.host
    );
    let (_, target) = registry(
        move |store, request| match request.header("authorization") {
            "Bearer foreign" => store.serve(request),
            _ => Reply::status(401).with("www-authenticate", &challenge),
        },
    );
    let host = target.host.clone();
    let front = Mock::start("127.0.0.1", None, move |request| {
        match request.header("authorization") {
            BASIC_AUTH => {
                Reply::status(307).with("location", format!("http://{host}{}", request.path))
            }
            _ => Reply::status(401).with("www-authenticate", "Basic realm=\"r\""),
        }
    });
    let (_folder, flag) =
        docker_config(&json!({"auths": {&front.host: {"Username": "user", "Password": "pass"}}}));
    let server = server_for(&[&front, &target, &tokens], &[&flag]);
    assert_eq!(
        wrapped_command(&server.inject(&pod_using(&front, ":1", ""))),
        ["/app"]
    );

    assert_eq!(authorizations_seen(&front), ["", BASIC_AUTH]);
    assert_eq!(authorizations_seen(&target), ["", "Bearer foreign"]);
    assert_eq!(authorizations_seen(&tokens), [""]);
    assert_mentions(&tokens.requests()[0].path, &["repository%3Amoved%3Apull"]);
}

#[test]
fn a_self_signed_certificate_in_the_bundle_is_trusted_within_its_name_and_dates() {
    let store = Store::default();
    store.tag("1", "/app");
    for (name, year, is_in_bundle, is_trusted) in [
        ("127.0.0.1", 2090, true, true),
        ("127.0.0.1", 2090, false, false),
        ("127.0.0.1", 2020, true, false),
        ("other.example", 2090, true, false),
    ] {
        let pair = self_signed(name, year);
        let bundle = if is_in_bundle {
            pair.certificate.clone()
        } else {
            self_signed(name, year).certificate
        };
        let store = store.clone();
        let mock = Mock::start("127.0.0.1", Some(&pair), move |request| {
            store.serve(request)
        });
        let answer = server_trusting(&mock, &bundle).admit(&pod_using(&mock, ":1", ""));
        assert_eq!(
            answer.denial.is_none(),
            is_trusted,
            "{name} {year} {is_in_bundle}"
        );
    }
}

#[test]
fn an_image_that_is_never_pulled_gets_its_own_remedy() {
    let (_, mock) = registry(Store::serve);
    let server = server_for(&[&mock], &[]);
    let denial = server.denial(&pod_using(&mock, ":local", "imagePullPolicy: Never"));
    assert_mentions(&denial, &["a node's own images cannot be read", "/command"]);
    assert_eq!(
        wrapped_command(&server.inject(&pod_using(&mock, ":1", "imagePullPolicy: Never"))),
        ["/app"]
    );
}
