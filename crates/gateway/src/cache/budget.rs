//! Shares out a service account's quota. Connect has no quota, so there everything is affordable.
//!
//! - *Checks* are the listings that show whether cached items are current. All replicas together
//!   spend at most half of any limit on them.
//! - A namespace pays for what it has to have read. On all replicas together, it may take a quarter
//!   of what there was of each limit.
//! - A namespace may also look for a name that is missing, a few times and then rarely.

use std::collections::{BTreeMap, HashMap};
use std::num::NonZeroU32;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use op_contract::quota::{LIST_VAULTS, RateLimit};
use op_onepassword::store::{QuotaLedger, StoreError};
use tokio::time::Instant;

use crate::bucket::Bucket;
use crate::error::EntryError;

/// After a quiet time, this many requests for checks may be spent at once.
const BURST_OF_CHECKS: u32 = 10;
/// Lists of vaults keep the bucket empty in a busy cluster, so the other checks may overdraw it.
const OVERDRAWN_BURST: u32 = 2 * BURST_OF_CHECKS;
/// A vault that looks unchanged is listed again after this many intervals between checks.
const CHECKS_IN_THE_LIFE_OF_A_LISTING: u32 = 50;
const BURST_OF_MISSES: u32 = 3;
const INTERVAL_OF_MISSES: Duration = Duration::from_mins(30);
/// A namespace must leave this many times what it has spent.
const LEFT_FOR_OTHERS: u64 = 3;

#[derive(Clone, Copy)]
pub enum Payer {
    Checks,
    Namespace,
    MissesOfNamespace,
}

pub struct Budget(Option<Mutex<Accounts>>);

struct Accounts {
    ledger: QuotaLedger,
    replicas: NonZeroU32,
    checks: Bucket,
    /// A namespace gets an entry only by reading what the rules allow it.
    by_namespace: HashMap<String, Share>,
}

struct Share {
    /// By the period of each limit.
    spendings: BTreeMap<Duration, Spending>,
    misses: Bucket,
}

struct Spending {
    spent: u64,
    ends_at: Instant,
}

impl Budget {
    pub fn unlimited() -> Self {
        Self(None)
    }

    pub fn with_quota(replicas: NonZeroU32) -> Self {
        Self(Some(Mutex::new(Accounts {
            ledger: QuotaLedger::new(now()),
            replicas,
            checks: Bucket::full(),
            by_namespace: HashMap::new(),
        })))
    }

    pub fn has_quota(&self) -> bool {
        self.0.is_some()
    }

    /// What is left in each period that has a limit. Connect has none.
    pub fn remaining_by_period(&self) -> BTreeMap<Duration, u64> {
        let accounts = self.accounts();
        let remaining = accounts.map(|accounts| accounts.ledger.remaining_by_period(now()));
        remaining.unwrap_or_default()
    }

    pub fn may_check(&self) -> bool {
        self.accounts()
            .is_none_or(|accounts| accounts.has_room_for_checks(BURST_OF_CHECKS))
    }

    /// Whether a check is affordable that must not wait until no list of vaults is wanted.
    pub fn may_overdraw(&self) -> bool {
        self.accounts()
            .is_none_or(|accounts| accounts.has_room_for_checks(OVERDRAWN_BURST))
    }

    /// Whether a listing of this age should be renewed although its vault looks unchanged.
    pub fn may_list_unchanged(&self, listed_at: Instant) -> bool {
        let is_due = self.accounts().is_none_or(|accounts| {
            listed_at.elapsed() > accounts.interval_of_checks() * CHECKS_IN_THE_LIFE_OF_A_LISTING
        });
        is_due && self.may_overdraw()
    }

    pub fn may_look_for_miss(&self, namespace: &str) -> bool {
        self.accounts().is_none_or(|accounts| {
            let share = accounts.by_namespace.get(namespace);
            let misses = share.map_or_else(Bucket::full, |share| share.misses);
            // However many namespaces have a typo, together they cannot starve the others.
            misses.has_room(BURST_OF_MISSES, INTERVAL_OF_MISSES)
                && accounts.ledger.leaves_half(LIST_VAULTS, now()).is_ok()
        })
    }

