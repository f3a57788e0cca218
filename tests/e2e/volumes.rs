//! Rendered volumes, and the safety net.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use crate::harness::install::{Install, MAIN};
use crate::harness::namespace::{RESTRICTED, one_shot_pod};
use crate::harness::{NODE, REGISTRY, images, op_injector};
use crate::support::resolvers::{Resolver, both};
use crate::support::{assert_mentions, names, volume_twins};

const SEEDS: u64 = 24;

/// Containers share an original, so each may see the folders that are made for another's mounts: a
/// mount point, or a `subPath` that an absent Secret lacks.
fn is_left_by_another(entry: &str, container: &str) -> bool {
    let own_mount_point = container.replace("app-", "/inside");
    entry.replace(&own_mount_point, "").contains("/inside") || entry.ends_with("/whole\nx\n")
}

#[test]
fn random_volumes_hold_what_real_secrets_would() {
    let namespace = MAIN.namespace("volume-twins");
    images::derive("app:1", "app-as-1000:1", &["--user=1000".into()]);
    for (name, files) in volume_twins::objects() {
        let data: BTreeMap<_, _> = files
            .iter()
            .map(|(key, content)| (key, BASE64_STANDARD.encode(content)))
            .collect();
        namespace.add(
            "secrets",
            &json!({"metadata": {"name": name}, "data": data}),
        );
        namespace.add(
            "configmaps",
            &json!({"metadata": {"name": name}, "binaryData": data}),
        );
    }
    let resolvers = both(NODE, &volume_twins::references());
    let (mut seen, seeds) = (
        String::new(),
        (0..SEEDS).zip(resolvers.iter().cycle()).collect::<Vec<_>>(),
    );
    for batch in seeds.chunks(3) {
        let pods =
            |seed| volume_twins::pods(seed, [images::APP, &format!("{REGISTRY}/app-as-1000:1")]);
        for (seed, resolver) in batch {
            let [asked, oracle] = pods(*seed);
            namespace.add("pods", &resolver.adapt(&asked));
            namespace.add("pods", &oracle);
        }
        for (seed, _) in batch {
            let pods = ["asked", "oracle"].map(|name| format!("{name}-{seed}"));
            let ended = pods.each_ref().map(|name| namespace.await_success(name));
            for container in names(&ended[1]["spec"]["containers"]) {
                let [asked, oracle] = pods.each_ref().map(|pod| namespace.log(pod, container));
                let own = |log: &str| -> String {
                    log.split("./")
                        .filter(|entry| !is_left_by_another(entry, container))
                        .collect()
                };
                assert_eq!(
                    own(&asked),
                    own(&oracle),
                    "seed {seed}, {container}: {}",
                    ended[0]["spec"]
                );
                seen += &asked;
            }
        }
    }
    assert_mentions(
        &seen,
        &[
            "Permission denied",
            "deep/er/app.conf",
            "/inside",
            ".plain",
            "\nx\n",
        ],
    );
}

#[test]
fn a_mounted_reference_stops_the_start_whatever_its_mode_and_check_repeats_a_mention() {
    for resolver in both(NODE, &["op://v/i/f"]) {
        mount_a_reference(&MAIN, &resolver);
    }
}

pub fn mount_a_reference(install: &Install, resolver: &Resolver) {
    let namespace = install.namespace(&format!("safety-net-{}", resolver.name()));
    namespace.change(&json!({"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}));
    namespace.add(
        "secrets",
        &json!({"metadata": {"name": "s"}, "stringData": {"password": "op://v/i/f"}}),
    );
    let pod = |name: &str, settings: &str, volume: &str| {
        let container = |name: &str| {
            format!(
                "{{name: {name}, command: [/show, 'file:/creds/password'], volumeMounts: [{{name: creds, mountPath: /creds}}], {RESTRICTED}}}"
            )
        };
        let spec = format!(
            "volumes: [{{name: creds, {volume}}}], containers: [{}, {}]",
            container("app"),
            container("other")
        );
        resolver.adapt(&one_shot_pod(
            name,
            &format!("inject: app, mode: isolated, service-account-secret: op, {settings}"),
            &spec,
        ))
    };
    let stopped = [
        ("usual", "secret: {secretName: s}"),
        ("private", "secret: {secretName: s, defaultMode: 256}"),
        (
            "with-token",
            "projected: {sources: [{secret: {name: s}}, {serviceAccountToken: {path: token}}]}",
        ),
    ];
    for (name, volume) in stopped {
        namespace.add("pods", &pod(name, "", volume));
    }
    namespace.add("pods", &pod("meant", "render-volumes: none", stopped[0].1));
    namespace.run(&pod("rendered", "render-volumes: creds", stopped[0].1));
    let files = ["app", "other"].map(|container| {
        namespace
            .shown("rendered", container)
            .texts("file")
            .concat()
    });
    assert_eq!(files, ["v.i.f.s3cret", "op://v/i/f"]);

    let check = |name: &str| {
        op_injector(
            &format!("check --name {} -n {} {name}", install.name, namespace.name),
            "",
        )
    };
    let mention = "file password in volume \"creds\" is a reference";
    for (name, _) in stopped {
        assert_eq!(namespace.await_end(name)["status"]["phase"], "Failed");
        assert_mentions(&check(name).out, &["fault", mention, "render-volumes"]);
    }
    let half_injected = check("rendered");
    let cause = "\"other\": key \"password\" of Secret \"s\" is a reference";
    assert_mentions(&half_injected.out, &[cause]);
    half_injected.failure();
    namespace.await_success("meant");
    assert_mentions(&check("meant").ok(), &["warning", mention]);
}

#[test]
fn check_finds_a_mounted_reference_that_no_fetch_searches() {
    let namespace = MAIN.namespace("unsearched");
    let data = json!({"password": "op://v/PRIVATE/f", "unmounted": "op://v/i/f", "plain": "a"});
    namespace.add(
        "secrets",
        &json!({"metadata": {"name": "s"}, "stringData": data}),
    );
    let spec = "volumes: [{name: all, secret: {secretName: s}}, {name: absent, secret: {secretName: a, optional: true}}, \
        {name: picked, projected: {sources: [{secret: {name: s, items: [{key: password, path: deep/pw}]}}]}}], \
        initContainers: [{name: copy, command: [/show], volumeMounts: [{name: picked, mountPath: /p, subPath: deep}]}], \
        containers: [{name: app, command: [/show], volumeMounts: [{name: all, mountPath: /p, subPath: password}, \
        {name: all, mountPath: /q, subPath: plain}, {name: absent, mountPath: /r}]}]";
    namespace.run(&one_shot_pod(
        "pod",
        "inject: app, service-account-secret: op",
        spec,
    ));
    let ran = op_injector("check --name main -n unsearched pod", "");
    let report = &ran.out;
    let found: Vec<&str> = report
        .lines()
        .filter(|line| line.contains("is a reference"))
        .collect();
    assert!(found.len() == 2 && !report.contains("PRIVATE"), "{report}");
    let key = "key \"password\" of Secret \"s\"";
    assert_mentions(
        found[0],
        &["fault", "\"copy\"", key, "\"picked\" to render-volumes"],
    );
    assert_mentions(
        found[1],
        &["fault", "\"app\"", key, "\"all\" to render-volumes"],
    );
    ran.failure();
}
