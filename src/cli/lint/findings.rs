//! All that is wrong with the input's objects.

use std::collections::BTreeSet;
use std::convert::Infallible;

use op_contract::diagnostic::Location;
use op_core::pod::imports::{Import, ImportKind};

use super::locate;
use crate::cli::input::{Examined, Object, Spot, Surroundings, examine, template_path};
use op_core::message::Warnings;
use op_core::pod::{any_entrypoints, workload};
use op_core::scope::Scope;
use op_core::settings::{self, SettingSource, options};
use op_core::{Config, lint};

pub struct Finding {
    pub spot: Spot,
    pub is_error: bool,
    /// Its kind and name.
    pub object: Option<String>,
    pub message: String,
}

pub fn all<'a>(
    objects: &[Object<'a>],
    surroundings: &Surroundings<'a>,
    config: &Config,
) -> Vec<Finding> {
    let mut findings = about_namespaces(surroundings);
    // Each of a namespace's pods would repeat these.
    let said: BTreeSet<Spot> = findings
        .iter()
        .map(|finding| finding.spot.clone())
        .collect();
    let of_objects = objects
        .iter()
        .flat_map(|object| about_object(object, surroundings, config));
    findings.extend(of_objects.filter(|finding| !said.contains(&finding.spot)));
    findings
}

fn about_namespaces(surroundings: &Surroundings<'_>) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (name, namespace, spot) in surroundings.namespaces() {
        for setting in namespace.defaults.settings(SettingSource::Namespace) {
            findings.extend(
                options::check_default(setting)
                    .err()
                    .map(|message| Finding {
                        spot: spot.below(&["metadata", "annotations", setting.written]),
                        is_error: options::fault(setting).is_some(),
                        object: Some(format!("Namespace {name}")),
                        message: message.to_string(),
                    }),
            );
        }
    }
    findings
}

fn about_object<'a>(
    object: &Object<'a>,
    surroundings: &Surroundings<'a>,
    config: &Config,
) -> Vec<Finding> {
    let neighbours = surroundings.around(object);
    let Ok(Examined {
        mut warnings,
        findings,
        patch,
    }) = examine(object, neighbours, config, |images| {
        Ok::<_, Infallible>(any_entrypoints(images))
    });
    about_cluster(object, surroundings, &mut warnings);

    let namespace = neighbours.namespace().map(|(_, spot)| spot);
    let finding = |message: String, is_error: bool, spot: Option<Spot>| Finding {
        spot: spot.unwrap_or_else(|| locate::find(&message, object, namespace)),
        is_error,
        object: object
            .name()
            .map(|name| format!("{} {name}", object.kind())),
        message,
    };
    let mut all: Vec<_> = warnings
        .messages()
        .iter()
        .map(|warning| finding(warning.clone(), false, None))
        .collect();
    all.extend(
        patch
            .err()
            .map(|error| finding(format!("{error:#}"), true, None)),
    );
    for imported in findings {
        let (kind, name, key) = match &imported.diagnostic.location {
            Location::SecretKey { name, key } => (ImportKind::Secret, name, key),
            Location::ConfigMapKey { name, key } => (ImportKind::ConfigMap, name, key),
            _ => {
                all.push(finding(imported.diagnostic.message(), false, None));
                continue;
            }
        };
        let spot = neighbours.spot_of(
            &Import {
                kind,
                name: name.clone(),
            },
            key,
        );
        all.push(finding(imported.diagnostic.message(), false, spot));
    }
    all
}

/// What the webhook would say, and does not matter to the output of `inject`.
fn about_cluster<'a>(
    object: &Object<'a>,
    surroundings: &Surroundings<'a>,
    warnings: &mut Warnings,
) {
    let Ok(Some(path)) = template_path(object.value) else {
        return;
    };
    let json = object.value.to_string();
    let Ok(workload) = workload::read(&json, path) else {
        return;
    };
    lint::about_auto_restart(&workload, object.kind(), true, warnings);
    // The chart's values may serve a namespace that has not opted in.
    let (scope, name) = (
        Scope {
            needs_opt_in: false,
            always: Vec::new(),
        },
        surroundings.namespace_of(object),
    );
    if let Some((namespace, _)) = surroundings.around(object).namespace()
        && let Err(why) = scope.serves(name, namespace)
        && settings::is_requested(&workload.pod.metadata)
    {
        warnings.add(format_args!("not injected: {}", why.explain(name)));
    }
}
