//! Entrypoint look-ups, against registries played on loopback.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::sync::atomic::{AtomicU16, Ordering::Relaxed};
use std::sync::{Arc, Barrier};
use std::time::Duration;

use serde_json::{Value, json};

use crate::registries::{BASIC, config_file, flags_for, registry, server_for, using, wrapped};
use crate::support::certificates::Ca;
use crate::support::mock::{Mock, Reply};
use crate::support::registry::{Store, digest_of};
use crate::support::server::{Server, review};
use crate::support::{assert_mentions, injector, key, pod, run, until, yaml};

#[test]
fn the_command_is_what_the_runtime_would_run() {
    let (store, mock) = registry(Store::serve);
    let server = server_for(&[&mock], &[]);
    for (index, (config, fields, expected)) in [
        (
            "{Entrypoint: [/e, -x], Cmd: [c]}",
            "",
            &["/e", "-x", "c"][..],
        ),
        ("{Entrypoint: [/e], Cmd: [c]}", "args: [a]", &["/e"]),
        (
            "{Entrypoint: null, Cmd: [c]}",
            "args: [], command: []",
            &["c"],
        ),
        ("{Cmd: [c]}", "args: [a]", &[]),
        ("{Entrypoint: [''], Cmd: [c]}", "", &["c"]),
        (
            "{Cmd: [sh, -c, 'echo $$ $(date)']}",
            "",
            &["sh", "-c", "echo $$$$ $$(date)"],
        ),
    ]
    .into_iter()
    .enumerate()
    {
        store.put(&format!("v{index}"), &store.image(&yaml(config)));
        let asked = using(&mock, &format!(":v{index}"), fields);
        let injected = server.inject(&asked);
        assert_eq!(wrapped(&injected), expected, "{config} {fields}");
        assert_eq!(
            injected["spec"]["containers"][0]["args"],
            asked["spec"]["containers"][0]["args"]
        );
    }
    store.put("bare", &store.image(&Value::Null));
    assert_mentions(
        &server.denial(&using(&mock, ":bare", "")),
        &["neither ENTRYPOINT nor CMD"],
    );
    assert_mentions(
        &server.denial(&using(&mock, ":absent", "")),
        &["no such image", "app.operator.1password.io/command"],
    );
    let digest = store.add(&store.image(&json!({"Cmd": ["pinned"]})));
    assert_eq!(
        wrapped(&server.inject(&using(&mock, &format!(":1@{digest}"), ""))),
        ["pinned"]
    );
}

#[test]
fn a_command_or_the_setting_or_mode_files_needs_no_call() {
    let (_, mock) = registry(Store::serve);
    let server = server_for(&[&mock], &[]);
    server.inject(&using(&mock, ":1", "command: [/own]"));
    for (setting, value) in [("command", r#"["/set"]"#), ("mode", "files")] {
        let mut asked = using(&mock, ":1", "");
        asked["metadata"]["annotations"][key(setting)] = value.into();
        server.inject(&asked);
    }
    assert_eq!(mock.requests().len(), 0);
}

#[test]
fn an_index_is_read_by_the_pods_hints() {
    let (store, mock) = registry(Store::serve);
    let server = server_for(&[&mock], &[]);
    store.put(
        "arm",
        &store.index(&[
            ("unknown/unknown", "attestation"),
            ("linux/arm64", "/arm"),
            ("windows/amd64", "cmd.exe"),
        ]),
    );
    store.put(
        "same",
        &store.index(&[("linux/amd64", "/same"), ("linux/arm64", "/same")]),
    );
    store.put(
        "differ",
        &store.index(&[("linux/amd64", "/amd"), ("linux/arm64", "/arm")]),
    );
    store.put("windows", &store.index(&[("windows/amd64", "cmd.exe")]));
    assert_eq!(wrapped(&server.inject(&using(&mock, ":arm", ""))), ["/arm"]);
    assert_eq!(
        wrapped(&server.inject(&using(&mock, ":same", ""))),
        ["/same"]
    );
    assert_mentions(
        &server.denial(&using(&mock, ":windows", "")),
        &["no Linux variant"],
    );

    let mut hinted = using(&mock, ":differ", "");
    assert_mentions(
        &server.denial(&hinted),
        &["differs between", "kubernetes.io/arch"],
    );
    let term = json!({"matchExpressions": [{"key": "kubernetes.io/arch", "operator": "In", "values": ["amd64"]}]});
    hinted["spec"]["affinity"] = json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}});
    assert_eq!(wrapped(&server.inject(&hinted)), ["/amd"]);
    hinted["spec"]["nodeSelector"] = json!({"kubernetes.io/arch": "arm64"});
    assert_eq!(wrapped(&server.inject(&hinted)), ["/arm"]);
}

