//! Finds the variables that a token is built from, as in `OP_SERVICE_ACCOUNT_TOKEN: $(MY_TOKEN)`.

use std::collections::{BTreeMap, BTreeSet};

use op_contract::credentials::{CONNECT_TOKEN, SERVICE_ACCOUNT_TOKEN, is_credential};
use op_contract::expansion;
use op_contract::layout::RESERVED_PREFIX;

use crate::observe::Observed;
use crate::settings::options::{EnvAddition, EnvValue};

/// After an earlier pass, the token and its parts stand only among the fetch's copies.
pub fn of<'a>(observed: &Observed<'a>, settings: &[EnvAddition<'a>]) -> BTreeSet<&'a str> {
    let own = observed
        .container
        .env
        .iter()
        .map(|entry| (&*entry.name, entry.value()));
    let copies = observed
        .copies
        .iter()
        .map(|(name, copy)| (*name, copy.value()));
    let added = settings.iter().filter_map(|addition| match addition.value {
        EnvValue::Literal(text) => Some((addition.name, text)),
        EnvValue::Secret { .. } => None,
    });
    let mut texts: BTreeMap<&str, Vec<&'a str>> = BTreeMap::new();
    for (name, text) in own
        .chain(copies)
        .chain(added)
        .filter(|(_, text)| text.contains("$("))
    {
        texts.entry(name).or_default().push(text);
    }

    let (mut parts, mut pending) = (BTreeSet::new(), vec![SERVICE_ACCOUNT_TOKEN, CONNECT_TOKEN]);
    while let Some(name) = pending.pop() {
        for part in texts
            .remove(name)
            .into_iter()
            .flatten()
            .flat_map(expansion::variables)
        {
            if !is_credential(part) && !part.starts_with(RESERVED_PREFIX) && parts.insert(part) {
                pending.push(part);
            }
        }
    }
    parts
}
