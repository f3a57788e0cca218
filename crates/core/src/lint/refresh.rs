//! Warnings about a `refresh` or `refresh-signal` that will do less than it seems to.

use std::collections::BTreeMap;

use op_contract::diagnostic::{Diagnostic, Location, Quoted};

use super::settings::comes_too_late;
use crate::codes;
use crate::message::Warnings;
use crate::observe::wrapper::NOTIFY;
use crate::settings::options::FileOptions;
use crate::settings::{Key, Setting};
use crate::targets::Target;

pub fn check_refresh(targets: &[Target<'_>], warnings: &mut Warnings) {
    let is_any_target_refreshed = targets.iter().any(|target| target.refresh.is_some());
    for target in targets {
        let Some(files) = target.delivery.file_options() else {
            continue;
        };
        if files.refresh.is_some() && target.observed.is_long_lived() {
            check_sub_path_mounts(target, warnings);
        }
        for setting in &target.settings {
            if !setting.is_set_by_pod() {
                continue;
            }
            let diagnostic = if target.refresh.is_some() {
                check_setting_of_refreshed(setting, target, files)
            } else if setting.scope.is_some() || !is_any_target_refreshed {
                check_setting_of_unrefreshed(setting, target, files)
            } else {
                // A setting for the whole pod is meant for the containers that can use it.
                None
            };
            if let Some(diagnostic) = diagnostic {
                warnings.push(
                    diagnostic
                        .in_container(target.name())
                        .at(setting.location()),
                );
            }
        }
    }
}

/// Each container has its own copy of a rendered volume, and the copies are swapped in turn. A
/// reloader that watches its copy may therefore have the app read the app's copy too early.
pub fn check_shared_volumes(targets: &[Target<'_>], warnings: &mut Warnings) {
    let mut first_users: BTreeMap<&str, &str> = BTreeMap::new();
    for target in targets.iter().filter(|target| target.refresh.is_some()) {
        for mounted in target.rendered().filter(|volume| volume.can_be_refreshed()) {
            let volume = &*mounted.volume.name;
            let first_user = *first_users.entry(volume).or_insert(target.name());
            if first_user == target.name() {
                continue;
            }
            let cause = format!(
                "its copy of volume {} does not change at the same moment as that of {}",
                Quoted(volume),
                Quoted(first_user)
            );
            warnings.push(
                Diagnostic::new(codes::SEPARATE_COPIES, cause)
                    .with_remedy("if one reloads the other, use refresh-signal instead")
                    .in_container(target.name())
                    .at(Location::Mount(volume.into())),
            );
        }
    }
}

fn check_sub_path_mounts(target: &Target<'_>, warnings: &mut Warnings) {
    for mounted in target.rendered() {
        if mounted.can_be_refreshed() {
            continue;
        }
        let volume = &*mounted.volume.name;
        let cause = format!(
            "volume {} is not refreshed, as a subPath mount never updates",
            Quoted(volume)
        );
        warnings.push(
            Diagnostic::new(codes::NOT_REFRESHED, cause)
                .with_remedy("mount all of it")
                .in_container(target.name())
                .at(Location::Mount(volume.into())),
        );
    }
}

/// Checks a setting of a container whose files the sidecar refreshes.
fn check_setting_of_refreshed(
    setting: &Setting<'_>,
    target: &Target<'_>,
    files: &FileOptions<'_>,
) -> Option<Diagnostic> {
    if setting.key != Some(Key::RefreshSignal) {
        return None;
    }
    // An earlier pass wrote the signal into the command, and we never rewrite a wrapped command.
    // A wrapper inside a shell script has no `end`, and its signal cannot be read.
    let wrapper = target.observed.wrapper?;
    let is_too_late = wrapper.end.is_some() && signal_in_command(target) != files.refresh_signal;
    is_too_late.then(|| comes_too_late(setting))
}

/// The signal that follows `op-launch notify` in the container's command.
fn signal_in_command<'a>(target: &Target<'a>) -> Option<&'a str> {
    let [_, subcommand] = NOTIFY;
    let argv = target.container().argv();
    argv.skip_while(|word| *word != subcommand).nth(1)
}

/// Says why a `refresh` or `refresh-signal` has not given the container a sidecar.
fn check_setting_of_unrefreshed(
    setting: &Setting<'_>,
    target: &Target<'_>,
    files: &FileOptions<'_>,
) -> Option<Diagnostic> {
    let has_files = !files.is_empty() || target.rendered().next().is_some();
    let (predicate, remedy) = match setting.key? {
        Key::Refresh if !has_files => (
            "has no files to keep current",
            "for variables, use auto-restart",
        ),
        Key::Refresh if !target.observed.is_long_lived() => {
            ("has no effect on an init container", "remove it")
        }
        Key::RefreshSignal if files.refresh.is_none() => {
            ("has no effect without refresh", "set that too")
        }
        _ => return None,
    };
    let cause = format!("{setting} {predicate}");
    Some(Diagnostic::new(codes::SETTING_HAS_NO_EFFECT, cause).with_remedy(remedy))
}
