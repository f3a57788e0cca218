//! Builds the programs in `tests/doubles`, and reads what `show` prints.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use super::{PROJECT, run};

/// The double for `op`, for use outside a cluster.
pub static OP: LazyLock<PathBuf> = LazyLock::new(|| build("op", false));

pub fn build(name: &str, in_image: bool) -> PathBuf {
    // The local tests and the cluster tests may run at once.
    let user = if in_image {
        "image"
    } else {
        env!("CARGO_CRATE_NAME")
    };
    let program = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}-{user}"));
    let mut rustc = Command::new("rustc");
    rustc
        .args([
            "--edition=2024",
            "-Cstrip=symbols",
            &format!("{PROJECT}/tests/doubles/{name}/main.rs"),
            "-o",
        ])
        .arg(&program);
    if in_image {
        rustc
            .arg("-Ctarget-feature=+crt-static")
            .env("DOUBLE_IN_IMAGE", "1");
    }
    run(&mut rustc, "").ok();
    program
}

/// A child process writes the file, because Linux refuses to run a file that a fork of this process
/// has open for writing.
pub fn write_script(path: &Path, text: &str) {
    let mut install = Command::new("install");
    install.arg("/dev/stdin").arg(path);
    run(&mut install, format!("#!/bin/sh\n{text}\n")).ok();
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().fold(String::new(), |mut hex, byte| {
        write!(hex, "{byte:02x}").unwrap();
        hex
    })
}

pub fn from_hex(hex: &str) -> Vec<u8> {
    let byte = |at: usize| u8::from_str_radix(hex.get(at..at + 2)?, 16).ok();
    (0..hex.len())
        .step_by(2)
        .map(byte)
        .collect::<Option<_>>()
        .unwrap_or_else(|| panic!("not hex: {hex}"))
}

/// A reference that the double resolves to `value`.
pub fn reference_to(value: impl AsRef<[u8]>) -> String {
    format!("op://v/hex/{}", hex(value.as_ref()))
}

pub struct Shown(Vec<(String, Vec<u8>)>);

impl Shown {
    pub fn parse(output: &str) -> Self {
        let line = |line: &str| {
            let (kind, hex) = line.split_once(' ').unwrap_or((line, ""));
            (kind.to_owned(), from_hex(hex))
        };
        assert!(
            output.starts_with("pid "),
            "not the output of show: {output}"
        );
        Self(output.lines().map(line).collect())
    }

    pub fn bytes(&self, wanted: &str) -> Vec<&[u8]> {
        self.0
            .iter()
            .filter(|(kind, _)| kind == wanted)
            .map(|(_, bytes)| &bytes[..])
            .collect()
    }

    pub fn texts(&self, kind: &str) -> Vec<String> {
        self.bytes(kind)
            .into_iter()
            .map(|bytes| String::from_utf8_lossy(bytes).into())
            .collect()
    }

    pub fn env(&self) -> BTreeMap<String, String> {
        self.texts("env")
            .iter()
            .map(|entry| entry.split_once('=').unwrap())
            .map(|(name, value)| (name.into(), value.into()))
            .collect()
    }
}
