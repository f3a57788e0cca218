//! The reviews that are measured.

use serde_json::{Value, json};

use crate::support::{key, list};

/// The review of a Deployment's pod, as an API server sends it.
pub fn typical() -> Value {
    serde_json::from_str(include_str!("typical.json")).expect("the file is JSON")
}

pub fn with_setting(mut review: Value, setting: &str, value: &str) -> Value {
    review["request"]["object"]["metadata"]["annotations"][key(setting)] = value.into();
    review
}

pub fn without_command(image: &str) -> Value {
    let mut review = typical();
    let app = &mut review["request"]["object"]["spec"]["containers"][0];
    app.as_object_mut()
        .expect("a container is an object")
        .shift_remove("command");
    app["image"] = image.into();
    review
}

/// The typical pod with several containers, more `env` entries in each, and `env.*` settings.
pub fn sized(containers: usize, env_entries: usize, env_settings: usize) -> Value {
    let mut review = with_setting(typical(), "inject", "*");
    for index in 0..env_settings {
        review = with_setting(review, &format!("env.A{index}"), "op://prod/item/field");
    }

    let list = list(&mut review, "/request/object/spec/containers");
    let mut app = list[0].clone();
    let env = app["env"].as_array_mut().expect("env is a list");
    for index in 0..env_entries {
        let reference = format!("op://prod/item-{index}/password");
        env.push(json!({"name": format!("V{index}"), "value": reference}));
    }
    list.clear();
    for index in 0..containers {
        app["name"] = format!("app-{index}").into();
        list.push(app.clone());
    }
    review
}
