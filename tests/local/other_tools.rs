//! Pods that backup tools, autoscalers, agents and CI runners make or change.

use serde_json::{Value, json};

use crate::kubelet::Kubelet;
use crate::support::server::{Server, review};
use crate::support::{assert_mentions, items, key, names, pod, yaml};
use crate::volume::SHOW;

fn app(settings: &str, fields: &str) -> Value {
    let spec = format!(
        "containers: [{{name: app, command: ['{}'], {fields}}}]",
        SHOW.display()
    );
    pod(
        &format!("inject: '*', service-account-secret: op, {settings}"),
        &spec,
    )
}

fn list<'a>(pod: &'a mut Value, pointer: &str) -> &'a mut Vec<Value> {
    pod.pointer_mut(pointer).unwrap().as_array_mut().unwrap()
}

fn fetched(pod: &Value, imported: &Value) -> Kubelet {
    let kubelet = Kubelet::new(
        pod,
        [
            ("op".into(), json!({"token": "test-t0ken"})),
            ("c".into(), imported.clone()),
        ],
    );
    kubelet.fetch("op-fetch-app", &[]).ok();
    kubelet
}

#[test]
fn a_container_that_restores_our_volumes_stays_first_and_is_not_injected() {
    let server = Server::start(&[]);
    for settings in [
        "mode: run",
        "mode: isolated",
        "mode: isolated, injector-init-first: 'true'",
    ] {
        let mut restored = server.inject(&app(settings, ""));
        let mount = |name: &str| json!({"name": name, "mountPath": format!("/restores/{name}")});
        let mounts: Value = names(&restored["spec"]["volumes"])
            .into_iter()
            .map(mount)
            .collect();
        list(&mut restored, "/spec/initContainers")
            .insert(0, json!({"name": "restore-wait", "volumeMounts": mounts}));
        let answer = server.admit(&restored);
        assert_eq!((&*answer.patch, answer.denial), ("", None), "{settings}");
    }
}

#[test]
fn a_container_with_the_apps_mounts_is_admitted_and_warned_of_if_it_sees_secrets() {
    let server = Server::start(&[]);
    for (mode, warnings) in [("mode: run", 0), ("mode: isolated", 1)] {
        for prefix in ["", "/host"] {
            let mut cloned = server.inject(&app(mode, ""));
            let mut mounts = cloned["spec"]["containers"][0]["volumeMounts"].clone();
            for mount in mounts.as_array_mut().unwrap() {
                mount["mountPath"] =
                    format!("{prefix}{}", mount["mountPath"].as_str().unwrap()).into();
            }
            list(&mut cloned, "/spec/initContainers")
                .push(json!({"name": "agent", "command": ["x"], "volumeMounts": mounts}));
            let answer = server.admit(&cloned);
            assert_eq!(
                (answer.denial, answer.warnings.len()),
                (None, warnings),
                "{mode} {prefix}"
            );
            for warning in answer.warnings {
                assert_mentions(
                    &warning,
                    &["\"agent\"", "op-secrets-app", "another container's secrets"],
                );
            }
        }
    }
}

#[test]
fn a_fetched_file_can_be_mounted_elsewhere_and_the_fetch_comes_first() {
    let mount = "volumeMounts: [{name: op-secrets-app, mountPath: /etc/db.conf, subPath: db.conf}]";
    let server = Server::start(&[]);
    let mut asked = app(
        "mode: files, file.db.conf: op://v/i/f, exclude: reader",
        mount,
    );
    assert_eq!(server.admit(&asked).warnings, [""; 0]);
    asked["spec"]["initContainers"] = yaml(&format!("[{{name: reader, {mount}}}]"));
    let injected = server.inject(&asked);
    assert_eq!(
        names(&injected["spec"]["initContainers"]),
        ["copy-op-launch", "op-fetch-app", "reader"]
    );
    assert_eq!(server.admit(&injected).patch, "");
    let mut damaged = injected.clone();
    list(&mut damaged, "/spec/initContainers").drain(..2);
    assert_eq!(server.inject(&damaged), injected);
}

