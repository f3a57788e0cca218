//! Chooses how a container's fetch reaches 1Password.

use op_contract::backend::Backend;
use op_contract::credentials::{CONNECT_TOKEN, Credentials, SERVICE_ACCOUNT_TOKEN};
use op_contract::diagnostic::Diagnostic;

use super::configure::ConfiguredContainer;
use super::env_additions::ChosenEnv;
use crate::codes;
use crate::message::{Denial, DenialReason, Warnings};
use crate::names::COPY_LAUNCH;
use crate::observe::Observation;
use crate::settings::Setting;

pub fn choose(
    container: &ConfiguredContainer<'_>,
    env: &ChosenEnv<'_>,
    observation: &Observation<'_>,
    warnings: &mut Warnings,
) -> Result<Backend, Denial> {
    // In mode `run`, `op` runs inside the app's container.
    if !container.has_fetch() {
        return Ok(Backend::Op);
    }
    if let Some(earlier) = container.observed.earlier_backend {
        warn_if_too_late(container, earlier, warnings);
        return Ok(earlier);
    }
    match container.options.resolver {
        None | Some((Backend::Op, _)) => Ok(Backend::Op),
        Some((Backend::Gateway, _)) => Ok(Backend::Gateway),
        Some((Backend::Connect, setting)) if setting.source.is_pod() => {
            check_token_suits_connect(container, env, setting)?;
            Ok(Backend::Connect)
        }
        Some((Backend::Connect, _)) if may_need_op(container, env, observation) => Ok(Backend::Op),
        Some((Backend::Connect, _)) => Ok(Backend::Connect),
    }
}

fn warn_if_too_late(
    container: &ConfiguredContainer<'_>,
    earlier: Backend,
    warnings: &mut Warnings,
) {
    let Some((requested, setting)) = container.options.resolver else {
        return;
    };
    if requested != earlier && setting.source.is_pod() {
        let cause =
            format!("{setting} comes too late, as it is already injected with resolver {earlier}");
        warnings.push(
            Diagnostic::new(codes::ALREADY_INJECTED, cause)
                .with_remedy("use the original manifest")
                .in_container(container.name())
                .at(setting.location()),
        );
    }
}

/// Only `op` can use a service account's token. So an inherited `resolver: connect` is not applied
/// to a container that has such a token, that may get one by `envFrom`, or that used `op` before.
fn may_need_op(
    container: &ConfiguredContainer<'_>,
    env: &ChosenEnv<'_>,
    observation: &Observation<'_>,
) -> bool {
    let uses_connect = Credentials::choose_by_name(|name| env.is_set(name)).is_connect();
    let may_import_token = !uses_connect && container.has_env_from();
    // A fetch that reads Connect copies `op-launch` by itself, and needs no helper for that.
    let used_op = container.has_lost_its_fetch() && observation.helper(COPY_LAUNCH).is_some();
    env.is_set(SERVICE_ACCOUNT_TOKEN) || may_import_token || used_op
}

fn check_token_suits_connect(
    container: &ConfiguredContainer<'_>,
    env: &ChosenEnv<'_>,
    setting: Setting<'_>,
) -> Result<(), Denial> {
    if !env.is_set(SERVICE_ACCOUNT_TOKEN) || env.is_set(CONNECT_TOKEN) {
        return Ok(());
    }
    let cause = format!("{setting} asks for Connect, but it has a service account's token");
    let diagnostic = Diagnostic::new(codes::CONFLICTING_CREDENTIALS, cause)
        .with_remedy("set connect-secret and connect-host, or set resolver to op")
        .in_container(container.name())
        .at(setting.location());
    Err(DenialReason::InvalidSetting.deny(diagnostic))
}
