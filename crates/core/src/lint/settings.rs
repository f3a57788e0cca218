//! Warnings about settings that are misspelt or misplaced, or will do nothing.

use crate::message::Warnings;
use crate::names::COPY_OP;
use crate::observe::Observation;
use crate::pod::DOMAIN;
use crate::settings::options::Delivery;
use crate::settings::{Key, Setting, remedy_for_unknown};
use crate::targets::Target;
use op_contract::backend::Backend;
use op_contract::diagnostic::Quoted;
use op_contract::spelling::closest;

pub fn about_keys<'a>(
    observation: &Observation<'_>,
    settings: impl Iterator<Item = Setting<'a>>,
    warnings: &mut Warnings,
) {
    for setting in settings {
        if warnings.is_full() {
            return;
        }
        let is_missing =
            |scope: &&str| setting.source.is_pod() && observation.named(scope).is_none();
        if setting.key.is_none() {
            warnings.add(format_args!(
                "{setting} is not a setting; {}",
                remedy_for_unknown(setting.name)
            ));
        } else if setting.key == Some(Key::Inject) && !setting.source.is_pod() {
            warnings.add(format_args!("{setting} is ignored; put it on the pod"));
        } else if setting.scope.is_some() && setting.is_pod_wide() {
            warnings.add(format_args!(
                "{setting} cannot be scoped to a container; use {DOMAIN}/{}",
                setting.name
            ));
        } else if let Some(scope) = setting.scope.filter(is_missing) {
            match closest(scope, observation.names()) {
                Some(meant) => {
                    warnings.add(format_args!(
                        "{setting} names no container; did you mean {}?",
                        Quoted(meant)
                    ));
                }
                None => warnings.add(format_args!(
                    "{setting} names no container; correct or remove it"
                )),
            }
        }
    }
}

pub fn about_idle_ones(
    observation: &Observation<'_>,
    target: &Target<'_>,
    warnings: &mut Warnings,
) {
    let (observed, container) = (&target.observed, target.container());
    if matches!(&target.delivery, Delivery::Files(files) if files.is_empty())
        && target.rendered().next().is_none()
    {
        warnings.about(
            target.name(),
            "mode files has nothing to write; add a file.<name> or template.<name> setting",
        );
    }
    let is_no_url = |host: &str| {
        !host.is_empty()
            && !["http://", "https://", "$("]
                .iter()
                .any(|start| host.starts_with(start))
    };
    if target.backend == Backend::Connect
        && let Some(host) = target
            .settings
            .iter()
            .find(|setting| setting.key == Some(Key::ConnectHost))
        && is_no_url(host.value.trim())
    {
        warnings.about(
            target.name(),
            format_args!("{host} is no URL; start it with http:// or https://"),
        );
    }
    for setting in target
        .settings
        .iter()
        .filter(|setting| setting.source.is_pod() && !setting.value.is_empty())
    {
        let is_too_late = match (setting.key, &target.delivery) {
            (Some(Key::Command), _) => {
                if setting.scope.is_some()
                    && !container.command.is_empty()
                    && !observed.was_injected()
                {
                    warnings.about(
                        target.name(),
                        format_args!("its own command overrides {setting}; remove one"),
                    );
                }
                false
            }
            (Some(Key::Version), _) => {
                target.backend == Backend::Op && has_other_version(observation, target)
            }
            (Some(Key::Masking), Delivery::Run(run)) => {
                let mut flags = container.argv().take_while(|word| *word != "--");
                run.masking
                    && observed.wrapper.is_some()
                    && flags.any(|word| word == "--no-masking")
            }
            _ => false,
        };
        if is_too_late {
            let message =
                "comes too late, as the container is already injected; use the original manifest";
            warnings.about(target.name(), format_args!("{setting} {message}"));
        }
    }
}

/// Whether an earlier pass chose another `op` image.
fn has_other_version(observation: &Observation<'_>, target: &Target<'_>) -> bool {
    let helper = match target.delivery {
        Delivery::Run(_) => observation.named(COPY_OP).map(|copy| copy.container),
        Delivery::Isolated(_) | Delivery::Files(_) => target.observed.fetch,
    };
    // Another webhook may have changed the repository, or added a digest.
    let has_tag =
        |image: &str| format!("{image}@").contains(&format!(":{}@", target.options.version));
    helper
        .and_then(|helper| helper.image.as_deref())
        .is_some_and(|image| !has_tag(image))
}
