//! Builds a [`Target`] in a pod of format 1.
//!
//! The `op-launch` in such a pod knows no rendered volumes, whole items, refresh or `literal`. The
//! variables that a token is built from also stay in the app, so that an undamaged pod is
//! unchanged.

use op_contract::diagnostic::Diagnostic;

use super::configure::{ConfiguredContainer, SelectedContainer};
use super::target::Target;
use super::token_parts::TokenParts;
use super::{backend, env_additions};
use crate::codes;
use crate::gateway::RuleCoverage;
use crate::message::{Denial, DenialReason, Warnings};
use crate::settings::{Key, Mode, NONE, Setting};

pub fn build_target<'a>(
    selected: SelectedContainer<'a, '_>,
    warnings: &mut Warnings,
) -> Result<Target<'a>, Denial> {
    let SelectedContainer {
        observed,
        mut settings,
        observation,
        ..
    } = selected;
    remove_newer_settings(observed.name(), &mut settings, warnings)?;
    let mut container = ConfiguredContainer::new(observed, settings, warnings)?;
    remove_literal(&mut container, warnings);
    container.check_reserved_names()?;

    let token_parts = TokenParts::default();
    let env = env_additions::choose(&container, &token_parts, RuleCoverage::NoGateway, warnings)?;
    let backend = backend::choose(&container, &env, observation, warnings)?;

    Ok(Target {
        uses_service_account: env.has_service_account(),
        observed: container.observed,
        settings: container.settings,
        options: container.options,
        delivery: container.delivery,
        backend,
        additions: env.additions,
        volumes: Vec::new(),
        token_parts,
        refresh: None,
    })
}

/// The pod's fetch would ignore these settings. The pod is denied if it asks for one itself, and
/// gets a warning if it only inherits one.
fn remove_newer_settings(
    container: &str,
    settings: &mut Vec<Setting<'_>>,
    warnings: &mut Warnings,
) -> Result<(), Denial> {
    for setting in settings.extract_if(.., |setting| is_newer_than_format_1(setting)) {
        let asks_for_nothing = ["", NONE].contains(&setting.value.trim());
        if asks_for_nothing {
            continue;
        }
        let diagnostic = unknown_to_release(container, setting).at(setting.location());
        if setting.source.is_pod() {
            return Err(DenialReason::Conflict.deny(diagnostic));
        }
        warnings.push(diagnostic);
    }
    Ok(())
}

fn is_newer_than_format_1(setting: &Setting<'_>) -> bool {
    matches!(
        setting.key,
        Some(Key::RenderVolumes | Key::EnvFromItem | Key::FilesFromItem | Key::Refresh)
    )
}

/// Only the wrapper of mode `isolated` is told about `literal`, so the other modes can keep it.
fn remove_literal(container: &mut ConfiguredContainer<'_>, warnings: &mut Warnings) {
    if container.delivery.mode() == Mode::Isolated && container.options.literal.is_some() {
        container.options.literal = None;
        warnings.push(unknown_to_release(container.name(), "the setting literal"));
    }
}

fn unknown_to_release(container: &str, setting: impl std::fmt::Display) -> Diagnostic {
    let cause = format!("it was injected by a release that does not know {setting}");
    Diagnostic::new(codes::ALREADY_INJECTED, cause)
        .with_remedy("use the original manifest")
        .in_container(container)
}
