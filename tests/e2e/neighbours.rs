//! Beside other mutating webhooks. The old injector is played from the description of what it adds.

use serde_json::{Value, json};

use crate::harness::namespace::one_shot_pod;
use crate::harness::neighbour::{namespace_with_webhook, old_injector};
use crate::support::{items, names};

fn pod(mode: &str) -> Value {
    let spec = "containers: [{name: app, command: [/show], args: [$(B)], env: [{name: A, value: 'op://v/i/a'}]}]";
    one_shot_pod(
        mode,
        &format!("inject: '*', service-account-secret: op, mode: {mode}"),
        spec,
    )
}

#[test]
fn the_old_injector_may_run_before_or_after() {
    for name in ["a-old-injector", "z-old-injector"] {
        let namespace = namespace_with_webhook(name, old_injector);
        namespace.assert_gets_secret(&pod("run"));
        let spec = &namespace.pod("run")["spec"];
        assert_eq!(
            spec["containers"][0]["command"],
            json!(["/op/bin/op", "run", "--", "/show"])
        );
        assert_eq!(names(&spec["initContainers"]), ["copy-op-bin"]);
    }
}

#[test]
fn a_later_webhooks_wrapper_container_and_env_are_taken_in() {
    let namespace = namespace_with_webhook("z-wrapper", |pod| {
        let late = json!({"name": "late", "image": pod["spec"]["containers"][0]["image"], "command": ["/show"], "env": [{"name": "A", "value": "op://v/i/late"}]});
        json!([
            {"op": "add", "path": "/spec/containers/0/command/0", "value": "/bin/env"},
            {"op": "add", "path": "/spec/containers/0/env/-", "value": {"name": "B", "value": "op://v/i/b"}},
            {"op": "add", "path": "/spec/containers/-", "value": late},
        ])
    });
    for mode in ["run", "isolated"] {
        namespace.assert_gets_secret(&pod(mode));
        let created = namespace.pod(mode);
        assert_eq!(items(&created["spec"]["containers"][0]["command"]).len(), 5);
        assert_eq!(namespace.shown(mode, "late").env()["A"], "v.i.late.s3cret");
        assert_eq!(namespace.shown(mode, "app").env()["B"], "v.i.b.s3cret");
    }
    assert_eq!(
        namespace.shown("isolated", "app").texts("arg"),
        ["/show", "v.i.b.s3cret"]
    );
}
