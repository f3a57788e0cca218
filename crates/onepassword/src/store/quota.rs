//! Keeps account of a service account's rate limits between the times at which `op` reports them.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use op_contract::quota::{RateLimit, SMALLEST_DAILY_LIMIT};

use super::error::StoreError;

const DAY: Duration = Duration::from_hours(24);
const HOUR: Duration = Duration::from_hours(1);

/// The last known figures, less what has been spent since.
#[derive(Clone)]
pub struct QuotaLedger {
    /// The key says whose limit it is. The account's daily limit is always there.
    limits: BTreeMap<String, Allowance>,
}

#[derive(Clone)]
struct Allowance {
    limit: u64,
    period: Duration,
    remaining: u64,
    resets_at: Instant,
}

impl QuotaLedger {
    /// Until `op` has reported, the account is taken to have the smallest plan.
    pub fn new(now: Instant) -> Self {
        let daily = Allowance {
            limit: SMALLEST_DAILY_LIMIT,
            period: DAY,
            remaining: SMALLEST_DAILY_LIMIT,
            resets_at: now + DAY,
        };
        Self {
            limits: BTreeMap::from([(RateLimit::ACCOUNT.into(), daily)]),
        }
    }

    /// Takes the result of [`super::ItemStore::rate_limits`]. A failure is logged, and changes nothing.
    pub fn update(&mut self, reported: Result<Vec<RateLimit>, StoreError>, now: Instant) {
        let rows = reported.unwrap_or_else(|error| {
            tracing::warn!(%error, "cannot read the rate limits; the last known figures stand");
            Vec::new()
        });
        for row in rows {
            let period = if row.is_daily() { DAY } else { HOUR };
            // `op` gives no time for a period that has not begun.
            let time_left = match row.reset {
                0 => period,
                seconds => period.min(Duration::from_secs(seconds)),
            };
            let allowance = Allowance {
                limit: row.limit,
                period,
                remaining: row.remaining,
                resets_at: now + time_left,
            };
            self.limits.insert(row.owner, allowance);
        }
    }

    pub fn spend(&mut self, cost: u64, now: Instant) {
        for allowance in self.limits.values_mut() {
            allowance.remaining = allowance.remaining_at(now).saturating_sub(cost);
            if now >= allowance.resets_at {
                allowance.resets_at = now + allowance.period;
            }
        }
    }

    /// What is left in each period that has a limit.
    pub fn remaining_by_period(&self, now: Instant) -> BTreeMap<Duration, u64> {
        let mut by_period = BTreeMap::new();
        for allowance in self.limits.values() {
            let least = by_period.entry(allowance.period).or_insert(u64::MAX);
            *least = allowance.remaining_at(now).min(*least);
        }
        by_period
    }

    /// Fails if `cost` more requests would leave less than half of any limit.
    pub fn leaves_half(&self, cost: u64, now: Instant) -> Result<()> {
        for (owner, allowance) in &self.limits {
            let (remaining, limit) = (allowance.remaining_at(now), allowance.limit);
            ensure!(
                remaining.saturating_sub(cost) >= limit / 2,
                "the {owner} has {remaining} of its {limit} requests left, and half are kept for \
                 pods; wait, or use Connect"
            );
        }
        Ok(())
    }

    /// The shortest interval at which calls of this cost take no more than half of any limit.
    pub fn min_interval(&self, cost: u64) -> Duration {
        let intervals = self.limits.values().map(|allowance| {
            Duration::from_millis(allowance.period.as_secs() * 1000 * 2 * cost / allowance.limit)
        });
        intervals.max().unwrap_or_default()
    }
}

impl Allowance {
    fn remaining_at(&self, now: Instant) -> u64 {
        if now >= self.resets_at {
            self.limit
        } else {
            self.remaining
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, Instant};

    use op_contract::quota::RateLimit;

    use super::{QuotaLedger, StoreError};

    fn ledger(remaining: u64, now: Instant) -> QuotaLedger {
        let rows = serde_json::json!([
            {"type": "token", "action": "write", "limit": 100, "used": 100, "remaining": 0, "reset": 9},
            {"type": "token", "action": "read", "limit": 1000, "used": 0, "remaining": 1000, "reset": 0},
            {"type": "account", "action": "read_write", "limit": 5000, "used": 1, "remaining": remaining, "reset": 9},
        ]);
        let mut ledger = QuotaLedger::new(now);
        ledger.update(
            Ok(RateLimit::all_in(rows.to_string().as_bytes()).unwrap()),
            now,
        );
        ledger
    }

    #[test]
    fn half_of_the_day_is_left_to_pods() {
        let now = Instant::now();
        assert!(ledger(2505, now).leaves_half(5, now).is_ok());
        let error = ledger(2504, now).leaves_half(5, now).unwrap_err();
        assert!(error.to_string().contains("2504 of its 5000"));
        assert_eq!(
            ledger(5000, now).min_interval(25).as_secs(),
            24 * 3600 / 100
        );
    }

    #[test]
    fn after_a_failed_report_the_last_figures_stand_until_the_limit_starts_over() {
        let now = Instant::now();
        let mut ledger = ledger(2505, now);
        ledger.spend(3, now);
        ledger.update(Err(StoreError::BadReply), now);
        let error = ledger.leaves_half(5, now).unwrap_err();
        assert!(error.to_string().contains("2502 of its 5000"));
        assert!(ledger.leaves_half(5, now + Duration::from_secs(9)).is_ok());
    }

    #[test]
    fn with_no_report_at_all_the_smallest_plan_is_counted_down() {
        for output in [&b"TYPE ACTION"[..], b"[]"] {
            assert!(RateLimit::all_in(output).is_none());
        }
        let now = Instant::now();
        let mut ledger = QuotaLedger::new(now);
        assert_eq!(ledger.min_interval(25).as_secs(), 24 * 3600 / 20);
        ledger.spend(500, now);
        assert!(ledger.leaves_half(1, now).is_err());
    }
}
