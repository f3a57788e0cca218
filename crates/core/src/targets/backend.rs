//! Settles how a container's fetch reaches 1Password.

use op_contract::credentials::{CONNECT_HOST, CONNECT_TOKEN, SERVICE_ACCOUNT_TOKEN};

use super::env_additions;
use super::target::Target;
use crate::message::{Denial, DenialReason, Warnings};
use crate::names::COPY_LAUNCH;
use crate::observe::{Observation, resolver_of};
use op_contract::backend::Backend;

/// Once its additions are chosen.
pub fn settle(
    target: &Target<'_>,
    observation: &Observation<'_>,
    warnings: &mut Warnings,
) -> Result<Backend, Denial> {
    if target.delivery.files().is_none() {
        return Ok(Backend::Op);
    }
    let earlier = if observation.is_format_1 {
        Some(Backend::Op)
    } else {
        target.observed.fetch.map(resolver_of)
    };
    let Some((asked, setting)) = target.options.resolver else {
        return Ok(earlier.unwrap_or(Backend::Op));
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
    if asked == Backend::Op {
        return Ok(Backend::Op);
    }

    let has = env_additions::will_have(target);
    if !setting.source.is_pod() {
        // `op` takes either kind of token, so a default must not change a container that may have a service account's.
        let has_connect = has(CONNECT_TOKEN) && has(CONNECT_HOST);
        let may_import_one = !has_connect && !target.container().env_from.is_empty();
        let had_op = target.has_lost_its_fetch() && observation.helper(COPY_LAUNCH).is_some();
        return Ok(if has(SERVICE_ACCOUNT_TOKEN) || may_import_one || had_op {
            Backend::Op
        } else {
            Backend::Connect
        });
    }
    if has(SERVICE_ACCOUNT_TOKEN) && !has(CONNECT_TOKEN) {
        let message = format_args!(
            "{setting} asks for Connect, but it has a service account's token; \
             set connect-secret and connect-host, or set resolver to op"
        );
        return Err(Denial::about(
            target.name(),
            DenialReason::InvalidSetting,
            message,
        ));
    }
    Ok(Backend::Connect)
}