    /// Fails if the namespace may not spend `cost` more requests.
    pub fn check_share(&self, namespace: &str, cost: u64) -> Result<(), EntryError> {
        let Some(accounts) = self.accounts() else {
            return Ok(());
        };
        let Some(share) = accounts.by_namespace.get(namespace) else {
            return Ok(());
        };
        let left_for_others = LEFT_FOR_OTHERS * u64::from(accounts.replicas.get());
        for (period, remaining) in accounts.ledger.remaining_by_period(now()) {
            let spent = share.spent_in(period);
            // A namespace that has spent nothing may always try, and so learn what 1Password says.
            if spent > 0 && (spent + cost) * left_for_others > remaining {
                return Err(EntryError::ShareSpent);
            }
        }
        Ok(())
    }

    pub fn charge(&self, payer: Payer, namespace: &str, cost: u64) {
        let Some(mut accounts) = self.accounts() else {
            return;
        };
        accounts.ledger.spend(cost, now());
        match payer {
            Payer::Checks => {
                let interval = accounts.interval_of_checks();
                accounts.checks.take(cost, interval);
                // Only the first list of vaults is tried at any debt, and its failures are paced.
                accounts.checks.limit_debt(OVERDRAWN_BURST + 2, interval);
            }
            Payer::Namespace => {
                let limits = accounts.ledger.remaining_by_period(now());
                for (period, _) in limits {
                    accounts.share_of(namespace).spend(cost, period);
                }
            }
            Payer::MissesOfNamespace => {
                let misses = &mut accounts.share_of(namespace).misses;
                misses.take(1, INTERVAL_OF_MISSES);
            }
        }
    }

    pub fn update(&self, reported: Result<Vec<RateLimit>, StoreError>) {
        if let Some(mut accounts) = self.accounts() {
            let old_interval = accounts.interval_of_checks();
            accounts.ledger.update(reported, now());
            let new_interval = accounts.interval_of_checks();
            accounts.checks.change_interval(old_interval, new_interval);
            accounts.by_namespace.retain(|_, share| share.is_in_use());
        }
    }

    fn accounts(&self) -> Option<MutexGuard<'_, Accounts>> {
        let accounts = self.0.as_ref()?;
        Some(accounts.lock().expect("nothing panics with the lock"))
    }
}

impl Accounts {
    /// The time in which this replica earns one request for checks. It is a quarter longer than the
    /// half of the quota would allow, which leaves room for bursts and for the hourly upkeep.
    fn interval_of_checks(&self) -> Duration {
        self.ledger.min_interval(1) * self.replicas.get() * 5 / 4
    }

    fn has_room_for_checks(&self, burst: u32) -> bool {
        self.checks.has_room(burst, self.interval_of_checks())
    }

    fn share_of(&mut self, namespace: &str) -> &mut Share {
        let entry = self.by_namespace.entry(namespace.into());
        entry.or_insert_with(|| Share {
            spendings: BTreeMap::new(),
            misses: Bucket::full(),
        })
    }
}

impl Share {
    fn spent_in(&self, period: Duration) -> u64 {
        let spending = self.spendings.get(&period);
        let current = spending.filter(|spending| Instant::now() < spending.ends_at);
        current.map_or(0, |spending| spending.spent)
    }

    fn spend(&mut self, cost: u64, period: Duration) {
        match self.spendings.get_mut(&period) {
            Some(spending) if Instant::now() < spending.ends_at => spending.spent += cost,
            _ => {
                let ends_at = Instant::now() + period;
                self.spendings.insert(
                    period,
                    Spending {
                        spent: cost,
                        ends_at,
                    },
                );
            }
        }
    }

    fn is_in_use(&self) -> bool {
        let mut periods = self.spendings.keys();
        !self.misses.is_full() || periods.any(|period| self.spent_in(*period) > 0)
    }
}

/// The time on tokio's clock, which a test can control.
fn now() -> std::time::Instant {
    Instant::now().into_std()
}
