//! Finds the command of a container that has none in its spec.
//!
//! A wrapper goes into `command`, and that replaces the image's `ENTRYPOINT` and `CMD`. So the
//! patch must spell out what the runtime would have run.

use std::borrow::Cow;
use std::collections::BTreeMap;

use op_contract::diagnostic::{Diagnostic, Quoted};
use op_contract::expansion::escape;

use crate::codes;
use crate::message::{Denial, DenialReason};
use crate::pod::{Container, Entrypoint, Entrypoints, ImageQuery, Pod};
use crate::settings::options::Delivery;
use crate::targets::Target;

/// The architectures become part of a cache key, which a pod's author must not be able to inflate.
const MAX_ARCHITECTURES: usize = 16;
const MAX_ARCHITECTURE_LENGTH: usize = 63;

/// Returns one query for each distinct image whose entrypoint the plan needs.
pub fn images_to_look_up(pod: &Pod<'_>, targets: &[Target<'_>]) -> Vec<ImageQuery> {
    let mut always_pulled_by_image: BTreeMap<&str, bool> = BTreeMap::new();
    for target in targets.iter().filter(|target| needs_lookup(target)) {
        let container = target.container();
        *always_pulled_by_image.entry(image(container)).or_default() |= is_always_pulled(container);
    }
    if always_pulled_by_image.is_empty() {
        return Vec::new();
    }
    let architectures = required_architectures(pod);
    always_pulled_by_image
        .into_iter()
        .map(|(image, always_pulled)| ImageQuery {
            image: image.into(),
            architectures: architectures.clone(),
            always_pulled,
        })
        .collect()
}

fn needs_lookup(target: &Target<'_>) -> bool {
    !matches!(target.delivery, Delivery::Files(_))
        && target.observed.wrapper.is_none()
        && target.container().command.is_empty()
        && target.options.command.is_none()
}

fn image<'a>(container: &'a Container<'_>) -> &'a str {
    container.image.as_deref().unwrap_or_default()
}

/// A pod template has no default pull policy filled in yet, so this applies Kubernetes' rule.
fn is_always_pulled(container: &Container<'_>) -> bool {
    if let Some(policy) = container.image_pull_policy.as_deref() {
        return policy == "Always";
    }
    let last_part = image(container).rsplit('/').next().unwrap_or_default();
    last_part.ends_with(":latest") || !last_part.contains(':')
}

fn required_architectures(pod: &Pod<'_>) -> Vec<String> {
    let names = pod
        .required_of_node("kubernetes.io/arch")
        .unwrap_or_default();
    let is_small = names.len() <= MAX_ARCHITECTURES
        && names
            .iter()
            .all(|name| name.len() <= MAX_ARCHITECTURE_LENGTH);
    if is_small { names } else { Vec::new() }
}

/// The words that the runtime would have put in front of the container's own `command` and `args`.
pub fn implied_command<'a>(
    target: &'a Target<'a>,
    entrypoints: &'a Entrypoints,
) -> Result<Vec<Cow<'a, str>>, Denial> {
    let container = target.container();
    if !container.command.is_empty() {
        return Ok(Vec::new());
    }
    if let Some(words) = &target.options.command {
        return Ok(words.iter().map(Cow::from).collect());
    }

    let found =
        looked_up(container, entrypoints).map_err(|why| unknown_entrypoint(container, why))?;
    // The runtime reads `ENTRYPOINT [""]` as no entrypoint, and lets `args` replace `CMD`.
    let entrypoint = if found.entrypoint == [""] {
        &[][..]
    } else {
        &found.entrypoint
    };
    let cmd = if container.args.is_empty() {
        &found.cmd[..]
    } else {
        &[]
    };
    if entrypoint.is_empty() && cmd.is_empty() && container.args.is_empty() {
        let why = "the image has neither ENTRYPOINT nor CMD; add one";
        return Err(unknown_entrypoint(container, why));
    }
    // The kubelet expands `$(VAR)` in a pod's command, but never in an image's.
    Ok(entrypoint
        .iter()
        .chain(cmd)
        .map(|word| escape(word))
        .collect())
}

/// An error says why the look-up failed, and what would make it work.
fn looked_up<'a>(
    container: &Container<'_>,
    entrypoints: &'a Entrypoints,
) -> Result<&'a Entrypoint, &'a str> {
    match entrypoints.get(image(container)) {
        Some(Ok(found)) => Ok(found),
        Some(Err(_)) if container.image_pull_policy.as_deref() == Some("Never") => Err(
            "its pull policy is Never, and a node's own images cannot be read; \
             push it to a registry",
        ),
        Some(Err(why)) => Err(why),
        None => Err("it was not looked up"),
    }
}

/// `why` has a remedy of its own, so the message offers two.
fn unknown_entrypoint(container: &Container<'_>, why: &str) -> Denial {
    let cause = format!(
        "it has no command, and the entrypoint of image {} is unknown: {why}. \
         Or give it a command, or the annotation {}.operator.1password.io/command",
        Quoted(image(container)),
        &*container.name,
    );
    let diagnostic =
        Diagnostic::new(codes::ENTRYPOINT_UNKNOWN, cause).in_container(&container.name);
    DenialReason::Entrypoint.deny(diagnostic)
}
