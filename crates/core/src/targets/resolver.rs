//! Settles how a container's fetch reaches 1Password.

use op_contract::layout::{CONNECT_HOST, CONNECT_TOKEN, SERVICE_ACCOUNT_TOKEN};

use super::additions;
use super::target::Target;
use crate::message::{Denial, Reason, Warnings};
use crate::names::COPY_LAUNCH;
use crate::observe::{Observation, resolver_of};
use crate::settings::Resolver;

/// Once its additions are chosen.
pub fn settle(
    target: &Target<'_>,
    observation: &Observation<'_>,
    warnings: &mut Warnings,
) -> Result<Resolver, Denial> {
    if target.delivery.files().is_none() {
        return Ok(Resolver::Op);
    }
    let earlier = if observation.is_format_1 {
        Some(Resolver::Op)
    } else {
        target.observed.fetch.map(resolver_of)
    };
    let Some((asked, setting)) = target.options.resolver else {
        return Ok(earlier.unwrap_or(Resolver::Op));
    };
    if let Some(earlier) = earlier {
        if earlier != asked && setting.source.is_pod() {
            let message = format_args!(
                "{setting} comes too late, as it is already injected with resolver {earlier}; use the original manifest"
            );
            warnings.about(target.name(), message);
        }
        return Ok(earlier);
    }
    if asked == Resolver::Op {
        return Ok(Resolver::Op);
    }

    let has = additions::will_have(target);
    if !setting.source.is_pod() {
        // `op` takes either kind of token, so a default must not change a container that may have a service account's.
        let has_connect = has(CONNECT_TOKEN) && has(CONNECT_HOST);
        let may_import_one = !has_connect && !target.container().env_from.is_empty();
        let had_op = target.has_lost_its_fetch() && observation.helper(COPY_LAUNCH).is_some();
        return Ok(if has(SERVICE_ACCOUNT_TOKEN) || may_import_one || had_op {
            Resolver::Op
        } else {
            Resolver::Connect
        });
    }
    if has(SERVICE_ACCOUNT_TOKEN) && !has(CONNECT_TOKEN) {
        let message = format_args!(
            "{setting} asks for Connect, but it has a service account's token; \
             set connect-secret and connect-host, or set resolver to op"
        );
        return Err(Denial::about(
            target.name(),
            Reason::InvalidSetting,
            message,
        ));
    }
    Ok(Resolver::Connect)
}
