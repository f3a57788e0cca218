//! Entrypoint look-ups, against mock registries on loopback.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::atomic::{AtomicU16, Ordering::Relaxed};
use std::sync::{Arc, Barrier};
use std::time::Duration;

use serde_json::{Value, json};

use crate::registries::{
    BASIC_AUTH, authorizations_seen, docker_config, flags_for, pod_using, registry, server_for,
    server_trusting, wrapped_command,
};
use crate::support::certificates::Ca;
use crate::support::mock::{Mock, Reply, Request};
use crate::support::registry::{Store, digest_of};
use crate::support::server::{Answer, Server, review};
use crate::support::{Ran, assert_mentions, injector, key, pod, run, until, yaml};

fn pod_with_image(image: &str) -> Value {
    let spec = format!("containers: [{{name: app, image: '{image}'}}]");
    pod("inject: app", &spec)
}

fn lookups_with_result(server: &Server, result: &str) -> Option<usize> {
    server.metric(&format!("entrypoint_lookups_total{{result=\"{result}\"}}"))
}

#[test]
fn the_command_is_what_the_runtime_would_run() {
    let (store, mock) = registry(Store::serve);
    let server = server_for(&[&mock], &[]);
    // Each case has the image's config, fields of the container, and the command that is wrapped.
    let cases = [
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
    ];
    for (index, (config, fields, expected)) in cases.into_iter().enumerate() {
        store.put(&format!("v{index}"), &store.image(&yaml(config)));
        let asked = pod_using(&mock, &format!(":v{index}"), fields);
        let injected = server.inject(&asked);
        assert_eq!(wrapped_command(&injected), expected, "{config} {fields}");
        assert_eq!(
            injected["spec"]["containers"][0]["args"],
            asked["spec"]["containers"][0]["args"]
        );
    }
    store.put("bare", &store.image(&Value::Null));
    assert_mentions(
        &server.denial(&pod_using(&mock, ":bare", "")),
        &["neither ENTRYPOINT nor CMD"],
    );
    assert_mentions(
        &server.denial(&pod_using(&mock, ":absent", "")),
        &["no such image", "app.operator.1password.io/command"],
    );
    let digest = store.add(&store.image(&json!({"Cmd": ["pinned"]})));
    assert_eq!(
        wrapped_command(&server.inject(&pod_using(&mock, &format!(":1@{digest}"), ""))),
        ["pinned"]
    );
}

