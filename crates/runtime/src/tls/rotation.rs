//! The decisions of CA rotation, as pure functions of state and wall-clock time.

use std::time::{Duration, SystemTime};

use super::authority::Root;

/// How long a new CA must be published before it signs, so that every client has come to trust it.
pub fn settling_time(lifetime: Duration) -> Duration {
    (lifetime / 8).min(Duration::from_mins(5))
}

/// A successor is due halfway through the newest CA's life. If the configured `lifetime` is shorter
/// than that CA's, half of the configured lifetime counts.
pub fn needs_successor(newest: Option<&Root>, lifetime: Duration, now: SystemTime) -> bool {
    newest.is_none_or(|newest| now >= newest.created + newest.lifetime().min(lifetime) / 2)
}

/// The bundle to publish, or `None` if `published` needs no change. A CA of ours stays in the
/// bundle until it expires, because another replica may still serve a certificate that it signed.
pub fn next_bundle(published: &[Root], needed: &[&Root], now: SystemTime) -> Option<Vec<Root>> {
    let lacks_needed = needed
        .iter()
        .any(|root| root.expires > now && !published.contains(root));
    let has_foreign = published
        .iter()
        .any(|root| !root.is_ours && !needed.contains(&root));
    // An expired CA is no reason to write, as replicas whose clocks differ would undo each other.
    if !lacks_needed && !has_foreign {
        return None;
    }
    let ours = published.iter().filter(|root| root.is_ours);
    let mut bundle: Vec<Root> = Vec::new();
    for root in ours.chain(needed.iter().copied()) {
        if root.expires > now && !bundle.contains(root) {
            bundle.push(root.clone());
        }
    }
    Some(bundle)
}

/// Chooses the CA to sign with. `published` is ordered oldest first, and has for each CA the time
/// at which this replica first saw it published. `current` is the CA that signed last.
pub fn signer<'a>(
    published: &[(&'a Root, SystemTime)],
    current: Option<&'a Root>,
    lifetime: Duration,
    now: SystemTime,
) -> Option<&'a Root> {
    let mut valid = published.to_vec();
    valid.retain(|(root, _)| root.expires > now);

    // After `tls.caLifetime` is raised, the old CA could expire during the longer settling time. So
    // the shortest lifetime decides.
    let lifetimes = valid.iter().map(|(root, _)| root.lifetime());
    let settling = settling_time(lifetimes.fold(lifetime, Duration::min));
    let newest_settled = valid
        .iter()
        .rfind(|(_, since)| now >= *since + settling)
        .map(|(root, _)| *root);

    // If no CA has settled, clients most likely trust the current CA, and then the oldest.
    let oldest_first = valid.iter().map(|(root, _)| *root);
    let mut by_preference = newest_settled
        .into_iter()
        .chain(current)
        .chain(oldest_first);
    // A CA that is about to expire is worse than a new CA.
    let lasting = by_preference.find(|root| root.expires > now + settling);
    lasting.or(valid.last().map(|(root, _)| *root))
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
        for (now, expected) in [(at(61), &old), (at(110), &new)] {
            assert_eq!(
                signer(&[(&old, now), (&new, now)], None, LIFE, now),
                Some(expected),
                "the replica has just started"
            );
        }
        assert_eq!(
            signer(&[(&new, at(60))], Some(&old), LIFE, at(61)),
            Some(&old),
            "the Secret was replaced"
        );
        assert_eq!(signer(&both, Some(&new), LIFE, at(180)), None);

        let long = root(60, LIFE * 1000);
        let published = [(&old, at(0)), (&long, at(60))];
        for (now, expected) in [(at(61), &old), (at(100), &long)] {
            assert_eq!(
                signer(&published, Some(&old), LIFE * 1000, now),
                Some(expected),
                "the lifetime was raised"
            );
        }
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
