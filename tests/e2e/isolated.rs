//! Modes `isolated` and `files`.

use serde_json::{Value, json};

use crate::harness::images::{self, SCRATCH};
use crate::harness::install::{Install, MAIN};
use crate::harness::namespace::{RESTRICTED, is_injected, one_shot_pod};
use crate::harness::{NODE, REGISTRY, api, kubectl, op_injector};
use crate::support::doubles::reference_to;
use crate::support::mock::{Mock, Reply};
use crate::support::resolvers::{Resolver, both};
use crate::support::{assert_mentions, until};

const ISOLATED: &str = "inject: '*', mode: isolated, service-account-secret: op";
const AWKWARD: &str = "two\nlines \"quoted\" 'too' $(B) $$ op://v/i/x {{ op://v/i/x }} ü\n";

/// What the tests ask for that run under every resolver.
pub fn references() -> Vec<String> {
    let of_one_item = ["a", "m", "f", "key", "other"].map(|field| format!("op://v/i/{field}"));
    let in_prod = ["db/password", "db/p", "i/f"].map(|rest| format!("op://prod/{rest}"));
    let binary: Vec<u8> = (0..=255).collect();
    let spelt_in_hex = [reference_to(AWKWARD), reference_to(binary)];
    [&of_one_item[..], &in_prod, &spelt_in_hex].concat()
}

/// A pod that uses the variables `A`, `B`, `M` and `E` in many ways. The array has their sources.
fn pod_with_variables(name: &str, settings: &str, [a, b, m, e]: [Value; 4]) -> Value {
    let entry = |name: &str, mut source: Value| {
        source["name"] = name.into();
        source
    };
    let mut env = vec![
        json!({"name": "EARLY", "value": "$(A)"}),
        json!({"name": "STAGE", "value": "prod"}),
        entry("A", a),
        entry("B", b),
        entry("M", m),
        entry("E", e),
    ];
    env.extend(
        [
            ("URL", "postgres://u:$(A)@db"),
            ("C", "$(A)/data"),
            ("D", "$(A):$(B)"),
            ("G", "$(M)/data$(F)$(PLAIN)"),
            ("NESTED", "[$(D)$(E)]"),
            (
                "ESCAPED",
                "$$(A) $$$(A) $(NOWHERE) $(HOSTNAME) $(KUBERNETES_SERVICE_HOST) $(",
            ),
            ("F", "$(F)+again"),
            ("C", "$(C)/twice"),
            ("PATH", "/"),
            ("HOME", "/data"),
            ("LD_PRELOAD", "/absent.so"),
            ("FROM_CHART", "own"),
        ]
        .map(|(name, value)| json!({"name": name, "value": value})),
    );
    let mut pod = one_shot_pod(
        name,
        settings,
        &format!("hostname: same, containers: [{{name: app, image: '{SCRATCH}', {RESTRICTED}}}]"),
    );
    let app = &mut pod["spec"]["containers"][0];
    app["securityContext"]["runAsUser"] = 12345.into();
    (app["env"], app["envFrom"]) = (env.into(), json!([{"configMapRef": {"name": name}}]));
    (app["command"], app["args"]) = (
        json!(["show", "$(A)"]),
        json!([
            "--password=$(A)",
            "op://v/i/a",
            "$(B)$(C)",
            "$$(A)",
            "$(date +%s) $(F)"
        ]),
    );
    pod
}

#[test]
fn the_app_sees_what_secret_key_ref_would_give() {
    for resolver in both(NODE, &references()) {
        compare_with_secret_key_ref(&MAIN, &resolver);
    }
}

