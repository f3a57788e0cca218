//! Works out whether an app will be able to read the files that its fetch writes.
//!
//! The files belong to the fetch's uid, which is called the *owner* here. A uid is `None` where the
//! pod does not set it, so that only the image knows it.

use op_contract::diagnostic::{Diagnostic, Location, Quoted};
use op_contract::spec::Reader;

use crate::codes;
use crate::message::{Denial, DenialReason, Warnings};
use crate::pod::{Container, Pod, Text};
use crate::settings::options::{DEFAULT_FILE_MODE, Delivery};
use crate::targets::{MountedVolume, Target};

const OWNER_MAY_READ: u32 = 0o400;
const GROUP_MAY_READ: u32 = 0o040;
const OTHERS_MAY_READ: u32 = 0o004;
const ROOT: i64 = 0;
const FILE_MODE_REMEDY: &str = "use 0444, 0440 with the pod's fsGroup, or 0400 with runAsUser";

/// The uid that the target's fetch must have. Returns `None` if any uid will do. `default_uid` is
/// the uid that the fetch would get otherwise.
pub fn required_owner(pod: &Pod<'_>, target: &Target<'_>, default_uid: Option<i64>) -> Option<i64> {
    owner_for_files(pod, target, default_uid).or_else(|| owner_for_private_copies(pod, target))
}

/// The app's uid, if the file mode lets the app read its files only as their owner. If only the
/// image knows that uid, the best guess is that it equals `default_uid`.
fn owner_for_files(pod: &Pod<'_>, target: &Target<'_>, default_uid: Option<i64>) -> Option<i64> {
    let files = target.delivery.file_options()?;
    let app = target.container();
    let bit_for_non_owner = if is_in_files_group(pod, app) {
        GROUP_MAY_READ
    } else {
        OTHERS_MAY_READ
    };
    let only_owner_may_read =
        files.mode & bit_for_non_owner == 0 && files.mode & OWNER_MAY_READ != 0;
    if !only_owner_may_read || can_read_any_file(pod, app) {
        return None;
    }
    match &target.delivery {
        _ if !files.is_empty() => pod.uid_of(app).or(default_uid),
        // Only the saved values are written, and they keep an open mode unless the uid is known.
        Delivery::Isolated(_) => pod.uid_of(app),
        _ => None,
    }
}

/// Many programs accept a private key only if it belongs to their own user, or to root as the
/// original did. The fetch runs as root only where the app may run as root.
fn owner_for_private_copies(pod: &Pod<'_>, target: &Target<'_>) -> Option<i64> {
    private_volume(target)?;
    let app = target.container();
    match pod.uid_of(app) {
        Some(uid) => Some(uid),
        None if pod.asks_for_non_root(app) => None,
        None => Some(ROOT),
    }
}

/// The first rendered volume that has files which not everyone may read.
fn private_volume<'t, 'a>(target: &'t Target<'a>) -> Option<&'t MountedVolume<'a>> {
    target
        .rendered()
        .find(|mounted| mounted.projection.is_private)
}

/// Warns if the copies of private files would belong neither to root nor to the app.
pub fn check_private_copies(
    pod: &Pod<'_>,
    target: &Target<'_>,
    owner: Option<i64>,
    warnings: &mut Warnings,
) {
    let Some(private) = private_volume(target) else {
        return;
    };
    let app_is_owner = owner.is_some() && owner == pod.uid_of(target.container());
    if owner == Some(ROOT) || app_is_owner {
        return;
    }
    let cause = format!(
        "the private files of volume {} would belong to another uid, \
         and may be unreadable or refused",
        Quoted(&private.volume.name)
    );
    warnings.push(
        Diagnostic::new(codes::UNREADABLE_FILES, cause)
            .with_remedy("set runAsUser in the original manifest")
            .in_container(target.name())
            .at(Location::Mount(private.volume.name.to_string())),
    );
}

/// Describes the app to its fetch, so that a rendered copy can give the app the same access as the
/// original did. Returns `None` if the app renders nothing, or its uid is root or unknown.
pub fn reader(pod: &Pod<'_>, target: &Target<'_>) -> Option<Reader> {
    target.rendered().next()?;
    let app = target.container();
    let uid = pod.uid_of(app).filter(|uid| *uid != ROOT)?;
    // Without an `fsGroup`, the originals belong to group 0. A container with no `runAsGroup` may
    // be in that group too, because the runtime gives it to a uid that the image does not know.
    let group = own_group(app).or(pod_group(pod));
    let may_be_in_root_group =
        group.is_none_or(|group| group == ROOT) || has_supplemental_group(pod, ROOT);
    Some(Reader {
        uid,
        in_group: pod.has_fs_group() || may_be_in_root_group,
    })
}

