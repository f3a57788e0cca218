//! Seeded pods and settings, in every mode. Without injection, an API server accepts them.

use fastrand::Rng;
use serde_json::{Map, Value, json};

use super::key;

/// Marks the pod's own env values and commands, which must stay out of patches and logs.
pub const PRIVATE: &str = "PRIVATE";

/// Configures an injector so that the pods meet inherited settings, pull secrets and a private CA.
pub const INJECTOR_FLAGS: [&str; 4] = [
    "--default=env.INHERITED=$(A)",
    "--default=connect-host=http://connect",
    "--init-image-pull-secrets=ours",
    "--init-ca-config-map=ca",
];

const HOSTILE: [&str; 9] = [
    "\"},{\"op\":\"remove\",\"path\":\"/metadata/labels\"},{\"x\":\"",
    "$(touch /tmp/x); `id` && rm -rf /",
    "../../etc/passwd",
    "~1/~0",
    "line\nbreak\t\\",
    "ünï😀cödé",
    "$$ $(A) $( $",
    "{{ op://v/i/f }}",
    "--flag=-",
];

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

fn one_in(rng: &mut Rng, odds: u8) -> bool {
    rng.u8(..odds) == 0
}

pub fn pod(seed: u64) -> Value {
    let rng = &mut Rng::with_seed(seed);
    let long = "a".repeat(62);
    let mut spec = json!({"containers": [container(rng, "app", false)]});
    let mut all = vec!["app".to_owned()];
    for name in [
        "web".to_owned(),
        format!("{long}1"),
        format!("{long}2"),
        "migrate".into(),
        "sidecar".into(),
        "istio-init".into(),
    ] {
        if one_in(rng, 3) {
            let is_init = name.len() > 3 && name.len() < 63;
            let list = &mut spec[if is_init {
                "initContainers"
            } else {
                "containers"
            }];
            *list = [super::items(list), &[container(rng, &name, is_init)]]
                .concat()
                .into();
            all.push(name);
        }
    }
    spec["volumes"] = json!([{"name": "data", "emptyDir": {}}]);
    if one_in(rng, 2) {
        spec["securityContext"] = json!({"runAsUser": pick(rng, &[0, 999, 1000]), "fsGroup": 2000});
    }
    if one_in(rng, 4) {
        spec["imagePullSecrets"] = json!([{"name": "own"}]);
    }

    let mut annotations = Map::new();
    let mut labels = Map::from_iter([("app".to_owned(), json!("random"))]);
    let chosen: Vec<&str> = all
        .iter()
        .map(String::as_str)
        .filter(|name| *name == "app" || rng.bool())
        .collect();
    match rng.u8(..4) {
        0 => labels.insert(key("inject"), "app".into()),
        1 => annotations.insert(key("inject"), "*".into()),
        _ => annotations.insert(key("inject"), chosen.join(", ").into()),
    };
    let mut set = |name: String, value: &str| annotations.insert(key(&name), value.into());
    set(
        "service-account-secret".into(),
        pick(rng, &["op", "op/key", ""]),
    );
    if one_in(rng, 3) {
        set("injector-init-first".into(), "True");
    }
    for name in ["X", "A", "a.b-c"] {
        if one_in(rng, 3) {
            set(format!("env.{name}"), pick(rng, &HOSTILE));
        }
    }
    for name in &all {
        let mode = pick(rng, &["run", "isolated", "files"]);
        set(format!("{name}:mode"), mode);
        if mode == "run" && rng.bool() {
            set(
                format!("{name}:env-file"),
                &format!("/{}", pick(rng, &HOSTILE)),
            );
            set(format!("{name}:masking"), "false");
        } else if mode != "run" && rng.bool() {
            set(format!("{name}:file.key.pem"), "op://v/i/f");
            set(format!("{name}:template.config"), pick(rng, &HOSTILE));
            if seed.is_multiple_of(3) {
                set(format!("{name}:refresh"), "1h");
                set(
                    format!("{name}:refresh-signal"),
                    if mode == "isolated" { "HUP" } else { "" },
                );
            }
        }
        if one_in(rng, 5) {
            set(format!("{name}:connect-secret"), "connect");
            set(format!("{name}:connect-host"), pick(rng, &HOSTILE));
            if mode != "run" && seed.is_multiple_of(2) {
                set(format!("{name}:resolver"), "connect");
            }
        }
        if one_in(rng, 40) {
            set(
                format!(
                    "{name}:{}",
                    pick(
                        rng,
                        &["version", "mode", "command", "file.x", "connect-secret"]
                    )
                ),
                pick(rng, &HOSTILE),
            );
        }
    }
    annotations.insert("example.com/other".into(), pick(rng, &HOSTILE).into());
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": format!("random-{seed}"), "labels": labels, "annotations": annotations}, "spec": spec})
}

