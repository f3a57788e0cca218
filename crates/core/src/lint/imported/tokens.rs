//! Mistakes in the Secrets that hold 1Password tokens.

use op_contract::credentials::is_token;
use op_contract::diagnostic::{Diagnostic, Quoted};

use super::{Contents, Data, Finding, key_location};
use crate::codes;
use crate::lint::rules::uses_gateway;
use crate::pod::imports::{Import, ImportKind};
use crate::settings::Mode;
use crate::settings::options::EnvValue;
use crate::targets::Target;

/// Checks the keys that hold the container's 1Password tokens. These findings are never certain,
/// because a Secret in a manifest may be a placeholder that another tool fills.
pub(super) fn check_tokens(target: &Target<'_>, contents: &dyn Contents) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (import, key) in required_token_keys(target) {
        let Some(data) = contents.get(&import) else {
            continue;
        };
        let (predicate, remedy) = match data.get(&key) {
            None => ("does not exist", "add it, or name the key as name/key"),
            Some(token) if target.delivery.mode() == Mode::Run && token.trim_ascii() != token => (
                "has a line break or a space around the token, which mode run passes on to op",
                "remove it",
            ),
            Some(_) => continue,
        };
        let cause = format!("key {} of {import} {predicate}", Quoted(&key));
        findings.push(Finding {
            diagnostic: Diagnostic::new(codes::BAD_TOKEN_SECRET, cause)
                .with_remedy(remedy)
                .at(key_location(&import, &key)),
            is_certain: false,
        });
    }
    if uses_gateway(target) {
        findings.extend(check_env_from(target, contents));
    }
    findings
}

/// Admission cannot see a token in `envFrom`. So a rule moves such a container to the gateway,
/// whose rules may allow less than the token does.
fn check_env_from(target: &Target<'_>, contents: &dyn Contents) -> Option<Finding> {
    for (import, prefix) in target.container().env_imports() {
        let mut keys = contents.get(&import).into_iter().flat_map(Data::keys);
        let Some(key) = keys.find(|key| is_token(&format!("{prefix}{key}"))) else {
            continue;
        };
        let cause = format!("the token in {import} is not used, as the gateway is");
        return Some(Finding {
            diagnostic: Diagnostic::new(codes::CONFLICTING_CREDENTIALS, cause)
                .with_remedy("remove it or, to go on using it, set resolver to op")
                .at(key_location(&import, key)),
            is_certain: false,
        });
    }
    None
}

/// The object and key of each token that the container's own `env` or its settings require.
fn required_token_keys(target: &Target<'_>) -> Vec<(Import, String)> {
    let mut keys = Vec::new();
    for entry in target.container().env.iter() {
        if is_token(&entry.name)
            && let Some(imported) = entry.import()
            && !imported.is_optional
        {
            keys.push((imported.import, imported.key));
        }
    }
    for addition in &target.additions {
        if let EnvValue::Secret { name, key } = addition.value {
            let secret = Import {
                kind: ImportKind::Secret,
                name: name.into(),
            };
            keys.push((secret, key.into()));
        }
    }
    keys
}