/// Denies the pod if the app surely cannot read its files, and warns if that is possible.
pub fn check_files(
    pod: &Pod<'_>,
    target: &Target<'_>,
    owner: Option<i64>,
    warnings: &mut Warnings,
) -> Result<(), Denial> {
    let Some(files) = target
        .delivery
        .file_options()
        .filter(|files| !files.is_empty())
    else {
        return Ok(());
    };
    let access = read_access(pod, target.container(), files.mode, owner);
    let problem = match access {
        ReadAccess::Certain => return Ok(()),
        ReadAccess::Possible => "may be unable to read",
        ReadAccess::Impossible => "cannot read",
    };
    let uid_has_changed = target.observed.fetch.is_some()
        && required_owner(pod, target, owner).is_some_and(|uid| Some(uid) != owner);
    let remedy = if uid_has_changed {
        "its uid changed after it was injected, so set runAsUser in the original manifest"
    } else {
        FILE_MODE_REMEDY
    };
    let cause = format!("it {problem} its files with file-mode {:04o}", files.mode);
    let diagnostic = Diagnostic::new(codes::UNREADABLE_FILES, cause)
        .with_remedy(remedy)
        .in_container(target.name());
    if access == ReadAccess::Impossible {
        return Err(DenialReason::InvalidSetting.deny(diagnostic));
    }
    warnings.push(diagnostic);
    Ok(())
}

/// The saved values have the same mode as the files. In a container with no files they get
/// `file-mode` only if the app is certain to be able to read them, as it could not start otherwise.
pub fn mode_of_values_alone(
    pod: &Pod<'_>,
    target: &Target<'_>,
    owner: Option<i64>,
    warnings: &mut Warnings,
) -> Option<u32> {
    let Delivery::Isolated(files) = &target.delivery else {
        return None;
    };
    if !files.is_empty() || files.mode == DEFAULT_FILE_MODE {
        return None;
    }
    if read_access(pod, target.container(), files.mode, owner) == ReadAccess::Certain {
        return Some(files.mode);
    }
    let cause = format!(
        "its saved values stay 0444, as it may be unable to read file-mode {:04o}",
        files.mode
    );
    warnings.push(
        Diagnostic::new(codes::UNREADABLE_FILES, cause)
            .with_remedy(FILE_MODE_REMEDY)
            .in_container(target.name()),
    );
    None
}

#[derive(Clone, Copy, PartialEq)]
enum ReadAccess {
    Certain,
    /// The answer depends on a uid or group that only an image knows.
    Possible,
    Impossible,
}

/// Linux tests one permission bit: the owner's, the group's or that for others. This collects each
/// bit that may apply to the app, given what the pod says, and tests them all.
fn read_access(pod: &Pod<'_>, app: &Container<'_>, mode: u32, owner: Option<i64>) -> ReadAccess {
    if can_read_any_file(pod, app) {
        return ReadAccess::Certain;
    }
    let uid = pod.uid_of(app);
    let (may_be_owner, may_be_non_owner) = match uid.zip(owner) {
        Some((uid, owner)) => (uid == owner, uid != owner),
        None => (true, true),
    };
    let is_in_group = is_in_files_group(pod, app);
    // Without an `fsGroup`, the files get the fetch's group. That is the pod's `runAsGroup`, or
    // else a group that only the fetch's image knows.
    let may_be_in_group = is_in_group || pod_group(pod).is_none();

    let mut bits = 0;
    if may_be_owner {
        bits |= OWNER_MAY_READ;
    }
    if may_be_non_owner && may_be_in_group {
        bits |= GROUP_MAY_READ;
    }
    if may_be_non_owner && !is_in_group {
        bits |= OTHERS_MAY_READ;
    }

    let may_be_root = uid.is_none() && keeps_dac_override(app);
    if mode & bits == bits {
        ReadAccess::Certain
    } else if mode & bits != 0 || may_be_root {
        ReadAccess::Possible
    } else {
        ReadAccess::Impossible
    }
}

/// Whether the app is certain to be in the group that its files get.
fn is_in_files_group(pod: &Pod<'_>, app: &Container<'_>) -> bool {
    if pod.has_fs_group() {
        return true;
    }
    let Some(files_group) = pod_group(pod) else {
        return false;
    };
    own_group(app).is_none_or(|own| own == files_group) || has_supplemental_group(pod, files_group)
}

fn pod_group(pod: &Pod<'_>) -> Option<i64> {
    pod.spec.security_context.as_ref()?.run_as_group
}

fn own_group(app: &Container<'_>) -> Option<i64> {
    app.security_context.as_ref()?.run_as_group
}

fn has_supplemental_group(pod: &Pod<'_>, group: i64) -> bool {
    let context = pod.spec.security_context.as_ref();
    context
        .and_then(|context| context.supplemental_groups.as_ref())
        .is_some_and(|all| all.contains(&group))
}

/// Root can read any file, unless it gives up the capability `DAC_OVERRIDE`.
fn can_read_any_file(pod: &Pod<'_>, app: &Container<'_>) -> bool {
    pod.uid_of(app) == Some(ROOT) && keeps_dac_override(app)
}

fn keeps_dac_override(app: &Container<'_>) -> bool {
    let context = app.security_context.as_ref();
    match context.and_then(|context| context.capabilities.as_ref()) {
        Some(capabilities) => {
            covers_dac_override(&capabilities.add) || !covers_dac_override(&capabilities.drop)
        }
        None => true,
    }
}

fn covers_dac_override(capabilities: &[Text<'_>]) -> bool {
    capabilities
        .iter()
        .any(|name| name.eq_ignore_ascii_case("ALL") || name.eq_ignore_ascii_case("DAC_OVERRIDE"))
}