#[test]
fn a_pushed_tag_is_seen_at_once_under_always_and_else_when_the_cache_expires() {
    let (store, mock) = registry(Store::serve);
    let (lasting, brief) = (
        server_for(&[&mock], &[]),
        server_for(&[&mock], &["--registry-cache-lifetime=1s"]),
    );
    let (cached, always) = (
        using(&mock, ":1", "imagePullPolicy: IfNotPresent"),
        using(&mock, ":1", "imagePullPolicy: Always"),
    );
    brief.inject(&cached);
    lasting.inject(&cached);
    lasting.inject(&always);
    assert_eq!(
        mock.requests()[4..]
            .iter()
            .map(|request| &*request.method)
            .collect::<Vec<_>>(),
        ["HEAD"]
    );
    store.tag("1", "/new");
    assert_eq!(wrapped(&lasting.inject(&cached)), ["/app"]);
    assert_eq!(wrapped(&lasting.inject(&always)), ["/new"]);
    until("the cache to expire", || {
        wrapped(&brief.inject(&cached)) == ["/new"]
    });
}

#[test]
fn a_failing_registry_is_bridged_by_the_cache_or_denied_with_the_remedy() {
    const HANG: u16 = 1;
    let fault = Arc::new(AtomicU16::new(0));
    let seen = fault.clone();
    let (_, mock) = registry(move |store, request| match seen.load(Relaxed) {
        0 => store.serve(request),
        HANG => {
            std::thread::sleep(Duration::from_secs(20));
            store.serve(request)
        }
        status => Reply::status(status),
    });
    let server = server_for(&[&mock], &[]);
    let known = using(&mock, ":1", "imagePullPolicy: Always");
    server.inject(&known);
    for (status, part) in [
        (429, "limiting requests"),
        (503, "is down"),
        (HANG, "in time"),
    ] {
        fault.store(status, Relaxed);
        let answer = server.admit(&known);
        assert_eq!(wrapped(&answer.pod), ["/app"]);
        assert_mentions(&answer.warnings.concat(), &["seen earlier"]);
        let path = if status == HANG {
            "/inject?timeout=3s"
        } else {
            "/inject?timeout=30s"
        };
        let denial = server
            .send(path, &review(&using(&mock, ":2", "")))
            .denial
            .unwrap();
        assert!(
            denial.contains(part) && denial.contains("/command") && !denial.contains("TEXT-FROM"),
            "{denial}"
        );
    }
    assert_mentions(
        &server.admin("/metrics").1,
        &[
            "{result=\"miss\"} 1\n",
            "{result=\"stale\"} 3\n",
            "{result=\"failure\"} 3\n",
        ],
    );
}

#[test]
fn broken_replies_are_denied_and_never_echoed() {
    let (store, mock) = registry(
        |store, request| match request.path.rsplit('/').next().unwrap() {
            "html" => Reply::ok("<html>TEXT-FROM-THE-SERVER"),
            "huge" => Reply::ok(vec![b' '; 3 << 20]),
            "loop" => Reply::status(307).with("location", "loop"),
            _ => store.serve(request),
        },
    );
    let server = server_for(&[&mock], &[]);
    store.put(
        "path",
        &json!({"config": {"digest": "../../TEXT-FROM-THE-SERVER"}}),
    );
    store.put(
        &digest_of("other"),
        &store.image(&json!({"Cmd": ["forged"]})),
    );
    store.tag("long", &"x".repeat(40_000));
    for (version, part) in [
        (":html", "not a valid"),
        (":huge", "larger"),
        (":loop", "not a valid"),
        (":path", "not a valid"),
        (":long", "larger"),
        (&format!("@{}", digest_of("other")), "not a valid"),
    ] {
        let denial = server.denial(&using(&mock, version, ""));
        assert!(
            denial.contains(part) && !denial.contains("TEXT-FROM"),
            "{version}: {denial}"
        );
    }
}

