//! The warning about a `CronJob` whose pods would use much of a service account's quota.

use op_contract::diagnostic::{Diagnostic, Location};
use op_contract::quota::{BATCH, READ_BY_NAMES, SMALLEST_DAILY_LIMIT};

use crate::codes;
use crate::message::Warnings;
use crate::pod::Pod;
use crate::settings::options::Delivery;
use crate::targets::Target;

const MANY_REQUESTS: u64 = SMALLEST_DAILY_LIMIT / 4;

pub fn check_schedule(pod: &Pod<'_>, targets: &[Target<'_>], warnings: &mut Warnings) {
    let Some(runs) = pod.runs_a_day else {
        return;
    };
    // Containers may share their calls, so only the costliest is sure to be paid for.
    let payers = targets.iter().filter(|target| target.uses_service_account);
    let daily = runs * payers.map(requests_of_a_start).max().unwrap_or(0);
    if daily < MANY_REQUESTS {
        return;
    }
    let cause = format!(
        "its schedule costs the service account about {daily} requests a day, \
         and the account may have only 1,000"
    );
    warnings.push(
        Diagnostic::new(codes::SCHEDULE_QUOTA, cause)
            .with_remedy("use the gateway, which caches, or run it less often")
            .at(Location::Field(vec!["spec".into(), "schedule".into()])),
    );
}

/// The references in variables and volumes cannot all be seen here, and count as one batch.
fn requests_of_a_start(target: &Target<'_>) -> u64 {
    let Some(files) = target.delivery.file_options() else {
        return BATCH;
    };
    let has_values =
        matches!(target.delivery, Delivery::Isolated(_)) || target.rendered().next().is_some();
    let batches = files.templates.len() + usize::from(has_values);
    let reads = files.references.len() + files.items.len() + target.options.env_items.len();
    BATCH * batches as u64 + READ_BY_NAMES * reads as u64
}
