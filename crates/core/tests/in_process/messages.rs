//! What is denied and what is warned of, and that each message names the cause and the remedy.

use serde_json::json;

use crate::support::in_process::TestInjector;
use crate::support::{assert_mentions, key, pod};

fn app(fields: &str) -> String {
    format!("containers: [{{name: app, command: [/app], {fields}}}]")
}

#[test]
fn values_that_cannot_work_are_denied() {
    let injector = TestInjector::new(&[]);
    for (settings, parts) in [
        ("version: '2; rm'", &["/version", "image tag"][..]),
        ("version: '2@sha256:abc'", &["/version", "@sha256:<digest>"]),
        (
            "injector-init-first: maybe",
            &["/injector-init-first", "true or false"],
        ),
        (
            "app:masking: 'no'",
            &["app.operator.1password.io/masking", "true or false"],
        ),
        ("command: not json", &["/command", "JSON array"]),
        ("command: '[]'", &["/command", "JSON array"]),
        ("mode: Isolated", &["/mode", "run, isolated or files"]),
        (
            "service-account-secret: a/b/c",
            &["/service-account-secret", "name/key"],
        ),
        ("connect-secret: Upper", &["/connect-secret", "name/key"]),
        ("literal: 'A B'", &["/literal", "split by commas"]),
        (
            "literal: '*****************'",
            &["/literal", "at most 16 *"],
        ),
        ("env-file: --help", &["/env-file", "hyphen"]),
        ("env.OP_LAUNCH_X: x", &["OP_LAUNCH_", "rename"]),
        (
            "file.key: op://v/i/f",
            &["/file.key", "does not fit mode run", "isolated or files"],
        ),
        ("template.t: x", &["/template.t", "does not fit mode run"]),
        (
            "file-mode: '0440'",
            &["/file-mode", "does not fit mode run"],
        ),
        (
            "mode: isolated, masking: 'false'",
            &["/masking", "does not fit mode isolated", "set mode to run"],
        ),
        (
            "mode: files, env-file: /e",
            &["/env-file", "does not fit mode files"],
        ),
        (
            "mode: files, file.key: password",
            &["/file.key", "op://vault/item"],
        ),
        ("mode: files, file.../x: op://v/i/f", &["file name"]),
        ("mode: files, template...values: x", &["file name"]),
        (
            "mode: files, file.a: op://v/i/f, template.a: x",
            &["/template.a", "same file"],
        ),
        ("mode: files, file-mode: '4755'", &["/file-mode", "octal"]),
    ] {
        let denial = injector.denial(&pod(&format!("inject: app, {settings}"), &app("")));
        assert_mentions(&denial, &[&["container \"app\""], parts].concat());
    }
}

fn app_with_mount(name: &str, path: &str) -> String {
    app(&format!(
        "volumeMounts: [{{name: {name}, mountPath: '{path}'}}]"
    ))
}

