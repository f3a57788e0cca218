//! Whether the app will be able to read the files that its fetch container writes.

use op_contract::spec::Reader;

use crate::message::{Denial, DenialReason, Warnings};
use crate::pod::{Capabilities, Container, Pod, Text};
use crate::settings::options::{DEFAULT_FILE_MODE, Delivery};
use crate::targets::Target;
use op_contract::diagnostic::Quoted;

const OWNER: u32 = 0o400;
const GROUP: u32 = 0o040;
const OTHERS: u32 = 0o004;
const REMEDY: &str = "use 0444, 0440 with the pod's fsGroup, or 0400 with runAsUser";

/// The uid that the fetch must have, if any will not do.
pub fn needed_owner(pod: &Pod<'_>, target: &Target<'_>, usual: Option<i64>) -> Option<i64> {
    owner_of_files(pod, target, usual).or_else(|| owner_of_copies(pod, target))
}

/// Programs accept a private key only if it belongs to their own user or to root, as the original did. The fetch is root
/// only where the app may be.
fn owner_of_copies(pod: &Pod<'_>, target: &Target<'_>) -> Option<i64> {
    target
        .rendered()
        .find(|mounted| mounted.projection.is_private)?;
    pod.uid_of(target.container())
        .or((!pod.asks_for_non_root(target.container())).then_some(0))
}

pub fn check_copies(
    pod: &Pod<'_>,
    target: &Target<'_>,
    owner: Option<i64>,
    warnings: &mut Warnings,
) {
    if let Some(private) = target
        .rendered()
        .find(|mounted| mounted.projection.is_private)
        && owner != Some(0)
        && (owner.is_none() || owner != pod.uid_of(target.container()))
    {
        let message = "would belong to another uid, and may be unreadable or refused; set runAsUser in the original manifest";
        warnings.about(
            target.name(),
            format_args!(
                "the private files of volume {} {message}",
                Quoted(&private.volume.name)
            ),
        );
    }
}

/// Tells the fetch what the app could do with the original of a file that it now owns.
pub fn reader(pod: &Pod<'_>, target: &Target<'_>) -> Option<Reader> {
    target.rendered().next()?;
    let (own, shared) = (
        target.container().security_context.as_ref(),
        pod.spec.security_context.as_ref(),
    );
    let group = own
        .and_then(|own| own.run_as_group)
        .or(shared.and_then(|shared| shared.run_as_group));
    // Without an `fsGroup`, the files are of group 0. So is a uid that the image does not know.
    let others = shared.and_then(|shared| shared.supplemental_groups.as_ref());
    let in_group = pod.has_fs_group()
        || group.is_none_or(|group| group == 0)
        || others.is_some_and(|all| all.contains(&0));
    pod.uid_of(target.container())
        .filter(|uid| *uid != 0)
        .map(|uid| Reader { uid, in_group })
}

/// If the app can read its files only as their owner. Where only the image knows the app's uid, `usual` is the one
/// chance that they are the same.
fn owner_of_files(pod: &Pod<'_>, target: &Target<'_>, usual: Option<i64>) -> Option<i64> {
    let (files, app) = (target.delivery.files()?, target.container());
    let uid = match &target.delivery {
        _ if !files.is_empty() => pod.uid_of(app).or(usual),
        Delivery::Isolated(_) => pod.uid_of(app),
        _ => None,
    };
    let class = if is_in_group(pod, app) { GROUP } else { OTHERS };
    let reads_any_file = pod.uid_of(app) == Some(0) && may_override(app);
    uid.filter(|_| files.mode & class == 0 && files.mode & OWNER != 0 && !reads_any_file)
}

fn may_override(app: &Container<'_>) -> bool {
    app.security_context
        .as_ref()
        .and_then(|own| own.capabilities.as_ref())
        .is_none_or(keeps_dac_override)
}

#[derive(PartialEq)]
enum Access {
    Sure,
    Doubtful,
    Refused,
}

