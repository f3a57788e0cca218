//! The core gives what `tests/golden` records. `UPDATE_GOLDEN=1 make test-core` rewrites the
//! expected files.

use std::fs;

use serde_json::Value;

use crate::support::golden::{GoldenPair, outcome};
use crate::support::in_process::TestInjector;

/// Writes a pod as `op-injector inject` does. `tests/local/golden.rs` fails if the two differ.
fn to_yaml(pod: &Value) -> String {
    let options = serde_saphyr::ser_options! {
        compact_list_indent: true,
        min_fold_chars: usize::MAX,
        folded_wrap_chars: usize::MAX
    };
    serde_saphyr::to_string_with_options(pod, options).unwrap()
}

#[test]
fn pods_come_out_as_recorded_and_a_second_pass_changes_nothing() {
    let mut differences = String::new();
    for pair in GoldenPair::all() {
        let injector = TestInjector::new(&pair.flags());
        let answer = injector.admit(&pair.pod);
        if answer.denial.is_none() {
            let again = injector.admit(&answer.pod);
            let name = pair.input_path.display();
            assert_eq!((&*again.patch, again.denial), ("", None), "{name}");
        }
        let actual = outcome(&answer, &to_yaml(&answer.pod));
        if std::env::var_os("UPDATE_GOLDEN").is_some() {
            fs::write(&pair.expected_path, &actual).unwrap();
        }
        differences += &pair.difference_from(&actual);
    }
    assert!(differences.is_empty(), "{differences}");
}
