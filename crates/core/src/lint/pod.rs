//! Warnings about the rest of the pod: its mounts, privileges and limits.

use std::collections::BTreeMap;

use crate::config::MEMORY_FOR_OP;
use crate::message::Warnings;
use crate::names::{self, SECRETS_PREFIX, TOKEN_PREFIX, WORK_VOLUME};
use crate::observe::Observation;
use crate::pod::quantity::is_less;
use crate::pod::{Pod, Resources, segments};
use crate::settings::options::{Delivery, FileOptions};
use crate::targets::Target;
use op_contract::diagnostic::Quoted;

pub fn about_mounts(
    observation: &Observation<'_>,
    targets: &[Target<'_>],
    warnings: &mut Warnings,
) {
    let by_volume =
        std::cell::LazyCell::new(|| -> BTreeMap<String, (&Target<'_>, &FileOptions<'_>)> {
            let fetching = targets
                .iter()
                .filter_map(|target| Some((target, target.delivery.files()?)));
            fetching
                .map(|(target, files)| (names::secrets_volume(target.name()), (target, files)))
                .collect()
        });
    for observed in observation
        .containers
        .iter()
        .filter(|observed| observed.role.is_none())
    {
        for mount in observed.container.volume_mounts.iter() {
            let owner = mount
                .name
                .starts_with(SECRETS_PREFIX)
                .then(|| by_volume.get(&*mount.name))
                .flatten();
            let is_foreign = owner.is_some_and(|(owner, _)| owner.name() != observed.name());
            let is_for_helpers =
                &*mount.name == WORK_VOLUME || mount.name.starts_with(TOKEN_PREFIX);
            if is_foreign || (is_for_helpers && !by_volume.is_empty()) {
                let message = "so it can read another container's secrets; remove the mount unless that is meant";
                warnings.about(
                    observed.name(),
                    format_args!("it mounts {}, {message}", Quoted(&mount.name)),
                );
            }
            if let Some((owner, files)) = owner
                && let steps = segments(mount.sub_path.as_deref().unwrap_or_default())
                && let [name] = steps[..]
                && owner.refresh.is_none()
                && !files.may_have(name)
            {
                let message = format_args!(
                    "its subPath {} is no fetched file; add the setting file.{name:.63}",
                    Quoted(name)
                );
                warnings.about(observed.name(), message);
            }
        }
    }
}

/// Without privilege escalation, a program keeps its file capabilities only if the runtime starts it directly.
pub fn about_capabilities(pod: &Pod<'_>, target: &Target<'_>, warnings: &mut Warnings) {
    let Some(context) = &target.container().security_context else {
        return;
    };
    let is_non_root = pod
        .uid_of(target.container())
        .map_or(pod.asks_for_non_root(target.container()), |uid| uid != 0);
    if is_non_root
        && context.allow_privilege_escalation == Some(false)
        && context
            .capabilities
            .as_ref()
            .is_some_and(|capabilities| !capabilities.add.is_empty())
        && !matches!(target.delivery, Delivery::Files(_))
    {
        let message = "behind our wrapper, its program cannot use the capabilities that it adds; if it needs them, use mode files";
        warnings.about(target.name(), message);
    }
}

pub fn about_memory(pod: &Pod<'_>, warnings: &mut Warnings) {
    if pod
        .spec
        .resources
        .and_then(Resources::memory_limit)
        .is_some_and(|limit| is_less(limit, MEMORY_FOR_OP))
    {
        warnings.add(format_args!(
            "the pod's own memory limit is under the {MEMORY_FOR_OP} that op may need, so it may be killed; raise spec.resources"
        ));
    }
}
