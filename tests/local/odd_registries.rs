//! Registries and images that a node can pull from, though they are not the usual kind.

use std::fs;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::registries::{BASIC, config_file, registry, server_for, using, wrapped};
use crate::support::assert_mentions;
use crate::support::certificates::self_signed;
use crate::support::mock::{Mock, Reply};
use crate::support::registry::{Store, digest_of};
use crate::support::server::{Server, review};

#[test]
fn the_first_image_of_each_platform_counts() {
    let (store, mock) = registry(Store::serve);
    let server = server_for(&[&mock], &[]);
    let (lazy, empty) = (
        "application/vnd.amazon.soci.index.v2+json",
        store.add(&json!({})),
    );
    for (tag, (in_entry, manifest)) in [
        (
            json!(lazy),
            json!({"artifactType": lazy, "config": {"digest": empty}}),
        ),
        (
            json!(null),
            json!({"artifactType": lazy, "config": {"digest": empty}}),
        ),
        (
            json!(null),
            json!({"config": {"digest": empty, "mediaType": lazy}}),
        ),
    ]
    .into_iter()
    .enumerate()
    {
        let mut index = store.index(&[
            ("linux/amd64", ""),
            ("linux/amd64", "/first"),
            ("linux/amd64", "/second"),
        ]);
        index["manifests"][0]["digest"] = store.add(&manifest).into();
        index["manifests"][0]["artifactType"] = in_entry;
        store.put(&format!("v{tag}"), &index);
        assert_eq!(
            wrapped(&server.inject(&using(&mock, &format!(":v{tag}"), ""))),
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
    store.put(
        "all",
        &store.index(
            &[
                &rare[..],
                &[("linux/amd64", "/app"), ("linux/arm64", "/app")],
            ]
            .concat(),
        ),
    );
    store.put("rare", &store.index(&rare));
    let mut asked = using(&mock, ":all", "");
    assert_eq!(wrapped(&server.inject(&asked)), ["/app"]);
    assert_eq!(
        mock.requests().len(),
        5,
        "the index, and two manifests with their configs"
    );

    assert_eq!(
        wrapped(&server.inject(&using(&mock, ":rare", ""))),
        ["/rare"]
    );
    asked["spec"]["nodeSelector"] = json!({"kubernetes.io/arch": "s390x"});
    assert_eq!(wrapped(&server.inject(&asked)), ["/rare"]);
}

#[test]
fn a_mirror_may_lack_a_platform() {
    let (store, mock) = registry(Store::serve);
    let server = server_for(&[&mock], &[]);
    let mut index = store.index(&[("linux/amd64", "/app"), ("linux/arm64", "/app")]);
    index["manifests"][1]["digest"] = digest_of("never mirrored").into();
    store.put("half", &index);
    assert_eq!(
        wrapped(&server.inject(&using(&mock, ":half", ""))),
        ["/app"]
    );
    index["manifests"][0]["digest"] = digest_of("nor this").into();
    store.put("none", &index);
    assert_mentions(
        &server.denial(&using(&mock, ":none", "")),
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
        &server.denial(&using(&mock, ":banned", "")),
        &["limiting requests"],
    );
    assert_eq!(mock.requests().len(), 1);
    store.put(
        "both",
        &store.index(&[("linux/amd64", "/app"), ("linux/arm64", "/app")]),
    );
    let answer = server.send("/inject?timeout=30s", &review(&using(&mock, ":both", "")));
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
            BASIC => Reply::status(307).with("location", format!("http://{host}{}", request.path)),
            _ => Reply::status(401).with("www-authenticate", "Basic realm=\"r\""),
        }
    });
    let (_folder, flag) =
        config_file(&json!({"auths": {&front.host: {"Username": "user", "Password": "pass"}}}));
    let server = server_for(&[&front, &target, &tokens], &[&flag]);
    assert_eq!(wrapped(&server.inject(&using(&front, ":1", ""))), ["/app"]);

    let shown_only = |mock: &Mock, allowed: &str| {
        mock.requests()
            .iter()
            .all(|request| ["", allowed].contains(&request.header("authorization")))
    };
    assert!(
        shown_only(&front, BASIC)
            && shown_only(&target, "Bearer foreign")
            && shown_only(&tokens, "")
    );
    assert_mentions(&tokens.requests()[0].path, &["repository%3Amoved%3Apull"]);
}

#[test]
fn a_self_signed_certificate_in_the_bundle_is_trusted_within_its_name_and_dates() {
    let (store, _) = registry(Store::serve);
    for (name, year, is_in_bundle, is_trusted) in [
        ("127.0.0.1", 2090, true, true),
        ("127.0.0.1", 2090, false, false),
        ("127.0.0.1", 2020, true, false),
        ("other.example", 2090, true, false),
    ] {
        let (pair, store, file) = (
            self_signed(name, year),
            store.clone(),
            tempfile::NamedTempFile::new().unwrap(),
        );
        fs::write(
            &file,
            if is_in_bundle {
                pair.certificate.clone()
            } else {
                self_signed(name, year).certificate
            },
        )
        .unwrap();
        let mock = Mock::start("127.0.0.1", Some(&pair), move |request| {
            store.serve(request)
        });
        let flags = [
            format!("--allowed-registry={}", mock.host),
            format!("--registry-ca-file={}", file.path().display()),
        ];
        let answer = Server::start(&[&flags[0], &flags[1]]).admit(&using(&mock, ":1", ""));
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
    let denial = server.denial(&using(&mock, ":local", "imagePullPolicy: Never"));
    assert_mentions(&denial, &["a node's own images cannot be read", "/command"]);
    assert_eq!(
        wrapped(&server.inject(&using(&mock, ":1", "imagePullPolicy: Never"))),
        ["/app"]
    );
}
