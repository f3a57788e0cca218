//! Reports a key in our domain that is not a setting, and suggests what its author meant.

use op_contract::diagnostic::Diagnostic;
use op_contract::spelling::closest;

use super::setting::Setting;
use super::table::Key;
use crate::codes;
use crate::pod::DOMAIN;

pub fn unknown_setting(setting: &Setting<'_>) -> Diagnostic {
    let cause = format!("{setting} is not a setting");
    Diagnostic::new(codes::UNKNOWN_SETTING, cause).with_remedy(remedy(setting.name))
}

fn remedy(name: &str) -> String {
    // A proposal for 1Password's injector calls `env-file` by this name, and puts the container's
    // name after it.
    if let Some(rest) = name.strip_prefix("run-env-file") {
        return match rest.strip_prefix('.') {
            Some(container) => format!("use {container:.63}.{DOMAIN}/env-file"),
            None => format!("use {DOMAIN}/env-file"),
        };
    }
    match closest_single_setting(name).or_else(|| closest_in_a_family(name)) {
        Some(meant) => format!("did you mean \"{meant}\"?"),
        None => "remove it".into(),
    }
}

fn closest_single_setting(name: &str) -> Option<String> {
    let keys = Key::all().filter(|key| !key.facts().is_family);
    closest(name, keys.map(Key::name)).map(String::from)
}

/// Turns `envs.STAGE` or `env_STAGE` into `env.STAGE`.
fn closest_in_a_family(name: &str) -> Option<String> {
    let (stem, suffix) = name.split_once(['.', '-', '_'])?;
    let families = Key::all().filter(|key| key.facts().is_family);
    let family = closest(stem, families.map(Key::name))?;
    Some(format!("{family}.{suffix}"))
}