#[test]
fn a_command_or_the_setting_or_mode_files_needs_no_call() {
    let (_, mock) = registry(Store::serve);
    let server = server_for(&[&mock], &[]);
    server.inject(&pod_using(&mock, ":1", "command: [/own]"));
    for (setting, value) in [("command", r#"["/set"]"#), ("mode", "files")] {
        let mut asked = pod_using(&mock, ":1", "");
        asked["metadata"]["annotations"][key(setting)] = value.into();
        server.inject(&asked);
    }
    assert_eq!(mock.requests().len(), 0);

    server.inject(&pod_using(&mock, ":1", ""));
    assert_eq!(mock.requests().len(), 2, "any other pod needs a look-up");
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
    assert_eq!(
        wrapped_command(&server.inject(&pod_using(&mock, ":arm", ""))),
        ["/arm"]
    );
    assert_eq!(
        wrapped_command(&server.inject(&pod_using(&mock, ":same", ""))),
        ["/same"]
    );
    assert_mentions(
        &server.denial(&pod_using(&mock, ":windows", "")),
        &["no Linux variant"],
    );

    let mut hinted = pod_using(&mock, ":differ", "");
    assert_mentions(
        &server.denial(&hinted),
        &["differs between", "kubernetes.io/arch"],
    );
    let amd64 = json!({"key": "kubernetes.io/arch", "operator": "In", "values": ["amd64"]});
    hinted["spec"]["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"] =
        json!({"nodeSelectorTerms": [{"matchExpressions": [amd64]}]});
    assert_eq!(wrapped_command(&server.inject(&hinted)), ["/amd"]);
    hinted["spec"]["nodeSelector"] = json!({"kubernetes.io/arch": "arm64"});
    assert_eq!(wrapped_command(&server.inject(&hinted)), ["/arm"]);
}

#[test]
fn a_pushed_tag_is_seen_at_once_under_always_and_else_when_the_cache_expires() {
    let (store, mock) = registry(Store::serve);
    let long_cache = server_for(&[&mock], &[]);
    let short_cache = server_for(&[&mock], &["--registry-cache-lifetime=1s"]);
    let cached = pod_using(&mock, ":1", "imagePullPolicy: IfNotPresent");
    let always = pod_using(&mock, ":1", "imagePullPolicy: Always");
    short_cache.inject(&cached);
    long_cache.inject(&cached);
    long_cache.inject(&always);
    let requests = mock.requests();
    let methods: Vec<&str> = requests.iter().map(|request| &*request.method).collect();
    assert_eq!(methods, ["GET", "GET", "GET", "GET", "HEAD"]);

    store.tag("1", "/new");
    assert_eq!(wrapped_command(&long_cache.inject(&cached)), ["/app"]);
    assert_eq!(wrapped_command(&long_cache.inject(&always)), ["/new"]);
    until("the cache to expire", || {
        wrapped_command(&short_cache.inject(&cached)) == ["/new"]
    });
}

#[test]
fn a_failing_registry_is_bridged_by_the_cache_or_denied_with_the_remedy() {
    // Any other value of `fault` is the status that the registry answers with.
    const HEALTHY: u16 = 0;
    const HANG: u16 = 1;
    let fault = Arc::new(AtomicU16::new(HEALTHY));
    let seen = fault.clone();
    let (_, mock) = registry(move |store, request| match seen.load(Relaxed) {
        HEALTHY => store.serve(request),
        HANG => {
            std::thread::sleep(Duration::from_secs(20));
            store.serve(request)
        }
        status => Reply::status(status),
    });
    let server = server_for(&[&mock], &[]);
    let known = pod_using(&mock, ":1", "imagePullPolicy: Always");
    server.inject(&known);
    for (status, part) in [
        (429, "limiting requests"),
        (503, "is down"),
        (HANG, "in time"),
    ] {
        fault.store(status, Relaxed);
        let answer = server.admit(&known);
        assert_eq!(wrapped_command(&answer.pod), ["/app"]);
        assert_mentions(&answer.warnings.concat(), &["seen earlier"]);
        let path = if status == HANG {
            "/inject?timeout=3s"
        } else {
            "/inject?timeout=30s"
        };
        let denial = server
            .send(path, &review(&pod_using(&mock, ":2", "")))
            .denial
            .unwrap();
        assert!(
            denial.contains(part) && denial.contains("/command") && !denial.contains("TEXT-FROM"),
            "{denial}"
        );
    }
    assert_eq!(lookups_with_result(&server, "miss"), Some(1));
    assert_eq!(lookups_with_result(&server, "stale"), Some(3));
    assert_eq!(lookups_with_result(&server, "failure"), Some(3));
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
        let denial = server.denial(&pod_using(&mock, version, ""));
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
    let asked = review(&pod_using(&mock, ":1", ""));
    std::thread::scope(|scope| {
        for _ in 0..200 {
            scope.spawn(|| {
                let answer = server.send("/inject?timeout=30s", &asked);
                assert_eq!(wrapped_command(&answer.pod), ["/app"]);
            });
        }
    });
    assert_eq!(mock.requests().len(), 2, "one manifest and one config");
    assert_eq!(lookups_with_result(&server, "miss"), Some(1));
    assert_eq!(lookups_with_result(&server, "hit"), Some(199));
}

#[test]
fn a_pods_images_are_looked_up_in_parallel() {
    // The registry answers no request until it has three.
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

/// Grants a token for the repository `public` to anyone, and for others only to a known user.
fn grant_token(request: &Request) -> Reply {
    let is_known = request.header("authorization") == BASIC_AUTH
        || request.body.contains("refresh_token=identity");
    let is_public = request.path.contains("repository%3Apublic%3Apull");
    if is_known || is_public {
        Reply::ok(r#"{"access_token": "t0ken"}"#)
    } else {
        Reply::status(401)
    }
}

/// Starts a registry that wants a token from `tokens`, and redirects requests for blobs to `cdn`.
fn registry_with_tokens(store: Store, tokens: &Mock, cdn: &Mock) -> Mock {
    let realm = format!("http://{}/token", tokens.host);
    let challenge = format!("Bearer realm=\"{realm}\",service=\"test\"");
    let cdn_host = cdn.host.clone();
    Mock::start("127.0.0.1", None, move |request| {
        match request.header("authorization") {
            "Bearer t0ken" if request.path.contains("/blobs/") => {
                Reply::status(307).with("location", format!("http://{cdn_host}{}", request.path))
            }
            "Bearer t0ken" => store.serve(request),
            _ => Reply::status(401).with("www-authenticate", &challenge),
        }
    })
}

#[test]
fn token_services_get_the_credentials_and_redirect_targets_do_not() {
    let (store, cdn) = registry(Store::serve);
    let tokens = Mock::start("127.0.0.1", None, grant_token);
    let mock = registry_with_tokens(store, &tokens, &cdn);
    let all_hosts = [&mock, &tokens, &cdn];
    let private = pod_using(&mock, ":1", "");

    let anonymous = server_for(&all_hosts, &[]);
    anonymous.inject(&pod_with_image(&format!("{}/public:1", mock.host)));
    assert_mentions(&anonymous.denial(&private), &["refused access"]);
    let mut with_secrets = private.clone();
    with_secrets["spec"]["imagePullSecrets"] = json!([{"name": "unreadable"}]);
    let denial = anonymous.denial(&with_secrets);
    assert_mentions(&denial, &["registry.pullSecrets.namespaces"]);

    for entry in [
        json!({"username": "user", "password": "pass"}),
        json!({"identitytoken": "identity"}),
    ] {
        let auths = json!({&mock.host: entry, "other.example": {"auth": "bm86bm8="}});
        let (_folder, flag) = docker_config(&json!({"auths": auths}));
        let injected = server_for(&all_hosts, &[&flag]).inject(&private);
        assert_eq!(wrapped_command(&injected), ["/app"]);

        // A token service that is not allowed gets no request, and the pod's author is not told
        // its name.
        let token_requests = tokens.requests().len();
        let denial = server_for(&[&mock], &[&flag]).denial(&private);
        assert_mentions(&denial, &["registry.allowed"]);
        assert!(!denial.contains(&tokens.host), "{denial}");
        assert_eq!(tokens.requests().len(), token_requests);
    }
    assert_eq!(cdn.requests().len(), 3);
    assert_eq!(authorizations_seen(&cdn), [""]);
}

/// Runs `op-injector inject`, with `folder` as the place of the Docker config and of programs.
fn run_inject(mock: &Mock, folder: &Path, more_flags: &[&str]) -> Ran {
    let mut command = injector();
    command
        .env("DOCKER_CONFIG", folder)
        .env("PATH", folder)
        .args(["inject", "-f", "-"])
        .args(flags_for(&[mock]))
        .args(more_flags);
    run(&mut command, pod_using(mock, ":1", "").to_string())
}

#[test]
fn the_command_line_uses_the_users_own_login_and_helpers() {
    let (_, mock) = registry(|store, request| {
        if request.header("authorization") == BASIC_AUTH {
            store.serve(request)
        } else {
            Reply::status(401).with("www-authenticate", "Basic realm=\"r\"")
        }
    });
    let (folder, _) = docker_config(&json!({"credHelpers": {&mock.host: "test"}}));
    let folder = folder.path();
    let error = run_inject(&mock, folder, &["--offline"]).failure();
    assert_mentions(&error, &["--offline forbids", "/command"]);
    assert_eq!(mock.requests().len(), 0);

    let error = run_inject(&mock, folder, &[]).failure();
    assert_mentions(&error, &["docker-credential-test"]);

    let helper = folder.join("docker-credential-test");
    let script = "#!/bin/sh\necho '{\"Username\": \"user\", \"Secret\": \"pass\"}'\n";
    fs::write(&helper, script).unwrap();
    fs::set_permissions(&helper, fs::Permissions::from_mode(0o755)).unwrap();
    let injected = yaml(&run_inject(&mock, folder, &[]).ok());
    assert_eq!(wrapped_command(&injected), ["/app"]);
}

#[test]
fn a_mirror_is_asked_in_place_of_its_registry_and_allows_no_other_host() {
    let (_, mirror) = registry(Store::serve);
    let (_, origin) = registry(Store::serve);
    let flag = format!(
        "--registry-mirror={}=http://{}/hub",
        origin.host, mirror.host
    );
    let server = Server::start(&[&flag]);
    server.inject(&pod_using(&origin, ":1", ""));
    assert_eq!(mirror.requests()[0].path, "/v2/hub/team/app/manifests/1");

    let (_, other) = registry(Store::serve);
    let denial = server.denial(&pod_using(&other, ":1", ""));
    assert_mentions(&denial, &[&other.host, "registry.allowed"]);
}

#[test]
fn a_proxy_is_used() {
    let (_, mock) = registry(Store::serve);
    let (_, proxy) = registry(Store::serve);
    let mut command = injector();
    command.env("HTTP_PROXY", format!("http://{}", proxy.host));
    let [insecure, allowed] = flags_for(&[&mock]);
    Server::start_from(command, &[&insecure, &allowed]).inject(&pod_using(&mock, ":1", ""));
    assert_eq!(
        proxy.requests()[0].path,
        format!("http://{}/v2/team/app/manifests/1", mock.host)
    );
}

#[test]
fn a_private_ca_is_trusted_only_if_a_flag_names_it() {
    let store = Store::default();
    store.tag("1", "/app");
    let ca = Ca::new("private");
    let pair = ca.issue("127.0.0.1", 2090);
    let mock = Mock::start("127.0.0.1", Some(&pair), move |request| {
        store.serve(request)
    });
    let asked = pod_using(&mock, ":1", "");

    let without_ca = Server::start(&[&format!("--allowed-registry={}", mock.host)]);
    assert_mentions(&without_ca.denial(&asked), &["cannot be reached"]);
    server_trusting(&mock, &ca.pem()).inject(&asked);
}

fn admit_in(server: &Server, namespace: &str, pod: &Value, timeout: &str) -> Answer {
    let mut asked = review(pod);
    asked["request"]["namespace"] = namespace.into();
    server.send(&format!("/inject?timeout={timeout}"), &asked)
}

/// Sends pods that each have 128 images of their own, whose look-ups all hang.
fn send_hanging_pods(server: &Server, mock: &Mock, namespace: &str, count: usize) {
    for number in 0..count {
        let repository = format!("{}/hang-{namespace}-{number}", mock.host);
        let mut asked = pod("inject: '*'", "{}");
        asked["spec"]["containers"] = (0..128)
            .map(|n| json!({"name": format!("c{n}"), "image": format!("{repository}-{n}:1")}))
            .collect();
        assert!(admit_in(server, namespace, &asked, "1s").denial.is_some());
    }
}

fn hanging_lookups(mock: &Mock) -> usize {
    let mut requests = mock.requests();
    requests.retain(|request| request.path.contains("/hang"));
    requests.len()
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
    let cached = pod_using(&mock, ":1", "imagePullPolicy: Always");
    server.inject(&cached);

    // On a busy machine, a review can run out of time before its look-ups have started. So the same
    // pods are sent until the registry has seen look-ups.
    until("one pod's look-ups", || {
        send_hanging_pods(&server, &mock, "a", 1);
        hanging_lookups(&mock) > 0
    });
    let slots = hanging_lookups(&mock);
    assert!((1..=16).contains(&slots), "one pod took {slots} slots");

    until("more look-ups than one pod may have", || {
        send_hanging_pods(&server, &mock, "a", 3);
        hanging_lookups(&mock) > 16
    });
    let slots = hanging_lookups(&mock);
    assert!((17..=32).contains(&slots), "one namespace took {slots}");

    let new = pod_with_image(&format!("{}/new:1", mock.host));
    assert_eq!(admit_in(&server, "b", &new, "30s").denial, None);
    for namespace in ["b", "c", "d"] {
        send_hanging_pods(&server, &mock, namespace, 2);
    }
    let answer = admit_in(&server, "a", &cached, "30s");
    assert_eq!(wrapped_command(&answer.pod), ["/app"]);
}
