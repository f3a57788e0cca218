//! Shares out a service account's quota. Connect has no quota, so there everything is affordable.
//!
//! - *Checks* are the listings that show whether cached items are current. They take a fifth of any
//!   limit, and a burst.
//! - A namespace pays for what it has to have read. It may take a quarter of what there was of each
//!   limit.
//! - A namespace may also look for a name that is missing, a few times and then rarely.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use op_contract::quota::{LIST_VAULTS, RateLimit};
use op_onepassword::store::{QuotaLedger, StoreError};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use crate::bucket::Bucket;
use crate::error::EntryError;

/// After a quiet time, this many requests for checks may be spent at once.
const BURST_OF_CHECKS: u32 = 10;
/// Lists of vaults keep the bucket empty in a busy cluster, so the other checks may overdraw it.
const OVERDRAWN_BURST: u32 = 2 * BURST_OF_CHECKS;
/// After this many intervals with no list of vaults, that list may overdraw the bucket too.
const INTERVALS_UNTIL_OVERDUE: u32 = 2;
/// A vault that looks unchanged is listed again after this many intervals between checks.
const CHECKS_IN_THE_LIFE_OF_A_LISTING: u32 = 50;
const BURST_OF_MISSES: u32 = 3;
const INTERVAL_OF_MISSES: Duration = Duration::from_mins(30);
/// A namespace must leave this many times what it has spent.
const LEFT_FOR_OTHERS: u64 = 3;
/// Only the namespaces that have spent the most are saved, which keeps the Lease small.
const SAVED_SHARES: usize = 200;

#[derive(Clone, Copy)]
pub enum Payer {
    Checks,
    Namespace,
    MissesOfNamespace,
}

pub struct Budget(Option<Mutex<Accounts>>);

struct Accounts {
    ledger: QuotaLedger,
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

/// What has been spent lately. The next leader takes it over, so that a gateway that keeps crashing
/// does not get a new budget at each start. Its times count from the moment of saving.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SavedBudget {
    checks_full_in_millis: u64,
    interval_of_checks_millis: u64,
    namespaces: BTreeMap<String, SavedShare>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct SavedShare {
    misses_full_in_seconds: u32,
    /// The period of a limit and the time that is left of it, both in seconds, and the spending.
    spendings: Vec<[u32; 3]>,
}

impl Budget {
    pub fn unlimited() -> Self {
        Self(None)
    }

    pub fn with_quota() -> Self {
        Self(Some(Mutex::new(Accounts {
            ledger: QuotaLedger::new(now()),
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

    /// Whether a list of vaults of this age should be renewed, although the checks are used up.
    pub fn is_check_overdue(&self, listed_at: Instant) -> bool {
        let is_old = self.accounts().is_none_or(|accounts| {
            listed_at.elapsed() >= accounts.interval_of_checks() * INTERVALS_UNTIL_OVERDUE
        });
        is_old && self.may_overdraw()
    }

    /// Whether items may be read that no pod has asked for yet.
    pub fn may_read_ahead(&self, cost: u64) -> bool {
        self.accounts()
            .is_none_or(|accounts| accounts.ledger.leaves_half(cost, now()).is_ok())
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
        for (period, remaining) in accounts.ledger.remaining_by_period(now()) {
            let spent = share.spent_in(period);
            // A namespace that has spent nothing may always try, and so learn what 1Password says.
            if spent > 0 && (spent + cost) * LEFT_FOR_OTHERS > remaining {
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
                // Calls that began together may each have found room for one more.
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

    /// Returns `None` if there is no quota.
    pub fn save(&self) -> Option<SavedBudget> {
        let accounts = self.accounts()?;
        let mut shares: Vec<_> = accounts.by_namespace.iter().collect();
        shares.sort_by_cached_key(|(_, share)| std::cmp::Reverse(share.largest_spending()));
        shares.truncate(SAVED_SHARES);
        let millis = |time: Duration| time.as_millis().try_into().unwrap_or(u64::MAX);
        Some(SavedBudget {
            checks_full_in_millis: millis(accounts.checks.time_until_full()),
            interval_of_checks_millis: millis(accounts.interval_of_checks()),
            namespaces: shares
                .into_iter()
                .map(|(namespace, share)| (namespace.clone(), share.save()))
                .collect(),
        })
    }

    /// `age` is the time since the budget was saved.
    pub fn restore(&self, saved: SavedBudget, age: Duration) {
        let Some(mut accounts) = self.accounts() else {
            return;
        };
        let full_in = Duration::from_millis(saved.checks_full_in_millis).saturating_sub(age);
        let saved_interval = Duration::from_millis(saved.interval_of_checks_millis);
        let interval = accounts.interval_of_checks();
        accounts.checks = Bucket::full_in(full_in.min(saved_interval * (OVERDRAWN_BURST + 2)));
        accounts.checks.change_interval(saved_interval, interval);
        let shares = saved.namespaces.into_iter();
        accounts.by_namespace = shares
            .map(|(namespace, share)| (namespace, Share::restore(&share, age)))
            .collect();
    }

    fn accounts(&self) -> Option<MutexGuard<'_, Accounts>> {
        let accounts = self.0.as_ref()?;
        Some(accounts.lock().expect("nothing panics with the lock"))
    }
}

impl Accounts {
    /// The time in which one request for checks is earned. Checks stay within half of the quota,
    /// with their bursts, even if two replicas cannot reach each other and both read 1Password.
    fn interval_of_checks(&self) -> Duration {
        self.ledger.min_interval(1) * 5 / 2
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

    fn largest_spending(&self) -> u64 {
        let periods = self.spendings.keys();
        let largest = periods.map(|period| self.spent_in(*period)).max();
        largest.unwrap_or_default()
    }

    fn is_in_use(&self) -> bool {
        !self.misses.is_full() || self.largest_spending() > 0
    }

    fn save(&self) -> SavedShare {
        let spendings = self.spendings.iter().map(|(period, spending)| {
            let time_left = spending.ends_at.saturating_duration_since(Instant::now());
            [period.as_secs(), time_left.as_secs(), spending.spent].map(to_u32)
        });
        SavedShare {
            misses_full_in_seconds: to_u32(self.misses.time_until_full().as_secs()),
            spendings: spendings.collect(),
        }
    }

    fn restore(saved: &SavedShare, age: Duration) -> Self {
        let time_left = |seconds: u32| Duration::from_secs(seconds.into()).saturating_sub(age);
        let spendings = saved.spendings.iter().map(|&[period, left, spent]| {
            let spending = Spending {
                spent: spent.into(),
                ends_at: Instant::now() + time_left(left),
            };
            (Duration::from_secs(period.into()), spending)
        });
        Self {
            spendings: spendings.collect(),
            misses: Bucket::full_in(time_left(saved.misses_full_in_seconds)),
        }
    }
}

fn to_u32(number: u64) -> u32 {
    number.try_into().unwrap_or(u32::MAX)
}

/// The time on tokio's clock, which a test can control.
fn now() -> std::time::Instant {
    Instant::now().into_std()
}