#[test]
fn helpers_follow_the_apps_resources() {
    let server = Server::start(&[]);
    let all = [
        "{}",
        "{requests: {cpu: '64', memory: 1Gi}}",
        "{requests: {cpu: 10m, memory: 32Mi}}",
        "{limits: {cpu: 10m, memory: 32Mi}}",
        "{limits: {memory: 64Mi}, requests: {memory: 32Mi}}",
        "{limits: {cpu: '1', memory: 1Gi}}",
    ];
    let of_helpers = |pod: &Value| -> Vec<Value> {
        let resources = |helper: &Value| helper.get("resources").cloned().unwrap_or(json!({}));
        items(&pod["spec"]["initContainers"])
            .iter()
            .map(resources)
            .collect()
    };
    for mode in ["mode: run", "mode: isolated"] {
        for (before, after) in all
            .iter()
            .flat_map(|before| all.map(|after| (before, after)))
        {
            let [mut changed, expected] =
                [before, after].map(|own| server.inject(&app(mode, &format!("resources: {own}"))));
            changed["spec"]["containers"][0]["resources"] = yaml(after);
            assert_eq!(
                of_helpers(&server.inject(&changed)),
                of_helpers(&expected),
                "{before} to {after}"
            );
        }
    }

    // As the first release sized it, and as the API server then spells it.
    let mut stored = server.inject(&app(
        "",
        "resources: {limits: {cpu: 0.5, memory: 64Mi}, requests: {memory: 32Mi}}",
    ));
    stored["spec"]["initContainers"][0]["resources"] =
        yaml("{limits: {cpu: 500m, memory: 128Mi}, requests: {cpu: 500m, memory: 32Mi}}");
    assert_eq!(server.admit(&stored).patch, "");
}

#[test]
fn a_pod_level_limit_too_small_for_op_gets_a_warning() {
    let (server, mut asked) = (Server::start(&[]), app("", ""));
    asked["spec"]["resources"] = yaml("{limits: {memory: 32Mi}}");
    assert_mentions(
        &server.admit(&asked).warnings.concat(),
        &["128Mi", "spec.resources"],
    );
    asked["spec"]["resources"] = yaml("{limits: {memory: 128Mi}}");
    assert_eq!(server.admit(&asked).warnings, [""; 0]);
}

#[test]
fn helpers_have_a_seccomp_profile_only_if_an_injected_container_has() {
    let (server, profile) = (Server::start(&[]), json!({"type": "RuntimeDefault"}));
    let of_helper =
        |pod: &Value| pod["spec"]["initContainers"][0]["securityContext"]["seccompProfile"].clone();
    let mut injected = server.inject(&app("", ""));
    assert_eq!(of_helper(&injected), Value::Null);
    injected["spec"]["containers"][0]["securityContext"] = json!({"seccompProfile": profile});
    assert_eq!(of_helper(&server.inject(&injected)), profile);
    assert_eq!(
        of_helper(&server.inject(&app(
            "",
            &format!("securityContext: {{seccompProfile: {profile}}}")
        ))),
        profile
    );
}

#[test]
fn a_fetch_runs_after_the_writer_of_a_file_key_ref() {
    let server = Server::start(&[]);
    let reads = "env: [{name: F, valueFrom: {fileKeyRef: {volumeName: v, path: p, key: k}}}]";
    let writer = yaml("{name: writer, command: [x], volumeMounts: [{name: v, mountPath: /v}]}");
    let order = |pod: &Value| {
        let injected = server.inject(pod);
        assert_eq!(server.admit(&injected).patch, "");
        names(&injected["spec"]["initContainers"]).join(" ")
    };
    for (settings, expected) in [
        ("", "copy-op-launch op-fetch-writer writer op-fetch-app"),
        ("exclude: writer", "writer copy-op-launch op-fetch-app"),
        (
            "exclude: writer, injector-init-first: 'true'",
            "copy-op-launch writer op-fetch-app",
        ),
    ] {
        let mut asked = app(&format!("mode: isolated, {settings}"), reads);
        asked["spec"]["initContainers"] = json!([writer]);
        assert_eq!(order(&asked), expected);
    }

    let mut read = app("mode: isolated, exclude: 'writer, reader'", reads);
    let reader = yaml("{name: reader, volumeMounts: [{name: op-secrets-app, mountPath: /s}]}");
    read["spec"]["initContainers"] = json!([writer, reader]);
    assert_eq!(order(&read), "writer copy-op-launch op-fetch-app reader");
    let mut cloned = server.inject(&read);
    list(&mut cloned, "/spec/initContainers/3/volumeMounts")
        .push(writer["volumeMounts"][0].clone());
    assert_eq!(server.admit(&cloned).patch, "");

    let mut late = server.inject(&app("mode: isolated, exclude: writer", ""));
    list(&mut late, "/spec/initContainers").push(writer);
    late["spec"]["containers"][0]["env"] = yaml(reads)["env"].clone();
    assert_eq!(order(&late), "copy-op-launch writer op-fetch-app");
    late["metadata"]["annotations"][key("exclude")] = "".into();
    assert_eq!(
        order(&late),
        "copy-op-launch op-fetch-writer writer op-fetch-app"
    );
}

