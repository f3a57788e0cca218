//! Turns one container's settings into its mode and its options.

use std::collections::BTreeMap;

use op_contract::backend::Backend;
use op_contract::diagnostic::{Diagnostic, Location, Quoted};
use op_contract::layout::RESERVED_PREFIX;

use super::pod_volumes::PodVolumes;
use crate::codes;
use crate::gateway::RuleCoverage;
use crate::message::{Denial, DenialReason, Warnings};
use crate::observe::{Observation, ObservedContainer};
use crate::settings::options::{self, Delivery, Options, OptionsOfAllModes};
use crate::settings::{Key, Mode, Setting, SettingSource};

/// A container that is to be injected, before anything else is decided about it.
pub struct SelectedContainer<'a, 'v> {
    pub observed: ObservedContainer<'a>,
    /// Each of the container's settings, from its nearest source.
    pub settings: Vec<Setting<'a>>,
    pub observation: &'a Observation<'a>,
    pub pod_volumes: &'v PodVolumes<'a>,
    pub coverage: RuleCoverage,
}

/// A container whose mode is decided, and whose settings are valid in that mode.
pub struct ConfiguredContainer<'a> {
    pub observed: ObservedContainer<'a>,
    pub settings: Vec<Setting<'a>>,
    pub options: Options<'a>,
    pub delivery: Delivery<'a>,
}

impl<'a> ConfiguredContainer<'a> {
    pub fn new(
        observed: ObservedContainer<'a>,
        settings: Vec<Setting<'a>>,
        warnings: &mut Warnings,
    ) -> Result<Self, Denial> {
        let parsed = OptionsOfAllModes::new(observed.name(), &settings)?;
        let mode = choose_mode(&observed, parsed.mode, warnings)?;
        check_settings_fit_mode(&observed, mode, &settings, warnings)?;
        let (options, delivery) = parsed.in_mode(mode);
        Ok(Self {
            observed,
            settings,
            options,
            delivery,
        })
    }

    pub fn name(&self) -> &'a str {
        self.observed.name()
    }

    /// Whether the container's mode needs a fetch.
    pub fn has_fetch(&self) -> bool {
        self.delivery.file_options().is_some()
    }

    pub fn uses_gateway(&self) -> bool {
        let requested = self.options.resolver.map(|(backend, _)| backend);
        self.has_fetch() && self.observed.earlier_backend.or(requested) == Some(Backend::Gateway)
    }

    /// Whether this is a copy of a pod that lacks the fetch to which an earlier pass moved the
    /// container's token.
    pub fn has_lost_its_fetch(&self) -> bool {
        self.has_fetch() && self.observed.was_injected() && self.observed.fetch.is_none()
    }

    /// Whether the container has an `envFrom`, which may bring credentials that we cannot see.
    pub fn has_env_from(&self) -> bool {
        !self.observed.container.env_from.is_empty()
    }

    pub fn setting(&self, key: Key) -> Option<&Setting<'a>> {
        self.settings
            .iter()
            .find(|setting| setting.key == Some(key))
    }

    /// Denies a variable that `op-launch` would take for one of its own. After an earlier pass,
    /// such variables are indeed ours.
    pub fn check_reserved_names(&self) -> Result<(), Denial> {
        if !self.has_fetch() || self.observed.was_injected() {
            return Ok(());
        }
        let mut env = self.observed.container.env.iter();
        let Some(entry) = env.find(|entry| entry.name.starts_with(RESERVED_PREFIX)) else {
            return Ok(());
        };
        let cause = format!(
            "env {} uses the reserved prefix {RESERVED_PREFIX}",
            Quoted(&entry.name)
        );
        let diagnostic = Diagnostic::new(codes::NAME_CLASH, cause)
            .with_remedy("rename it")
            .in_container(self.name())
            .at(Location::Env(entry.name.to_string()));
        Err(DenialReason::Conflict.deny(diagnostic))
    }
}

