//! Where each kind of workload keeps its pod template.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::lint;
use super::message::Warnings;
use super::pod::{Metadata, Pod};

/// The fields that lead from an object to its pod, or `None` if it has none.
pub fn template_path(group: &str, kind: &str) -> Option<&'static [&'static str]> {
    Some(match (group, kind) {
        ("", "Pod") => &[],
        ("", "PodTemplate") => &["template"],
        ("", "ReplicationController")
        | ("apps", "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet")
        | ("batch", "Job") => &["spec", "template"],
        ("batch", "CronJob") => &["spec", "jobTemplate", "spec", "template"],
        _ => return None,
    })
}

/// Names a field that has the wrong shape. serde's own message would quote the value.
#[derive(Debug, thiserror::Error)]
#[error(
    "field {path} is incomplete or has the wrong type; note that annotations, env values and arguments are strings"
)]
pub struct BadField {
    pub path: String,
}

pub fn parse<'a, T: Deserialize<'a>>(json: &'a str, parents: &[&str]) -> Result<T, BadField> {
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json)).map_err(|error| {
        let path = [parents, &[&error.path().to_string()]].concat().join(".");
        BadField { path: path.trim_end_matches('.').into() }
    })
}

/// Follows `path` to the pod, and warns of settings that were put on the objects around it.
pub fn template<'a>(object: &'a str, path: &[&str], warnings: &mut Warnings) -> Result<Pod<'a>, BadField> {
    let mut json = object;
    let mut outer: Vec<Metadata<'a>> = Vec::new();
    for (depth, field) in path.iter().enumerate() {
        let fields: BTreeMap<String, Option<&RawValue>> = parse(json, &path[..depth])?;
        let get = |name: &str| fields.get(name).copied().flatten().map_or("{}", RawValue::get);
        outer.push(parse(get("metadata"), &[&path[..depth], &["metadata"]].concat())?);
        json = get(field);
    }
    let pod = parse(json, path)?;
    for metadata in &outer {
        lint::about_misplaced_keys(metadata, &pod, &path.join("."), warnings);
    }
    Ok(pod)
}
