//! Decides whether a container uses the gateway or a token of its own.
//!
//! The nearer of the two wins. So a pod or a namespace that has a token keeps it when a rule is
//! added, and a cluster can move to the gateway one namespace, or one pod, at a time.

use op_contract::backend::Backend;
use op_contract::credentials::{is_credential, is_token};
use op_contract::diagnostic::{Diagnostic, Location, Quoted};

use super::configure::ConfiguredContainer;
use crate::codes;
use crate::gateway::RuleCoverage;
use crate::message::Warnings;
use crate::observe::ObservedContainer;
use crate::settings::{Key, Mode, Setting, SettingSource};

/// A container that an earlier pass has injected in another way stays as it is.
pub fn adjust_settings(
    observed: &ObservedContainer<'_>,
    settings: &mut Vec<Setting<'_>>,
    coverage: RuleCoverage,
) {
    let has_other_backend = observed
        .earlier_backend
        .is_some_and(|backend| backend != Backend::Gateway);
    let is_in_mode_run = observed
        .wrapper
        .is_some_and(|wrapper| wrapper.mode == Mode::Run);
    if !has_other_backend && !is_in_mode_run {
        apply_rule(settings, coverage, own_token(observed).is_some());
    }
}

/// Adds a rule's settings if they apply, and removes a `resolver: gateway` that a nearer token
/// beats. `settings` are sorted by name, and stay so.
pub fn apply_rule(settings: &mut Vec<Setting<'_>>, coverage: RuleCoverage, has_own_token: bool) {
    if coverage == RuleCoverage::HasRule && rule_applies(settings, has_own_token) {
        settings.extend(Setting::of_rule());
        settings.sort_by_key(|setting| (setting.name, setting.distance()));
        settings.dedup_by_key(|setting| setting.name);
    } else if let Some(resolver) = find(settings, Key::Resolver)
        && asks_for_gateway(&resolver)
        && has_token_nearer_than(&resolver, settings, has_own_token)
    {
        settings.retain(|setting| setting.key != Some(Key::Resolver));
    }
}

fn rule_applies(settings: &[Setting<'_>], has_own_token: bool) -> bool {
    let [mode, resolver] = Setting::of_rule().map(|of_rule| {
        let other = settings.iter().find(|setting| setting.key == of_rule.key);
        let nearer = other.filter(|setting| setting.source < SettingSource::Rule);
        *nearer.unwrap_or(&of_rule)
    });
    // An empty mode cancels the farther settings, and so means mode `run`.
    !["", Mode::Run.name()].contains(&mode.value.trim())
        && asks_for_gateway(&resolver)
        && !has_token_nearer_than(&resolver, settings, has_own_token)
}

fn find<'a>(settings: &[Setting<'a>], key: Key) -> Option<Setting<'a>> {
    let setting = settings.iter().find(|setting| setting.key == Some(key));
    setting.copied()
}

fn asks_for_gateway(resolver: &Setting<'_>) -> bool {
    resolver.value.trim().parse() == Ok(Backend::Gateway)
}

/// A token in the container's own `env` beats an inherited `resolver`, but not the pod's own.
fn has_token_nearer_than(
    resolver: &Setting<'_>,
    settings: &[Setting<'_>],
    has_own_token: bool,
) -> bool {
    let mut tokens = settings.iter().filter(|setting| gives_token(setting));
    tokens.any(|token| token.distance() < resolver.distance())
        || (!resolver.source.is_pod() && has_own_token)
}

fn gives_token(setting: &Setting<'_>) -> bool {
    let is_for_token = match setting.key {
        Some(Key::ServiceAccountSecret | Key::ConnectSecret) => true,
        Some(Key::Env) => is_token(setting.suffix()),
        _ => false,
    };
    is_for_token && !setting.value.is_empty()
}

/// The name of the first token that the container's own `env` gives a value.
fn own_token<'a>(observed: &ObservedContainer<'a>) -> Option<&'a str> {
    let entry = observed.container.env.iter().find(|entry| {
        is_token(&entry.name) && (!entry.value().is_empty() || entry.value_from.is_some())
    })?;
    Some(&entry.name)
}

/// A pod that uses the gateway must not depend on a token's Secret, which its namespace may lack.
pub fn remove_credentials(container: &mut ConfiguredContainer<'_>, warnings: &mut Warnings) {
    let name = container.name();
    if let Some(variable) = own_token(&container.observed) {
        let location = Location::Env(variable.into());
        warnings.push(unused(format_args!("env {}", Quoted(variable)), name).at(location));
    }
    let additions = &mut container.options.env;
    for addition in additions.extract_if(.., |addition| is_credential(addition.name)) {
        let setting = addition.setting;
        container
            .settings
            .retain(|other| other.name != setting.name);
        if setting.source.is_pod() {
            warnings.push(unused(setting, name).at(setting.location()));
        }
    }
}

fn unused(credential: impl std::fmt::Display, container: &str) -> Diagnostic {
    let cause = format!("{credential} is not used, as the gateway needs no credentials");
    Diagnostic::new(codes::CONFLICTING_CREDENTIALS, cause)
        .with_remedy("remove it")
        .in_container(container)
}
