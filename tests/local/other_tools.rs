//! What the app gets in pods that other webhooks and CI runners make or change.

use serde_json::{Value, json};

use crate::kubelet::Kubelet;
use crate::support::in_process::TestInjector;
use crate::support::{assert_mentions, list, pod, without_records};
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
fn an_argument_that_was_shifted_is_filled_and_one_that_was_edited_stops_the_start() {
    let asked = app(
        "mode: isolated, env.A: op://v/i/a, env.B: op://v/i/b",
        "args: [$(A), --b=$(B), $(A)]",
    );
    let mut kubelet = fetched(&TestInjector::new(&[]).inject(&asked), &json!({}));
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
    assert_mentions(
        &without_records(&kubelet.exec("app").failure()),
        &["argument 4 was edited"],
    );
    kubelet.pod["spec"]["containers"][0]["args"] = json!(["another command"]);
    kubelet.exec("app").ok();
}

#[test]
fn literal_variables_are_left_alone_wherever_they_go() {
    let (injector, message) = (
        TestInjector::new(&[]),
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
        let answer = injector.admit(&app(&format!("mode: isolated, {settings}"), &fields));
        assert_eq!(answer.warnings, [""; 0]);
        assert_eq!(injector.admit(&answer.pod).patch, "");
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
fn literal_variables_cannot_make_a_reference_together() {
    let env = "env: [{name: CI_COMMIT_TITLE, value: '{{ op:/'}, {name: CI_COMMIT_DESCRIPTION, value: 'v/i/a }}'}, \
        {name: BOTH, value: $(CI_COMMIT_TITLE)/$(CI_COMMIT_DESCRIPTION)}]";
    let injected = TestInjector::new(&[]).inject(&app("mode: isolated", env));
    assert_eq!(
        fetched(&injected, &json!({})).show("app").env()["BOTH"],
        "{{ op://v/i/a }}"
    );
}