#[test]
fn clashes_are_denied() {
    let injector = TestInjector::new(&[]);
    for (mode, spec, parts) in [
        (
            "run",
            format!("volumes: [{{name: op-bin, emptyDir: {{}}}}], {}", app("")),
            &["volume \"op-bin\"", "rename"][..],
        ),
        (
            "run",
            format!(
                "volumes: [{{name: op-bin, emptyDir: {{medium: Memory}}}}], {}",
                app_with_mount("op-bin", "/cache")
            ),
            &["volume \"op-bin\""],
        ),
        (
            "run",
            format!("volumes: [{{name: op-state, secret: {{}}}}], {}", app("")),
            &["volume \"op-state\""],
        ),
        (
            "run",
            app_with_mount("mine", "/op/bin"),
            &["\"mine\"", "/op/bin/", "elsewhere"],
        ),
        (
            "run",
            app_with_mount("mine", "/op/bin/x"),
            &["\"/op/bin/x\""],
        ),
        (
            "run",
            app_with_mount("mine", "//x/../op/./state"),
            &["/op/state/"],
        ),
        (
            "isolated",
            app_with_mount("mine", "/op/secrets/a"),
            &["/op/secrets/"],
        ),
        (
            "isolated",
            app("env: [{name: OP_LAUNCH_LAYOUT, value: x}]"),
            &["reserved"],
        ),
        (
            "run",
            format!(
                "initContainers: [{{name: copy-op-bin, command: [mine]}}], {}",
                app("")
            ),
            &["\"copy-op-bin\"", "rename"],
        ),
        (
            "run",
            format!("os: {{name: windows}}, {}", app("")),
            &["only Linux"],
        ),
        (
            "run",
            format!("nodeSelector: {{kubernetes.io/os: windows}}, {}", app("")),
            &["only Linux"],
        ),
    ] {
        assert_mentions(
            &injector.denial(&pod(
                &format!("inject: app, mode: {mode}"),
                &format!("{{{spec}}}"),
            )),
            parts,
        );
    }
    let mut by_affinity = pod("inject: app", &app(""));
    let term = json!({"matchExpressions": [{"key": "kubernetes.io/os", "operator": "In", "values": ["windows"]}]});
    by_affinity["spec"]["affinity"] = json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}});
    assert_mentions(&injector.denial(&by_affinity), &["only Linux"]);
    let two = "containers: [{name: a, command: [x]}, {name: b, command: [x]}]";
    assert_mentions(
        &injector.denial(&pod("inject: '*', b:version: 2-beta", two)),
        &["\"b\"", "one version"],
    );
    injector.inject(&pod("inject: app", &app_with_mount("mine", "/op/secrets")));
}

#[test]
fn file_modes_are_judged_by_who_can_read() {
    let injector = TestInjector::new(&[]);
    for (mode, context, own, verdict) in [
        ("0444", "", "", "fine"),
        ("0400", "runAsUser: 999", "", "fine"),
        ("0400", "runAsUser: 0", "", "fine"),
        ("0440", "runAsUser: 5, fsGroup: 7", "", "fine"),
        ("0440", "fsGroup: 7", "", "fine"),
        (
            "0440",
            "runAsUser: 5, runAsGroup: 6, supplementalGroups: [6]",
            "runAsGroup: 7",
            "fine",
        ),
        ("0440", "runAsUser: 5", "", "fine"),
        ("0400", "runAsUser: 5, fsGroup: 7", "", "fine"),
        (
            "0440",
            "runAsUser: 5, runAsGroup: 6",
            "runAsGroup: 7",
            "fine",
        ),
        (
            "0400",
            "runAsUser: 0",
            "capabilities: {drop: [ALL]}",
            "fine",
        ),
        ("0440", "", "", "warned"),
        ("0400", "", "", "warned"),
        (
            "0040",
            "runAsUser: 5, runAsGroup: 6",
            "runAsGroup: 7",
            "denied",
        ),
        ("0200", "runAsUser: 5", "", "denied"),
    ] {
        let spec = format!(
            "{{securityContext: {{{context}}}, {}}}",
            app(&format!("securityContext: {{{own}}}"))
        );
        let answer = injector.admit(&pod(
            &format!("inject: app, service-account-secret: op, mode: files, file.a: op://v/i/f, file-mode: '{mode}'"),
            &spec,
        ));
        let found = if answer.denial.is_some() {
            "denied"
        } else if answer.warnings.is_empty() {
            "fine"
        } else {
            "warned"
        };
        assert_eq!(found, verdict, "{mode} {context} {own}");
    }
}

