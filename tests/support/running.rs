//! A program that runs beside a test, and is killed when the test ends.

use std::fs;
use std::process::{Child, Command, ExitStatus, Stdio};

use tempfile::NamedTempFile;

use super::{run, until, without_records};

pub struct Running {
    child: Child,
    output: NamedTempFile,
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let output = NamedTempFile::new().unwrap();
        let file = fs::File::options().append(true).open(&output).unwrap();
        let child = command
            .stdin(Stdio::null())
            .stdout(file.try_clone().unwrap())
            .stderr(file)
            .spawn()
            .unwrap();
        Self { child, output }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// What the program has written to standard output and standard error.
    pub fn log(&self) -> String {
        fs::read_to_string(&self.output).unwrap()
    }

    /// Waits until the messages for people hold `text` at least `count` times.
    #[track_caller]
    pub fn await_log(&self, text: &str, count: usize) {
        until(&format!("{text:?} in the log"), || {
            without_records(&self.log()).matches(text).count() >= count
        });
    }

    /// Sends SIGTERM, and waits for the program to end.
    pub fn terminate(&mut self) -> ExitStatus {
        run(Command::new("kill").arg(self.pid().to_string()), "").ok();
        self.child.wait().unwrap()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("its log:\n{}", self.log());
        }
        self.child.kill().ok();
        self.child.wait().ok();
    }
}