/// A container keeps the mode that it was injected in, so that a restored pod survives a changed
/// default. The pod is denied only if it asks for another mode itself.
fn choose_mode(
    observed: &ObservedContainer<'_>,
    requested: Option<(Mode, Setting<'_>)>,
    warnings: &mut Warnings,
) -> Result<Mode, Denial> {
    let wanted = requested.map_or(Mode::Run, |(mode, _)| mode);
    let mode = match observed.wrapper {
        Some(wrapper) => wrapper.mode,
        // Mode `files` is the one that has a fetch and no wrapper.
        None if observed.fetch.is_some() && wanted == Mode::Run => Mode::Files,
        None => wanted,
    };
    if mode != wanted
        && let Some((_, setting)) = requested
    {
        let cause =
            format!("{setting} asks for mode {wanted}, but it is already injected in mode {mode}");
        let diagnostic = Diagnostic::new(codes::ALREADY_INJECTED, cause)
            .with_remedy(
                "create the pod from its original manifest, with no other injector running",
            )
            .in_container(observed.name())
            .at(setting.location());
        if setting.source.is_pod() {
            return Err(DenialReason::Conflict.deny(diagnostic));
        }
        warnings.push(diagnostic);
    }
    Ok(mode)
}

/// Denies a setting that `mode` would ignore. A container that is already injected only gets a
/// warning for an inherited one.
fn check_settings_fit_mode(
    observed: &ObservedContainer<'_>,
    mode: Mode,
    settings: &[Setting<'_>],
    warnings: &mut Warnings,
) -> Result<(), Denial> {
    for setting in settings {
        let Some(required) = options::modes_required_by(setting) else {
            continue;
        };
        if required.contains(&mode) {
            continue;
        }
        if !observed.was_injected() || setting.source.is_pod() {
            let names: Vec<&str> = required.iter().copied().map(Mode::name).collect();
            let fitting_modes = names.join(" or ");
            let cause = format!("{setting} does not fit mode {mode}");
            let remedy = format!("set mode to {fitting_modes}, or give the setting an empty value");
            let diagnostic = Diagnostic::new(codes::WRONG_MODE, cause)
                .with_remedy(remedy)
                .in_container(observed.name())
                .at(setting.location());
            return Err(DenialReason::InvalidSetting.deny(diagnostic));
        }
        let cause = format!("it is already injected in mode {mode}, and ignores {setting}");
        warnings.push(
            Diagnostic::new(codes::ALREADY_INJECTED, cause)
                .with_remedy("use the original manifest")
                .in_container(observed.name())
                .at(setting.location()),
        );
    }
    Ok(())
}

/// Removes the inherited settings that would get an already injected container denied. A default
/// that has changed since the earlier pass may add to a copy of the pod, but must not refuse it.
pub fn remove_unusable_defaults(
    container: &str,
    settings: &mut Vec<Setting<'_>>,
    warnings: &mut Warnings,
) {
    let nearest_writers = nearest_writer_of_each_file(settings);
    settings.retain(|setting| {
        if setting.source.is_pod() {
            return true;
        }
        if let Some(invalid) = options::why_invalid(*setting) {
            let rule = invalid.rule;
            let cause = format!("it is already injected, and ignores {setting}, which {rule}");
            let mut diagnostic = Diagnostic::new(codes::INVALID_SETTING, cause);
            diagnostic.remedy = invalid.remedy.map(String::from);
            warnings.push(diagnostic.in_container(container).at(setting.location()));
            return false;
        }
        // `file.x` and `template.x` together would be denied, so only the nearer of them stays.
        let nearest = nearest_writers.get(setting.suffix());
        !writes_file(setting) || nearest.is_none_or(|(_, name)| *name == setting.name)
    });
}

/// For each file name, the source and name of the nearest setting that writes the file.
fn nearest_writer_of_each_file<'a>(
    settings: &[Setting<'a>],
) -> BTreeMap<&'a str, (SettingSource, &'a str)> {
    let mut nearest_writers = BTreeMap::new();
    for setting in settings {
        if writes_file(setting) && !setting.value.is_empty() {
            let writer = (setting.source, setting.name);
            let nearest = nearest_writers.entry(setting.suffix()).or_insert(writer);
            *nearest = writer.min(*nearest);
        }
    }
    nearest_writers
}

fn writes_file(setting: &Setting<'_>) -> bool {
    matches!(setting.key, Some(Key::File | Key::Template))
}
