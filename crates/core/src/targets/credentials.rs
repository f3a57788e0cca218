//! Warns of credentials that cannot work, or that are not kept safely.

use op_contract::credentials::{CONNECT_HOST, CONNECT_TOKEN, SERVICE_ACCOUNT_TOKEN, is_token};
use op_contract::diagnostic::{Diagnostic, Quoted};

use super::configure::ConfiguredContainer;
use crate::gateway::RuleCoverage;
use crate::message::{Denial, DenialReason, Warnings};
use crate::settings::options::{EnvAddition, EnvValue};
use crate::{codes, names};

/// Checks that the container has exactly one whole set of credentials. `is_set` tells whether the
/// container's own env or a setting gives a variable a value.
pub fn check_complete(
    container: &ConfiguredContainer<'_>,
    is_set: impl Fn(&str) -> bool,
    coverage: RuleCoverage,
    warnings: &mut Warnings,
) -> Result<(), Denial> {
    let has_service_account = is_set(SERVICE_ACCOUNT_TOKEN);
    let has_connect_token = is_set(CONNECT_TOKEN);
    let has_connect_host = is_set(CONNECT_HOST);
    let (code, cause, remedy) = match (has_service_account, has_connect_token, has_connect_host) {
        (true, true, _) => (
            codes::CONFLICTING_CREDENTIALS,
            "both kinds of credentials are set and op prefers Connect",
            "remove one token",
        ),
        // Whatever seems to be missing may come by `envFrom`.
        _ if container.has_env_from() => return Ok(()),
        (false, false, _) if container.has_lost_its_fetch() => {
            return Err(token_is_gone(container.name()));
        }
        (false, false, false) => (
            codes::MISSING_CREDENTIALS,
            "no 1Password credentials",
            remedy_for_no_credentials(coverage),
        ),
        (false, true, false) => (
            codes::MISSING_CREDENTIALS,
            "OP_CONNECT_TOKEN is set without OP_CONNECT_HOST",
            "set connect-host",
        ),
        (false, false, true) => (
            codes::MISSING_CREDENTIALS,
            "OP_CONNECT_HOST is set without OP_CONNECT_TOKEN",
            "set connect-secret",
        ),
        (true, false, true) => (
            codes::CONFLICTING_CREDENTIALS,
            "OP_CONNECT_HOST is set beside a service account token",
            "remove it",
        ),
        (true, false, false) | (false, true, true) => return Ok(()),
    };
    warnings.push(
        Diagnostic::new(code, cause)
            .with_remedy(remedy)
            .in_container(container.name()),
    );
    Ok(())
}

fn remedy_for_no_credentials(coverage: RuleCoverage) -> &'static str {
    match coverage {
        RuleCoverage::NoGateway => "set service-account-secret, or connect-secret and connect-host",
        RuleCoverage::NoRule => "add the namespace to gateway.rules, or give it a token",
        RuleCoverage::HasRule => {
            "to use the gateway, set mode to isolated and resolver to gateway, or give it a token"
        }
    }
}

fn token_is_gone(container: &str) -> Denial {
    let fetch = names::fetch_container(container);
    let cause = format!(
        "its token was in init container {}, which is gone",
        Quoted(&fetch)
    );
    let diagnostic = Diagnostic::new(codes::TOKEN_LOST, cause)
        .with_remedy("create the pod from its original manifest")
        .in_container(container);
    DenialReason::Conflict.deny(diagnostic)
}

/// Checks the tokens that settings add to the container.
pub fn check_added_tokens(
    container: &ConfiguredContainer<'_>,
    additions: &[EnvAddition<'_>],
    warnings: &mut Warnings,
) {
    for token in additions.iter().filter(|addition| is_token(addition.name)) {
        let setting = token.setting;
        if !setting.source.is_pod() && container.has_lost_its_fetch() {
            let cause =
                format!("its token went with its fetch container, so {setting} supplies one");
            warnings.push(
                Diagnostic::new(codes::TOKEN_LOST, cause)
                    .with_remedy("if it had its own, create the pod from its original manifest")
                    .in_container(container.name())
                    .at(setting.location()),
            );
        }
        if matches!(token.value, EnvValue::Plain(text) if !text.starts_with("$(")) {
            let cause = format!("{setting} holds a token in plain text");
            warnings.push(
                Diagnostic::new(codes::TOKEN_IN_PLAIN_TEXT, cause)
                    .with_remedy("use service-account-secret or connect-secret")
                    .in_container(container.name())
                    .at(setting.location()),
            );
        }
    }
}
