//! The programs that stand for the injector's image.

use std::path::{Path, PathBuf};
use std::process::Command;

pub struct Programs {
    pub folder: PathBuf,
    /// Runs programs of another architecture.
    pub emulator: Option<PathBuf>,
}

impl Programs {
    pub fn command(&self, program: &Path) -> Command {
        let Some(emulator) = &self.emulator else {
            return Command::new(program);
        };
        let mut command = Command::new(emulator);
        command.arg(program);
        command
    }
}
