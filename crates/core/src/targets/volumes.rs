//! Finds the volumes in which a container may meet references, and settles what becomes of those.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

use op_contract::refresh;
use op_contract::spec::Handling;

use crate::message::{Denial, DenialReason, Warnings};
use crate::names;
use crate::observe::{HelperRole, Observed};
use crate::pod::{Pod, Projection, Volume, VolumeMount, VolumeOrigin, segments};
use crate::settings::options::FileOptions;
use crate::settings::{Key, Setting};
use op_contract::diagnostic::Quoted;

/// One of the pod's volumes, as one container has it.
pub struct MountedVolume<'a> {
    pub volume: &'a Volume<'a>,
    pub projection: Projection,
    pub handling: Handling,
    pub mounts: Vec<MountUse<'a>>,
}

impl MountedVolume<'_> {
    /// A `subPath` mount stays on the files that it found, which an update would delete.
    pub fn can_be_refreshed(&self) -> bool {
        self.handling == Handling::Render
            && self
                .mounts
                .iter()
                .all(|mount| segments(mount.part).is_empty())
    }
}

/// One of the container's mounts of it.
pub struct MountUse<'a> {
    pub index: usize,
    /// The part that it shows, as the pod's author wrote it.
    pub part: &'a str,
    /// Whether that is a `subPathExpr`.
    pub has_variables: bool,
    /// Whether an earlier pass has pointed it at the copy.
    pub is_moved: bool,
}

/// The pod's volumes by name. Each is decoded once, however many containers mount it.
pub struct Volumes<'a> {
    by_name: BTreeMap<&'a str, (&'a Volume<'a>, OnceCell<Option<Projection>>)>,
    /// The secrets volumes that a container mounts in a way that a refresh would not reach.
    pub mounted_by_hand: BTreeSet<&'a str>,
}

impl<'a> Volumes<'a> {
    pub fn of(pod: &'a Pod<'a>) -> Self {
        let mounts = pod
            .containers()
            .filter(|(_, container)| HelperRole::of(container).is_none());
        let mounts = mounts.flat_map(|(_, container)| container.volume_mounts.iter());
        let by_hand = mounts.filter(|mount| {
            mount.name.starts_with(names::SECRETS_PREFIX)
                && segments(sub_path(mount).0) != [refresh::FOLDER]
        });
        Self {
            by_name: pod
                .spec
                .volumes
                .iter()
                .map(|volume| (&*volume.name, (volume, OnceCell::new())))
                .collect(),
            mounted_by_hand: by_hand.map(|mount| &*mount.name).collect(),
        }
    }

    fn has(&self, name: &str) -> bool {
        self.by_name.contains_key(name)
    }

    /// `None` too if it is of a kind that holds no references.
    fn get(&self, name: &str) -> Option<(&'a Volume<'a>, Projection)> {
        let (volume, projection) = self.by_name.get(name)?;
        Some((volume, (*projection.get_or_init(|| volume.projection()))?))
    }
}

/// In the order of their names.
pub fn settle<'a>(
    observed: &Observed<'a>,
    files: &FileOptions<'a>,
    settings: &[Setting<'a>],
    volumes: &Volumes<'a>,
    warnings: &mut Warnings,
) -> Result<Vec<MountedVolume<'a>>, Denial> {
    let mut by_volume = uses(observed);
    let setting = settings
        .iter()
        .find(|setting| setting.key == Some(Key::RenderVolumes));
    let is_asked_by_pod = setting.is_some_and(|setting| setting.source.is_pod());
    let listed = || {
        files
            .volumes
            .iter()
            .flatten()
            .filter(|name| volumes.has(name))
    };
    if is_asked_by_pod {
        // A kind that cannot be rendered is a mistake, whether or not this container mounts it.
        for name in listed() {
            by_volume.entry(name).or_default();
        }
    }
    // A list with a slip in it, or one meant for other pods, does not say that the volumes it leaves out are as intended.
    let is_rest_meant = files
        .volumes
        .as_ref()
        .is_some_and(|names| names.len() == listed().count());

    let mut all = Vec::new();
    for (name, mounts) in by_volume {
        let found = volumes.get(name);
        let was_rendered = mounts.iter().any(|mount| mount.is_moved);
        let is_listed = volumes.has(name)
            && files
                .volumes
                .as_ref()
                .is_some_and(|names| names.contains(name));
        let mut is_rendered = was_rendered || is_listed;
        if is_rendered && let Some(obstacle) = obstacle(found.map(|(_, projection)| projection)) {
            let list = setting.map_or_else(|| "render-volumes".into(), ToString::to_string);
            let message = format_args!(
                "volume {} cannot be rendered, as {obstacle} out of {list}",
                Quoted(name)
            );
            // A default that is newer than the pod must not deny a copy of it.
            let is_newer_default = observed.was_injected() && !was_rendered && !is_asked_by_pod;
            if !is_newer_default {
                return Err(Denial::about(
                    observed.name(),
                    DenialReason::InvalidSetting,
                    message,
                ));
            }
            warnings.about(observed.name(), message);
            is_rendered = false;
        }
        let Some((volume, projection)) = found.filter(|_| !mounts.is_empty()) else {
            continue;
        };
        let handling = if is_rendered {
            Some(Handling::Render)
        } else {
            search(projection, is_rest_meant)
        };
        all.extend(handling.map(|handling| MountedVolume {
            volume,
            projection,
            handling,
            mounts,
        }));
    }
    Ok(all)
}

/// What becomes of the references in a volume that is not rendered. `None` if it is not searched.
fn search(projection: Projection, is_meant: bool) -> Option<Handling> {
    match projection.origin {
        VolumeOrigin::Secret if !is_meant => Some(Handling::Refuse),
        VolumeOrigin::Secret => Some(Handling::Mention),
        // This leaves out the volume with the service account's token, which nearly every pod has.
        VolumeOrigin::ConfigMap if !projection.expires => Some(Handling::Mention),
        VolumeOrigin::ConfigMap | VolumeOrigin::Other => None,
    }
}

/// Reads on with "out of" the setting.
fn obstacle(projection: Option<Projection>) -> Option<&'static str> {
    match projection {
        None => Some("the pod has no Secret, ConfigMap or projected volume of that name; take it"),
        Some(Projection { expires: true, .. }) => Some(
            "a copy of its token would expire; give the token a volume of its own, or take this one",
        ),
        Some(_) => None,
    }
}

/// By the name of the pod's own volume.
fn uses<'a>(observed: &Observed<'a>) -> BTreeMap<&'a str, Vec<MountUse<'a>>> {
    let copies = std::cell::LazyCell::new(|| names::rendered_volume(observed.name()));
    let mut by_volume: BTreeMap<&str, Vec<MountUse<'a>>> = BTreeMap::new();
    for (index, mount) in observed.container.volume_mounts.iter().enumerate() {
        let (written, has_variables) = sub_path(mount);
        let is_moved = mount.name.starts_with(names::RENDERED_PREFIX) && *mount.name == **copies;
        let (volume, part) = if is_moved {
            written.split_once('/').unwrap_or((written, ""))
        } else {
            (&*mount.name, written)
        };
        by_volume.entry(volume).or_default().push(MountUse {
            index,
            part,
            has_variables,
            is_moved,
        });
    }
    by_volume
}

fn sub_path<'a>(mount: &'a VolumeMount<'a>) -> (&'a str, bool) {
    match mount
        .sub_path_expr
        .as_deref()
        .filter(|text| !text.is_empty())
    {
        Some(expression) => (expression, true),
        None => (mount.sub_path.as_deref().unwrap_or_default(), false),
    }
}
