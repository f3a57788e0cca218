//! Chooses the env entries that settings add to a container, credentials among them.

use std::collections::BTreeMap;

use op_contract::credentials::{CONNECT_HOST, CONNECT_TOKEN, SERVICE_ACCOUNT_TOKEN, is_token};
use op_contract::expansion;
use serde_json::value::RawValue;

use super::credentials;
use super::target::Target;
use crate::message::{Denial, Warnings};
use crate::pod::EnvVar;
use crate::settings::options::{EnvAddition, EnvValue};
use op_contract::diagnostic::Quoted;

fn is_blank(entry: &EnvVar<'_>) -> bool {
    entry.value().is_empty() && entry.value_from.is_none()
}

/// The container's own entries, by name. Credentials that an earlier pass moved to its fetch container still count,
/// and the blanks that it left in their place do not.
fn own_env<'a>(target: &Target<'a>) -> BTreeMap<&'a str, &'a EnvVar<'a>> {
    let observed = &target.observed;
    let moved = observed
        .copies
        .iter()
        .copied()
        .filter(|(name, _)| target.holds_credential(name));
    let has_our_blanks = target.delivery.files().is_some() && observed.was_injected();
    let own =
        observed.container.env.iter().filter(|entry| {
            !(has_our_blanks && target.holds_token(&entry.name) && is_blank(entry))
        });
    moved
        .chain(own.map(|entry| (&*entry.name, entry)))
        .collect()
}

/// The entries to add, in the order of their insertion: inherited ones, then the pod's.
pub fn choose<'a>(
    target: &Target<'a>,
    warnings: &mut Warnings,
) -> Result<Vec<EnvAddition<'a>>, Denial> {
    let (container, own) = (target.name(), own_env(target));
    let has_own = |name: &str| own.get(name).is_some_and(|entry| !is_blank(entry));

    let mut additions = target.options.env.clone();
    additions.sort_by_key(|addition| (addition.name, addition.setting.distance()));
    additions.dedup_by_key(|addition| addition.name);

    // Credentials are a set: the nearest token decides, and at equal distance Connect wins, as in `op`.
    let nearest_token = [CONNECT_TOKEN, SERVICE_ACCOUNT_TOKEN]
        .into_iter()
        .find(|name| has_own(name))
        .or_else(|| {
            let tokens = additions
                .iter()
                .filter(|addition| is_token(addition.name) && !own.contains_key(addition.name));
            tokens
                .min_by_key(|addition| addition.setting.distance())
                .map(|addition| addition.name)
        });
    let (unused, used): (&[&str], &str) = match nearest_token {
        Some(CONNECT_TOKEN) => (&[SERVICE_ACCOUNT_TOKEN], "Connect"),
        Some(_) => (&[CONNECT_TOKEN, CONNECT_HOST], "a service account"),
        None => (&[], ""),
    };
    // A scoped token is meant to override the pod's; any other second kind is a mistake.
    let is_scoped_choice = additions
        .iter()
        .any(|addition| Some(addition.name) == nearest_token && addition.setting.scope.is_some());

    additions.retain(|addition| {
        let setting = addition.setting;
        if let Some(entry) = own.get(addition.name) {
            if setting.source.is_pod() && !says_the_same(entry, addition.value) {
                warnings.about(
                    container,
                    format_args!(
                        "its own env {} overrides {setting}; remove one",
                        Quoted(addition.name)
                    ),
                );
            }
            return false;
        }
        let is_unused = unused.contains(&addition.name);
        if is_unused && setting.source.is_pod() && (!is_scoped_choice || setting.scope.is_some()) {
            warnings.about(
                container,
                format_args!(
                    "both kinds of credentials are set and {used} is used; remove {setting}"
                ),
            );
        }
        !is_unused
    });
    additions.sort_by_key(|addition| {
        let expands = matches!(addition.value, EnvValue::Literal(text) if expansion::variables(text).next().is_some());
        (addition.setting.source.is_pod(), expands)
    });

    let has = |name: &str| has_own(name) || additions.iter().any(|addition| addition.name == name);
    credentials::check(target, has, warnings)?;
    for addition in &additions {
        if is_token(addition.name)
            && !addition.setting.source.is_pod()
            && target.has_lost_its_fetch()
        {
            let message = format_args!(
                "its token went with its fetch container, so {} supplies one; \
                 if it had its own, create the pod from its original manifest",
                addition.setting
            );
            warnings.about(container, message);
        }
        if is_token(addition.name)
            && matches!(addition.value, EnvValue::Literal(text) if !text.starts_with("$("))
        {
            let message =
                "holds a token in plain text; use service-account-secret or connect-secret";
            warnings.about(container, format_args!("{} {message}", addition.setting));
        }
    }
    Ok(additions)
}

/// Tells whether the container will have a variable, of its own or from its additions.
pub fn will_have<'t>(target: &'t Target<'_>) -> impl Fn(&str) -> bool + 't {
    let own = own_env(target);
    move |name| {
        own.get(name).is_some_and(|entry| !is_blank(entry))
            || target
                .additions
                .iter()
                .any(|addition| addition.name == name)
    }
}

fn says_the_same(entry: &EnvVar<'_>, value: EnvValue<'_>) -> bool {
    match (value, entry.value_from.map(RawValue::get)) {
        (EnvValue::Literal(text), None) => entry.value() == text,
        (EnvValue::Secret { name, key }, Some(source)) => {
            serde_json::from_str::<serde_json::Value>(source).is_ok_and(|source| {
                source["secretKeyRef"]["name"] == name && source["secretKeyRef"]["key"] == key
            })
        }
        _ => false,
    }
}
