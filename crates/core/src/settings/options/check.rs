//! Checks one setting by itself, without the container's other settings.

use op_contract::diagnostic::Diagnostic;

use super::invalid::InvalidValue;
use super::parse::OptionsOfAllModes;
use crate::codes;
use crate::settings::facts::ModeRule;
use crate::settings::mode::Mode;
use crate::settings::setting::{Setting, SettingSource};
use crate::settings::table::Key;
use crate::settings::unknown::unknown_setting;
use crate::settings::values;

/// Returns why the setting's value cannot work, or `None` if the value is valid or empty.
pub fn why_invalid(setting: Setting<'_>) -> Option<InvalidValue> {
    if setting.value.is_empty() {
        return None;
    }
    OptionsOfAllModes::default().set(setting).err()
}

/// Checks a setting of a namespace or of the chart before any pod inherits it.
pub fn check_default(setting: Setting<'_>) -> Result<(), Box<Diagnostic>> {
    let diagnostic = match setting.key {
        None => unknown_setting(&setting),
        Some(key) if !key.facts().is_inherited => {
            let cause = format!("{setting} is read from pods only");
            Diagnostic::new(codes::MISPLACED_SETTING, cause).with_remedy("remove it")
        }
        Some(_) => match why_invalid(setting) {
            Some(invalid) => invalid.diagnostic(&setting),
            None => return Ok(()),
        },
    };
    Err(Box::new(diagnostic.at(setting.location())))
}

/// Checks a command-line flag that stands for the setting `name`. An empty value is parsed like any
/// other, because a flag has no default to cancel.
pub fn check_value(name: &str, value: &str) -> Result<(), InvalidValue> {
    OptionsOfAllModes::default().set(Setting {
        written: name,
        scope: None,
        name,
        key: Key::parse(name),
        value,
        source: SettingSource::PodAnnotation,
        shown_source: SettingSource::PodAnnotation,
    })
}

/// Returns the modes of which the container must have one, or `None` if any mode will do.
pub fn modes_required_by(setting: &Setting<'_>) -> Option<&'static [Mode]> {
    if setting.value.is_empty() || is_true_of_every_mode(setting) {
        return None;
    }
    match setting.key?.facts().modes {
        ModeRule::Needs(modes) => Some(modes),
        ModeRule::Tunes(modes) if setting.source.is_pod() => Some(modes),
        ModeRule::Tunes(_) | ModeRule::EveryMode => None,
    }
}

/// Mode `run` has no fetch, but it does use `op` and it does render no volume. So these two values
/// ask for nothing that the mode would ignore.
fn is_true_of_every_mode(setting: &Setting<'_>) -> bool {
    matches!(
        (setting.key, setting.value.trim()),
        (Some(Key::Resolver), "op") | (Some(Key::RenderVolumes), values::NONE)
    )
}
