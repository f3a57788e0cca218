//! What stands in for the `command` of a container that has none.

use std::borrow::Cow;
use std::collections::BTreeMap;

use op_contract::expansion::escape;

use crate::message::{Denial, DenialReason};
use crate::pod::{Container, Entrypoints, ImageQuery, Pod};
use crate::settings::options::Delivery;
use crate::targets::Target;
use op_contract::diagnostic::Quoted;

fn needs_lookup(target: &Target<'_>) -> bool {
    !matches!(target.delivery, Delivery::Files(_))
        && target.observed.wrapper.is_none()
        && target.container().command.is_empty()
        && target.options.command.is_none()
}

fn image<'a>(container: &'a Container<'_>) -> &'a str {
    container.image.as_deref().unwrap_or_default()
}

/// Each once.
pub fn images_to_look_up(pod: &Pod<'_>, targets: &[Target<'_>]) -> Vec<ImageQuery> {
    let mut images: BTreeMap<&str, bool> = BTreeMap::new();
    for target in targets.iter().filter(|target| needs_lookup(target)) {
        let image = image(target.container());
        // A pod template has not been through defaulting yet.
        let by_default = || {
            image.ends_with(":latest")
                || !image.rsplit('/').next().unwrap_or_default().contains(':')
        };
        *images.entry(image).or_default() |= target
            .container()
            .image_pull_policy
            .as_deref()
            .map_or_else(by_default, |policy| policy == "Always");
    }
    if images.is_empty() {
        return Vec::new();
    }
    // The hints become part of a cache key, which must stay small.
    let is_small =
        |names: &Vec<String>| names.len() <= 16 && names.iter().all(|name| name.len() <= 63);
    let architectures = pod
        .required_of_node("kubernetes.io/arch")
        .filter(is_small)
        .unwrap_or_default();
    let query = |(image, always_pulled): (&str, bool)| ImageQuery {
        image: image.into(),
        architectures: architectures.clone(),
        always_pulled,
    };
    images.into_iter().map(query).collect()
}

/// The words that, followed by the container's own `command` and `args`, are what the runtime would have run.
pub fn stand_in<'a>(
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
    let deny = |why: &str| {
        let message = format_args!(
            "it has no command, and the entrypoint of image {} is unknown: {why}. \
             Or give it a command, or the annotation {}.operator.1password.io/command",
            Quoted(image(container)),
            &*container.name,
        );
        Denial::about(&container.name, DenialReason::Entrypoint, message)
    };
    let found = match entrypoints.get(image(container)) {
        Some(Ok(found)) => found,
        Some(Err(_)) if container.image_pull_policy.as_deref() == Some("Never") => {
            return Err(deny(
                "its pull policy is Never, and a node's own images cannot be read; push it to a registry",
            ));
        }
        Some(Err(why)) => return Err(deny(why)),
        None => return Err(deny("it was not looked up")),
    };
    // The runtime reads `ENTRYPOINT [""]` as none.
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
        return Err(deny("the image has neither ENTRYPOINT nor CMD; add one"));
    }
    // The kubelet expands a pod's command, but never an image's.
    Ok(entrypoint
        .iter()
        .chain(cmd)
        .map(|word| escape(word))
        .collect())
}
