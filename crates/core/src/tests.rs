//! Tests of what each stage hands to the next. `tests/golden` shows the result for whole pods.

use std::convert::Infallible;

use serde_json::{Value, json};

use crate::Config;
use crate::decide::{DecisionInput, Undecided, decide};
use crate::gateway::GatewayFacts;
use crate::message::{Denial, DenialReason, Warnings};
use crate::observe::{HelperRole, Observation, PodFormat, Wrapper};
use crate::patch::Patch;
use crate::pod::{DOMAIN, Entrypoints, ImageQuery, Pod};
use crate::settings::{Defaults, Mode};

/// A pod that asks for all its containers to be injected in `mode`. `spec` is YAML.
fn pod(mode: &str, spec: &str) -> Value {
    let settings = [
        ("inject", "*"),
        ("mode", mode),
        ("service-account-secret", "op"),
    ];
    let annotations: Value = settings
        .into_iter()
        .map(|(name, value)| (format!("{DOMAIN}/{name}"), value))
        .collect();
    let spec: Value = serde_saphyr::from_str(spec).unwrap();
    json!({"metadata": {"annotations": annotations}, "spec": spec})
}

fn patch<W>(
    pod: &Value,
    look_up: impl FnOnce(Vec<ImageQuery>) -> Result<Entrypoints, W>,
) -> Result<Patch, Undecided<W>> {
    let json = pod.to_string();
    let pod: Pod<'_> = serde_json::from_str(&json).unwrap();
    let config = Config {
        init_uid: Some(999),
        ..Config::default()
    };
    let input = DecisionInput {
        observation: &Observation::of(&pod),
        pod_bytes: json.len(),
        namespace: &Defaults::default(),
        config: &config,
        gateway: GatewayFacts::default(),
    };
    decide(input, look_up, &mut Warnings::default()).map(|decision| decision.patch)
}

fn inject(pod: &Value) -> Result<Value, Denial> {
    let patch = patch(pod, |_| Ok::<_, Infallible>(Entrypoints::new()))
        .map_err(|Undecided::Denied(denial)| denial)?;
    let mut injected = pod.clone();
    patch.apply(&mut injected).unwrap();
    Ok(injected)
}

#[test]
fn observing_finds_what_an_earlier_pass_left() {
    // The pod's own init container has a name like that of a fetch, and must not be taken for one.
    let spec = "
        initContainers: [{name: op-fetch-mine, command: [/mine]}]
        containers: [{name: app, command: [/app], env: [{name: A, value: x}]}]";
    let json = inject(&pod("isolated", spec)).unwrap().to_string();
    let pod: Pod<'_> = serde_json::from_str(&json).unwrap();
    let observation = Observation::of(&pod);
    let roles: Vec<_> = observation
        .containers
        .iter()
        .map(|observed| observed.role)
        .collect();
    assert_eq!(
        roles,
        [
            Some(HelperRole::CopyLaunch),
            Some(HelperRole::Fetch),
            None,
            None
        ]
    );
    assert_eq!(observation.format, PodFormat::V2);

    let app = observation.named("app").unwrap();
    assert_eq!(
        app.wrapper,
        Some(Wrapper {
            mode: Mode::Isolated,
            end: Some(3)
        })
    );
    assert_eq!(&*app.fetch.unwrap().name, "op-fetch-op-fetch-mine");
    let copied_names: Vec<&str> = app.copies.iter().map(|(name, _)| *name).collect();
    assert_eq!(copied_names, ["A", "OP_SERVICE_ACCOUNT_TOKEN"]);
}

fn images_asked_for(pod: &Value) -> Vec<String> {
    // With `Err` as the look-up, the queries come back as the reason for waiting.
    let Err(Undecided::Waiting(queries)) = patch(pod, Err) else {
        panic!("the core did not wait for the look-up")
    };
    queries.into_iter().map(|query| query.image).collect()
}

