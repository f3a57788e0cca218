//! The promises, over seeded random pods in every mode.

use serde_json::Value;

use crate::support::in_process::TestInjector;
use crate::support::random_pods::{self, INJECTOR_FLAGS, PRIVATE};
use crate::support::{items, key, names};

const TOKENS: [&str; 2] = ["OP_SERVICE_ACCOUNT_TOKEN", "OP_CONNECT_TOKEN"];

#[test]
fn the_promises_hold_for_random_pods() {
    let injector = TestInjector::new(&INJECTOR_FLAGS);
    let (mut injected, mut with_copies) = (0, 0);
    for seed in 0..1000 {
        let pod = random_pods::pod(seed);
        assert!(pod.to_string().contains(PRIVATE), "seed {seed}");
        let answer = injector.admit(&pod);
        let said = format!("{} {:?} {:?}", answer.patch, answer.warnings, answer.denial);
        assert!(!said.contains(PRIVATE), "seed {seed}: {said}");
        if let Some(denial) = answer.denial {
            assert!(
                [" must ", "does not fit", "asks for Connect"]
                    .iter()
                    .any(|cause| denial.contains(cause)),
                "seed {seed}: {denial}"
            );
            continue;
        }
        injected += 1;
        with_copies += usize::from(answer.patch.contains(r#""op":"copy""#));
        let again = injector.admit(&answer.pod);
        assert_eq!((&*again.patch, again.denial), ("", None), "seed {seed}");
        assert_eq!(
            answer.pod["metadata"]["labels"], pod["metadata"]["labels"],
            "seed {seed}"
        );
        check_text_stays_text(&pod, &answer.pod, &answer.patch, seed);
        assert_eq!(undo(answer.pod, &pod), pod, "seed {seed}");
    }
    assert!(
        injected > 900 && with_copies > 500,
        "{injected} {with_copies}"
    );
}

/// Only fields that we name, and indexes.
fn is_plain_path(path: &str) -> bool {
    let fields = "spec volumes imagePullSecrets initContainers containers command args volumeMounts env envFrom name prefix \
        readinessProbe lifecycle preStop exec metadata annotations operator.1password.io~1status";
    path.split('/')
        .skip(1)
        .all(|step| step.parse::<usize>().is_ok() || fields.split(' ').any(|field| field == step))
}

fn check_text_stays_text(pod: &Value, injected: &Value, patch: &str, seed: u64) {
    for operation in items(&serde_json::from_str(patch).unwrap()) {
        assert!(
            is_plain_path(operation["path"].as_str().unwrap()),
            "seed {seed}: {operation}"
        );
        if operation["op"] == "copy" {
            let from = operation["from"].as_str().unwrap();
            let list = from.rsplit('/').nth(1).unwrap();
            assert!(
                is_plain_path(from) && ["env", "envFrom"].contains(&list),
                "seed {seed}: {operation}"
            );
        }
    }
    let own = names(&pod["spec"]["initContainers"]);
    assert!(
        items(&injected["spec"]["initContainers"]).len() > own.len(),
        "seed {seed}"
    );
    let served = [names(&pod["spec"]["containers"]), own.clone()].concat();
    for helper in items(&injected["spec"]["initContainers"])
        .iter()
        .filter(|helper| !own.contains(&helper["name"].as_str().unwrap()))
    {
        assert!(
            ["cp", "/op-launch", "/op-injector", "/op/bin/op-launch"]
                .contains(&helper["command"][0].as_str().unwrap()),
            "seed {seed}"
        );
        for mount in items(&helper["volumeMounts"]) {
            let path = mount["mountPath"].as_str().unwrap();
            let is_for_an_app = ["/op/secrets/", "/op/volumes/token/"].iter().any(|folder| {
                path.strip_prefix(folder)
                    .is_some_and(|name| served.contains(&name))
            });
            assert!(
                is_for_an_app
                    || ["/op/bin/", "/op/ca/", "/op/work/", "/etc/passwd"].contains(&path),
                "seed {seed}"
            );
        }
    }
    let app = &injected["spec"]["containers"][0];
    let x = items(&app["env"])
        .iter()
        .find(|entry| entry["name"] == "X")
        .map_or(&Value::Null, |entry| &entry["value"]);
    assert_eq!(
        *x,
        pod["metadata"]["annotations"][key("env.X")],
        "seed {seed}"
    );
}

/// Takes away all that the injector may add, by name alone, and moves the tokens back.
fn undo(mut pod: Value, original: &Value) -> Value {
    pod["metadata"]["annotations"]
        .as_object_mut()
        .unwrap()
        .remove(&key("status"));
    let (spec, before) = (&mut pod["spec"], &original["spec"]);
    let helpers = spec["initContainers"].clone();
    keep(spec, "volumes", |name| !name.starts_with("op-"));
    keep(spec, "imagePullSecrets", |name| name != "ours");
    keep(spec, "initContainers", |name| {
        !name.starts_with("copy-op-") && !name.starts_with("op-")
    });
    for list in ["containers", "initContainers"] {
        for (index, before) in items(&before[list]).iter().enumerate() {
            let container = &mut spec[list][index];
            let secrets = items(&container["volumeMounts"])
                .iter()
                .find(|mount| mount["mountPath"] == "/op/secrets/");
            if let Some(volume) = secrets.map(|mount| mount["name"].as_str().unwrap()) {
                let fetch = items(&helpers)
                    .iter()
                    .find(|helper| {
                        helper["command"][1] == "fetch"
                            && names(&helper["volumeMounts"]).contains(&volume)
                    })
                    .unwrap();
                take_tokens_back(container, fetch, before);
            }
            keep(container, "env", |name| {
                names(&before["env"]).contains(&name)
            });
            keep(container, "volumeMounts", |name| !name.starts_with("op-"));
            for pointer in [
                "/command",
                "/readinessProbe/exec/command",
                "/lifecycle/preStop/exec/command",
            ] {
                let wrapped = container
                    .pointer_mut(pointer)
                    .and_then(Value::as_array_mut)
                    .filter(|words| words[0].as_str().unwrap().starts_with("/op/bin/"));
                if let Some(words) = wrapped {
                    while words
                        .first()
                        .is_some_and(|program| program.as_str().unwrap().starts_with("/op/bin/"))
                    {
                        words.drain(..=words.iter().position(|word| word == "--").unwrap());
                    }
                }
            }
        }
    }
    pod
}

fn tokens_and_their_parts(container: &Value) -> Vec<&'static str> {
    let mut found = TOKENS.to_vec();
    for part in ["A", "B", "A"] {
        let mut entries = items(&container["env"])
            .iter()
            .filter(|entry| found.contains(&entry["name"].as_str().unwrap()));
        if entries.any(|entry| {
            entry["value"]
                .as_str()
                .is_some_and(|text| text.contains(&format!("$({part})")))
        }) {
            found.push(part);
        }
    }
    found
}

/// Turns the fetch's copy `<prefix><position>_<name>` back into the env entry `<name>`.
fn under_original_name(copy: &Value, prefix: &str) -> Option<Value> {
    let position_and_name = copy["name"].as_str()?.strip_prefix(prefix)?;
    let (_position, name) = position_and_name.split_once('_')?;
    let mut entry = copy.clone();
    entry["name"] = name.into();
    Some(entry)
}

/// Moves each token from the fetch's copy back to the position that it had in `before`, which is
/// the app before the injection. The app's other entries are left as the injection made them.
fn take_tokens_back(app: &mut Value, fetch: &Value, before: &Value) {
    let moved = tokens_and_their_parts(before);
    let is_token = |entry: &Value| moved.contains(&entry["name"].as_str().unwrap());
    assert!(
        items(&app["env"])
            .iter()
            .all(|entry| !is_token(entry) || entry["value"] == ""),
        "a token stayed in the app"
    );
    for source in items(&app["envFrom"]) {
        assert!(
            items(&fetch["envFrom"])
                .iter()
                .any(|copy| copy["secretRef"] == source["secretRef"])
        );
    }
    let prefix = format!("OP_LAUNCH_{}_", app["name"].as_str().unwrap());
    let copies: Vec<Value> = items(&fetch["env"])
        .iter()
        .filter_map(|copy| under_original_name(copy, &prefix))
        .filter(|entry| names(&before["env"]).contains(&entry["name"].as_str().unwrap()))
        .collect();
    assert_eq!(copies, items(&before["env"]), "the fetch lacks an entry");

    keep(app, "env", |name| {
        names(&before["env"]).contains(&name) && !moved.contains(&name)
    });
    let mut env = items(&app["env"]).to_vec();
    for (index, token) in copies
        .into_iter()
        .enumerate()
        .filter(|(_, copy)| is_token(copy))
    {
        env.insert(index, token);
    }
    app["env"] = env.into();
}

fn keep(parent: &mut Value, field: &str, wanted: impl Fn(&str) -> bool) {
    let kept: Vec<Value> = items(&parent[field])
        .iter()
        .filter(|item| wanted(item["name"].as_str().unwrap()))
        .cloned()
        .collect();
    parent[field] = kept.into();
    if items(&parent[field]).is_empty() {
        parent.as_object_mut().unwrap().remove(field);
    }
}
