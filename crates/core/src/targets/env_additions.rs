//! Chooses the env entries that settings add to a container, including its credentials.

use std::collections::BTreeMap;

use op_contract::credentials::{
    CONNECT_HOST, CONNECT_TOKEN, Credentials, SERVICE_ACCOUNT_TOKEN, is_token,
};
use op_contract::diagnostic::{Diagnostic, Quoted};
use op_contract::expansion;

use super::configure::ConfiguredContainer;
use super::credentials;
use super::token_parts::TokenParts;
use crate::codes;
use crate::gateway::RuleCoverage;
use crate::message::{Denial, Warnings};
use crate::pod::EnvVar;
use crate::settings::options::{EnvAddition, EnvValue};

type EntriesByName<'a> = BTreeMap<&'a str, &'a EnvVar<'a>>;

/// The env that a container will have, apart from what its `envFrom` brings.
pub struct ChosenEnv<'a> {
    own: EntriesByName<'a>,
    /// The entries to add, in order: those from inherited settings, then those from the pod's own.
    pub additions: Vec<EnvAddition<'a>>,
}

impl ChosenEnv<'_> {
    /// Whether the container's own env or a setting gives the variable a value.
    pub fn is_set(&self, name: &str) -> bool {
        has_value(&self.own, name) || self.additions.iter().any(|addition| addition.name == name)
    }

    pub fn has_service_account(&self) -> bool {
        Credentials::choose_by_name(|name| self.is_set(name)).is_service_account()
    }
}

pub fn choose<'a>(
    container: &ConfiguredContainer<'a>,
    token_parts: &TokenParts<'a>,
    coverage: RuleCoverage,
    warnings: &mut Warnings,
) -> Result<ChosenEnv<'a>, Denial> {
    let own = own_entries(container, token_parts);
    let candidates = nearest_for_each_variable(&container.options.env);
    let token = TokenChoice::nearest(&own, &candidates);

    let mut additions = Vec::new();
    for addition in candidates {
        if let Some(entry) = own.get(addition.name) {
            warn_if_overridden(container.name(), entry, &addition, warnings);
        } else if let Some(token) = &token
            && token.rules_out(addition.name)
        {
            token.warn_if_mistaken(container.name(), &addition, warnings);
        } else {
            additions.push(addition);
        }
    }
    // `$(VAR)` sees only earlier entries, so those that use it go last among their kind.
    additions.sort_by_key(|addition| (addition.setting.source.is_pod(), uses_variables(addition)));

    let env = ChosenEnv { own, additions };
    if !container.uses_gateway() {
        credentials::check_complete(container, |name| env.is_set(name), coverage, warnings)?;
    }
    credentials::check_added_tokens(container, &env.additions, warnings);
    Ok(env)
}

/// The container's own env entries. The credentials that an earlier pass moved to the fetch still
/// count as the container's own, and the empty entries that it left in their place do not.
fn own_entries<'a>(
    container: &ConfiguredContainer<'a>,
    token_parts: &TokenParts<'a>,
) -> EntriesByName<'a> {
    let observed = &container.observed;
    let mut entries = EntriesByName::new();
    for (name, copy) in &observed.copies {
        if token_parts.is_credential_or_part(name) {
            entries.insert(name, copy);
        }
    }
    let may_have_placeholders = container.has_fetch() && observed.was_injected();
    for entry in observed.container.env.iter() {
        let is_placeholder =
            may_have_placeholders && token_parts.is_token_or_part(&entry.name) && is_empty(entry);
        if !is_placeholder {
            entries.insert(&entry.name, entry);
        }
    }
    entries
}

/// Two settings can name the same variable, as `connect-host` and `env.OP_CONNECT_HOST` do.
fn nearest_for_each_variable<'a>(additions: &[EnvAddition<'a>]) -> Vec<EnvAddition<'a>> {
    let mut nearest = additions.to_vec();
    nearest.sort_by_key(|addition| (addition.name, addition.setting.distance()));
    nearest.dedup_by_key(|addition| addition.name);
    nearest
}