#[test]
fn a_pod_that_got_the_inject_key_too_late_gets_a_warning() {
    let (server, asked) = (Server::start(&[]), app("", ""));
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

#[test]
fn an_argument_that_was_shifted_is_filled_and_one_that_was_edited_stops_the_start() {
    let asked = app(
        "mode: isolated, env.A: op://v/i/a, env.B: op://v/i/b",
        "args: [$(A), --b=$(B), $(A)]",
    );
    let mut kubelet = fetched(&Server::start(&[]).inject(&asked), &json!({}));
    list(&mut kubelet.pod, "/spec/containers/0/args").splice(..0, [json!("--one"), json!("--two")]);
    assert_eq!(
        kubelet.show("app").texts("arg")[1..],
        [
            "--one",
            "--two",
            "v.i.a.s3cret",
            "--b=v.i.b.s3cret",
            "v.i.a.s3cret"
        ]
    );

    kubelet.pod["spec"]["containers"][0]["args"][3] = "--b=$(B),more".into();
    assert_mentions(&kubelet.exec("app").failure(), &["argument 4 was edited"]);
    kubelet.pod["spec"]["containers"][0]["args"] = json!(["another command"]);
    kubelet.exec("app").ok();
}

#[test]
fn literal_variables_are_left_alone_wherever_they_go() {
    let (server, message) = (
        Server::start(&[]),
        "fix {{ op://v/i/f }}, op://v and {{ op://v/missing",
    );
    let fields = format!(
        "envFrom: [{{configMapRef: {{name: c}}}}], args: [$(CI_COMMIT_TITLE)], env: [{{name: ARGO_TEMPLATE, value: '{message}'}}, \
        {{name: COPY, value: '$(CI_COMMIT_TITLE) {{{{ op://v/i/a }}}}'}}, {{name: AGAIN, value: $(COPY)}}, \
        {{name: STAGED, value: 'op://$(CI_COMMIT_BRANCH)/i/f'}}, {{name: NOTE, value: '{{{{ op://v/i/n }}}}'}}]"
    );
    let imported = json!({"CI_COMMIT_TITLE": message, "CI_COMMIT_BRANCH": "main", "CI_MERGE_REQUEST_TITLE": "op://v/i/f"});
    for (settings, note, title) in [
        ("", "v.i.n.s3cret", "op://v/i/f"),
        (
            "literal: 'ARGO_*, CI_COMMIT_*, *OT*'",
            "{{ op://v/i/n }}",
            "v.i.f.s3cret",
        ),
    ] {
        let answer = server.admit(&app(&format!("mode: isolated, {settings}"), &fields));
        assert_eq!(answer.warnings, [""; 0]);
        assert_eq!(server.admit(&answer.pod).patch, "");
        let shown = fetched(&answer.pod, &imported).show("app");
        let (env, copy) = (shown.env(), format!("{message} v.i.a.s3cret"));
        let seen = [
            "ARGO_TEMPLATE",
            "CI_COMMIT_TITLE",
            "COPY",
            "AGAIN",
            "STAGED",
            "NOTE",
            "CI_MERGE_REQUEST_TITLE",
        ];
        assert_eq!(
            seen.map(|name| &*env[name]),
            [
                message,
                message,
                &copy,
                &copy,
                "main.i.f.s3cret",
                note,
                title
            ]
        );
        assert_eq!(shown.texts("arg")[1], message);
    }
}

#[test]
fn a_source_that_another_webhook_gave_the_fetch_stays() {
    let server = Server::start(&[]);
    let mut changed = server.inject(&app(
        "mode: isolated",
        "envFrom: [{secretRef: {name: first}}]",
    ));
    list(&mut changed, "/spec/initContainers/1/envFrom")
        .push(json!({"configMapRef": {"name": "proxy"}}));
    changed["spec"]["containers"][0]["envFrom"][0]["secretRef"]["name"] = "second".into();
    let expected =
        "[{configMapRef: {name: proxy}}, {secretRef: {name: second}, prefix: OP_LAUNCH_FROM_0_}]";
    assert_eq!(
        server.inject(&changed)["spec"]["initContainers"][1]["envFrom"],
        yaml(expected)
    );
}

#[test]
fn literal_variables_cannot_make_a_reference_together() {
    let env = "env: [{name: CI_COMMIT_TITLE, value: '{{ op:/'}, {name: CI_COMMIT_DESCRIPTION, value: 'v/i/a }}'}, \
        {name: BOTH, value: $(CI_COMMIT_TITLE)/$(CI_COMMIT_DESCRIPTION)}]";
    let injected = Server::start(&[]).inject(&app("mode: isolated", env));
    assert_eq!(
        fetched(&injected, &json!({})).show("app").env()["BOTH"],
        "{{ op://v/i/a }}"
    );
}
