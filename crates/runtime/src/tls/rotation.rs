//! The decisions of CA rotation, as pure functions of state and wall-clock time.

use std::time::{Duration, SystemTime};

use super::authority::Root;

/// How long a new CA is published before it signs, so that every API server has seen it.
pub fn settling_time(lifetime: Duration) -> Duration {
    (lifetime / 8).min(Duration::from_mins(5))
}

/// A successor is due at half of the newest CA's life, or of the configured life if that is shorter.
pub fn needs_successor(newest: Option<&Root>, lifetime: Duration, now: SystemTime) -> bool {
    newest.is_none_or(|newest| now >= newest.created + newest.lifetime().min(lifetime) / 2)
}

/// What to publish, or `None` if `published` will do. A CA of ours stays until it expires,
/// because another replica may still be serving a leaf of it.
pub fn next_bundle(published: &[Root], needed: &[&Root], now: SystemTime) -> Option<Vec<Root>> {
    let is_missing = |root: &&Root| root.expires > now && !published.contains(root);
    // Expiry alone is no reason to write: replicas whose clocks differ would undo each other.
    if !needed.iter().any(is_missing)
        && published
            .iter()
            .all(|root| root.is_ours || needed.contains(&root))
    {
        return None;
    }
    let mut bundle: Vec<Root> = Vec::new();
    for root in published
        .iter()
        .filter(|root| root.is_ours)
        .chain(needed.iter().copied())
    {
        if root.expires > now && !bundle.contains(root) {
            bundle.push(root.clone());
        }
    }
    Some(bundle)
}

/// The CA to sign with. `candidates` are published, oldest first, each with the time at which this
/// replica first saw it so.
pub fn signer<'a>(
    candidates: &[(&'a Root, SystemTime)],
    current: Option<&'a Root>,
    lifetime: Duration,
    now: SystemTime,
) -> Option<&'a Root> {
    // A predecessor with a shorter life cannot wait as long, as after `tls.caLifetime` was raised.
    let valid = || candidates.iter().filter(|(root, _)| root.expires > now);
    let settling = settling_time(
        valid()
            .map(|(root, _)| root.lifetime())
            .fold(lifetime, Duration::min),
    );
    let lasts = |root: &&Root| root.expires > now + settling;
    let settled = valid()
        .filter(|(_, since)| now >= *since + settling)
        .map(|(root, _)| *root)
        .next_back();
    // With nothing settled, the oldest has been trusted longest. One about to expire is worse than a new one.
    let oldest = valid().map(|(root, _)| *root).find(lasts);
    settled
        .filter(lasts)
        .or(current.filter(lasts))
        .or(oldest)
        .or_else(|| valid().map(|(root, _)| *root).next_back())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tls::authority::Authority;

    const LIFE: Duration = Duration::from_mins(2);

    fn at(seconds: u64) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_secs(2_000_000_000 + seconds)
    }

    fn root(created: u64, life: Duration) -> Root {
        Authority::generate(at(created), life).unwrap().root
    }

    #[test]
    fn a_successor_is_due_at_half_life() {
        assert!(needs_successor(None, LIFE, at(0)));
        assert!(!needs_successor(Some(&root(0, LIFE)), LIFE, at(59)));
        assert!(needs_successor(Some(&root(0, LIFE)), LIFE, at(60)));
        assert!(
            needs_successor(Some(&root(0, LIFE * 1000)), LIFE, at(60)),
            "the lifetime was shortened"
        );
        assert!(
            needs_successor(Some(&root(0, LIFE)), LIFE * 1000, at(60)),
            "the lifetime was lengthened"
        );
    }

    #[test]
    fn a_new_ca_signs_only_after_settling() {
        let (old, new) = (root(0, LIFE), root(60, LIFE));
        let both = [(&old, at(0)), (&new, at(60))];
        assert_eq!(signer(&both, Some(&old), LIFE, at(74)), Some(&old));
        assert_eq!(signer(&both, Some(&old), LIFE, at(75)), Some(&new));
        let just_started =
            |now| signer(&[(&old, at(now)), (&new, at(now))], None, LIFE, at(now)).cloned();
        assert_eq!(just_started(61), Some(old.clone()));
        assert_eq!(just_started(110), Some(new.clone()));
        assert_eq!(
            signer(&[(&new, at(60))], Some(&old), LIFE, at(61)),
            Some(&old),
            "the Secret was replaced"
        );
        assert_eq!(signer(&both, Some(&new), LIFE, at(180)), None);
        let long = root(60, LIFE * 1000);
        let raised = |now| {
            signer(
                &[(&old, at(0)), (&long, at(60))],
                Some(&old),
                LIFE * 1000,
                at(now),
            )
            .cloned()
        };
        assert_eq!(
            [raised(61), raised(100)],
            [Some(old.clone()), Some(long.clone())],
            "the lifetime was raised"
        );
    }

    #[test]
    fn the_bundle_keeps_our_cas_until_they_expire() {
        let (old, new, next) = (root(0, LIFE), root(60, LIFE), root(120, LIFE));
        let both = vec![old.clone(), new.clone()];
        assert_eq!(next_bundle(&both[..1], &[&new], at(60)), Some(both.clone()));
        assert_eq!(next_bundle(&both, &[&new], at(130)), None);
        assert_eq!(
            next_bundle(&both, &[&new, &next], at(130)),
            Some(vec![new.clone(), next])
        );
        let mut foreign = root(0, LIFE);
        foreign.is_ours = false;
        assert_eq!(
            next_bundle(&[foreign, new.clone()], &[&new], at(61)),
            Some(vec![new])
        );
    }
}