#[test]
fn likely_mistakes_get_one_warning_each() {
    let injector = TestInjector::new(&["--default=service-account-secret=op"]);
    let a = "{name: A, value: 'op://v/i/f'}";
    let env = |entry: &str| format!("env: [{a}, {entry}]");
    let with_a = |fields: &str| format!("env: [{a}], {fields}");
    for (settings, fields, parts) in [
        ("inject: 'app, ap'", String::new(), &["\"ap\"", "did you mean \"app\"?"][..]),
        ("inject: 'app, true'", String::new(), &["\"true\"", "\"*\""]),
        ("inject: '*', exclude: apq", String::new(), &["exclude", "did you mean \"app\"?"]),
        ("injetc: app", String::new(), &["/injetc", "did you mean \"inject\"?"]),
        ("mode: isolated", String::new(), &["not injected", "operator.1password.io/inject"]),
        ("inject: app, verison: '2'", String::new(), &["did you mean \"version\"?"]),
        ("inject: app, envs.X: a", String::new(), &["did you mean \"env.X\"?"]),
        ("inject: app, apq:mode: run", String::new(), &["names no container", "\"app\""]),
        ("app:inject: 'true'", String::new(), &["cannot be scoped"]),
        ("inject: app, env.A: other", with_a(""), &["own env \"A\" overrides"]),
        ("inject: app, app:command: '[\"x\"]'", String::new(), &["own command overrides"]),
        ("inject: app", env("{name: B, value: 'op://vault/item'}"), &["\"B\"", "malformed"]),
        ("inject: app", env("{name: B, value: 'op://v/it@m/f'}"), &["malformed", "ids"]),
        ("inject: app", env("{name: B, value: 'op://v/i/f -javaagent:/a.jar'}"), &["text after", "{{ op://... }}"]),
        ("inject: app, mode: isolated", env("{name: B, value: 'op://v/i/f --inspect'}"), &["text after"]),
        ("inject: app, mode: isolated", env("{name: B, value: 'op://v/i/f:/otel/python'}"), &["text after"]),
        ("inject: app", env("{name: CI_COMMIT_TITLE, value: 'op://v/i/f'}"), &["is literal", "mode isolated"]),
        (
            "inject: app, mode: isolated",
            env("{name: CI_COMMIT_KEY, value: 'op://v/i/f'}"),
            &["stays as it is", "set literal"],
        ),
        (
            "inject: app",
            "securityContext: {runAsUser: 5, allowPrivilegeEscalation: false, capabilities: {add: [NET_BIND_SERVICE]}}"
                .into(),
            &["capabilities", "mode files"],
        ),
        (
            "inject: app, mode: files, file.a: op://v/i/f",
            "volumeMounts: [{name: op-secrets-app, mountPath: /etc/b, subPath: b}]".into(),
            &["subPath \"b\"", "file.b"],
        ),
        ("inject: app", env("{name: B, value: 'op:/v/i/f'}"), &["malformed"]),
        ("inject: app", env("{name: B, value: ' op://v/i/f'}"), &["malformed"]),
        ("inject: app", env("{name: B, value: 'db://u:op://v/i/f@host'}"), &["inside other text"]),
        (
            "inject: app, service-account-secret: ''",
            String::new(),
            &["no 1Password credentials", "service-account-secret"],
        ),
        ("inject: app, connect-secret: c", String::new(), &["without OP_CONNECT_HOST", "connect-host"]),
        ("inject: app, service-account-secret: '', connect-host: h", String::new(), &["without OP_CONNECT_TOKEN"]),
        ("inject: app, service-account-secret: s, connect-secret: c, connect-host: h", String::new(), &["both kinds"]),
        (
            "inject: app",
            "env: [{name: OP_CONNECT_TOKEN, value: a}, {name: OP_SERVICE_ACCOUNT_TOKEN, value: b}]".into(),
            &["both kinds"],
        ),
        ("inject: app", env("{name: URL, value: 'db://u:$(A)@host'}"), &["$(A) in env \"URL\"", "mode isolated"]),
        ("inject: app", with_a("args: ['--password=$(A)']"), &["$(A) in command or args", "mode isolated"]),
        (
            "inject: app",
            with_a("livenessProbe: {exec: {command: [sh, -c, 'check ${A}']}}"),
            &["livenessProbe", "mode isolated"],
        ),
        (
            "inject: app, mode: isolated",
            with_a("lifecycle: {preStop: {exec: {command: [x, $(A)]}}}"),
            &["$(A) in preStop", "$A in a shell"],
        ),
        ("inject: app, mode: files, file.k: op://v/i/f", with_a(""), &["mode files does not resolve"]),
        ("inject: app, mode: files", String::new(), &["nothing to write"]),
        ("", with_a(""), &["not injected", "operator.1password.io/inject"]),
        ("inject: app", "args: ['--password=op://v/i/f']".into(), &["command or args is not resolved"]),
        ("inject: app", with_a("livenessProbe: {exec: {command: [printenv, A]}}"), &["livenessProbe"]),
        ("inject: app, mode: isolated, env.B: 'x {{ op://v/i/f'", String::new(), &["\"B\"", "malformed"]),
        ("inject: app, mode: isolated, template.t: '{{ op://v }}'", String::new(), &["template \"t\"", "malformed"]),
        ("inject: app, mode: isolated, env.B: 'op://$(A)/i/f'", with_a(""), &["from the secret $(A)"]),
    ] {
        let answer = injector.admit(&pod(settings, &app(&fields)));
        assert_eq!((&answer.denial, answer.warnings.len()), (&None, 1), "{settings} {fields}: {:?}", answer.warnings);
        assert_mentions(&answer.warnings[0], parts);
    }
}

