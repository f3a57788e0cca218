//! The core, called directly. `tests/golden` shows whole pods; these pin what each stage hands to the next.

use std::convert::Infallible;

use serde_json::{Value, json};

use crate::Config;
use crate::decide::{DecisionInput, Undecided, decide};
use crate::message::{Denial, DenialReason, Warnings};
use crate::observe::{HelperRole, Observation, Wrapper};
use crate::patch::Patch;
use crate::pod::{DOMAIN, Entrypoints, ImageQuery, Pod};
use crate::settings::{Defaults, Mode};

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
    json!({"metadata": {"annotations": annotations}, "spec": serde_saphyr::from_str::<Value>(spec).unwrap()})
}

fn patch<W>(
    pod: &Value,
    look_up: impl FnOnce(Vec<ImageQuery>) -> Result<Entrypoints, W>,
) -> Result<Patch, Undecided<W>> {
    let json = pod.to_string();
    let pod: Pod<'_> = serde_json::from_str(&json).unwrap();
    let (namespace, config) = (
        Defaults::default(),
        Config {
            init_uid: Some(999),
            ..Config::default()
        },
    );
    let case = DecisionInput {
        observation: &Observation::of(&pod),
        pod_bytes: json.len(),
        namespace: &namespace,
        config: &config,
    };
    decide(case, look_up, &mut Warnings::default()).map(|decision| decision.patch)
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
    let spec = "{initContainers: [{name: op-fetch-mine, command: [/mine]}], containers: [{name: app, command: [/app], env: [{name: A, value: x}]}]}";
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
    assert_eq!(observation.format, crate::observe::PodFormat::V2);

    let app = observation.named("app").unwrap();
    assert_eq!(
        app.wrapper,
        Some(Wrapper {
            mode: Mode::Isolated,
            end: Some(3)
        })
    );
    assert_eq!(&*app.fetch.unwrap().name, "op-fetch-op-fetch-mine");
    assert_eq!(
        app.copies.iter().map(|(name, _)| *name).collect::<Vec<_>>(),
        ["A", "OP_SERVICE_ACCOUNT_TOKEN"]
    );
}

#[test]
fn only_images_without_a_command_are_asked_for_and_each_once() {
    let spec = "containers: [{name: a, image: one}, {name: b, image: one}, {name: c, image: two, command: [x]}]";
    let asked_for = |mode: &str| match patch(&pod(mode, spec), Err) {
        Err(Undecided::Waiting(images)) => images
            .into_iter()
            .map(|query| query.image)
            .collect::<Vec<_>>(),
        _ => panic!("it did not wait"),
    };
    assert_eq!(
        [asked_for("run"), asked_for("isolated"), asked_for("files")],
        [&["one"][..], &["one"], &[]]
    );
}

#[test]
fn each_stage_can_deny() {
    let app = |fields: &str| format!("{{containers: [{{name: app, command: [x], {fields}}}]}}");
    let huge = format!("env: [{{name: A, value: {}}}]", "x".repeat(800_000));
    for (mode, spec, reason) in [
        ("secure", app(""), DenialReason::InvalidSetting),
        (
            "run",
            "{os: {name: windows}, containers: [{name: app}]}".into(),
            DenialReason::Unsupported,
        ),
        (
            "run",
            "containers: [{name: app, image: unknown}]".into(),
            DenialReason::Entrypoint,
        ),
        (
            "run",
            app("volumeMounts: [{name: mine, mountPath: /op/bin}]"),
            DenialReason::Conflict,
        ),
        ("isolated", app(&huge), DenialReason::TooLarge),
    ] {
        assert_eq!(
            inject(&pod(mode, &spec))
                .map(drop)
                .map_err(|denial| denial.reason),
            Err(reason),
            "{mode}"
        );
    }
}

/// The patch inserts, copies and removes within one list, so each index depends on the operations before it.
#[test]
fn after_any_edit_of_an_apps_env_the_fetch_has_that_env_and_the_token() {
    let entry = |rng: &mut fastrand::Rng| {
        let name = rng.choice(["A", "B", "C", "OP_CONNECT_HOST"]).unwrap();
        json!({"name": name, "value": rng.choice(["op://v/i/f", "x$(A)", "$(B)$(C)", "plain"])})
    };
    let token = json!({"name": "OP_SERVICE_ACCOUNT_TOKEN", "value": "own"});
    for seed in 0..300 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let mut current = pod(
            "isolated",
            "containers: [{name: first, command: [x]}, {name: app, command: [x]}]",
        );
        current["spec"]["containers"][1]["env"] = json!([entry(rng), token, entry(rng)]);
        for _ in 0..4 {
            current = inject(&current).unwrap();
            assert_eq!(inject(&current).unwrap(), current, "seed {seed}");
            let original = |copy: &Value| {
                let name = copy["name"]
                    .as_str()?
                    .strip_prefix("OP_LAUNCH_app_")?
                    .split_once('_')?
                    .1;
                Some(json!({"name": name, "value": copy["value"]}))
            };
            let copies = current["spec"]["initContainers"][1]["env"]
                .as_array()
                .unwrap()
                .iter()
                .filter_map(original);
            let is_credential = |entry: &Value| {
                entry["name"] == token["name"] || entry["name"] == "OP_CONNECT_HOST"
            };
            let (credentials, others): (Vec<Value>, Vec<Value>) = copies.partition(is_credential);
            let env = current["spec"]["containers"][1]["env"]
                .as_array_mut()
                .unwrap();
            assert!(
                credentials.contains(&token) && !env.contains(&token),
                "seed {seed}"
            );
            assert!(
                env.iter().filter(|entry| !is_credential(entry)).eq(&others),
                "seed {seed}"
            );

            env.insert(rng.usize(..=env.len()), entry(rng));
            if rng.bool() {
                env.remove(rng.usize(..env.len()));
            }
        }
    }
}
