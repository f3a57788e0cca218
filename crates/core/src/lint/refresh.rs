//! Warnings about a `refresh` or `refresh-signal` that will do less than it seems to.

use crate::message::Warnings;
use crate::observe::wrapper::NOTIFY;
use crate::settings::Key;
use crate::targets::Target;
use op_contract::diagnostic::Quoted;

pub fn about_refresh(targets: &[Target<'_>], warnings: &mut Warnings) {
    let is_any_refreshed = targets.iter().any(|target| target.refresh.is_some());
    for target in targets {
        let Some(files) = target.delivery.files() else {
            continue;
        };
        if files.refresh.is_some() && target.observed.is_long_lived() {
            for mounted in target
                .rendered()
                .filter(|mounted| !mounted.can_be_refreshed())
            {
                let message = "is not refreshed, as a subPath mount never updates; mount all of it";
                warnings.about(
                    target.name(),
                    format_args!("volume {} {message}", Quoted(&mounted.volume.name)),
                );
            }
        }
        for setting in target
            .settings
            .iter()
            .filter(|setting| setting.source.is_pod() && !setting.value.is_empty())
        {
            // One for the whole pod is meant for those containers that can use it.
            let is_idle =
                target.refresh.is_none() && (setting.scope.is_some() || !is_any_refreshed);
            let has_no_files = files.is_empty() && target.rendered().next().is_none();
            let is_too_late = || {
                let mut after_wrapper = target
                    .container()
                    .argv()
                    .skip_while(|word| *word != NOTIFY[1]);
                target
                    .observed
                    .wrapper
                    .is_some_and(|wrapper| wrapper.end.is_some())
                    && after_wrapper.nth(1) != files.refresh_signal
            };
            let fault = match setting.key {
                Some(Key::Refresh) if is_idle && has_no_files => {
                    "has no files to keep current; for variables, use auto-restart"
                }
                Some(Key::Refresh) if is_idle && !target.observed.is_long_lived() => {
                    "has no effect on an init container; remove it"
                }
                Some(Key::RefreshSignal) if is_idle && files.refresh.is_none() => {
                    "has no effect without refresh; set that too"
                }
                Some(Key::RefreshSignal) if target.refresh.is_some() && is_too_late() => {
                    "comes too late, as the container is already injected; use the original manifest"
                }
                _ => continue,
            };
            warnings.about(target.name(), format_args!("{setting} {fault}"));
        }
    }
}
