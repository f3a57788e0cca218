//! Warnings about the pod's mounts, privileges and limits.

use std::cell::LazyCell;
use std::collections::BTreeMap;

use op_contract::diagnostic::{Diagnostic, Location, Quoted};

use crate::codes;
use crate::config::MEMORY_FOR_OP;
use crate::message::Warnings;
use crate::names::{self, GATEWAY_TOKEN_VOLUME, SECRETS_PREFIX, TOKEN_PREFIX, WORK_VOLUME};
use crate::observe::Observation;
use crate::pod::quantity::is_less;
use crate::pod::{Pod, Resources, VolumeMount, segments};
use crate::settings::Mode;
use crate::targets::Target;

/// Checks the mounts that the pod's own containers have of our volumes.
pub fn check_mounts(
    observation: &Observation<'_>,
    targets: &[Target<'_>],
    warnings: &mut Warnings,
) {
    // Most new pods mount none of our volumes, and then the map is never built.
    let owners = LazyCell::new(|| targets_by_secrets_volume(targets));
    for observed in observation.own_containers() {
        for mount in observed.container.volume_mounts.iter() {
            let volume = &*mount.name;
            let is_for_helpers = [WORK_VOLUME, GATEWAY_TOKEN_VOLUME].contains(&volume)
                || volume.starts_with(TOKEN_PREFIX);
            if is_for_helpers && !owners.is_empty() {
                warnings.push(mount_exposes_secrets(observed.name(), volume));
            }
            if volume.starts_with(SECRETS_PREFIX)
                && let Some(owner) = owners.get(volume)
            {
                if owner.name() != observed.name() {
                    warnings.push(mount_exposes_secrets(observed.name(), volume));
                }
                if let Some(diagnostic) = check_sub_path(mount, owner) {
                    warnings.push(diagnostic.in_container(observed.name()));
                }
            }
        }
    }
}

/// The targets that have a fetch, each under the name of its secrets volume.
fn targets_by_secrets_volume<'t, 'a>(
    targets: &'t [Target<'a>],
) -> BTreeMap<String, &'t Target<'a>> {
    targets
        .iter()
        .filter(|target| target.has_fetch())
        .map(|target| (names::secrets_volume(target.name()), target))
        .collect()
}

pub fn mount_exposes_secrets(container: &str, volume: &str) -> Diagnostic {
    let cause = format!(
        "it mounts {}, so it can read another container's secrets",
        Quoted(volume)
    );
    Diagnostic::new(codes::SECRET_EXPOSED, cause)
        .with_remedy("remove the mount unless that is meant")
        .in_container(container)
        .at(Location::Mount(volume.into()))
}

/// Checks that a mount of one file from the secrets volume of `owner` names a file that the fetch
/// writes. Otherwise the kubelet mounts an empty folder there.
///
/// The diagnostic points at the container. A container often mounts this volume several times, so
/// the volume's name could lead to the wrong mount.
fn check_sub_path(mount: &VolumeMount<'_>, owner: &Target<'_>) -> Option<Diagnostic> {
    let files = owner.delivery.file_options()?;
    let [name] = segments(mount.sub_path.as_deref()?)[..] else {
        return None;
    };
    // A refreshed volume keeps its files in a folder, which our own mount names as its `subPath`.
    if owner.refresh.is_some() || files.may_write(name) {
        return None;
    }
    let cause = format!("its subPath {} is no fetched file", Quoted(name));
    let remedy = format!("add the setting file.{name:.63}");
    Some(Diagnostic::new(codes::UNKNOWN_VOLUME, cause).with_remedy(remedy))
}

/// A process that is not root gets added capabilities only through the file capabilities of its
/// program. With `allowPrivilegeEscalation: false`, those work only if the container runtime starts
/// the program directly, and not if our wrapper does.
pub fn check_capabilities(pod: &Pod<'_>, target: &Target<'_>, warnings: &mut Warnings) {
    let container = target.container();
    let Some(context) = &container.security_context else {
        return;
    };
    let is_non_root = match pod.uid_of(container) {
        Some(uid) => uid != 0,
        None => pod.asks_for_non_root(container),
    };
    let adds_capabilities = context
        .capabilities
        .as_ref()
        .is_some_and(|capabilities| !capabilities.add.is_empty());
    let has_wrapper = target.delivery.mode() != Mode::Files;
    if is_non_root
        && adds_capabilities
        && has_wrapper
        && context.allow_privilege_escalation == Some(false)
    {
        let cause = "behind our wrapper, its program cannot use the capabilities that it adds";
        warnings.push(
            Diagnostic::new(codes::CAPABILITIES_LOST, cause)
                .with_remedy("if it needs them, use mode files")
                .in_container(target.name())
                .at(Location::ContainerField("securityContext/capabilities")),
        );
    }
}

/// Checks the limit in `spec.resources`, which also binds the helper that runs `op`.
pub fn check_memory_limit(pod: &Pod<'_>, warnings: &mut Warnings) {
    let limit = pod.spec.resources.and_then(Resources::memory_limit);
    if limit.is_some_and(|limit| is_less(limit, MEMORY_FOR_OP)) {
        let cause = format!(
            "the pod's own memory limit is under the {MEMORY_FOR_OP} that op may need, \
             so it may be killed"
        );
        warnings.push(
            Diagnostic::new(codes::LOW_MEMORY_LIMIT, cause).with_remedy("raise spec.resources"),
        );
    }
}

/// A sandbox keeps an in-memory volume inside itself, and the kubelet resolves a `subPath` outside.
pub fn check_runtime(pod: &Pod<'_>, targets: &[Target<'_>], warnings: &mut Warnings) {
    let Some(class) = pod.possible_sandbox() else {
        return;
    };
    for target in targets {
        if target.refresh.is_some() || target.rendered().next().is_some() {
            let cause = format!(
                "if runtime {} is a sandbox, its subPath mounts of our files may be empty",
                Quoted(class)
            );
            warnings.push(
                Diagnostic::new(codes::SANDBOXED_RUNTIME, cause)
                    .with_remedy("use file settings without refresh there")
                    .in_container(target.name()),
            );
        }
    }
}