#[test]
fn two_hundred_replicas_cause_one_lookup() {
    let (_, mock) = registry(|store, request| {
        std::thread::sleep(Duration::from_millis(300));
        store.serve(request)
    });
    let server = server_for(&[&mock], &[]);
    let asked = review(&using(&mock, ":1", ""));
    std::thread::scope(|scope| {
        for _ in 0..200 {
            scope.spawn(|| {
                assert_eq!(
                    wrapped(&server.send("/inject?timeout=30s", &asked).pod),
                    ["/app"]
                )
            });
        }
    });
    assert_eq!(mock.requests().len(), 2, "one manifest and one config");
    assert_mentions(
        &server.admin("/metrics").1,
        &["{result=\"miss\"} 1\n", "{result=\"hit\"} 199\n"],
    );
}

#[test]
fn a_pods_images_are_looked_up_in_parallel() {
    let all_asked = Barrier::new(3);
    let (_, mock) = registry(move |store, request| {
        all_asked.wait();
        store.serve(request)
    });
    let containers =
        ["a", "b", "c"].map(|name| format!("{{name: {name}, image: '{}/{name}:1'}}", mock.host));
    server_for(&[&mock], &[]).inject(&pod(
        "inject: '*'",
        &format!("containers: [{}]", containers.join(",")),
    ));
}

