//! Where each kind of workload keeps its pod template.

use std::collections::BTreeMap;

use op_contract::diagnostic::{Diagnostic, Location};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_path_to_error::Segment;

use super::view::{Metadata, Pod};
use crate::codes;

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

pub struct Workload<'a> {
    pub pod: Pod<'a>,
    /// The fields that lead to the pod.
    pub path: &'static [&'static str],
    /// Of each object around the pod.
    pub outer: Vec<Metadata<'a>>,
}

pub fn read<'a>(
    object: &'a str,
    path: &'static [&'static str],
) -> Result<Workload<'a>, Box<Diagnostic>> {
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
