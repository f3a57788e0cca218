//! The reviews that are measured.

use serde_json::{Value, json};

use crate::support::key;

/// A Deployment's pod as an API server sends it: 3.5 KB.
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

/// The typical pod with so many containers, more env entries in each, and `env.*` annotations.
pub fn sized(containers: usize, env: usize, annotations: usize) -> Value {
    let mut review = with_setting(typical(), "inject", "*");
    let spec = &mut review["request"]["object"]["spec"];
    let mut app = spec["containers"][0].clone();
    let entries =
        (0..env).map(|index| json!({"name": format!("V{index}"), "value": format!("op://prod/item-{index}/password")}));
    app["env"]
        .as_array_mut()
        .expect("env is a list")
        .extend(entries);
    let named = |index: usize| {
        app["name"] = format!("app-{index}").into();
        app.clone()
    };
    spec["containers"] = (0..containers).map(named).collect();
    (0..annotations).fold(review, |review, index| {
        with_setting(review, &format!("env.A{index}"), "op://prod/item/field")
    })
}
