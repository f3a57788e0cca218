//! Builds and reads pods and reviews as JSON.

use serde_json::{Map, Value, json};

pub fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

/// The annotation key of a setting. `container:setting` scopes the setting to one container.
pub fn key(setting: &str) -> String {
    match setting.split_once(':') {
        Some((container, setting)) => format!("{container}.operator.1password.io/{setting}"),
        None => format!("operator.1password.io/{setting}"),
    }
}

/// A pod from its settings, named as for [`key`], and its spec. Both are written in YAML.
pub fn pod(settings: &str, spec: &str) -> Value {
    let mut annotations = Map::new();
    for (name, value) in yaml(&format!("{{{settings}}}")).as_object().unwrap() {
        annotations.insert(key(name), value.clone());
    }
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "test", "annotations": annotations},
        "spec": yaml(spec),
    })
}

/// The `AdmissionReview` that an API server sends when `object` is created in namespace `apps`.
pub fn review(object: &Value) -> Value {
    let group = object["apiVersion"]
        .as_str()
        .and_then(|version| version.split_once('/'))
        .map_or("", |(group, _)| group);
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
        "uid": "705ab4f5-6393-11e8-b7cc-42010a800002",
        "kind": {"group": group, "version": "v1", "kind": object["kind"]},
        "namespace": "apps",
        "operation": "CREATE",
        "object": object,
    }})
}

/// The entries of a list. A missing list has no entries.
pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// The field `name` of each entry of a list.
pub fn names(list: &Value) -> Vec<&str> {
    items(list)
        .iter()
        .map(|item| item["name"].as_str().unwrap())
        .collect()
}

/// The list at a JSON pointer, for editing.
pub fn list<'a>(pod: &'a mut Value, pointer: &str) -> &'a mut Vec<Value> {
    pod.pointer_mut(pointer).unwrap().as_array_mut().unwrap()
}

#[track_caller]
pub fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in: {text}");
    }
}
