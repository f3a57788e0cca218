//! `tests/golden/NAME.yaml` goes in, and `NAME.out.yaml` must come out, warnings included.
//! `UPDATE_GOLDEN=1 make test` rewrites the expected files.

use std::fmt::Write;
use std::fs;

use crate::support::server::Server;
use crate::support::{PROJECT, injector, run, yaml};

#[test]
fn pods_come_out_as_recorded() {
    let paths = fs::read_dir(format!("{PROJECT}/tests/golden")).unwrap().map(|entry| entry.unwrap().path());
    let inputs: Vec<_> = paths.filter(|path| !path.to_string_lossy().ends_with(".out.yaml")).collect();
    assert!(!inputs.is_empty());
    for input in inputs {
        let text = fs::read_to_string(&input).unwrap();
        let flags: Vec<&str> = text.lines().filter_map(|line| line.strip_prefix("# flag: ")).collect();
        let server = Server::start(&flags);
        let answer = server.admit(&yaml(&text));
        assert_eq!(answer.denial, None, "{}", input.display());
        assert_eq!(server.admit(&answer.pod).patch, "", "second pass of {}", input.display());

        let printed = run(injector().args(["inject", "--offline", "-f", "-"]).args(&flags), &text).ok();
        assert_eq!(yaml(&printed), answer.pod, "the command and the server differ on {}", input.display());
        let mut actual = String::new();
        for warning in &answer.warnings {
            writeln!(actual, "# {warning}").unwrap();
        }
        actual += &printed;
        let output = input.with_extension("out.yaml");
        if std::env::var_os("UPDATE_GOLDEN").is_some() {
            fs::write(&output, &actual).unwrap();
        }
        let expected = fs::read_to_string(&output).unwrap();
        assert!(
            actual == expected,
            "{}\n{}",
            output.display(),
            similar::TextDiff::from_lines(&expected, &actual).unified_diff()
        );
    }
}
