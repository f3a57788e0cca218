//! Settles whether a sidecar keeps a container's files current, and how often.

use std::time::Duration;

use op_contract::credentials::{CONNECT_HOST, CONNECT_TOKEN, SERVICE_ACCOUNT_TOKEN};
use op_contract::refresh::{FOLDER, MIN_INTERVAL_WITH_SERVICE_ACCOUNT};

use super::env_additions;
use super::target::Target;
use super::volumes::{MountedVolume, Volumes};
use crate::message::{Denial, DenialReason, Warnings};
use crate::names;
use crate::observe::{Observation, SecretsMount};
use crate::settings::Key;
use crate::settings::options::FileOptions;
use op_contract::diagnostic::Quoted;

/// Once its additions and volumes are chosen.
pub fn settle(
    target: &Target<'_>,
    files: &FileOptions<'_>,
    observation: &Observation<'_>,
    volumes: &Volumes<'_>,
    warnings: &mut Warnings,
) -> Result<Option<Duration>, Denial> {
    let name = target.name();
    let has_files = !files.is_empty() || target.volumes.iter().any(MountedVolume::can_be_refreshed);
    let asked = files
        .refresh
        .filter(|_| has_files && target.is_long_lived());
    if let Some(was_refreshed) = earlier_choice(target, observation) {
        let own = target
            .settings
            .iter()
            .find(|setting| setting.key == Some(Key::Refresh) && setting.source.is_pod());
        if let Some(setting) = own.filter(|_| was_refreshed != asked.is_some()) {
            let message =
                "comes too late, as the container is already injected; use the original manifest";
            warnings.about(name, format_args!("{setting} {message}"));
        }
        if !was_refreshed {
            return Ok(None);
        }
    } else {
        let Some((_, setting)) = asked else {
            return Ok(None);
        };
        let volume = names::secrets_volume(name);
        if volumes.mounted_by_hand.contains(&*volume) {
            let message = format_args!(
                "{setting} cannot renew what is mounted by hand from {}; mount its whole subPath {FOLDER}, or use auto-restart",
                Quoted(&volume)
            );
            if setting.source.is_pod() {
                return Err(Denial::about(name, DenialReason::Conflict, message));
            }
            warnings.about(name, format_args!("it is not refreshed, as {message}"));
            return Ok(None);
        }
    }

    let Some((interval, setting)) = files.refresh else {
        return Ok(Some(MIN_INTERVAL_WITH_SERVICE_ACCOUNT));
    };
    let has = env_additions::will_have(target);
    if !has(SERVICE_ACCOUNT_TOKEN) || (has(CONNECT_TOKEN) && has(CONNECT_HOST)) {
        return Ok(Some(interval));
    }
    if interval < MIN_INTERVAL_WITH_SERVICE_ACCOUNT && setting.source.is_pod() {
        let message = format_args!(
            "{setting} would use up the service account's quota; set 1h or more, or use Connect"
        );
        return Err(Denial::about(name, DenialReason::InvalidSetting, message));
    }
    let interval = interval.max(MIN_INTERVAL_WITH_SERVICE_ACCOUNT);
    let daily =
        (cost(target, files) * Duration::from_hours(24).as_secs()).div_ceil(interval.as_secs());
    warnings.about(
        name,
        format_args!(
            "a refresh every {} costs each pod {daily} or more requests a day, and the account may have only 1,000",
            humantime::format_duration(interval)
        ),
    );
    Ok(Some(interval))
}

/// A container keeps the layout of files that it was injected with. `None` if nothing shows one.
fn earlier_choice(target: &Target<'_>, observation: &Observation<'_>) -> Option<bool> {
    let by_fetch = || {
        let mut told = observation.earlier_settings(target.name());
        target
            .observed
            .fetch
            .map(|_| told.any(|setting| setting.key == Some(Key::Refresh)))
    };
    target
        .observed
        .secrets_mount
        .map(|mount| mount == SecretsMount::Refreshed)
        .or_else(by_fetch)
}

/// The requests of one round, by name. What a volume holds is not known yet, so each counts as one file.
fn cost(target: &Target<'_>, files: &FileOptions<'_>) -> u64 {
    let volumes = target
        .volumes
        .iter()
        .filter(|mounted| mounted.can_be_refreshed())
        .count();
    (3 * (files.references.len() + files.items.len()) + 2 * (files.templates.len() + volumes))
        as u64
}
