//! Seeded pairs of pods: one in mode `isolated`, and its oracle, which has a `secretKeyRef` in
//! place of each reference. Their containers must start with the same environment and arguments.

use fastrand::Rng;
use serde_json::{Value, json};

use super::doubles::reference_to;
use super::key;

/// All containers use the same few variable names, so that the names often collide.
const NAMES: [&str; 5] = ["A", "B", "C", "P_A", "P_B"];
const SECRETS: [&str; 4] = [
    "plain",
    "two\nlines \"q\" $(A) $$",
    "op://v/i/f",
    "{{ op://v/i/f }}",
];
const FRAGMENTS: [&str; 17] = [
    "$(A)",
    "$(B)",
    "$(C)",
    "$(P_A)",
    "$(A)",
    "$$(A)",
    "$$",
    "$",
    "$(",
    ")",
    "/data",
    ":",
    "-é",
    "$(HOSTNAME)",
    "$(KUBERNETES_SERVICE_HOST)",
    "$(date +%s)",
    "$(P_B)",
];
const TOKENS: [&str; 3] = ["first", "second", "third"];

/// The names and data of the objects that the pods use. Each must exist as a Secret and as a
/// `ConfigMap`.
pub fn objects() -> Vec<(String, Value)> {
    let mut keys = json!({"text": "$(A) unexpanded"});
    for token in TOKENS {
        keys[format!("token-{token}")] = format!("test-{token}").into();
    }
    let mut objects = Vec::new();
    for (index, secret) in SECRETS.iter().enumerate() {
        (
            keys[format!("value-{index}")],
            keys[format!("reference-{index}")],
        ) = ((*secret).into(), reference_to(secret).into());
        let (name, other) = (NAMES[index % 2], format!("from set {index}"));
        objects.push((format!("values-{index}"), json!({name: secret, "C": other})));
        objects.push((
            format!("references-{index}"),
            json!({name: reference_to(secret), "C": other}),
        ));
    }
    objects.push(("keys".into(), keys));
    objects
}

/// Every reference that the pods of a namespace may ask for.
pub fn references(namespace: &str) -> Vec<String> {
    // The last three memory requests are those that `edits` may give a container.
    let requests = ["1000000", "1000001", "1000002", "0", "20Mi", "24Mi"];
    let by_memory = requests.map(|request| format!("op://{namespace}/i/{request}"));
    SECRETS
        .iter()
        .map(reference_to)
        .chain(by_memory)
        .chain(["op://v/token/f".into()])
        .collect()
}

/// A pod and its oracle. The containers of both run `program`, from `image`.
pub fn pods(seed: u64, image: &str, program: &str) -> [Value; 2] {
    let rng = &mut Rng::with_seed(seed);
    let (asked, oracle): (Vec<Value>, Vec<Value>) = (0..rng.usize(1..=3))
        .map(|index| containers(rng, index, image, program))
        .unzip();
    let settings = json!({key("inject"): "*", key("mode"): "isolated", key("service-account-secret"): "keys/token-first"});
    [("asked", settings, asked), ("oracle", json!({}), oracle)].map(|(name, annotations, containers)| {
        let spec = json!({"restartPolicy": "Never", "hostname": "same", "containers": containers});
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": format!("{name}-{seed}"), "annotations": annotations}, "spec": spec})
    })
}

fn text(rng: &mut Rng) -> String {
    (0..rng.u8(..5))
        .map(|_| rng.choice(FRAGMENTS).unwrap())
        .collect()
}

fn literal(name: &str, value: &str) -> Value {
    json!({"name": name, "value": value})
}

fn from(name: &str, kind: &str, key: &str) -> Value {
    json!({"name": name, "valueFrom": {kind: {"name": "keys", "key": key, "optional": true}}})
}

fn containers(rng: &mut Rng, index: usize, image: &str, program: &str) -> (Value, Value) {
    let token = rng.choice(TOKENS).unwrap();
    let (mut env, mut oracle_env): (Vec<Value>, Vec<Value>) =
        (0..rng.u8(2..8)).flat_map(|_| entries(rng, token)).unzip();
    match token {
        "first" => {}
        "second" => {
            env.insert(
                rng.usize(..=env.len()),
                from("OP_SERVICE_ACCOUNT_TOKEN", "secretKeyRef", "token-second"),
            );
        }
        _ => {
            env.insert(0, from("MINE", "secretKeyRef", "token-third"));
            env.push(literal("OP_SERVICE_ACCOUNT_TOKEN", "$(MINE)"));
        }
    }
    let import = |_| {
        let (set, prefix, kind) = (
            rng.usize(..SECRETS.len()),
            rng.choice(["", "P_"]),
            rng.choice(["secretRef", "configMapRef"]).unwrap(),
        );
        let source =
            |name: &str| json!({"prefix": prefix, kind: {"name": format!("{name}-{set}")}});
        (source("references"), source("values"))
    };
    let (env_from, oracle_env_from): (Vec<Value>, Vec<Value>) =
        (0..index.max(1)).map(import).unzip();
    let imports = rng.usize(..=env_from.len());
    // What a token is built from leaves the app, and is blanked where `envFrom` might define it.
    if token == "third" && imports > 0 {
        oracle_env.insert(0, literal("MINE", ""));
    }

    let args = [text(rng), reference_to(SECRETS[0]), text(rng)];
    let container = |env: Vec<Value>, env_from: &[Value]| {
        let resources = json!({"requests": {"memory": format!("{}", 1_000_000 + index)}});
        json!({"name": format!("app-{index}"), "image": image, "command": [program], "args": args, "env": env, "envFrom": env_from, "resources": resources})
    };
    (
        container(env, &env_from[..imports]),
        container(oracle_env, &oracle_env_from[..imports]),
    )
}

/// Random env entries. Each comes with the entry that the oracle has in its place.
fn entries(rng: &mut Rng, token: &str) -> Vec<(Value, Value)> {
    let (name, secret) = (rng.choice(NAMES).unwrap(), rng.usize(..SECRETS.len()));
    let real = from(name, "secretKeyRef", &format!("value-{secret}"));
    let same = |entry: Value| (entry.clone(), entry);
    match rng.u8(..12) {
        0 | 1 => vec![(literal(name, &reference_to(SECRETS[secret])), real)],
        2 => vec![(
            from(
                name,
                rng.choice(["secretKeyRef", "configMapKeyRef"]).unwrap(),
                &format!("reference-{secret}"),
            ),
            real,
        )],
        3 => vec![same(from(name, "configMapKeyRef", "text"))],
        4 => vec![same(from(name, "secretKeyRef", "absent"))],
        // The double's answer depends on the token that asks.
        5 => vec![(literal(name, "op://v/token/f"), literal(name, token))],
        6 => vec![
            same(
                json!({"name": "NS", "valueFrom": {"fieldRef": {"fieldPath": "metadata.namespace"}}}),
            ),
            same(
                json!({"name": "MEMORY", "valueFrom": {"resourceFieldRef": {"resource": "requests.memory"}}}),
            ),
            (
                literal(name, "op://$(NS)/i/$(MEMORY)"),
                literal(name, "$(NS).i.$(MEMORY).s3cret"),
            ),
        ],
        _ => vec![same(literal(name, &text(rng)))],
    }
}
