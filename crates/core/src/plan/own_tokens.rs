//! Keeps the pod's own projected tokens readable, and private.
//!
//! If all of a pod's containers have one uid, the kubelet gives each projected token to that uid,
//! with mode 0600. A helper of another uid would make the token root's, with the volume's mode. That
//! mode either keeps the app out, or lets every user in.

use op_contract::diagnostic::{Diagnostic, Quoted};

use crate::codes;
use crate::message::Warnings;
use crate::names::GATEWAY_TOKEN_VOLUME;
use crate::observe::Observation;
use crate::pod::Volume;
use crate::targets::Target;

/// The API server adds this volume to nearly every pod, with a mode that lets any uid read it.
const API_TOKEN_PREFIX: &str = "kube-api-access-";

/// The uid that every fetch must have, if the pod's own tokens depend on that.
pub fn uid_to_keep(
    observation: &Observation<'_>,
    targets: &[Target<'_>],
    warnings: &mut Warnings,
) -> Option<i64> {
    let pod = observation.pod;
    // With an `fsGroup`, that group may read the token whoever owns it.
    if pod.has_fs_group() {
        return None;
    }
    let mut token_volumes = pod
        .spec
        .volumes
        .iter()
        .filter(|volume| has_own_token(volume));
    let first_volume = token_volumes.next()?;
    let uid = common_uid(observation)?;
    if !pod.shares_processes() {
        return Some(uid);
    }
    // The apps could read the 1Password token in the environment of a helper that has their uid.
    let has_fetch = targets.iter().any(Target::has_fetch);
    let mut volumes = std::iter::once(first_volume).chain(token_volumes);
    if has_fetch && let Some(private) = volumes.find(|volume| is_private(volume)) {
        let cause = format!(
            "with shared processes the fetch has another uid, so the token of volume {} \
             becomes unreadable",
            Quoted(&private.name)
        );
        warnings.push(Diagnostic::new(codes::UNREADABLE_FILES, cause).with_remedy("set fsGroup"));
    }
    None
}

fn has_own_token(volume: &Volume<'_>) -> bool {
    !volume.name.starts_with(API_TOKEN_PREFIX)
        && &*volume.name != GATEWAY_TOKEN_VOLUME
        && volume.is_projected()
        && volume.projection().is_some_and(|files| files.expires)
}

fn is_private(volume: &Volume<'_>) -> bool {
    volume.projection().is_some_and(|files| files.is_private)
}

/// The uid of all the pod's own containers, if they have one other than root's.
fn common_uid(observation: &Observation<'_>) -> Option<i64> {
    let containers = observation.own_containers();
    let mut uids = containers.map(|observed| observation.pod.uid_of(observed.container));
    let first = uids.next()??;
    (first != 0 && uids.all(|uid| uid == Some(first))).then_some(first)
}
