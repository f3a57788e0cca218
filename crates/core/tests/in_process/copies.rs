//! A copy of an injected pod, admitted after the chart's defaults have changed.

use std::fs;

use serde_json::Value;

use crate::support::in_process::TestInjector;
use crate::support::{PROJECT, assert_mentions, key, pod, yaml};

#[test]
fn a_copy_keeps_what_it_was_injected_with_whatever_the_defaults_have_become() {
    const DEFAULTS: [&[&str]; 9] = [
        &[],
        &["mode=run", "masking=false", "env-file=/f"],
        &["mode=isolated"],
        &["mode=isolated", "file.key=op://v/i/key", "file-mode=0440"],
        &["mode=isolated", "file.key=op://v/i/key", "literal=MESSAGE"],
        &["mode=files", "file.key=op://v/i/key"],
        &[
            "mode=files",
            "file.key=op://v/i/other",
            "file-mode=0400",
            "version=2-beta",
        ],
        &["mode=files", "template.key=$$ {{ op://v/i/t }}"],
        &[
            "mode=files",
            "file.key=op://v/i/key",
            "connect-secret=c",
            "connect-host=http://c",
        ],
    ];
    let injectors = DEFAULTS.map(|defaults| {
        let flags: Vec<_> = defaults
            .iter()
            .map(|setting| format!("--default={setting}"))
            .collect();
        TestInjector::new(&flags.iter().map(String::as_str).collect::<Vec<_>>())
    });
    let spec = "{securityContext: {runAsUser: 1000, fsGroup: 5}, containers: [{name: app, command: [/app]}]}";
    for (then, earlier) in DEFAULTS.iter().zip(&injectors) {
        let injected = earlier.inject(&pod("inject: app, service-account-secret: op", spec));
        for (now, later) in DEFAULTS.iter().zip(&injectors) {
            // A default may add what the pod lacks. `op-injector inject` relies on that, as it
            // knows no namespace.
            let may_add = match then {
                [] => now.contains(&"masking=false"),
                ["mode=isolated"] => now.len() > 1 && now[0] != "mode=run",
                ["mode=isolated", _, "file-mode=0440"] => now.contains(&"literal=MESSAGE"),
                _ => false,
            };
            let answer = later.admit(&injected);
            assert_eq!(answer.denial, None, "{then:?} to {now:?}");
            assert_eq!(
                answer.patch.is_empty(),
                !may_add,
                "{then:?} to {now:?}: {}",
                answer.patch
            );
        }
    }
}

#[test]
fn a_copy_of_format_1_keeps_its_inherited_files() {
    let mut stored: Value = yaml(
        &fs::read_to_string(format!(
            "{PROJECT}/tests/golden/format-1-whole-isolated.yaml"
        ))
        .unwrap(),
    );
    let annotations = stored["metadata"]["annotations"].as_object_mut().unwrap();
    assert!(
        annotations.remove(&key("file.key")).is_some()
            && annotations.remove(&key("mode")).is_some()
    );
    let answer = TestInjector::new(&["--default=literal=X"]).admit(&stored);
    assert_eq!(answer.patch, "");
    assert_mentions(
        &answer.warnings.concat(),
        &["does not know the setting literal"],
    );
}
