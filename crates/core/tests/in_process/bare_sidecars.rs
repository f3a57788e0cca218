//! `inject: "*"`, beside a container whose image cannot be looked up.

use serde_json::Value;

use crate::support::in_process::TestInjector;
use crate::support::{assert_mentions, pod};

const APP: &str = "{name: app, command: [/app], env: [{name: A, value: 'op://v/i/a'}]}";
const SIDECAR: &str = "{name: agent, image: private/agent}";

fn pod_of(settings: &str, containers: &[&str]) -> Value {
    pod(
        &format!("service-account-secret: op, {settings}"),
        &format!("containers: [{}]", containers.join(", ")),
    )
}

#[test]
fn a_bare_sidecar_is_passed_over_with_a_warning_in_each_pass() {
    let injector = TestInjector::new(&[]);
    let with_token = "{name: agent, image: private/agent, args: [--verbose], volumeMounts: \
        [{name: kube-api-access-x, mountPath: /var/run/secrets/kubernetes.io/serviceaccount}]}";
    for settings in ["mode: run", "mode: isolated", "env.B: plain"] {
        for sidecar in [SIDECAR, with_token] {
            let asked = pod_of(&format!("inject: '*', {settings}"), &[APP, sidecar]);
            let answer = injector.admit(&asked);
            assert_mentions(&answer.warnings.concat(), &["\"agent\": it is passed over"]);
            let injected = answer.into_pod();
            let [containers, before] = [&injected, &asked].map(|pod| &pod["spec"]["containers"]);
            assert_ne!(containers[0], before[0]);
            assert_eq!(containers[1], before[1]);
            let again = injector.admit(&injected);
            assert_eq!((&*again.patch, again.denial), ("", None));
        }
    }
}

#[test]
fn a_container_that_may_need_secrets_still_gets_its_pod_denied() {
    let injector = TestInjector::new(&[]);
    for (settings, containers) in [
        ("inject: '*, agent'", &[APP, SIDECAR][..]),
        ("inject: '*', 'agent:env.B': x", &[APP, SIDECAR]),
        ("inject: '*', env.B: op://v/i/b", &[SIDECAR, APP]),
        ("inject: '*', env.B: op://v/i/b", &[APP, SIDECAR]),
        ("inject: '*'", &[SIDECAR]),
        ("inject: '*'", &[APP, "{name: agent, env: [{name: B}]}"]),
        (
            "inject: '*'",
            &[APP, "{name: agent, envFrom: [{secretRef: {name: s}}]}"],
        ),
        (
            "inject: '*'",
            &[
                APP,
                "{name: agent, volumeMounts: [{name: v, mountPath: /v}]}",
            ],
        ),
    ] {
        let denial = injector.denial(&pod_of(settings, containers));
        assert_mentions(&denial, &["\"agent\": it has no command"]);
    }
}
