//! Finds the part of an object that a message is about. Every message names its container and setting in a fixed form.

use serde_json::Value;

use crate::cli::input::{Object, Spot, template_path};
use op_core::pod::DOMAIN;

/// Those that messages name in plain words.
const CONTAINER_FIELDS: [&str; 6] = [
    "livenessProbe",
    "readinessProbe",
    "startupProbe",
    "postStart",
    "preStop",
    "capabilities",
];

struct Part<'a> {
    value: &'a Value,
    spot: Spot,
}

impl Part<'_> {
    fn at(&self, steps: &[&str]) -> Self {
        Self {
            value: steps.iter().fold(self.value, |value, step| &value[step]),
            spot: self.spot.below(steps),
        }
    }

    /// The entry of this list that has the name.
    fn named(&self, name: &str) -> Option<Self> {
        let (index, value) = self
            .value
            .as_array()?
            .iter()
            .enumerate()
            .rfind(|(_, entry)| entry["name"] == name)?;
        Some(Self {
            value,
            spot: self.spot.below(&[&index.to_string()]),
        })
    }

    fn if_there(self) -> Option<Self> {
        (!self.value.is_null()).then_some(self)
    }
}

/// The name in `word "name"`.
fn quoted_after<'a>(message: &'a str, word: &str) -> Option<&'a str> {
    Some(
        message
            .split_once(&format!("{word} \""))?
            .1
            .split_once('"')?
            .0,
    )
}

pub fn find(message: &str, object: &Object<'_>, namespace: Option<&Spot>) -> Spot {
    if let Some((key, namespace)) = quoted_after(message, "namespace annotation").zip(namespace) {
        return namespace.below(&["metadata", "annotations", key]);
    }
    if let Some((path, _)) = message
        .strip_prefix("field ")
        .and_then(|rest| rest.split_once(" is "))
    {
        return of_field(path, object);
    }
    let Ok(Some(path)) = template_path(object.value) else {
        return object.spot.clone();
    };
    let whole = Part {
        value: object.value,
        spot: object.spot.clone(),
    };
    // The pod's first, then those of the objects around it.
    let metadata: Vec<_> = (0..=path.len())
        .rev()
        .map(|depth| whole.at(&path[..depth]).at(&["metadata"]))
        .collect();
    let written = |key: &str| {
        let mut places = metadata
            .iter()
            .flat_map(|part| [part.at(&["annotations", key]), part.at(&["labels", key])]);
        places.find_map(Part::if_there)
    };
    let container_name = message
        .starts_with("container ")
        .then(|| quoted_after(message, "container"))
        .flatten();
    let setting = |name: &str| {
        let scoped =
            container_name.and_then(|container| written(&format!("{container}.{DOMAIN}/{name}")));
        scoped.or_else(|| written(&format!("{DOMAIN}/{name}")))
    };
    let spec = whole.at(path).at(&["spec"]);
    let container = container_name.and_then(|name| {
        spec.at(&["containers"])
            .named(name)
            .or(spec.at(&["initContainers"]).named(name))
    });

    let member = |family: &str| setting(&format!("{family}.{}", quoted_after(message, family)?));
    let found = ["annotation", "label"]
        .into_iter()
        .find_map(|word| written(quoted_after(message, word)?))
        .or_else(|| in_container(message, container.as_ref()?))
        .or_else(|| ["env", "file", "template"].into_iter().find_map(member))
        .or_else(|| {
            message
                .contains(" item's name")
                .then(|| setting("env-from-item").or(setting("files-from-item")))?
        })
        .or_else(|| setting(message.split(' ').next()?))
        .or(container)
        .or_else(|| setting("inject"));
    found.unwrap_or(whole).spot
}

fn in_container<'a>(message: &str, container: &Part<'a>) -> Option<Part<'a>> {
    let entry = |list: &str, word: &str| container.at(&[list]).named(quoted_after(message, word)?);
    let field = |name: &str| {
        let places = [
            container.at(&[name]),
            container.at(&["lifecycle", name]),
            container.at(&["securityContext", name]),
        ];
        places.into_iter().find_map(Part::if_there)
    };
    entry("env", "env")
        .or_else(|| entry("volumeMounts", "mounts").or_else(|| entry("volumeMounts", "volume")))
        .or_else(|| {
            CONTAINER_FIELDS
                .into_iter()
                .filter(|name| message.contains(name))
                .find_map(field)
        })
        .or_else(|| {
            message
                .contains("command or args")
                .then(|| field("args").or_else(|| field("command")))?
        })
}

/// From a path such as `spec.containers[0].env`, in which only the key of an annotation or label has dots of its own.
fn of_field(path: &str, object: &Object<'_>) -> Spot {
    let key_start = [".annotations.", ".labels."]
        .into_iter()
        .find_map(|field| Some(path.find(field)? + field.len()));
    let (fields, key) = path.split_at(key_start.unwrap_or(path.len()));
    let steps: Vec<&str> = fields
        .split(['.', '[', ']'])
        .chain([key])
        .filter(|step| !step.is_empty())
        .collect();
    object.spot.below(&steps)
}
