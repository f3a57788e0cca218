//! Runs the core on one object of the input.

use anyhow::{Context, Result};
use op_contract::reference::SCHEME;
use serde_json::Value;

use super::file::Object;
use super::index::Neighbours;
use op_core::Config;
use op_core::decide::{DecisionInput, Undecided, decide};
use op_core::lint::{self, imported};
use op_core::message::Warnings;
use op_core::observe::Observation;
use op_core::patch::Patch;
use op_core::pod::{DOMAIN, Entrypoints, ImageQuery, workload};
use op_core::settings::{self, Defaults, Sources};

pub struct Examined {
    pub warnings: Warnings,
    /// Those that the input's other objects show.
    pub findings: Vec<imported::Finding>,
    /// For its pod or pod template.
    pub patch: Result<Patch>,
}

/// The fields that lead to the object's pod, if it has one.
pub fn template_path(object: &Value) -> Result<Option<&'static [&'static str]>> {
    let kind = object["kind"]
        .as_str()
        .context("field kind is missing; this is not a Kubernetes object")?;
    let api_version = object["apiVersion"]
        .as_str()
        .context("field apiVersion is missing")?;
    Ok(workload::template_path(
        api_version.rsplit_once('/').map_or("", |(group, _)| group),
        kind,
    ))
}

/// `look_up` is as for [`decide`], and its error is passed on.
pub fn examine<W>(
    object: &Object<'_>,
    neighbours: Neighbours<'_>,
    config: &Config,
    look_up: impl FnOnce(Vec<ImageQuery>) -> Result<Entrypoints, W>,
) -> Result<Examined, W> {
    let mut examined = Examined {
        warnings: Warnings::default(),
        findings: Vec::new(),
        patch: Ok(Patch::default()),
    };
    let path = match template_path(object.value) {
        Ok(Some(path)) => path,
        Ok(None) => return Ok(examined),
        Err(error) => {
            return Ok(Examined {
                patch: Err(error),
                ..examined
            });
        }
    };
    let json = object.value.to_string();
    let workload = match workload::read(&json, path) {
        Ok(workload) => workload,
        Err(error) if json.contains(DOMAIN) || json.contains(SCHEME) => {
            return Ok(Examined {
                patch: Err(error.into()),
                ..examined
            });
        }
        Err(_) => return Ok(examined),
    };
    lint::about_workload(&workload, &mut examined.warnings);

    let (pod, no_settings) = (&workload.pod, Defaults::default());
    let namespace = neighbours
        .namespace()
        .map_or(&no_settings, |(namespace, _)| &namespace.defaults);
    let observation = &Observation::of(pod);
    let mut targets = Vec::new();
    if settings::is_requested(&pod.metadata) {
        match decide(
            DecisionInput {
                observation,
                pod_bytes: json.len(),
                namespace,
                config,
            },
            look_up,
            &mut examined.warnings,
        ) {
            Ok(decision) => (targets, examined.patch) = (decision.targets, Ok(decision.patch)),
            Err(Undecided::Denied(denial)) => {
                return Ok(Examined {
                    patch: Err(denial.into()),
                    ..examined
                });
            }
            Err(Undecided::Waiting(wanted)) => return Err(wanted),
        }
    } else {
        lint::about_unrequested(pod, &mut examined.warnings);
    }
    let known = imported::Known {
        contents: &neighbours,
        has_settings: neighbours.namespace().is_some(),
    };
    let sources = Sources::new(&pod.metadata, namespace, &config.defaults);
    examined.findings = imported::about_imports(observation, &sources, &targets, known);
    Ok(examined)
}
