//! Settles one container's mode and options.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};

use op_contract::layout::RESERVED_PREFIX;

use super::target::Target;
use super::volumes::{self, Volumes};
use super::{backend, env_additions, refresh, token_parts};
use crate::message::{Denial, DenialReason, Warnings};
use crate::observe::{Observation, Observed};
use crate::settings::options::{self, Parsed};
use crate::settings::{Key, Mode, NONE, Setting, SettingSource};
use op_contract::backend::Backend;
use op_contract::diagnostic::Quoted;

pub fn target<'a>(
    observed: Observed<'a>,
    mut settings: Vec<Setting<'a>>,
    observation: &Observation<'_>,
    volumes: &LazyCell<Volumes<'a>, impl FnOnce() -> Volumes<'a>>,
    warnings: &mut Warnings,
) -> Result<Target<'a>, Denial> {
    let (name, is_format_1) = (observed.name(), observation.is_format_1);
    if observed.was_injected() {
        drop_unusable_defaults(name, &mut settings, warnings);
    }
    if is_format_1 {
        drop_what_format_1_lacks(name, &mut settings, warnings)?;
    }
    let parsed = Parsed::new(name, &settings)?;
    let mode = settle_mode(&observed, parsed.mode, warnings)?;
    check_fit(&observed, mode, &settings, warnings)?;
    let (mut options, delivery) = parsed.in_mode(mode);
    if is_format_1 && mode == Mode::Isolated && options.literal.take().is_some() {
        let message = "it was injected by a release that does not know the setting literal; use the original manifest";
        warnings.about(name, message);
    }
    if delivery.files().is_some()
        && !observed.was_injected()
        && let Some(entry) = observed
            .container
            .env
            .iter()
            .find(|entry| entry.name.starts_with(RESERVED_PREFIX))
    {
        let message = format_args!(
            "env {} uses the reserved prefix {RESERVED_PREFIX}; rename it",
            Quoted(&entry.name)
        );
        return Err(Denial::about(name, DenialReason::Conflict, message));
    }
    // A whole pod of format 1 stays as it is.
    let gives_up_token = delivery.files().is_some() && !is_format_1;
    let token_parts = if gives_up_token {
        token_parts::of(&observed, &options.env)
    } else {
        BTreeSet::new()
    };
    let mounted = match delivery.files().filter(|_| !is_format_1) {
        Some(files) => volumes::settle(&observed, files, &settings, volumes, warnings)?,
        None => Vec::new(),
    };
    let mut target = Target {
        observed,
        settings,
        options,
        delivery,
        backend: Backend::Op,
        additions: Vec::new(),
        volumes: mounted,
        token_parts,
        refresh: None,
    };
    target.additions = env_additions::choose(&target, warnings)?;
    target.backend = backend::settle(&target, observation, warnings)?;
    if let Some(files) = target.delivery.files().filter(|_| !is_format_1) {
        target.refresh = refresh::settle(&target, files, observation, volumes, warnings)?;
    }
    Ok(target)
}

/// A container keeps the mode that it was injected in: a restored pod must survive a changed default.
fn settle_mode(
    observed: &Observed<'_>,
    asked: Option<(Mode, Setting<'_>)>,
    warnings: &mut Warnings,
) -> Result<Mode, Denial> {
    let wanted = asked.map_or(Mode::Run, |(mode, _)| mode);
    let found = match observed.wrapper {
        Some(wrapper) => wrapper.mode,
        None if observed.fetch.is_some() && wanted == Mode::Run => Mode::Files,
        None => wanted,
    };
    if let Some((_, setting)) = asked.filter(|_| found != wanted) {
        let message = format_args!(
            "{setting} asks for mode {wanted}, but it is already injected in mode {found}; \
             create the pod from its original manifest, with no other injector running"
        );
        if setting.source.is_pod() {
            return Err(Denial::about(
                observed.name(),
                DenialReason::Conflict,
                message,
            ));
        }
        warnings.about(observed.name(), message);
    }
    Ok(found)
}

/// A default that changed after the container was injected may add to a copy of it, but cannot have it denied.
fn drop_unusable_defaults(
    container: &str,
    settings: &mut Vec<Setting<'_>>,
    warnings: &mut Warnings,
) {
    let writes_file =
        |setting: &Setting<'_>| matches!(setting.key, Some(Key::File | Key::Template));
    let mut nearest_writers: BTreeMap<&str, (SettingSource, &str)> = BTreeMap::new();
    for setting in settings
        .iter()
        .filter(|setting| writes_file(setting) && !setting.value.is_empty())
    {
        let own = (setting.source, setting.name);
        nearest_writers
            .entry(setting.member())
            .and_modify(|nearest| *nearest = own.min(*nearest))
            .or_insert(own);
    }
    settings.retain(|setting| {
        if setting.source.is_pod() {
            return true;
        }
        if let Some(remedy) = options::fault(*setting) {
            warnings.about(
                container,
                format_args!("it is already injected, and ignores {setting}, which {remedy}"),
            );
            return false;
        }
        !writes_file(setting)
            || nearest_writers
                .get(setting.member())
                .is_none_or(|(_, name)| *name == setting.name)
    });
}

/// The image of its fetch would ignore these.
fn drop_what_format_1_lacks(
    container: &str,
    settings: &mut Vec<Setting<'_>>,
    warnings: &mut Warnings,
) -> Result<(), Denial> {
    let is_newer = |setting: &mut Setting<'_>| {
        matches!(
            setting.key,
            Some(Key::RenderVolumes | Key::EnvFromItem | Key::FilesFromItem | Key::Refresh)
        )
    };
    for setting in settings
        .extract_if(.., is_newer)
        .filter(|setting| !["", NONE].contains(&setting.value.trim()))
    {
        let message = format_args!(
            "it was injected by a release that does not know {setting}; use the original manifest"
        );
        if setting.source.is_pod() {
            return Err(Denial::about(container, DenialReason::Conflict, message));
        }
        warnings.about(container, message);
    }
    Ok(())
}

/// Denies a setting that `mode` would ignore.
fn check_fit(
    observed: &Observed<'_>,
    mode: Mode,
    settings: &[Setting<'_>],
    warnings: &mut Warnings,
) -> Result<(), Denial> {
    for setting in settings {
        let Some(fitting) = options::misfit(setting, mode) else {
            continue;
        };
        if observed.was_injected() && !setting.source.is_pod() {
            let message = format_args!(
                "it is already injected in mode {mode}, and ignores {setting}; use the original manifest"
            );
            warnings.about(observed.name(), message);
        } else {
            let message = format_args!(
                "{setting} does not fit mode {mode}; set mode to {fitting}, or give the setting an empty value"
            );
            return Err(Denial::about(
                observed.name(),
                DenialReason::InvalidSetting,
                message,
            ));
        }
    }
    Ok(())
}
