//! Seeded pairs of pods: one whose volumes hold references and are rendered, and its oracle, whose
//! volumes hold the values. Their containers must list the same names, and read the same bytes or
//! be refused alike.

use fastrand::Rng;
use serde_json::{Value, json};

use super::doubles::reference_to;
use super::key;

const BINARY: &[u8] = b"\0\xff{{ op://v/i/absent }}\n";
const SECRET: &str = "it's \"q\"\n{{ op://v/i/absent }}";
const MODES: [Option<u32>; 7] = [
    None,
    None,
    Some(0o400),
    Some(0o440),
    Some(0o444),
    Some(0o600),
    Some(0o750),
];
const SCRIPT: &str = "cd /m; for path in $(find -L . ! -path '*/..*' | sort); do echo $path; \
    [ -d $path ] || base64 $path 2>&1; [ ! -x $path ] || echo x; done; true";

pub fn references() -> Vec<String> {
    vec![
        reference_to(BINARY),
        reference_to(SECRET),
        "op://v/i/f".into(),
    ]
}

type Files = Vec<(&'static str, Vec<u8>)>;

/// The name and the files of each object. Each object must exist as a Secret and as a `ConfigMap`.
pub fn objects() -> [(&'static str, Files); 2] {
    let config = |value: &str, url: &str| {
        format!("\u{feff}a: {value}\r\nb: '{{{{ .Own | x }}}}'\r\nc: {url}").into_bytes()
    };
    let files = |whole: Vec<u8>, binary: Vec<u8>, config: Vec<u8>| {
        vec![
            ("whole", whole),
            ("binary", binary),
            ("config", config),
            (".plain", BINARY.into()),
            ("empty", Vec::new()),
        ]
    };
    let embedded = format!("{{{{ {} }}}}", reference_to(SECRET));
    [
        (
            "references",
            files(
                format!(" {}\r\n", reference_to(SECRET)).into(),
                reference_to(BINARY).into(),
                config(&embedded, "{{op://v/i/f|base64}}"),
            ),
        ),
        (
            "values",
            files(
                SECRET.into(),
                BINARY.into(),
                config(SECRET, "di5pLmYuczNjcmV0"),
            ),
        ),
    ]
}

/// The first image must run as root, and the second as uid 1000.
pub fn pods(seed: u64, images: [&str; 2]) -> [Value; 2] {
    let settings = json!({key("inject"): "*", key("service-account-secret"): "op"});
    [("asked", settings, "references"), ("oracle", json!({}), "values")].map(|(name, mut annotations, object)| {
        let rng = &mut Rng::with_seed(seed);
        let volumes: Vec<Value> = (0..3).map(|index| volume(rng, index, object)).collect();
        let containers: Vec<Value> = (0..rng.usize(1..=3)).map(|index| container(rng, index, images)).collect();
        let shared = if rng.bool() { json!({"fsGroup": 2000}) } else { json!({}) };
        if name == "asked" {
            annotations[key("mode")] = rng.choice(["files", "isolated"]).into();
            annotations[key("render-volumes")] = "v0, v1,v2".into();
        }
        let spec = json!({"restartPolicy": "Never", "securityContext": shared, "volumes": volumes, "containers": containers});
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": format!("{name}-{seed}"), "annotations": annotations}, "spec": spec})
    })
}

/// A random volume. Unless it is empty, it has the file `whole`.
fn volume(rng: &mut Rng, index: usize, object: &str) -> Value {
    let picked = json!([
        {"key": "whole", "path": "whole", "mode": rng.choice(MODES).unwrap()},
        {"key": "config", "path": "deep/er/app.conf"},
        {"key": "whole", "path": "deep/again"},
    ]);
    let (items, mode) = (rng.bool().then_some(&picked), rng.choice(MODES).unwrap());
    let name = if rng.u8(..8) == 0 { "absent" } else { object };
    let (kind, source) = match rng.u8(..3) {
        0 => (
            "secret",
            json!({"secretName": name, "optional": true, "items": items, "defaultMode": mode}),
        ),
        1 => (
            "configMap",
            json!({"name": name, "optional": true, "items": items, "defaultMode": mode}),
        ),
        _ => {
            let sources = json!([
                {"secret": {"name": name, "optional": true, "items": picked}},
                {"configMap": {"name": object, "items": [{"key": "binary", "path": "deep/binary"}]}},
                {"downwardAPI": {"items": [{"path": "namespace", "fieldRef": {"fieldPath": "metadata.namespace"}}]}},
            ]);
            (
                "projected",
                json!({"sources": sources, "defaultMode": mode}),
            )
        }
    };
    json!({"name": format!("v{index}"), kind: source})
}

fn container(rng: &mut Rng, index: usize, images: [&str; 2]) -> Value {
    let mut mounts = Vec::new();
    for number in 0..rng.usize(1..=3) {
        let (volume, path) = (format!("v{}", rng.u8(..3)), format!("/m/{number}"));
        let mount = match rng.u8(..6) {
            0 => json!({"name": volume, "mountPath": path, "subPath": "whole"}),
            1 => {
                json!({"name": volume, "mountPath": path, "subPathExpr": "$(PART)", "readOnly": true})
            }
            2 => {
                mounts.push(
                    json!({"name": format!("v{}", rng.u8(..3)), "mountPath": format!("{path}/inside{index}/it")}),
                );
                json!({"name": volume, "mountPath": path})
            }
            _ => json!({"name": volume, "mountPath": path}),
        };
        mounts.push(mount);
    }
    // An image can give a uid a group that the injector cannot see, so 1000 comes with
    // `runAsGroup`.
    let (image, context) = match rng.u8(..7) {
        0 => (0, json!({})),
        1 => (
            0,
            json!({"runAsUser": 0, "capabilities": {"drop": ["ALL"]}}),
        ),
        2 => (0, json!({"runAsUser": 1000, "runAsGroup": 1000})),
        3 => (0, json!({"runAsUser": 12345})),
        4 => (0, json!({"runAsUser": 999, "runAsGroup": 5})),
        5 => (1, json!({})),
        _ => (1, json!({"runAsNonRoot": true})),
    };
    json!({"name": format!("app-{index}"), "image": images[image], "command": ["sh", "-c", SCRIPT.replace("$(", "$$(")],
        "env": [{"name": "PART", "value": "whole"}], "volumeMounts": mounts, "securityContext": context})
}