#[test]
fn token_services_get_the_credentials_and_redirect_targets_do_not() {
    let (store, cdn) = registry(Store::serve);
    let tokens = Mock::start("127.0.0.1", None, |request| {
        let is_known = request.header("authorization") == BASIC
            || request.body.contains("refresh_token=identity");
        let is_public = request.path.contains("repository%3Apublic%3Apull");
        if is_known || is_public {
            Reply::ok(r#"{"access_token": "t0ken"}"#)
        } else {
            Reply::status(401)
        }
    });
    let (challenge, cdn_host) = (
        format!(
            "Bearer realm=\"http://{}/token\",service=\"test\"",
            tokens.host
        ),
        cdn.host.clone(),
    );
    let mock = Mock::start("127.0.0.1", None, move |request| {
        match request.header("authorization") {
            "Bearer t0ken" if request.path.contains("/blobs/") => {
                Reply::status(307).with("location", format!("http://{cdn_host}{}", request.path))
            }
            "Bearer t0ken" => store.serve(request),
            _ => Reply::status(401).with("www-authenticate", &challenge),
        }
    });
    let everyone = [&mock, &tokens, &cdn];
    let anonymous = server_for(&everyone, &[]);
    anonymous.inject(&pod(
        "inject: app",
        &format!(
            "containers: [{{name: app, image: '{}/public:1'}}]",
            mock.host
        ),
    ));
    assert_mentions(
        &anonymous.denial(&using(&mock, ":1", "")),
        &["refused access"],
    );
    assert_mentions(
        &anonymous.denial(&{
            let mut with_secrets = using(&mock, ":1", "");
            with_secrets["spec"]["imagePullSecrets"] = json!([{"name": "unreadable"}]);
            with_secrets
        }),
        &["registry.pullSecrets.namespaces"],
    );

    for entry in [
        json!({"username": "user", "password": "pass"}),
        json!({"identitytoken": "identity"}),
    ] {
        let (_folder, flag) = config_file(
            &json!({"auths": {&mock.host: entry, "other.example": {"auth": "bm86bm8="}}}),
        );
        assert_eq!(
            wrapped(&server_for(&everyone, &[&flag]).inject(&using(&mock, ":1", ""))),
            ["/app"]
        );
        let calls = tokens.requests().len();
        let denial = server_for(&[&mock], &[&flag]).denial(&using(&mock, ":1", ""));
        assert!(
            denial.contains("registry.allowed")
                && !denial.contains(&tokens.host)
                && tokens.requests().len() == calls,
            "{denial}"
        );
    }
    assert!(
        cdn.requests().len() == 3
            && cdn
                .requests()
                .iter()
                .all(|request| request.header("authorization").is_empty())
    );
}

#[test]
fn the_command_line_uses_the_users_own_login_and_helpers() {
    let (_, mock) = registry(|store, request| {
        if request.header("authorization") == BASIC {
            store.serve(request)
        } else {
            Reply::status(401).with("www-authenticate", "Basic realm=\"r\"")
        }
    });
    let (folder, _) = config_file(&json!({"credHelpers": {&mock.host: "test"}}));
    let helper = folder.path().join("docker-credential-test");
    let manifest = using(&mock, ":1", "").to_string();
    let inject = |more: &[&str]| {
        run(
            injector()
                .env("DOCKER_CONFIG", folder.path())
                .env("PATH", folder.path())
                .args(["inject", "-f", "-"])
                .args(flags_for(&[&mock]))
                .args(more),
            &manifest,
        )
    };
    assert_mentions(
        &inject(&["--offline"]).failure(),
        &["--offline forbids", "/command"],
    );
    assert_eq!(mock.requests().len(), 0);
    assert_mentions(&inject(&[]).failure(), &["docker-credential-test"]);
    fs::write(
        &helper,
        "#!/bin/sh\necho '{\"Username\": \"user\", \"Secret\": \"pass\"}'\n",
    )
    .unwrap();
    fs::set_permissions(&helper, fs::Permissions::from_mode(0o755)).unwrap();
    assert_eq!(wrapped(&yaml(&inject(&[]).ok())), ["/app"]);
}

#[test]
fn mirrors_proxies_and_private_cas_are_used() {
    let (store, mirror) = registry(Store::serve);
    let named = |image: &str| {
        pod(
            "inject: app",
            &format!("containers: [{{name: app, image: '{image}'}}]"),
        )
    };
    let server = Server::start(&[&format!(
        "--registry-mirror=docker.io=http://{}/hub",
        mirror.host
    )]);
    server.inject(&named("short:1"));
    assert_eq!(
        mirror.requests()[0].path,
        "/v2/hub/library/short/manifests/1"
    );
    assert_mentions(
        &server.denial(&named("other.invalid/app:1")),
        &["other.invalid", "registry.allowed"],
    );

    let (_, proxy) = registry(Store::serve);
    let mut proxied = injector();
    proxied.env("HTTP_PROXY", format!("http://{}", proxy.host));
    let flags = flags_for(&[&mirror]);
    Server::start_from(proxied, &[&flags[0], &flags[1]]).inject(&using(&mirror, ":1", ""));
    assert_eq!(
        proxy.requests()[0].path,
        format!("http://{}/v2/team/app/manifests/1", mirror.host)
    );

    let (ca, file) = (Ca::new("private"), tempfile::NamedTempFile::new().unwrap());
    fs::write(&file, ca.pem()).unwrap();
    let private = Mock::start(
        "127.0.0.1",
        Some(&ca.issue("127.0.0.1", 2090)),
        move |request| store.serve(request),
    );
    let allowed = format!("--allowed-registry={}", private.host);
    assert_mentions(
        &Server::start(&[&allowed]).denial(&using(&private, ":1", "")),
        &["cannot be reached"],
    );
    Server::start(&[
        &allowed,
        &format!("--registry-ca-file={}", file.path().display()),
    ])
    .inject(&using(&private, ":1", ""));
}

#[test]
fn images_that_hang_leave_room_for_cached_ones_and_for_other_namespaces() {
    let (_, mock) = registry(|store, request| {
        if request.path.contains("/hang") {
            std::thread::sleep(Duration::from_secs(30));
        }
        store.serve(request)
    });
    let server = server_for(&[&mock], &[]);
    let cached = using(&mock, ":1", "imagePullPolicy: Always");
    server.inject(&cached);
    let send_from = |namespace: &str, pod: &Value, timeout: &str| {
        let mut asked = review(pod);
        asked["request"]["namespace"] = namespace.into();
        server.send(&format!("/inject?timeout={timeout}"), &asked)
    };
    let hang = |namespace: &str, pods: usize| {
        for number in 0..pods {
            let mut asked = pod("inject: '*'", "{}");
            let container = |index| json!({"name": format!("c{index}"), "image": format!("{}/hang-{namespace}-{number}-{index}:1", mock.host)});
            asked["spec"]["containers"] = (0..128).map(container).collect();
            assert!(send_from(namespace, &asked, "1s").denial.is_some());
        }
    };
    let hanging = || {
        mock.requests()
            .iter()
            .filter(|request| request.path.contains("/hang"))
            .count()
    };

    // On a busy machine, a review can run out of time before its look-ups have started.
    until("one pod's look-ups", || {
        hang("a", 1);
        hanging() > 0
    });
    assert!(hanging() <= 16, "one pod took {} slots", hanging());
    until("more look-ups than one pod may have", || {
        hang("a", 3);
        hanging() > 16
    });
    assert!(hanging() <= 32, "one namespace took {} slots", hanging());
    let new = pod(
        "inject: app",
        &format!("containers: [{{name: app, image: '{}/new:1'}}]", mock.host),
    );
    assert_eq!(send_from("b", &new, "30s").denial, None);
    for namespace in ["b", "c", "d"] {
        hang(namespace, 2);
    }
    assert_eq!(wrapped(&send_from("a", &cached, "30s").pod), ["/app"]);
}
