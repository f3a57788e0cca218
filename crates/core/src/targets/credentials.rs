//! Warns of credentials that cannot work.

use op_contract::credentials::{CONNECT_HOST, CONNECT_TOKEN, SERVICE_ACCOUNT_TOKEN};

use super::target::Target;
use crate::message::{Denial, DenialReason, Warnings};
use crate::names;
use op_contract::diagnostic::Quoted;

/// `has` tells whether the container will have a variable, of its own or from a setting.
pub fn check(
    target: &Target<'_>,
    has: impl Fn(&str) -> bool,
    warnings: &mut Warnings,
) -> Result<(), Denial> {
    let may_have_more = !target.container().env_from.is_empty();
    let message = match (
        has(SERVICE_ACCOUNT_TOKEN),
        has(CONNECT_TOKEN),
        has(CONNECT_HOST),
    ) {
        (true, true, _) => {
            "both kinds of credentials are set and op prefers Connect; remove one token"
        }
        _ if may_have_more => return Ok(()),
        (false, false, _) if target.has_lost_its_fetch() => {
            let fetch = names::fetch_container(target.name());
            let message = format_args!(
                "its token was in init container {}, which is gone; create the pod from its original manifest",
                Quoted(&fetch)
            );
            return Err(Denial::about(
                target.name(),
                DenialReason::Conflict,
                message,
            ));
        }
        (false, false, false) => {
            "no 1Password credentials; set service-account-secret, or connect-secret and connect-host"
        }
        (false, true, false) => "OP_CONNECT_TOKEN is set without OP_CONNECT_HOST; set connect-host",
        (false, false, true) => {
            "OP_CONNECT_HOST is set without OP_CONNECT_TOKEN; set connect-secret"
        }
        (true, false, true) => "OP_CONNECT_HOST is set beside a service account token; remove it",
        _ => return Ok(()),
    };
    warnings.about(target.name(), message);
    Ok(())
}