#[test]
fn only_images_without_a_command_are_asked_for_and_each_once() {
    let spec = "
        containers:
        - {name: a, image: one}
        - {name: b, image: one}
        - {name: c, image: two, command: [x]}";
    assert_eq!(images_asked_for(&pod("run", spec)), ["one"]);
    assert_eq!(images_asked_for(&pod("isolated", spec)), ["one"]);
    assert_eq!(images_asked_for(&pod("files", spec)), [""; 0]);
}

/// A pod with one container, which has these further fields.
fn pod_with_app(mode: &str, fields: &str) -> Value {
    let spec = format!("containers: [{{name: app, command: [x], {fields}}}]");
    pod(mode, &spec)
}

#[test]
fn each_stage_can_deny() {
    let on_windows = "{os: {name: windows}, containers: [{name: app}]}";
    let no_command = "containers: [{name: app, image: unknown}]";
    let clashing_mount = "volumeMounts: [{name: mine, mountPath: /op/bin}]";
    let huge_env = format!("env: [{{name: A, value: {}}}]", "x".repeat(800_000));
    for (pod, reason) in [
        (pod_with_app("secure", ""), DenialReason::InvalidSetting),
        (pod("run", on_windows), DenialReason::Unsupported),
        (pod("run", no_command), DenialReason::Entrypoint),
        (pod_with_app("run", clashing_mount), DenialReason::Conflict),
        (pod_with_app("isolated", &huge_env), DenialReason::TooLarge),
    ] {
        let denial = inject(&pod).err();
        assert_eq!(denial.map(|denial| denial.reason), Some(reason));
    }
}

fn random_env_entry(rng: &mut fastrand::Rng) -> Value {
    let name = rng.choice(["A", "B", "C", "OP_CONNECT_HOST"]).unwrap();
    let value = rng.choice(["op://v/i/f", "x$(A)", "$(B)$(C)", "plain"]);
    json!({"name": name, "value": value})
}

/// The fetch's copies of the env of the container `app`, under their original names.
fn copies_of_app_env(pod: &Value) -> Vec<Value> {
    let mut copies = Vec::new();
    for entry in pod["spec"]["initContainers"][1]["env"].as_array().unwrap() {
        let copy_name = entry["name"].as_str().unwrap();
        if let Some(position_and_name) = copy_name.strip_prefix("OP_LAUNCH_app_") {
            let (_position, name) = position_and_name.split_once('_').unwrap();
            copies.push(json!({"name": name, "value": entry["value"]}));
        }
    }
    copies
}

fn is_credential(entry: &Value) -> bool {
    entry["name"] == "OP_SERVICE_ACCOUNT_TOKEN" || entry["name"] == "OP_CONNECT_HOST"
}

/// The patch inserts, copies and removes within one list, so each of its indexes depends on the
/// operations before it. Random edits reach combinations that the golden pairs lack.
#[test]
fn after_any_edit_of_an_apps_env_the_fetch_has_that_env_and_the_token() {
    let token = json!({"name": "OP_SERVICE_ACCOUNT_TOKEN", "value": "own"});
    let spec = "containers: [{name: first, command: [x]}, {name: app, command: [x]}]";
    for seed in 0..300 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let mut current = pod("isolated", spec);
        current["spec"]["containers"][1]["env"] =
            json!([random_env_entry(rng), token, random_env_entry(rng)]);
        for _edit in 0..4 {
            current = inject(&current).unwrap();
            assert_eq!(inject(&current).unwrap(), current, "seed {seed}");

            let (copied_credentials, other_copies): (Vec<Value>, Vec<Value>) =
                copies_of_app_env(&current)
                    .into_iter()
                    .partition(is_credential);
            let app = &mut current["spec"]["containers"][1];
            let app_env = app["env"].as_array_mut().unwrap();
            assert!(copied_credentials.contains(&token), "seed {seed}");
            assert!(!app_env.contains(&token), "seed {seed}");
            let other_entries = app_env.iter().filter(|entry| !is_credential(entry));
            assert!(other_entries.eq(&other_copies), "seed {seed}");

            app_env.insert(rng.usize(..=app_env.len()), random_env_entry(rng));
            if rng.bool() {
                app_env.remove(rng.usize(..app_env.len()));
            }
        }
    }
}
