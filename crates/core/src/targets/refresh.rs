//! Decides whether a sidecar keeps a container's files current, and how often.

use std::time::Duration;

use op_contract::diagnostic::{Diagnostic, Quoted};
use op_contract::quota;
use op_contract::refresh::{FOLDER, MIN_INTERVAL_WITH_SERVICE_ACCOUNT};

use super::configure::ConfiguredContainer;
use super::env_additions::ChosenEnv;
use super::pod_volumes::PodVolumes;
use super::volumes::MountedVolume;
use crate::message::{Denial, DenialReason, Warnings};
use crate::observe::{Observation, SecretsMount};
use crate::settings::options::FileOptions;
use crate::settings::{Key, Setting};
use crate::{codes, names};

pub fn is_refreshed(
    container: &ConfiguredContainer<'_>,
    volumes: &[MountedVolume<'_>],
    observation: &Observation<'_>,
    pod_volumes: &PodVolumes<'_>,
    warnings: &mut Warnings,
) -> Result<bool, Denial> {
    let Some(files) = container.delivery.file_options() else {
        return Ok(false);
    };
    let has_files = !files.is_empty() || volumes.iter().any(MountedVolume::can_be_refreshed);
    let request = match files.refresh {
        Some((_, setting)) if has_files && container.observed.is_long_lived() => Some(setting),
        _ => None,
    };

    if let Some(was_refreshed) = earlier_choice(container, observation) {
        if was_refreshed != request.is_some() {
            warn_if_too_late(container, warnings);
        }
        return Ok(was_refreshed);
    }
    let Some(setting) = request else {
        return Ok(false);
    };
    let volume = names::secrets_volume(container.name());
    if !pod_volumes.is_mounted_beyond_refresh(&volume) {
        return Ok(true);
    }

    let mut diagnostic = cannot_refresh(container.name(), &volume, setting);
    if setting.source.is_pod() {
        return Err(DenialReason::Conflict.deny(diagnostic));
    }
    diagnostic.cause.insert_str(0, "it is not refreshed, as ");
    warnings.push(diagnostic);
    Ok(false)
}

/// Whether an earlier pass made the container's files refreshed. That cannot change, because the
/// files then lie in another folder. Returns `None` if nothing shows what that pass chose.
fn earlier_choice(
    container: &ConfiguredContainer<'_>,
    observation: &Observation<'_>,
) -> Option<bool> {
    if let Some(mount) = container.observed.secrets_mount {
        return Some(mount == SecretsMount::Refreshed);
    }
    container.observed.fetch?;
    let mut earlier_settings = observation.earlier_settings(container.name());
    Some(earlier_settings.any(|setting| setting.key == Some(Key::Refresh)))
}

fn warn_if_too_late(container: &ConfiguredContainer<'_>, warnings: &mut Warnings) {
    let Some(setting) = container.setting(Key::Refresh) else {
        return;
    };
    if setting.source.is_pod() {
        let cause = format!("{setting} comes too late, as the container is already injected");
        warnings.push(
            Diagnostic::new(codes::ALREADY_INJECTED, cause)
                .with_remedy("use the original manifest")
                .in_container(container.name())
                .at(setting.location()),
        );
    }
}

fn cannot_refresh(container: &str, volume: &str, setting: Setting<'_>) -> Diagnostic {
    let cause = format!(
        "{setting} cannot renew what is mounted by hand from {}",
        Quoted(volume)
    );
    Diagnostic::new(codes::NOT_REFRESHED, cause)
        .with_remedy(format_args!(
            "mount its whole subPath {FOLDER}, or use auto-restart"
        ))
        .in_container(container)
        .at(setting.location())
}

/// The interval for a container that is refreshed. A service account's quota sets a minimum.
pub fn choose_interval(
    container: &ConfiguredContainer<'_>,
    env: &ChosenEnv<'_>,
    volumes: &[MountedVolume<'_>],
    warnings: &mut Warnings,
) -> Result<Duration, Denial> {
    let Some((files, (requested, setting))) = container
        .delivery
        .file_options()
        .and_then(|files| Some((files, files.refresh?)))
    else {
        // An earlier pass chose to refresh, and its interval is lost. This one suits any token.
        return Ok(MIN_INTERVAL_WITH_SERVICE_ACCOUNT);
    };
    if container.uses_gateway() || !env.has_service_account() {
        return Ok(requested);
    }
    if requested < MIN_INTERVAL_WITH_SERVICE_ACCOUNT && setting.source.is_pod() {
        let cause = format!("{setting} would use up the service account's quota");
        let diagnostic = Diagnostic::new(codes::REFRESH_QUOTA, cause)
            .with_remedy("set 1h or more, or use Connect")
            .in_container(container.name())
            .at(setting.location());
        return Err(DenialReason::InvalidSetting.deny(diagnostic));
    }

    let interval = requested.max(MIN_INTERVAL_WITH_SERVICE_ACCOUNT);
    let seconds_per_day = Duration::from_hours(24).as_secs();
    let daily = (requests_per_round(files, volumes) * seconds_per_day).div_ceil(interval.as_secs());
    let cause = format!(
        "a refresh every {} costs each pod {daily} or more requests a day, \
         and the account may have only 1,000",
        humantime::format_duration(interval)
    );
    warnings.push(Diagnostic::new(codes::REFRESH_QUOTA, cause).in_container(container.name()));
    Ok(interval)
}

/// The webhook cannot see what a volume holds, so each volume counts as one template.
fn requests_per_round(files: &FileOptions<'_>, volumes: &[MountedVolume<'_>]) -> u64 {
    let refreshed_volumes = volumes
        .iter()
        .filter(|mounted| mounted.can_be_refreshed())
        .count();
    let reads = files.references.len() + files.items.len();
    let templates = files.templates.len() + refreshed_volumes;
    quota::READ_BY_NAMES * reads as u64 + quota::BATCH * templates as u64
}