fn container(rng: &mut Rng, name: &str, is_init: bool) -> Value {
    let mut container =
        json!({"name": name, "image": "localhost/app:1", "command": ["/app", PRIVATE]});
    if rng.bool() {
        container["args"] = json!([
            format!("{PRIVATE}-$(A)$(NOWHERE)"),
            format!("$(echo {PRIVATE}) $(B)")
        ]);
    }
    let env: Vec<Value> = (0..rng.u8(..6)).map(|_| env_entry(rng)).collect();
    if !env.is_empty() {
        container["env"] = env.into();
    }
    if one_in(rng, 3) {
        container["envFrom"] = json!([{"secretRef": {"name": "absent"}}]);
    }
    if rng.bool() {
        container["volumeMounts"] = json!([{"name": "data", "mountPath": pick(rng, &["/data", "/op/binary", "/opt", "/op"])}]);
    }
    let memory = pick(rng, &["32Mi", "128M", "1Gi"]);
    match rng.u8(..4) {
        0 => container["resources"] = json!({"limits": {"cpu": "100m", "memory": memory}}),
        1 => {
            container["resources"] = json!({"requests": {"cpu": "10m", "memory": "16Mi"}, "limits": {"memory": memory, "ephemeral-storage": "1Gi"}});
        }
        _ => {}
    }
    if one_in(rng, 3) {
        container["securityContext"] = json!({"runAsUser": pick(rng, &[0, 12345])});
    }
    if name == "sidecar" {
        container["restartPolicy"] = "Always".into();
    }
    if (!is_init || name == "sidecar") && rng.bool() {
        container["readinessProbe"] = json!({"exec": {"command": ["/check", PRIVATE]}});
        container["livenessProbe"] = json!({"grpc": {"port": 9000}});
        container["lifecycle"] = json!({"preStop": {"exec": {"command": ["/stop"]}}});
    }
    container
}

fn env_entry(rng: &mut Rng) -> Value {
    let name = pick(
        rng,
        &[
            "A",
            "A",
            "B",
            "C",
            "OP_SERVICE_ACCOUNT_TOKEN",
            "OP_CONNECT_TOKEN",
            "OP_CONNECT_HOST",
            "OP_CONFIG_DIR",
        ],
    );
    match rng.u8(..6) {
        // A refreshed container's token becomes a volume, which must name the key.
        0 if name.ends_with("_TOKEN") => {
            json!({"name": name, "valueFrom": {"secretKeyRef": {"name": "own", "key": "k"}}})
        }
        0 => json!({"name": name, "valueFrom": {"secretKeyRef": {"name": "own", "key": PRIVATE}}}),
        1 => json!({"name": name, "value": format!("{PRIVATE}:$(A)/$(B)$(OP_CONNECT_HOST)")}),
        2 => json!({"name": name, "value": format!("{PRIVATE}{}", pick(rng, &HOSTILE))}),
        3 => json!({"name": name}),
        _ => json!({"name": name, "value": format!("op://v/{PRIVATE}/{name}")}),
    }
}
