//! Makes each decision about one container, in order, and builds its [`Target`] from the results.

use super::configure::{ConfiguredContainer, SelectedContainer};
use super::target::Target;
use super::token_parts::TokenParts;
use super::{backend, env_additions, gateway, refresh, volumes};
use crate::message::{Denial, Warnings};

/// Each pod format has a function of this type.
pub type BuildTarget =
    for<'a> fn(SelectedContainer<'a, '_>, &mut Warnings) -> Result<Target<'a>, Denial>;

pub fn build_target<'a>(
    selected: SelectedContainer<'a, '_>,
    warnings: &mut Warnings,
) -> Result<Target<'a>, Denial> {
    let SelectedContainer {
        observed,
        mut settings,
        observation,
        pod_volumes,
        coverage,
    } = selected;
    gateway::adjust_settings(&observed, &mut settings, coverage);
    let mut container = ConfiguredContainer::new(observed, settings, warnings)?;
    container.check_reserved_names()?;
    if container.uses_gateway() {
        gateway::remove_credentials(&mut container, warnings);
    }

    // In mode `run` the container keeps its token, because `op` runs inside it.
    let token_parts = if container.has_fetch() {
        TokenParts::find(&container.observed, &container.options.env)
    } else {
        TokenParts::default()
    };
    let volumes = volumes::choose_handling(&container, pod_volumes, warnings)?;
    let env = env_additions::choose(&container, &token_parts, coverage, warnings)?;
    let backend = backend::choose(&container, &env, observation, warnings)?;
    let refresh =
        if refresh::is_refreshed(&container, &volumes, observation, pod_volumes, warnings)? {
            Some(refresh::choose_interval(
                &container, &env, &volumes, warnings,
            )?)
        } else {
            None
        };

    Ok(Target {
        uses_service_account: !container.uses_gateway() && env.has_service_account(),
        observed: container.observed,
        settings: container.settings,
        options: container.options,
        delivery: container.delivery,
        backend,
        additions: env.additions,
        volumes,
        token_parts,
        refresh,
    })
}
