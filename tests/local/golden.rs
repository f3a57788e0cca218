//! The server and `op-injector inject` both give what `tests/golden` records. The core's own tests
//! run the same pairs in process, and can rewrite the expected files.

use std::collections::BTreeMap;

use crate::support::golden::{GoldenPair, outcome};
use crate::support::server::Server;
use crate::support::{Ran, assert_mentions, injector, run, yaml};

fn inject_command(flags: &[&str], pairs: &[&GoldenPair]) -> Ran {
    let mut command = injector();
    command.args(["inject", "--offline"]).args(flags);
    for pair in pairs {
        command.arg("-f").arg(&pair.input_path);
    }
    run(&mut command, "")
}

/// Checks pairs that all have these flags. Returns how the outcomes differ from the expected files.
fn differences(flags: &[&str], pairs: &[&GoldenPair]) -> String {
    let server = Server::start(flags);
    let mut differences = String::new();
    let (mut admitted, mut answers) = (Vec::new(), Vec::new());
    for &pair in pairs {
        let answer = server.admit(&pair.pod);
        if let Some(denial) = &answer.denial {
            assert_mentions(&inject_command(flags, &[pair]).failure(), &[denial]);
            differences += &pair.difference_from(&outcome(&answer, ""));
        } else {
            admitted.push(pair);
            answers.push(answer);
        }
    }
    if admitted.is_empty() {
        return differences;
    }

    // The command prints nothing if any pod is denied, so only admitted pods can share a call.
    let printed = inject_command(flags, &admitted).ok();
    let documents: Vec<&str> = printed.split_inclusive("\n---\n").collect();
    assert_eq!(documents.len(), admitted.len());
    for ((pair, answer), document) in admitted.iter().zip(answers).zip(documents) {
        let name = pair.input_path.display();
        let document = document.trim_end_matches("---\n");
        assert_eq!(
            yaml(document),
            answer.pod,
            "the command and the server differ on {name}"
        );
        let again = server.admit(&answer.pod);
        assert_eq!((&*again.patch, again.denial), ("", None), "{name}");
        differences += &pair.difference_from(&outcome(&answer, document));
    }
    differences
}

#[test]
fn the_server_and_the_command_agree_with_every_pair() {
    let pairs = GoldenPair::all();
    let mut by_flags: BTreeMap<Vec<&str>, Vec<&GoldenPair>> = BTreeMap::new();
    for pair in &pairs {
        by_flags.entry(pair.flags()).or_default().push(pair);
    }
    let mut all_differences = String::new();
    for (flags, pairs) in by_flags {
        all_differences += &differences(&flags, &pairs);
    }
    assert!(all_differences.is_empty(), "{all_differences}");
}