#[test]
fn a_container_that_is_left_out_gets_a_warning_for_its_reference_or_its_setting() {
    let injector = TestInjector::new(&["--default=service-account-secret=op"]);
    let bystander = injector.admit(&pod(
        "inject: app",
        "containers: [{name: app, command: [x]}, {name: web, env: [{name: A, value: 'op://v/i/f'}]}]",
    ));
    assert_mentions(
        &bystander.warnings.concat(),
        &["container \"web\"", "add it to inject"],
    );
    let scoped = injector.admit(&pod(
        "inject: app, web:env.A: x",
        "containers: [{name: app, command: [x]}, {name: web}]",
    ));
    assert_mentions(
        &scoped.warnings.concat(),
        &["web.operator.1password.io/env.A", "add it to inject"],
    );
}

#[test]
fn a_setting_that_is_changed_after_the_injection_gets_a_warning() {
    let injector = TestInjector::new(&["--default=service-account-secret=op"]);
    for (setting, value) in [("masking", "true"), ("version", "2")] {
        let mut copy = injector.inject(&pod(
            "inject: app, masking: 'false', version: 2-beta",
            &app(""),
        ));
        assert_eq!(injector.admit(&copy).warnings, [""; 0]);
        copy["metadata"]["annotations"][key(setting)] = value.into();
        assert_mentions(
            &injector.admit(&copy).warnings.concat(),
            &[setting, "already injected"],
        );
    }
}

/// The only warning for a pod with this setting, or an empty string if there is no warning.
fn warning_for(mode: &str, setting: &str, text: &str) -> String {
    let injector = TestInjector::new(&["--default=service-account-secret=op"]);
    let mut asked = pod(&format!("inject: app, mode: {mode}"), &app(""));
    asked["metadata"]["annotations"][key(setting)] = text.into();
    let answer = injector.admit(&asked);
    assert!(
        answer.denial.is_none() && answer.warnings.len() < 2,
        "{setting}: {text}: {:?}",
        answer.warnings
    );
    answer.warnings.concat()
}

