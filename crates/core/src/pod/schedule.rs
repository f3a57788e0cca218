//! Counts the runs of a `CronJob`'s schedule.

const MINUTES_IN_A_DAY: u64 = 24 * 60;

/// A quota is for one day, so only the minutes and the hours count. Returns `None` for a schedule
/// that is malformed, and for `@daily` and the rarer names.
pub fn runs_a_day(schedule: &str) -> Option<u64> {
    let mut words = schedule.split_whitespace();
    match words.next()? {
        "@hourly" => Some(24),
        "@every" => {
            let interval = humantime::parse_duration(words.next()?).ok()?;
            Some(MINUTES_IN_A_DAY * 60 / interval.as_secs().max(1))
        }
        minutes => Some(count_values(minutes, 59)? * count_values(words.next()?, 23)?),
    }
}

/// How many of the values from 0 to `highest` a field such as `0,15-45/10` selects.
fn count_values(field: &str, highest: u8) -> Option<u64> {
    let mut selected = 0_u64;
    for part in field.split(',') {
        let (range, step) = match part.split_once('/') {
            Some((range, step)) => (range, Some(step.parse().ok().filter(|step| *step > 0)?)),
            None => (part, None),
        };
        let (first, last) = match range.split_once('-') {
            Some((first, last)) => (first.parse().ok()?, last.parse().ok()?),
            None if range == "*" || range == "?" => (0, highest),
            None if step.is_some() => (range.parse().ok()?, highest),
            None => (range.parse().ok()?, range.parse().ok()?),
        };
        for value in (first..=highest.min(last)).step_by(step.unwrap_or(1)) {
            selected |= 1 << value;
        }
    }
    Some(selected.count_ones().into())
}

#[cfg(test)]
mod tests {
    use super::runs_a_day;

    #[test]
    fn the_runs_of_the_busiest_day_are_counted() {
        for (schedule, runs) in [
            ("* * * * *", Some(1440)),
            (" */5  9-17 * * MON-FRI", Some(12 * 9)),
            ("0,30,0-10/5 3 1 1 *", Some(4)),
            ("50/4 ? * * *", Some(3 * 24)),
            ("@hourly", Some(24)),
            ("@every 1h30m", Some(16)),
            ("@daily", None),
            ("*/0 * * * *", None),
            ("999 * * * *", None),
            ("", None),
        ] {
            assert_eq!(runs_a_day(schedule), runs, "{schedule}");
        }
    }
}
