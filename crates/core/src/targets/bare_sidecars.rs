//! Passes over a *bare sidecar* whose entrypoint cannot be looked up.
//!
//! `inject: "*"` also matches the sidecars that other tools add, often from a registry that we
//! cannot read. A bare sidecar has nothing in its spec that could hold a reference, so it is no
//! reason to deny the pod.

use op_contract::diagnostic::{Diagnostic, Quoted};
use op_contract::reference::SCHEME;

use super::target::Target;
use crate::codes;
use crate::message::Warnings;
use crate::pod::{Container, DOMAIN, Entrypoints, Pod};
use crate::settings::{self, Key, Mode, Setting};

/// The API server and the clouds' webhooks mount identity tokens here, in every container.
const TOKEN_FOLDER: &str = "/var/run/secrets/";

/// Removes those targets, unless no target would be left.
pub fn pass_over_bare_sidecars(
    pod: &Pod<'_>,
    targets: &mut Vec<Target<'_>>,
    entrypoints: &Entrypoints,
    warnings: &mut Warnings,
) {
    if targets
        .iter()
        .all(|target| is_passed_over(pod, target, entrypoints))
    {
        return;
    }
    for target in targets.extract_if(.., |target| is_passed_over(pod, target, entrypoints)) {
        warnings.push(passed_over(&target));
    }
}

fn is_passed_over(pod: &Pod<'_>, target: &Target<'_>, entrypoints: &Entrypoints) -> bool {
    is_bare_sidecar(pod, target) && !matches!(entrypoints.get(image(target)), Some(Ok(_)))
}

/// Whether the container is passed over if the look-up of its entrypoint fails.
pub fn is_bare_sidecar(pod: &Pod<'_>, target: &Target<'_>) -> bool {
    // Settings for the whole pod can give an app secrets that its own spec does not show.
    let may_be_app = target.settings.iter().any(delivers_secrets);
    is_bare(target.container())
        && !may_be_app
        && target.delivery.mode() != Mode::Files
        && target.options.command.is_none()
        && !is_named(pod, target)
}

fn is_bare(container: &Container<'_>) -> bool {
    let mut mounts = container.volume_mounts.iter();
    container.command.is_empty()
        && container.env.is_empty()
        && container.env_from.is_empty()
        && mounts.all(|mount| mount.mount_path.starts_with(TOKEN_FOLDER))
}

fn delivers_secrets(setting: &Setting<'_>) -> bool {
    let reads_whole_source = matches!(
        setting.key,
        Some(Key::EnvFromItem | Key::FilesFromItem | Key::EnvFile)
    );
    setting.value.contains(SCHEME) || (reads_whole_source && !setting.value.is_empty())
}

/// Whether `inject`, or the key of a setting, names the container.
fn is_named(pod: &Pod<'_>, target: &Target<'_>) -> bool {
    let inject = settings::inject(&pod.metadata).unwrap_or_default();
    settings::list(inject).any(|name| name == target.name())
        || target
            .settings
            .iter()
            .any(|setting| setting.scope.is_some())
}

fn image<'a>(target: &Target<'a>) -> &'a str {
    target.container().image.as_deref().unwrap_or_default()
}

fn passed_over(target: &Target<'_>) -> Diagnostic {
    let cause = format!(
        "it is passed over, as it has no env, mounts or command, and image {} cannot be looked up",
        Quoted(image(target))
    );
    let remedy = format!(
        "add it to exclude, or set {}.{DOMAIN}/command if it needs secrets",
        target.name()
    );
    Diagnostic::new(codes::ENTRYPOINT_UNKNOWN, cause)
        .with_remedy(remedy)
        .in_container(target.name())
}
