//! `tests/golden/NAME.yaml` goes in, and `NAME.out.yaml` must come out: the warnings, and then the pod, the denial or
//! word that nothing changes. `# flag:` lines configure the injector. `UPDATE_GOLDEN=1 make test` rewrites the expected files.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use crate::support::server::Server;
use crate::support::{PROJECT, injector, run, yaml};

/// Also checks that the server and the command agree, and that a second pass changes nothing.
fn outcome(input: &Path) -> String {
    let text = fs::read_to_string(input).unwrap();
    let mut flags: Vec<&str> = text
        .lines()
        .filter_map(|line| line.strip_prefix("# flag: "))
        .collect();
    // The default has the version in it.
    if !text.contains("--init-image=") {
        flags.push("--init-image=localhost/op-injector:0.1.0");
    }
    let server = Server::start(&flags);
    let answer = server.admit(&yaml(&text));
    let command = run(
        injector()
            .args(["inject", "--offline", "-f", "-"])
            .args(&flags),
        &text,
    );

    let mut outcome = String::new();
    for warning in &answer.warnings {
        writeln!(outcome, "# {warning}").unwrap();
    }
    if let Some(denial) = answer.denial {
        assert!(
            command.failure().contains(&denial),
            "the command and the server differ on {}",
            input.display()
        );
        return format!("{outcome}# denied: {denial}\n");
    }
    let again = server.admit(&answer.pod);
    assert_eq!(
        (&*again.patch, again.denial),
        ("", None),
        "second pass of {}",
        input.display()
    );
    let printed = command.ok();
    assert_eq!(
        yaml(&printed),
        answer.pod,
        "the command and the server differ on {}",
        input.display()
    );
    outcome
        + if answer.patch.is_empty() {
            "# unchanged\n"
        } else {
            &printed
        }
}

#[test]
fn pods_come_out_as_recorded() {
    let paths = fs::read_dir(format!("{PROJECT}/tests/golden"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let inputs: Vec<_> = paths
        .filter(|path| !path.to_string_lossy().ends_with(".out.yaml"))
        .collect();
    assert!(!inputs.is_empty());
    let mut differences = String::new();
    for input in inputs {
        let (actual, output) = (outcome(&input), input.with_extension("out.yaml"));
        if std::env::var_os("UPDATE_GOLDEN").is_some() {
            fs::write(&output, &actual).unwrap();
        }
        let expected = fs::read_to_string(&output).unwrap();
        if actual != expected {
            let diff = similar::TextDiff::from_lines(&expected, &actual);
            writeln!(differences, "{}\n{}", output.display(), diff.unified_diff()).unwrap();
        }
    }
    assert!(differences.is_empty(), "{differences}");
}
