//! Where each kind of workload keeps its pod template.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::view::{Metadata, Pod};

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
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json)).map_err(
        |error| {
            let path = [parents, &[&error.path().to_string()]].concat().join(".");
            BadField {
                path: path.trim_end_matches('.').into(),
            }
        },
    )
}

pub struct Workload<'a> {
    pub pod: Pod<'a>,
    /// The fields that lead to the pod.
    pub path: &'static [&'static str],
    /// Of each object around the pod.
    pub outer: Vec<Metadata<'a>>,
}

pub fn read<'a>(object: &'a str, path: &'static [&'static str]) -> Result<Workload<'a>, BadField> {
    let mut json = object;
    let mut outer: Vec<Metadata<'a>> = Vec::new();
    for (depth, field) in path.iter().enumerate() {
        let fields: BTreeMap<String, Option<&RawValue>> = parse(json, &path[..depth])?;
        let get = |name: &str| {
            fields
                .get(name)
                .copied()
                .flatten()
                .map_or("{}", RawValue::get)
        };
        outer.push(parse(
            get("metadata"),
            &[&path[..depth], &["metadata"]].concat(),
        )?);
        json = get(field);
    }
    Ok(Workload {
        pod: parse(json, path)?,
        path,
        outer,
    })
}
