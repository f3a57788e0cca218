//! Leaves half of a service account's rate limits to pods.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde::Deserialize;

/// The least that any plan allows in a day.
const SMALLEST_DAILY_LIMIT: u64 = 1000;

/// A row of `op service-account ratelimit`.
#[derive(Deserialize)]
struct Limit {
    #[serde(rename = "type")]
    holder: String,
    action: String,
    limit: u64,
    remaining: u64,
}

pub struct Quota(Vec<Limit>);

impl Quota {
    /// If `op` did not tell, the account is taken to be the smallest, and unused.
    pub fn read(json: Option<&[u8]>) -> Self {
        let mut limits: Vec<Limit> = json
            .and_then(|json| serde_json::from_slice(json).ok())
            .unwrap_or_default();
        limits.retain(|limit| limit.action.contains("read") && limit.limit > 0);
        if !limits.iter().any(Limit::is_daily) {
            let (holder, action) = ("account".into(), "read".into());
            limits.push(Limit {
                holder,
                action,
                limit: SMALLEST_DAILY_LIMIT,
                remaining: SMALLEST_DAILY_LIMIT,
            });
        }
        Self(limits)
    }

    pub fn allows(&self, cost: u64) -> Result<()> {
        for Limit {
            holder,
            limit,
            remaining,
            ..
        } in &self.0
        {
            ensure!(
                remaining.saturating_sub(cost) >= limit / 2,
                "the {holder} has {remaining} of its {limit} requests left, and half are kept for pods; wait, or use Connect"
            );
        }
        Ok(())
    }

    /// The least time between readings of this cost, in which they take no more than half of any limit.
    pub fn pace(&self, cost: u64) -> Duration {
        let pace = |limit: &Limit| {
            let period = Duration::from_hours(if limit.is_daily() { 24 } else { 1 });
            Duration::from_secs(period.as_secs() * 2 * cost / limit.limit)
        };
        self.0.iter().map(pace).max().unwrap_or_default()
    }
}

impl Limit {
    fn is_daily(&self) -> bool {
        self.holder == "account"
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
        assert_eq!(quota(5000).pace(25).as_secs(), 24 * 3600 / 100);
    }

    #[test]
    fn an_answer_that_is_not_understood_means_the_smallest_plan() {
        for answer in [None, Some(&b"TYPE ACTION"[..]), Some(b"[]")] {
            assert_eq!(Quota::read(answer).pace(25).as_secs(), 24 * 3600 / 20);
        }
    }
}
