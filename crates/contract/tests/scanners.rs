//! Checks that each scanner takes time in proportion to its input, which a pod's author chooses.
//!
//! Every input would be very slow for a scanner that searched the rest of the text at each step.

use std::time::Duration;

use op_contract::{document, expansion, reference, template, value};
use rustix::time::{ClockId, clock_gettime};

/// From 1 KiB to 16 MiB. The steps are small, so that a quadratic scanner fails at a size that it
/// can still finish in seconds.
const SIZES_IN_KIB: [usize; 8] = [1, 4, 16, 64, 256, 1024, 4096, 16_384];
/// How many times more a byte may cost in a long input than in the shortest. A linear scanner stays
/// near 1, and a quadratic one grows with the size.
const MAX_SLOWDOWN: f64 = 16.0;
/// A short scan is repeated for this long, because some systems count CPU time in ticks of 10 ms.
const MIN_MEASURED_TIME: Duration = Duration::from_millis(20);

/// Calls `scan` with ever longer repetitions of `part`, and with the number of repetitions.
///
/// The scanner is compared with itself, so the speed of the machine does not matter. Only the CPU
/// time of this thread counts, so the load on the machine does not matter either.
#[track_caller]
fn assert_linear(part: &str, scan: impl Fn(&str, usize)) {
    let baseline = seconds_per_repetition(part, SIZES_IN_KIB[0], &scan);
    for &kib in &SIZES_IN_KIB[1..] {
        let slowdown = seconds_per_repetition(part, kib, &scan) / baseline;
        assert!(
            slowdown <= MAX_SLOWDOWN,
            "each {part:?} takes {slowdown:.0} times as long in {kib} KiB as in the shortest input"
        );
    }
}

fn seconds_per_repetition(part: &str, kib: usize, scan: impl Fn(&str, usize)) -> f64 {
    let count = kib * 1024 / part.len();
    let text = part.repeat(count);
    let start = thread_cpu_time();
    let mut repetitions = 0;
    loop {
        scan(&text, count);
        repetitions += u32::try_from(count).unwrap();
        let elapsed = thread_cpu_time().saturating_sub(start);
        if elapsed >= MIN_MEASURED_TIME {
            return elapsed.as_secs_f64() / f64::from(repetitions);
        }
    }
}

fn thread_cpu_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap()
}

#[test]
fn expansion_is_linear() {
    assert_linear("$(.......", |text, _| {
        assert_eq!(expansion::variables(text).count(), 0);
    });
    assert_linear("$$$(NAME)", |text, count| {
        assert_eq!(expansion::variables(text).count(), count);
    });
}

fn count_pieces(text: &str) -> Option<usize> {
    let pieces = value::embedded(text.as_bytes()).ok()?;
    Some(pieces.len())
}

#[test]
fn values_are_cut_in_linear_time() {
    assert_linear("{{op://v/i/f?a=", |unclosed, _| {
        assert_eq!(count_pieces(unclosed), None);
        assert_eq!(count_pieces(&[unclosed, "}}"].concat()), Some(3));
    });
    assert_linear("{{      ", |text, _| {
        assert_eq!(count_pieces(text), Some(1));
    });
}

#[test]
fn references_are_found_and_judged_in_linear_time() {
    assert_linear("    op://v/i/f", |text, count| {
        assert_eq!(reference::embedded(text).count(), count);
    });
    assert_linear("attr=otp&", |query, _| {
        assert_eq!(reference::flaw(&format!("op://v/i/f?{query}attr=id")), None);
    });
}

#[test]
fn templates_are_read_in_linear_time() {
    for unclosed in [" op://${", " op://$("] {
        assert_linear(unclosed, |text, _| {
            assert_eq!(template::references(text).count(), 1);
        });
    }
    assert_linear("{{ \"op://\" }}", |text, _| {
        assert_eq!(template::references(text).count(), 0);
    });
    assert_linear("${     A", |text, count| {
        assert_eq!(template::variables(text).count(), count);
        assert_eq!(template::with_variables(text, |_| None), text);
    });
    assert_linear("{{ \"\" }}o{ ", |text, count| {
        assert_eq!(template::pieces(text).count(), 2 * count);
    });
}

#[test]
fn files_are_read_in_linear_time() {
    assert_linear("{{ op://vault/item/field | json }}\n", |lines, count| {
        let file = [lines, "{{ op://v }}"].concat();
        let error = document::read(file.as_bytes()).err();
        assert_eq!(error.map(|error| error.line), Some(count + 1));
    });
    assert_linear("hadoop://", |text, _| {
        assert_eq!(document::first_mention(text.as_bytes()), None);
    });
}
