//! Finds the volumes in which a container may meet references, and settles what becomes of those.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use op_contract::spec::Handling;

use crate::inject::names;
use crate::inject::observe::Observed;
use crate::message::{Denial, Quoted, Reason, Warnings};
use crate::pod::{Origin, Pod, Projection, Volume, VolumeMount};
use crate::settings::options::FileOptions;
use crate::settings::{Key, Setting};

/// One of the pod's volumes, as one container has it.
pub struct Mounted<'a> {
    pub volume: &'a Volume<'a>,
    pub projection: Projection,
    pub handling: Handling,
    pub mounts: Vec<Use<'a>>,
}

/// One of the container's mounts of it.
pub struct Use<'a> {
    pub index: usize,
    /// The part that it shows, as the pod's author wrote it.
    pub part: &'a str,
    /// Whether that is a `subPathExpr`.
    pub has_variables: bool,
    /// Whether an earlier pass has pointed it at the copy.
    pub is_moved: bool,
}

/// The pod's volumes by name. Each is decoded once, however many containers mount it.
pub struct Volumes<'a>(BTreeMap<&'a str, (&'a Volume<'a>, OnceCell<Option<Projection>>)>);

impl<'a> Volumes<'a> {
    pub fn of(pod: &'a Pod<'a>) -> Self {
        Self(pod.spec.volumes.iter().map(|volume| (&*volume.name, (volume, OnceCell::new()))).collect())
    }

    fn get(&self, name: &str) -> Option<(&'a Volume<'a>, Option<Projection>)> {
        let (volume, projection) = self.0.get(name)?;
        Some((volume, *projection.get_or_init(|| volume.projection())))
    }
}

/// In the order of their names.
pub fn settle<'a>(
    observed: &Observed<'a>,
    files: &FileOptions<'a>,
    settings: &[Setting<'a>],
    volumes: &Volumes<'a>,
    warnings: &mut Warnings,
) -> Result<Vec<Mounted<'a>>, Denial> {
    let mut by_volume = uses(observed);
    let setting = settings.iter().find(|setting| setting.key == Some(Key::RenderVolumes));
    if setting.is_some_and(|setting| setting.source.is_pod()) {
        // A kind that cannot be rendered is a mistake, whether or not this container mounts it.
        for name in files.volumes.iter().flatten() {
            by_volume.entry(name).or_default();
        }
    }

    let mut all = Vec::new();
    for (name, mounts) in by_volume {
        let was_rendered = mounts.iter().any(|mount| mount.is_moved);
        let (volume, projection) = volumes.get(name).map_or((None, None), |(volume, found)| (Some(volume), found));
        let mut is_rendered = was_rendered || files.volumes.as_ref().is_some_and(|names| names.contains(name));
        if let Some(obstacle) = obstacle(projection).filter(|_| is_rendered && (was_rendered || volume.is_some())) {
            let message = format_args!("volume {} cannot be rendered, as {obstacle}", Quoted(name));
            if was_rendered || !observed.was_injected() || setting.is_some_and(|setting| setting.source.is_pod()) {
                return Err(Denial::about(observed.name(), Reason::InvalidSetting, message));
            }
            warnings.about(observed.name(), message);
            is_rendered = false;
        }
        let Some((volume, projection)) = volume.zip(projection).filter(|_| !mounts.is_empty()) else { continue };
        let handling = match projection {
            _ if is_rendered => Handling::Render,
            Projection { origin: Origin::Secret, .. } if files.volumes.is_none() => Handling::Refuse,
            // The second leaves out the volume with the service account's token, which nearly every pod has.
            Projection { origin: Origin::Secret, .. }
            | Projection { origin: Origin::ConfigMap, expires: false, .. } => Handling::Mention,
            _ => continue,
        };
        all.push(Mounted { volume, projection, handling, mounts });
    }
    Ok(all)
}

/// Ends in the remedy.
fn obstacle(projection: Option<Projection>) -> Option<&'static str> {
    match projection {
        None => {
            Some("the pod has no Secret, ConfigMap or projected volume of that name; take it out of render-volumes")
        }
        Some(Projection { expires: true, .. }) => Some(
            "a copy of its token would expire; give the token a volume of its own, or take this one out of render-volumes",
        ),
        Some(_) => None,
    }
}

/// By the name of the pod's own volume.
fn uses<'a>(observed: &Observed<'a>) -> BTreeMap<&'a str, Vec<Use<'a>>> {
    let copies = std::cell::LazyCell::new(|| names::rendered_volume(observed.name()));
    let mut by_volume: BTreeMap<&str, Vec<Use<'a>>> = BTreeMap::new();
    for (index, mount) in observed.container.volume_mounts.iter().enumerate() {
        let (written, has_variables) = sub_path(mount);
        let is_moved = mount.name.starts_with(names::RENDERED_PREFIX) && *mount.name == **copies;
        let (volume, part) =
            if is_moved { written.split_once('/').unwrap_or((written, "")) } else { (&*mount.name, written) };
        by_volume.entry(volume).or_default().push(Use { index, part, has_variables, is_moved });
    }
    by_volume
}

fn sub_path<'a>(mount: &'a VolumeMount<'a>) -> (&'a str, bool) {
    match mount.sub_path_expr.as_deref().filter(|text| !text.is_empty()) {
        Some(expression) => (expression, true),
        None => (mount.sub_path.as_deref().unwrap_or_default(), false),
    }
}