/// Which kind of credentials the container uses. Settings for the other kind are left out, so that
/// a pod's service account is not beaten by the Connect token that its namespace hands down.
struct TokenChoice {
    is_connect: bool,
    /// Whether the token comes from a setting that is scoped to this container.
    is_scoped: bool,
}

impl TokenChoice {
    /// The container's own token is nearest. At equal distance Connect wins, as it does in `op`:
    /// `candidates` are sorted by name, so Connect's token comes first.
    fn nearest(own: &EntriesByName<'_>, candidates: &[EnvAddition<'_>]) -> Option<Self> {
        let own_token = [CONNECT_TOKEN, SERVICE_ACCOUNT_TOKEN]
            .into_iter()
            .find(|name| has_value(own, name));
        let added_token = candidates
            .iter()
            .filter(|addition| is_token(addition.name) && !own.contains_key(addition.name))
            .min_by_key(|addition| addition.setting.distance());
        let variable = own_token.or(added_token.map(|addition| addition.name))?;
        Some(Self {
            is_connect: variable == CONNECT_TOKEN,
            is_scoped: candidates
                .iter()
                .any(|addition| addition.name == variable && addition.setting.scope.is_some()),
        })
    }

    fn rules_out(&self, variable: &str) -> bool {
        if self.is_connect {
            variable == SERVICE_ACCOUNT_TOKEN
        } else {
            variable == CONNECT_TOKEN || variable == CONNECT_HOST
        }
    }

    /// A token that is scoped to the container is meant to override the pod's, and the pod's is
    /// meant to override an inherited one. Any other second kind of credentials is a mistake.
    fn warn_if_mistaken(&self, container: &str, unused: &EnvAddition<'_>, warnings: &mut Warnings) {
        let setting = unused.setting;
        let is_overridden_on_purpose =
            !setting.source.is_pod() || (self.is_scoped && setting.scope.is_none());
        if is_overridden_on_purpose {
            return;
        }
        let used = if self.is_connect {
            "Connect"
        } else {
            "a service account"
        };
        let cause = format!("both kinds of credentials are set and {used} is used");
        warnings.push(
            Diagnostic::new(codes::CONFLICTING_CREDENTIALS, cause)
                .with_remedy(format_args!("remove {setting}"))
                .in_container(container)
                .at(setting.location()),
        );
    }
}

/// Overriding an inherited setting is normal. Overriding one on the same pod is likely a mistake.
fn warn_if_overridden(
    container: &str,
    own: &EnvVar<'_>,
    addition: &EnvAddition<'_>,
    warnings: &mut Warnings,
) {
    let setting = addition.setting;
    if setting.source.is_pod() && !has_same_value(own, addition.value) {
        let cause = format!("its own env {} overrides {setting}", Quoted(addition.name));
        warnings.push(
            Diagnostic::new(codes::SETTING_OVERRIDDEN, cause)
                .with_remedy("remove one")
                .in_container(container)
                .at(setting.location()),
        );
    }
}

fn has_same_value(entry: &EnvVar<'_>, value: EnvValue<'_>) -> bool {
    match (value, entry.value_from) {
        (EnvValue::Plain(text), None) => entry.value() == text,
        (EnvValue::Secret { name, key }, Some(value_from)) => {
            let value_from: serde_json::Value =
                serde_json::from_str(value_from.get()).unwrap_or_default();
            let selector = &value_from["secretKeyRef"];
            selector["name"] == name && selector["key"] == key
        }
        _ => false,
    }
}

fn has_value(entries: &EntriesByName<'_>, name: &str) -> bool {
    entries.get(name).is_some_and(|entry| !is_empty(entry))
}

fn is_empty(entry: &EnvVar<'_>) -> bool {
    entry.value().is_empty() && entry.value_from.is_none()
}

fn uses_variables(addition: &EnvAddition<'_>) -> bool {
    match addition.value {
        EnvValue::Plain(text) => expansion::variables(text).next().is_some(),
        EnvValue::Secret { .. } => false,
    }
}
