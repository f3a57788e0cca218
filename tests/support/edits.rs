//! Seeded edits that other webhooks make to a pod after ours: backup tools, autoscalers and agents.

use fastrand::Rng;
use serde_json::{Value, json};

use super::{items, yaml};

/// Makes the same choices for a pod with and without injection. Added containers run `program`,
/// from `image`.
pub fn edit(pod: &mut Value, seed: u64, image: &str, program: &str) {
    let rng = &mut Rng::with_seed(seed);
    let spec = &mut pod["spec"];
    for container in spec["containers"].as_array_mut().unwrap() {
        if rng.bool() {
            insert(
                &mut container["env"],
                json!({"name": "AGENT_FIRST", "value": "first"}),
                true,
            );
        }
        if rng.bool() {
            insert(
                &mut container["env"],
                json!({"name": "AGENT_LAST", "value": "-x $(A) $(AGENT_FIRST)"}),
                false,
            );
        }
    }
    let resources = yaml(rng.choice(RESOURCES).unwrap());
    if !resources.is_null() {
        for container in spec["containers"].as_array_mut().unwrap() {
            container["resources"] = resources.clone();
        }
    }
    let added = |name: &str| json!({"name": name, "image": image, "command": [program], "resources": resources});
    if rng.bool() {
        let (prefix, is_first) = (rng.choice(["", "/clone"]).unwrap(), rng.bool());
        let mut clone = added("clone");
        clone["volumeMounts"] = items(&spec["containers"][0]["volumeMounts"]).into();
        for mount in clone["volumeMounts"].as_array_mut().unwrap() {
            mount["mountPath"] = format!("{prefix}{}", mount["mountPath"].as_str().unwrap()).into();
        }
        insert(&mut spec["initContainers"], clone, is_first);
    }
    if rng.bool() {
        insert(&mut spec["containers"], added("agent"), false);
    }
}

const RESOURCES: [&str; 6] = [
    "null",
    "{}",
    "{requests: {cpu: 5m, memory: 20Mi}}",
    "{limits: {cpu: 100m, memory: 48Mi}}",
    "{limits: {cpu: 200m, memory: 200Mi}}",
    "{limits: {cpu: 100m, memory: 48Mi}, requests: {cpu: 100m, memory: 24Mi}}",
];

fn insert(list: &mut Value, item: Value, is_first: bool) {
    let mut all = items(list).to_vec();
    all.insert(if is_first { 0 } else { all.len() }, item);
    *list = all.into();
}
