//! The golden pairs. `tests/golden/NAME.yaml` goes in, and `NAME.out.yaml` must come out. An
//! expected file holds the warnings, and then the injected pod, the denial or `# unchanged`. Lines
//! of the input that start with `# flag:` configure the injector.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::in_process::Answer;
use super::{PROJECT, yaml};

pub struct GoldenPair {
    pub input_path: PathBuf,
    pub expected_path: PathBuf,
    pub pod: Value,
    flags: Vec<String>,
}

impl GoldenPair {
    /// Every pair, in the order of their names.
    pub fn all() -> Vec<Self> {
        let mut pairs = Vec::new();
        for entry in fs::read_dir(format!("{PROJECT}/tests/golden")).unwrap() {
            let path = entry.unwrap().path();
            if !path.to_string_lossy().ends_with(".out.yaml") {
                pairs.push(Self::read(&path));
            }
        }
        assert!(!pairs.is_empty());
        pairs.sort_by(|one, other| one.input_path.cmp(&other.input_path));
        pairs
    }

    fn read(path: &Path) -> Self {
        let text = fs::read_to_string(path).unwrap();
        let mut flags: Vec<String> = text
            .lines()
            .filter_map(|line| line.strip_prefix("# flag: "))
            .map(String::from)
            .collect();
        // The default image has the version in it, which would change the files at each release.
        if !text.contains("--init-image=") {
            flags.push("--init-image=localhost/op-injector:0.1.0".into());
        }
        Self {
            input_path: path.into(),
            expected_path: path.with_extension("out.yaml"),
            pod: yaml(&text),
            flags,
        }
    }

    pub fn flags(&self) -> Vec<&str> {
        self.flags.iter().map(String::as_str).collect()
    }

    /// A unified diff from the expected file to `actual`, or an empty string if they are equal.
    pub fn difference_from(&self, actual: &str) -> String {
        let expected = fs::read_to_string(&self.expected_path).unwrap();
        if actual == expected {
            return String::new();
        }
        let diff = similar::TextDiff::from_lines(&*expected, actual);
        let path = self.expected_path.display();
        format!("{path}\n{}\n", diff.unified_diff())
    }
}

/// The answer in the form of an expected file. `pod_as_yaml` is the text of the injected pod.
pub fn outcome(answer: &Answer, pod_as_yaml: &str) -> String {
    let mut text = String::new();
    for warning in &answer.warnings {
        writeln!(text, "# {warning}").unwrap();
    }
    if let Some(denial) = &answer.denial {
        writeln!(text, "# denied: {denial}").unwrap();
    } else if answer.patch.is_empty() {
        text += "# unchanged\n";
    } else {
        text += pod_as_yaml;
    }
    text
}