pub fn compare_with_secret_key_ref(install: &Install, resolver: &Resolver) {
    let namespace = install.namespace(&format!("oracle-{}", resolver.name()));
    let secrets = json!({"a": "v.i.a.s3cret", "b": AWKWARD, "m": "v.i.m.s3cret", "e": "prod.db.password.s3cret", "F": "v.i.f.s3cret"});
    namespace.add(
        "secrets",
        &json!({"metadata": {"name": "real"}, "stringData": secrets}),
    );
    let config_map = |name: &str, data: Value| {
        namespace.add(
            "configmaps",
            &resolver.adapt(&json!({"metadata": {"name": name}, "data": data})),
        )
    };
    config_map("references", json!({"m": "op://v/i/m"}));
    config_map(
        "injected",
        json!({"F": "op://v/i/f", "PLAIN": "$(A)", "OP_SERVICE_ACCOUNT_TOKEN": "test-by-env-from"}),
    );
    config_map("oracle", json!({"F": secrets["F"], "PLAIN": "$(A)"}));

    let real = |key: &str| json!({"valueFrom": {"secretKeyRef": {"name": "real", "key": key}}});
    let from_map = json!({"valueFrom": {"configMapKeyRef": {"name": "references", "key": "m"}}});
    let references = [
        json!({"value": "op://v/i/a"}),
        json!({"value": reference_to(AWKWARD)}),
        from_map,
        json!({"value": "op://$(STAGE)/db/password"}),
    ];
    namespace.add(
        "pods",
        &pod_with_variables("oracle", "", ["a", "b", "m", "e"].map(real)),
    );
    namespace.run(&resolver.adapt(&pod_with_variables(
        "injected",
        "inject: app, mode: isolated",
        references,
    )));
    namespace.await_success("oracle");

    let (injected, oracle) = (
        namespace.shown("injected", "app"),
        namespace.shown("oracle", "app"),
    );
    assert_eq!(injected.env(), oracle.env());
    assert_eq!(injected.texts("arg"), oracle.texts("arg"));
    assert_eq!(
        [&injected.env()["B"], &injected.env()["C"]],
        [AWKWARD, "v.i.a.s3cret/data/twice"]
    );
    assert_eq!(injected.texts("pid"), ["1"]);
}

#[test]
fn probes_hooks_and_restarts_get_the_value_and_make_no_call() {
    for resolver in both(NODE, &references()) {
        run_probes_hooks_and_a_restart(&MAIN, &resolver);
    }
}

pub fn run_probes_hooks_and_a_restart(install: &Install, resolver: &Resolver) {
    let namespace = install.namespace(&format!("probes-{}", resolver.name()));
    let for_op = Mock::start(NODE, None, |_| Reply::status(200));
    let is_right = "[sh, -c, 'test $A = v.i.a.s3cret']";
    let spec = format!(
        "volumes: [{{name: state, emptyDir: {{}}}}],
        containers: [
          {{name: app, env: [{{name: A, value: 'op://v/i/a'}}], volumeMounts: [{{name: state, mountPath: /state}}],
            command: [sh, -c, 'trap exit TERM; echo start $A >>/state/log; sleep 600 & wait'],
            startupProbe: {{exec: {{command: {is_right}}}, periodSeconds: 1, failureThreshold: 100, timeoutSeconds: 9}},
            readinessProbe: {{exec: {{command: {is_right}}}, periodSeconds: 1, timeoutSeconds: 9}},
            livenessProbe: {{exec: {{command: [sh, -c, 'test ! -e /state/restart']}}, periodSeconds: 1, failureThreshold: 1, timeoutSeconds: 9}},
            lifecycle: {{preStop: {{exec: {{command: [sh, -c, 'echo hook $A >>/state/log; rm /state/restart']}}}}}}}},
          {{name: other, command: [sleep, '600'], env: [{{name: B, value: 'op://v/i/other'}}]}}]"
    );
    let mut pod = one_shot_pod(
        "probes",
        &format!(
            "inject: '*', mode: isolated, connect-secret: op, connect-host: 'http://{}'",
            for_op.host
        ),
        &spec,
    );
    (
        pod["spec"]["restartPolicy"],
        pod["spec"]["terminationGracePeriodSeconds"],
    ) = ("Always".into(), 30.into());
    namespace.add("pods", &resolver.adapt(&pod));
    namespace.await_ready("probes");

    let exec = |words: &str| {
        kubectl(&format!(
            "exec -n {} probes -c app -- {words}",
            namespace.name
        ))
        .ok()
    };
    assert!(!(exec("env") + &exec("cat /proc/1/environ")).contains("t0ken"));
    assert_mentions(&exec("/op/bin/op-launch exec -- env"), &["A=v.i.a.s3cret"]);
    let visible = exec("grep -r s3cret /op/secrets") + &exec("cat /op/secrets/..values");
    assert!(
        visible.contains("v.i.a.s3cret") && !visible.contains("other"),
        "{visible}"
    );

    exec("touch /state/restart");
    until("a restart, with the hook before it", || {
        let log = kubectl(&format!(
            "exec -n {} probes -c app -- cat /state/log",
            namespace.name
        ))
        .out;
        log.starts_with("start v.i.a.s3cret\nhook v.i.a.s3cret\nstart v.i.a.s3cret\n")
    });
    match resolver {
        Resolver::Op => assert_eq!(for_op.requests().len(), 1),
        Resolver::Connect(connect) => assert_eq!(connect.paths().len(), 3),
        // The caller has the audit log.
        _ => {}
    }
    api::delete(&namespace.path("pods/probes"));
}

#[test]
fn signals_and_the_exit_code_are_the_apps_own() {
    for resolver in both(NODE, &references()) {
        signal_the_app(&MAIN, &resolver);
    }
}

