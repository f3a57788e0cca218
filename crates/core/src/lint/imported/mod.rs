//! Mistakes that show only when a pod is read together with its Secrets and `ConfigMap`s.
//!
//! Admission never reads those objects. The commands that take manifests run these checks on the
//! objects in their input.

mod files;
mod tokens;
mod undefined;
mod variables;

use std::collections::BTreeMap;

use op_contract::diagnostic::{Diagnostic, Location};

use super::find_target;
use super::own_op::resolves_references_itself;
use super::rules::{PodGrants, uses_gateway};
use crate::gateway::GatewayFacts;
use crate::observe::{Observation, ObservedContainer};
use crate::pod::imports::{Import, ImportKind};
use crate::settings::{self, Key, Sources};
use crate::targets::Target;

/// The content of a Secret or `ConfigMap`, by key.
pub type Data = BTreeMap<String, Vec<u8>>;

/// Looks up the Secrets and `ConfigMap`s of the pod's namespace.
pub trait Contents {
    /// Returns `None` if the object is not in the input.
    fn get(&self, import: &Import) -> Option<&Data>;
}

pub struct Finding {
    pub diagnostic: Diagnostic,
    /// This is false if the pod may work all the same, as when its app never reads the value.
    pub is_certain: bool,
}

/// What the caller knows of the pod's namespace.
#[derive(Clone, Copy)]
pub struct KnownNamespace<'a> {
    pub contents: &'a dyn Contents,
    /// Whether the Namespace's own settings are known. If they are not, they may define variables
    /// that seem to be missing.
    pub has_settings: bool,
    /// Whether the namespace is known to be served. A reference in a pod with no `inject` key is
    /// then surely meant for us.
    pub is_served: bool,
    pub gateway: GatewayFacts<'a>,
}

/// One of the pod's own containers, with the facts that several checks need.
struct CheckedContainer<'a> {
    observed: &'a ObservedContainer<'a>,
    /// This is `None` if the container is not injected.
    target: Option<&'a Target<'a>>,
    /// Whether the container is likely to take a reference for the secret itself. That is so if the
    /// pod or its namespace uses injection, unless the container is another tool's, or calls `op`.
    expects_secrets: bool,
    /// Whether a reference from `envFrom` counts as one that the container reads. That is assumed
    /// only in a served namespace, where a false alarm costs less than a reference as a password.
    reads_all_of_env_from: bool,
    /// Whether `render-volumes: none` says that references in files are meant as text.
    wants_files_unrendered: bool,
    /// This is set if the container uses the gateway, and the rules are known.
    grants: Option<&'a PodGrants<'a>>,
}

/// Checks each of the pod's own containers against the Secrets and `ConfigMap`s that it uses.
pub fn about_imports(
    observation: &Observation<'_>,
    sources: &Sources<'_>,
    targets: &[Target<'_>],
    known: KnownNamespace<'_>,
) -> Vec<Finding> {
    // An empty `inject` says that the pod handles references by itself.
    if targets.is_empty() && settings::inject(&observation.pod.metadata).is_some() {
        return Vec::new();
    }
    let grants = PodGrants::of(observation.pod, targets, known.gateway);
    let mut findings = Vec::new();
    for observed in observation.own_containers() {
        let name = observed.name();
        let target = find_target(targets, observed);
        if target.is_none() && sources.excluded_containers().any(|listed| listed == name) {
            continue;
        }
        let container = CheckedContainer {
            observed,
            target,
            expects_secrets: (!targets.is_empty() || known.is_served)
                && !observed.is_guest
                && !resolves_references_itself(observed),
            reads_all_of_env_from: known.is_served,
            wants_files_unrendered: renders_no_volume(sources, name),
            grants: grants.as_ref().filter(|_| target.is_some_and(uses_gateway)),
        };
        let mut found = variables::check_imported(&container, known.contents);
        if let Some(target) = target {
            found.extend(tokens::check_tokens(target, known.contents));
            found.extend(undefined::check_undefined(target, known));
        }
        found.extend(files::check_mounted(
            &container,
            observation.pod,
            known.contents,
        ));
        findings.extend(found.into_iter().map(|finding| Finding {
            diagnostic: finding.diagnostic.in_container(name),
            ..finding
        }));
    }
    findings
}

fn key_location(import: &Import, key: &str) -> Location {
    let name = import.name.clone();
    let key = key.to_owned();
    match import.kind {
        ImportKind::Secret => Location::SecretKey { name, key },
        ImportKind::ConfigMap => Location::ConfigMapKey { name, key },
    }
}

fn renders_no_volume(sources: &Sources<'_>, container: &str) -> bool {
    sources.for_container(container, []).iter().any(|setting| {
        setting.key == Some(Key::RenderVolumes) && setting.value.trim() == settings::NONE
    })
}
