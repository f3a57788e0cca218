//! Warnings about settings that are misspelt or misplaced, or will do nothing.

use op_contract::backend::Backend;
use op_contract::diagnostic::{Diagnostic, Quoted};
use op_contract::spelling::closest;

use crate::codes;
use crate::message::Warnings;
use crate::names::COPY_OP;
use crate::observe::Observation;
use crate::pod::DOMAIN;
use crate::settings::options::Delivery;
use crate::settings::{Key, Setting, unknown_setting};
use crate::targets::Target;

/// Checks the key of each setting: its name, its source, and the container that it is scoped to.
pub fn check_keys<'a>(
    observation: &Observation<'_>,
    settings: impl Iterator<Item = Setting<'a>>,
    warnings: &mut Warnings,
) {
    for setting in settings {
        // A spelling suggestion is costly, and a pod may have thousands of wrong keys.
        if warnings.is_full() {
            return;
        }
        if let Some(diagnostic) = check_key(observation, &setting) {
            warnings.push(diagnostic.at(setting.location()));
        }
    }
}

fn check_key(observation: &Observation<'_>, setting: &Setting<'_>) -> Option<Diagnostic> {
    let Some(key) = setting.key else {
        return Some(unknown_setting(setting));
    };
    if key == Key::Inject && !setting.source.is_pod() {
        let cause = format!("{setting} is ignored");
        return Some(
            Diagnostic::new(codes::MISPLACED_SETTING, cause).with_remedy("put it on the pod"),
        );
    }
    let container = setting.scope?;
    if setting.is_pod_wide() {
        let cause = format!("{setting} cannot be scoped to a container");
        let remedy = format!("use {DOMAIN}/{}", setting.name);
        return Some(Diagnostic::new(codes::MISPLACED_SETTING, cause).with_remedy(remedy));
    }
    // A namespace's setting serves many pods, so it may name a container that this pod lacks.
    if setting.source.is_pod() && observation.named(container).is_none() {
        let cause = format!("{setting} names no container");
        let remedy = match closest(container, observation.names()) {
            Some(suggestion) => format!("did you mean {}?", Quoted(suggestion)),
            None => "correct or remove it".into(),
        };
        return Some(Diagnostic::new(codes::UNKNOWN_CONTAINER, cause).with_remedy(remedy));
    }
    None
}

/// Warns of a target's settings that are accepted, but will not do what their author expects.
pub fn check_effects(observation: &Observation<'_>, target: &Target<'_>, warnings: &mut Warnings) {
    check_mode_files_has_files(target, warnings);
    check_connect_host(target, warnings);
    for setting in &target.settings {
        if setting.is_set_by_pod()
            && let Some(diagnostic) = check_effect(observation, target, setting)
        {
            warnings.push(
                diagnostic
                    .in_container(target.name())
                    .at(setting.location()),
            );
        }
    }
}

fn check_mode_files_has_files(target: &Target<'_>, warnings: &mut Warnings) {
    if let Delivery::Files(files) = &target.delivery
        && files.is_empty()
        && target.rendered().next().is_none()
    {
        let cause = "mode files has nothing to write";
        warnings.push(
            Diagnostic::new(codes::SETTING_HAS_NO_EFFECT, cause)
                .with_remedy("add a file.<name> or template.<name> setting")
                .in_container(target.name()),
        );
    }
}

fn check_connect_host(target: &Target<'_>, warnings: &mut Warnings) {
    if target.backend != Backend::Connect {
        return;
    }
    let mut settings = target.settings.iter();
    let Some(setting) = settings.find(|setting| setting.key == Some(Key::ConnectHost)) else {
        return;
    };
    let host = setting.value.trim();
    // A `$(VAR)` at the start may supply the scheme.
    let may_be_url = ["http://", "https://", "$("]
        .iter()
        .any(|start| host.starts_with(start));
    if !host.is_empty() && !may_be_url {
        warnings.push(
            Diagnostic::new(codes::INVALID_SETTING, format_args!("{setting} is no URL"))
                .with_remedy("start it with http:// or https://")
                .in_container(target.name())
                .at(setting.location()),
        );
    }
}

/// Checks whether the container's own command, or an earlier pass, beats one of the pod's settings.
fn check_effect(
    observation: &Observation<'_>,
    target: &Target<'_>,
    setting: &Setting<'_>,
) -> Option<Diagnostic> {
    match setting.key? {
        // A `command` for the whole pod is meant for the containers that have none.
        Key::Command if setting.scope.is_some() && has_own_command(target) => {
            let cause = format!("its own command overrides {setting}");
            Some(Diagnostic::new(codes::SETTING_OVERRIDDEN, cause).with_remedy("remove one"))
        }
        Key::FetchTimeout if target.backend == Backend::Op => {
            let cause = format!("{setting} has no effect with resolver op");
            let diagnostic = Diagnostic::new(codes::SETTING_HAS_NO_EFFECT, cause);
            Some(diagnostic.with_remedy("use the gateway or resolver connect"))
        }
        Key::Version if has_other_op_version(observation, target) => Some(comes_too_late(setting)),
        Key::Masking if has_lost_masking(target) => Some(comes_too_late(setting)),
        _ => None,
    }
}

/// The warning for a setting that contradicts what an earlier pass has written.
pub fn comes_too_late(setting: &Setting<'_>) -> Diagnostic {
    let cause = format!("{setting} comes too late, as the container is already injected");
    Diagnostic::new(codes::ALREADY_INJECTED, cause).with_remedy("use the original manifest")
}

/// After an earlier pass, the container's command may be the one that we wrote.
fn has_own_command(target: &Target<'_>) -> bool {
    !target.container().command.is_empty() && !target.observed.was_injected()
}

/// Whether an earlier pass chose another version of the `op` image than the settings ask for.
fn has_other_op_version(observation: &Observation<'_>, target: &Target<'_>) -> bool {
    if target.backend != Backend::Op {
        return false;
    }
    let helper = match target.delivery {
        Delivery::Run(_) => observation.named(COPY_OP).map(|copy| copy.container),
        Delivery::Isolated(_) | Delivery::Files(_) => target.observed.fetch,
    };
    let Some(image) = helper.and_then(|helper| helper.image.as_deref()) else {
        return false;
    };
    // Another webhook may have changed the repository or added a digest, so only the tag is
    // compared. The added `@` marks the end of the tag in an image that has no digest.
    !format!("{image}@").contains(&format!(":{}@", target.options.version))
}

/// Whether the settings ask for masking, but an earlier pass has turned it off.
fn has_lost_masking(target: &Target<'_>) -> bool {
    let Delivery::Run(run) = &target.delivery else {
        return false;
    };
    let mut wrapper_words = target.container().argv().take_while(|word| *word != "--");
    run.masking
        && target.observed.wrapper.is_some()
        && wrapper_words.any(|word| word == "--no-masking")
}