pub fn signal_the_app(install: &Install, resolver: &Resolver) {
    let namespace = install.namespace(&format!("signals-{}", resolver.name()));
    let spec = "containers: [{name: app, command: [sh, -c, 'trap \"exit 42\" USR1; echo trapping; sleep 600 & wait']}]";
    let created = namespace.add(
        "pods",
        &resolver.adapt(&one_shot_pod("signals", ISOLATED, spec)),
    );
    assert!(is_injected(&created));
    until("the trap", || {
        namespace.log("signals", "app") == "trapping\n"
    });
    // The container may end before this command does, so the command's result means nothing.
    kubectl(&format!(
        "exec -n {} signals -c app -- kill -USR1 1",
        namespace.name
    ));
    assert_eq!(
        namespace.await_end("signals")["status"]["containerStatuses"][0]["state"]["terminated"]["exitCode"],
        42
    );
}

#[test]
fn a_reference_that_fails_stops_the_pod_and_is_named() {
    for resolver in both(NODE, &references()) {
        ask_for_a_missing_item(&MAIN, &resolver);
    }
}

pub fn ask_for_a_missing_item(install: &Install, resolver: &Resolver) {
    let namespace = install.namespace(&format!("failing-{}", resolver.name()));
    let spec = "containers: [{name: app, command: [/show], env: [{name: GOOD, value: 'op://v/i/a'}, {name: BAD, value: 'op://v/missing/f'}]}]";
    namespace.add(
        "pods",
        &resolver.adapt(&one_shot_pod("failing", ISOLATED, spec)),
    );
    images::derive("app:1", "baked:1", &["--env=BAKED=op://v/i/a".into()]);
    namespace.add(
        "pods",
        &resolver.adapt(&one_shot_pod(
            "baked",
            ISOLATED,
            &format!("containers: [{{name: app, image: '{REGISTRY}/baked:1', command: [/show]}}]"),
        )),
    );

    assert!(
        namespace.await_end("failing")["status"]["containerStatuses"][0]["state"]["waiting"]
            .is_object()
    );
    let described = kubectl(&format!("describe -n {} pod failing", namespace.name)).ok();
    assert!(
        described.contains("cannot fetch variable BAD:")
            && !described.contains("s3cret")
            && !described.contains("t0ken"),
        "{described}"
    );
    assert_mentions(
        &op_injector(
            &format!(
                "check --name {} -n {} failing",
                install.name, namespace.name
            ),
            "",
        )
        .out,
        &["fault", "op-fetch-app", "variable BAD"],
    );
    namespace.await_end("baked");
    assert_mentions(
        &namespace.log("baked", "app"),
        &["variable BAKED", "not fetched"],
    );
}

#[test]
fn files_arrive_intact_for_an_app_that_is_not_wrapped() {
    for resolver in both(NODE, &references()) {
        read_files(&MAIN, &resolver);
    }
}

pub fn read_files(install: &Install, resolver: &Resolver) {
    let binary: Vec<u8> = (0..=255).collect();
    let namespace = install.namespace(&format!("files-{}", resolver.name()));
    let settings = format!(
        "inject: '*', service-account-secret: op, mode: files, both:mode: isolated, file-mode: '0440', env.STAGE: prod, env.INLINE: x,
        both:env.INLINE: 'a-{{{{ op://v/i/a }}}}', file.blob: '{}', file..staged: 'op://$(STAGE)/i/f', template.app.ini: '$(STAGE) $$ p={{{{ op://${{STAGE}}/db/p }}}}'",
        reference_to(&binary)
    );
    let container = |name: &str| {
        format!(
            "{{name: {name}, image: '{SCRATCH}', args: ['file:/op/secrets/blob', 'file:/op/secrets/.staged', 'file:/op/secrets/app.ini']}}"
        )
    };
    let spec = format!(
        "securityContext: {{runAsUser: 12345, fsGroup: 2000}}, initContainers: [{}], containers: [{}]",
        container("both"),
        container("app")
    );
    let ended = namespace.run(&resolver.adapt(&one_shot_pod("files", &settings, &spec)));
    for name in ["app", "both"] {
        let shown = namespace.shown("files", name);
        assert_eq!(
            shown.bytes("file"),
            [
                &binary[..],
                b"prod.i.f.s3cret",
                b"$(STAGE) $$ p=prod.db.p.s3cret"
            ]
        );
        assert_eq!(shown.texts("mode"), ["440"; 3]);
        assert!(!shown.texts("env").concat().contains("t0ken"));
    }
    assert_eq!(
        namespace.shown("files", "both").env()["INLINE"],
        "a-v.i.a.s3cret"
    );
    assert_eq!(ended["spec"]["containers"][0]["command"], Value::Null);
}
