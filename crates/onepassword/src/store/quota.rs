//! A service account's rate limits. Polling leaves half of each limit to pods.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde::Deserialize;

/// The daily limit of 1Password's smallest plan.
const SMALLEST_DAILY_LIMIT: u64 = 1000;
/// The whole account shares the daily limit. Each token has hourly limits of its own.
const ACCOUNT: &str = "account";

/// A row of `op service-account ratelimit`.
#[derive(Deserialize)]
struct RateLimit {
    /// Whose limit it is: `account` or `token`.
    #[serde(rename = "type")]
    owner: String,
    action: String,
    limit: u64,
    remaining: u64,
}

/// The limits on reading, with what is left of each.
pub struct Quota(Vec<RateLimit>);

impl Quota {
    /// Reads the output of `op service-account ratelimit`. If that gives no daily limit, the
    /// account is taken to have the smallest plan, and to have used none of it.
    pub(super) fn read(json: Option<&[u8]>) -> Self {
        let mut limits: Vec<RateLimit> = json
            .and_then(|json| serde_json::from_slice(json).ok())
            .unwrap_or_default();
        limits.retain(|limit| limit.action.contains("read") && limit.limit > 0);
        if !limits.iter().any(RateLimit::is_daily) {
            limits.push(RateLimit {
                owner: ACCOUNT.into(),
                action: "read".into(),
                limit: SMALLEST_DAILY_LIMIT,
                remaining: SMALLEST_DAILY_LIMIT,
            });
        }
        Self(limits)
    }

    /// Fails if `cost` more requests would leave less than half of any limit.
    pub fn allows(&self, cost: u64) -> Result<()> {
        for row in &self.0 {
            ensure!(
                row.remaining.saturating_sub(cost) >= row.limit / 2,
                "the {} has {} of its {} requests left, and half are kept for pods; \
                 wait, or use Connect",
                row.owner,
                row.remaining,
                row.limit
            );
        }
        Ok(())
    }

    /// The shortest interval at which polls of this cost take no more than half of any limit.
    pub fn min_interval(&self, cost: u64) -> Duration {
        let intervals = self.0.iter().map(|limit| limit.min_interval(cost));
        intervals.max().unwrap_or_default()
    }
}

impl RateLimit {
    fn is_daily(&self) -> bool {
        self.owner == ACCOUNT
    }

    fn min_interval(&self, cost: u64) -> Duration {
        let period = Duration::from_hours(if self.is_daily() { 24 } else { 1 });
        Duration::from_secs(period.as_secs() * 2 * cost / self.limit)
    }
}

#[cfg(test)]
mod tests {
    use super::Quota;

    fn quota(remaining: u64) -> Quota {
        let rows = serde_json::json!([
            {"type": "token", "action": "write", "limit": 100, "used": 100, "remaining": 0, "reset": 9},
            {"type": "token", "action": "read", "limit": 1000, "used": 0, "remaining": 1000, "reset": 0},
            {"type": "account", "action": "read_write", "limit": 5000, "used": 1, "remaining": remaining, "reset": 9},
        ]);
        Quota::read(Some(rows.to_string().as_bytes()))
    }

    #[test]
    fn half_of_the_day_is_left_to_pods() {
        assert!(quota(2505).allows(5).is_ok());
        assert!(
            quota(2504)
                .allows(5)
                .unwrap_err()
                .to_string()
                .contains("2504 of its 5000")
        );
        assert_eq!(quota(5000).min_interval(25).as_secs(), 24 * 3600 / 100);
    }

    #[test]
    fn an_answer_that_is_not_understood_means_the_smallest_plan() {
        for answer in [None, Some(&b"TYPE ACTION"[..]), Some(b"[]")] {
            assert_eq!(
                Quota::read(answer).min_interval(25).as_secs(),
                24 * 3600 / 20
            );
        }
    }
}
