//! Finds and decodes the pod template in each kind of workload.

use std::collections::BTreeMap;

use op_contract::diagnostic::{Diagnostic, Location};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use serde_path_to_error::Segment;

use super::schedule;
use super::view::{Metadata, Pod};
use crate::codes;

/// The fields that lead from an object to its pod, or `None` if this kind has no pod.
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

/// Decodes a part of an object. `parents` are the fields that lead to that part. An error names
/// the field that has the wrong shape, because serde's own message would quote the value.
pub fn parse<'a, T: Deserialize<'a>>(
    json: &'a str,
    parents: &[&str],
) -> Result<T, Box<Diagnostic>> {
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json))
        .map_err(|error| Box::new(bad_field(parents, error.path())))
}

fn bad_field(parents: &[&str], path: &serde_path_to_error::Path) -> Diagnostic {
    let dotted = [parents, &[&path.to_string()]].concat().join(".");
    let mut steps: Vec<String> = parents.iter().map(|field| (*field).to_owned()).collect();
    for segment in path {
        match segment {
            Segment::Seq { index } => steps.push(index.to_string()),
            Segment::Map { key } => steps.push(key.clone()),
            Segment::Enum { .. } | Segment::Unknown => break,
        }
    }
    let cause = format!(
        "field {} is incomplete or has the wrong type",
        dotted.trim_end_matches('.')
    );
    Diagnostic::new(codes::MALFORMED_INPUT, cause)
        .with_remedy("note that annotations, env values and arguments are strings")
        .at(Location::Field(steps))
}

/// A pod or a pod template, with the objects that enclose it.
pub struct Workload<'a> {
    pub pod: Pod<'a>,
    /// The fields that lead to the pod. The path is empty if the object is a Pod.
    pub path: &'static [&'static str],
    /// The metadata at each step on the way to the pod, starting with the object's own.
    pub outer: Vec<Metadata<'a>>,
}

/// Decodes the pod that `path` leads to in the JSON of an object.
pub fn read<'a>(
    object: &'a str,
    path: &'static [&'static str],
) -> Result<Workload<'a>, Box<Diagnostic>> {
    let mut json = object;
    let mut outer: Vec<Metadata<'a>> = Vec::new();
    let mut runs_a_day = None;
    for (depth, next_field) in path.iter().enumerate() {
        let parents = &path[..depth];
        let fields: RawFields<'a> = parse(json, parents)?;
        let metadata_path = [parents, &["metadata"]].concat();
        outer.push(parse(field_json(&fields, "metadata"), &metadata_path)?);
        if *next_field == "jobTemplate" {
            let schedule = serde_json::from_str::<String>(field_json(&fields, "schedule"));
            runs_a_day = schedule.ok().and_then(|text| schedule::runs_a_day(&text));
        }
        json = field_json(&fields, next_field);
    }
    Ok(Workload {
        pod: Pod {
            runs_a_day,
            ..parse(json, path)?
        },
        path,
        outer,
    })
}

type RawFields<'a> = BTreeMap<String, Option<&'a RawValue>>;

/// A field that is absent or null is read as an empty object.
fn field_json<'a>(fields: &RawFields<'a>, name: &str) -> &'a str {
    match fields.get(name) {
        Some(Some(json)) => json.get(),
        _ => "{}",
    }
}

/// The pod that the controller of `workload` would create from `template`. It has no name yet.
pub fn next_pod(workload: &Value, template: &Value) -> Value {
    let mut spec = template["spec"].clone();
    if let Some(claims) = workload["spec"]["volumeClaimTemplates"].as_array() {
        for claim in claims {
            add_claim_volume(&mut spec, &claim["metadata"]["name"]);
        }
    }
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "labels": template["metadata"]["labels"],
            "annotations": template["metadata"]["annotations"],
        },
        "spec": spec,
    })
}

/// A `StatefulSet` gives its pods a volume for each claim, in place of any volume of that name.
fn add_claim_volume(spec: &mut Value, name: &Value) {
    let mut volumes = spec["volumes"].as_array().cloned().unwrap_or_default();
    volumes.retain(|volume| volume["name"] != *name);
    volumes.push(json!({"name": name, "persistentVolumeClaim": {"claimName": name}}));
    spec["volumes"] = volumes.into();
}