#[test]
fn references_and_templates_that_op_would_refuse_are_warned_of() {
    for (reference, remedy) in [
        ("op://v/hôte/f", "use its id"),
        ("op://v/i/f?atribute=otp", "?attribute="),
        ("op://v/i/f?attribute=totpp", "?attribute="),
        ("op://v/i/f?ssh-format=pem", "?ssh-format=openssh"),
    ] {
        let braced = format!("x {{{{ {reference} }}}}");
        assert_mentions(
            &warning_for("run", "env.B", reference),
            &["env \"B\"", remedy],
        );
        assert_mentions(
            &warning_for("isolated", "env.B", reference),
            &["env \"B\"", remedy],
        );
        assert_mentions(
            &warning_for("isolated", "env.B", &braced),
            &["env \"B\"", remedy],
        );
        assert_mentions(
            &warning_for("files", "file.x", reference),
            &["file \"x\"", remedy],
        );
        assert_mentions(
            &warning_for("files", "template.t", &braced),
            &["template \"t\"", remedy],
        );
    }
    for (setting, text, parts) in [
        (
            "file.x",
            "op://$STAGE/i/f",
            &["file \"x\"", "write $(STAGE)"][..],
        ),
        ("file.x", "op://$(A)/${ITEM}/f", &["write $(ITEM)"]),
        ("env.B", "op://${V}/i/f", &["env \"B\"", "write $(V)"]),
        ("env.B", "x {{ op://$V/i/f }}", &["env \"B\"", "write $(V)"]),
        (
            "template.t",
            "{{ op://$(STAGE)/i/f }}",
            &["template \"t\"", "write ${STAGE}"],
        ),
        (
            "template.t",
            "{{ op://v/i/f }} {{ .Values.x }}",
            &["template \"t\"", r#"{{ "{{ x }}" }}"#],
        ),
        (
            "template.t",
            "{{ op://v/i/f",
            &["template \"t\"", "not closed"],
        ),
        (
            "template.t",
            "# see op://vault for more",
            &["template \"t\"", "malformed"],
        ),
    ] {
        assert_mentions(&warning_for("isolated", setting, text), parts);
    }
    for (setting, text) in [
        (
            "file.x",
            "op://$(STAGE)/My Item/private key?ssh-format=openssh",
        ),
        ("file.x", "op://v/i/f?attr=$(WHICH)"),
        (
            "env.B",
            "$HOME {{ op://$(V)/i/f?attribute=otp }} {{ x }} $5",
        ),
        (
            "template.t",
            r#"{{ "{{ x }} op://nothing" }} $(HOME) a=op://v/i/f, hadoop://x {{op://${ V:-v }/i/${F}}}"#,
        ),
    ] {
        assert_eq!(warning_for("isolated", setting, text), "", "{text}");
    }
}

#[test]
fn correct_pods_get_no_warning_on_either_pass() {
    let injector = TestInjector::new(&[]);
    let references = "env: [{name: S, value: x}, {name: A, value: 'op://My Vault/i/s/f?attribute=otp'}, {name: B, value: $(A)}, \
        {name: C, value: 'op://$(S)/db/password'}, {name: D, value: 'hadoop://cluster'}]";
    for (settings, fields) in [
        (
            "service-account-secret: s, item-path: x, auto-restart: 'true', exclude: vault-agent",
            references.to_owned(),
        ),
        (
            "connect-secret: c, connect-host: h, env.S: x",
            references.into(),
        ),
        (
            "connect-secret: c, connect-host: h, app:service-account-secret: s",
            String::new(),
        ),
        ("", "envFrom: [{secretRef: {name: later}}]".into()),
        (
            "service-account-secret: s, mode: isolated, env.A: \"op://v/i/f\\n\", template.t: '{{ op://${V:-v}/i/f }}'",
            String::new(),
        ),
        (
            "service-account-secret: s, env.A: 'op://v/i/f'",
            "livenessProbe: {exec: {command: [cat, /run/A/ready]}}".into(),
        ),
        (
            "service-account-secret: s",
            format!(
                "{references}, livenessProbe: {{exec: {{command: [/op/bin/op, run, --, printenv, A]}}}}"
            ),
        ),
        (
            "mode: isolated, connect-secret: c, connect-host: h, env.E: 'x{{ op://v/i/f }}$(A)'",
            format!("{references}, args: [$(A)], envFrom: [{{secretRef: {{name: s}}}}]"),
        ),
    ] {
        let first = injector.admit(&pod(&format!("inject: app, {settings}"), &app(&fields)));
        assert_eq!(
            [first.warnings, injector.admit(&first.pod).warnings].concat(),
            [""; 0],
            "{settings}"
        );
    }
}
