//! Finds the variables that a token is built from, such as `MY_TOKEN` in
//! `OP_SERVICE_ACCOUNT_TOKEN: $(MY_TOKEN)`. They must leave the app together with the token.

use std::collections::{BTreeMap, BTreeSet};

use op_contract::credentials::{CONNECT_TOKEN, SERVICE_ACCOUNT_TOKEN, is_credential, is_token};
use op_contract::expansion;
use op_contract::layout::RESERVED_PREFIX;

use crate::observe::ObservedContainer;
use crate::settings::options::{EnvAddition, EnvValue};

#[derive(Default)]
pub struct TokenParts<'a>(BTreeSet<&'a str>);

impl<'a> TokenParts<'a> {
    /// Follows `$(VAR)` from both token variables, to any depth.
    pub fn find(observed: &ObservedContainer<'a>, from_settings: &[EnvAddition<'a>]) -> Self {
        let mut definitions = definitions_with_variables(observed, from_settings);
        let mut parts = BTreeSet::new();
        let mut pending = vec![SERVICE_ACCOUNT_TOKEN, CONNECT_TOKEN];
        while let Some(name) = pending.pop() {
            let texts = definitions.remove(name).unwrap_or_default();
            for part in texts.into_iter().flat_map(expansion::variables) {
                if !is_credential(part) && !part.starts_with(RESERVED_PREFIX) && parts.insert(part)
                {
                    pending.push(part);
                }
            }
        }
        Self(parts)
    }

    pub fn names(&self) -> impl Iterator<Item = &'a str> {
        self.0.iter().copied()
    }

    pub fn is_token_or_part(&self, variable: &str) -> bool {
        is_token(variable) || self.0.contains(variable)
    }

    /// Credentials are the tokens and Connect's host.
    pub fn is_credential_or_part(&self, variable: &str) -> bool {
        is_credential(variable) || self.0.contains(variable)
    }
}

/// For each variable, those of its definitions that use `$(VAR)`. The fetch's copies count too,
/// because after an earlier pass they are the only place that has the token and its parts.
fn definitions_with_variables<'a>(
    observed: &ObservedContainer<'a>,
    from_settings: &[EnvAddition<'a>],
) -> BTreeMap<&'a str, Vec<&'a str>> {
    let own = observed
        .container
        .env
        .iter()
        .map(|entry| (&*entry.name, entry.value()));
    let copies = observed
        .copies
        .iter()
        .map(|(name, copy)| (*name, copy.value()));
    let added = from_settings
        .iter()
        .filter_map(|addition| match addition.value {
            EnvValue::Plain(text) => Some((addition.name, text)),
            EnvValue::Secret { .. } => None,
        });
    let mut definitions: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for (name, text) in own.chain(copies).chain(added) {
        if text.contains("$(") {
            definitions.entry(name).or_default().push(text);
        }
    }
    definitions
}