/// `owner` is the uid of its fetch container.
pub fn check(
    pod: &Pod<'_>,
    target: &Target<'_>,
    owner: Option<i64>,
    warnings: &mut Warnings,
) -> Result<(), Denial> {
    let Some(files) = target.delivery.files().filter(|files| !files.is_empty()) else {
        return Ok(());
    };
    let (name, mode) = (target.name(), files.mode);
    let has_changed_uid = target.observed.fetch.is_some()
        && needed_owner(pod, target, owner).is_some_and(|uid| Some(uid) != owner);
    let remedy = if has_changed_uid {
        "its uid changed after it was injected, so set runAsUser in the original manifest"
    } else {
        REMEDY
    };
    match access(pod, target, mode, owner) {
        Access::Sure => {}
        Access::Doubtful => {
            warnings.about(
                name,
                format_args!(
                    "it may be unable to read its files with file-mode {mode:04o}; {remedy}"
                ),
            );
        }
        Access::Refused => {
            let message =
                format_args!("it cannot read its files with file-mode {mode:04o}; {remedy}");
            return Err(Denial::about(name, DenialReason::InvalidSetting, message));
        }
    }
    Ok(())
}

/// Saved values share the mode of the files. With no files, they get `file-mode` only if the app is sure to read them,
/// as it could not start otherwise.
pub fn mode_of_values_alone(
    pod: &Pod<'_>,
    target: &Target<'_>,
    owner: Option<i64>,
    warnings: &mut Warnings,
) -> Option<u32> {
    let Delivery::Isolated(files) = &target.delivery else {
        return None;
    };
    let mode = Some(files.mode).filter(|mode| files.is_empty() && *mode != DEFAULT_FILE_MODE)?;
    if access(pod, target, mode, owner) == Access::Sure {
        return Some(mode);
    }
    let message = format_args!(
        "its saved values stay 0444, as it may be unable to read file-mode {mode:04o}; {REMEDY}"
    );
    warnings.about(target.name(), message);
    None
}

fn access(pod: &Pod<'_>, target: &Target<'_>, mode: u32, owner: Option<i64>) -> Access {
    let shared = pod.spec.security_context.as_ref();
    let uid = pod.uid_of(target.container());
    let may_override = may_override(target.container());
    if uid == Some(0) && may_override {
        return Access::Sure;
    }

    let is_owner = uid.zip(owner).map(|(uid, owner)| uid == owner);
    let in_group = is_in_group(pod, target.container());
    // With no fsGroup, the files get the fetch container's group: the pod's, else one that the op image decides.
    let out_of_group = !in_group && shared.is_some_and(|shared| shared.run_as_group.is_some());
    let classes = [
        (OWNER, is_owner != Some(false)),
        (GROUP, is_owner != Some(true) && !out_of_group),
        (OTHERS, is_owner != Some(true) && !in_group),
    ];
    let mut readable = classes
        .iter()
        .filter(|(_, is_possible)| *is_possible)
        .map(|(bit, _)| mode & bit != 0);
    if readable.clone().all(|can_read| can_read) {
        Access::Sure
    } else if readable.any(|can_read| can_read) || (uid.is_none() && may_override) {
        Access::Doubtful
    } else {
        Access::Refused
    }
}

/// Whether the app is sure to be in the group that its files get.
fn is_in_group(pod: &Pod<'_>, app: &Container<'_>) -> bool {
    let (own, shared) = (
        app.security_context.as_ref(),
        pod.spec.security_context.as_ref(),
    );
    let own_group = own.and_then(|own| own.run_as_group);
    shared.is_some_and(|shared| {
        shared.fs_group.is_some()
            || shared.run_as_group.is_some_and(|group| {
                own_group.is_none_or(|own| own == group)
                    || shared
                        .supplemental_groups
                        .as_ref()
                        .is_some_and(|others| others.contains(&group))
            })
    })
}

/// Root reads any file, unless it gives up this capability.
fn keeps_dac_override(capabilities: &Capabilities<'_>) -> bool {
    let names_it = |list: &[Text<'_>]| {
        list.iter().any(|name| {
            ["ALL", "DAC_OVERRIDE"]
                .iter()
                .any(|known| known.eq_ignore_ascii_case(name))
        })
    };
    names_it(&capabilities.add) || !names_it(&capabilities.drop)
}
