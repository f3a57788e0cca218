//! Entry points for the targets in `fuzz/`. Only `cargo fuzz` and the tests compile this.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::sync::Arc;

use op_contract::expansion::{self, Token};
use op_contract::{reference, template};
use serde_json::Value;

use crate::cli::manifests;
use op_core::Config;
use op_core::decide::{DecisionInput, Undecided, decide};
use op_core::message::{Denial, Warnings};
use op_core::observe::Observation;
use op_core::patch::Patch;
use op_core::pod::{Entrypoint, ImageQuery, Pod};
use op_core::settings::{Defaults, SettingSource, options};
use op_core::syntax::is_object_name;
use op_webhook::admission::review;
use op_webhook::registry::image::Image;
use op_webhook::registry::{HostPattern, Hosts, Keyring, Mirror};

/// An image's name stands in for its entrypoint, so that the fuzzer chooses that too.
fn patch(pod: &Pod<'_>) -> Result<Patch, Denial> {
    let (config, namespace) = (
        Config {
            init_uid: Some(999),
            ..Config::default()
        },
        Defaults::default(),
    );
    let look_up = |query: ImageQuery| {
        let mut words = query.image.split(' ').map(String::from);
        let found = Entrypoint {
            entrypoint: words.by_ref().take(2).collect(),
            cmd: words.collect(),
        };
        (query.image, Ok(Arc::new(found)))
    };
    let case = DecisionInput {
        observation: &Observation::of(pod),
        pod_bytes: 0,
        namespace: &namespace,
        config: &config,
    };
    match decide(
        case,
        |images| Ok::<_, Infallible>(images.into_iter().map(look_up).collect()),
        &mut Warnings::default(),
    ) {
        Ok(decision) => Ok(decision.patch),
        Err(Undecided::Denied(denial)) => Err(denial),
    }
}

/// Any body is decoded or refused, and every answer is JSON.
pub fn review(body: &[u8]) {
    let Ok((request, _)) = review::decode::<Pod<'_>>(body) else {
        return;
    };
    let outcome = request.object.as_ref().map(patch).transpose();
    let answer = review::encode(&request.uid, outcome.as_ref().map(Option::as_ref), &[]);
    assert_eq!(
        serde_json::from_slice::<Value>(&answer).unwrap()["response"]["uid"],
        *request.uid
    );
}

/// The patch for a pod applies, and a second pass is empty. Returns whether the pod was injected.
pub fn pod(json: &[u8]) -> bool {
    // As from an API server: of the right types, with metadata, no unknown fields, and containers with valid, distinct names.
    let Ok(typed) = serde_json::from_slice::<k8s_openapi::api::core::v1::PodTemplateSpec>(json)
    else {
        return false;
    };
    if typed.metadata.is_none() {
        return false;
    }
    let mut value = serde_json::to_value(typed).unwrap();
    let json = value.to_string();
    let Ok(pod) = serde_json::from_str::<Pod<'_>>(&json) else {
        return false;
    };
    let names: BTreeSet<&str> = pod
        .containers()
        .map(|(_, container)| &*container.name)
        .collect();
    let Ok(first) = patch(&pod) else { return false };
    first.apply(&mut value).unwrap();
    if names.len() == pod.containers().count() && names.iter().all(|name| is_object_name(name)) {
        assert!(
            patch(&serde_json::from_str(&value.to_string()).unwrap())
                .unwrap()
                .is_empty(),
            "{json}"
        );
    }
    !first.is_empty()
}

/// Settings, references, templates, `$(VAR)`, image names, hosts and Docker configs.
pub fn names(text: &str) {
    let (name, value) = text.split_once('=').unwrap_or(("version", text));
    Defaults::from_names([(name.into(), value.into())])
        .settings(SettingSource::Chart)
        .try_for_each(options::check_default)
        .ok();
    for found in template::references(text).flatten() {
        assert!(reference::Reference::split(found).is_some() && text.contains(found));
    }

    let escaped = expansion::escape(text);
    let literal = |token| {
        if let Token::Literal(text) = token {
            text
        } else {
            panic!("escaped text names a variable")
        }
    };
    assert_eq!(
        expansion::tokens(&escaped).map(literal).collect::<String>(),
        text
    );
    assert!(expansion::tokens(text).count() <= text.len());

    let hosts = Hosts {
        mirrors: text.parse::<Mirror>().into_iter().collect(),
        insecure: name.parse::<HostPattern>().into_iter().collect(),
        allowed: Vec::new(),
    };
    if let Some(located) = Image::parse(value)
        .and_then(|image| hosts.locate(image).ok())
        .filter(|_| hosts.mirrors.is_empty())
    {
        let path = format!("/v2/{}/manifests/{}", located.repository, located.version);
        let url = located.origin.join(&path).unwrap();
        assert_eq!(
            (url.path(), url.origin(), url.username()),
            (&*path, located.origin.origin(), "")
        );
    }
    Keyring::default().add_config(text.as_bytes());
}

/// What `inject` prints reads back as what it read. Returns how many documents were compared.
pub fn manifests(text: &str) -> usize {
    let documents = manifests::parse(text).into_iter().flatten();
    let comparable: Vec<Value> = documents
        .filter(|document| document.is_object() && !has_float(document))
        .collect();
    for document in &comparable {
        let printed = manifests::to_yaml(document).unwrap();
        assert_eq!(
            manifests::parse(&printed).unwrap(),
            std::slice::from_ref(document),
            "{printed}"
        );
    }
    comparable.len()
}

/// A float may come back rounded, or as a whole number.
fn has_float(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(has_float),
        Value::Object(fields) => fields.values().any(has_float),
        _ => value.is_f64(),
    }
}

/// A target that returns early for usual input would find nothing, and nobody would notice.
#[cfg(test)]
mod tests {
    #[test]
    fn usual_input_reaches_each_targets_assertions() {
        assert_eq!(
            super::manifests(include_str!("../examples/isolated.yaml")),
            1
        );
        let without_command = r#"{"metadata": {"annotations": {"operator.1password.io/inject": "app"}},
            "spec": {"containers": [{"name": "app", "image": "/app $(A) x"}]}}"#;
        assert!(super::pod(without_command.as_bytes()));
        super::review(include_bytes!("../benches/admission/typical.json"));
        super::names("template.t={{ op://v/i/f }}");
    }
}
