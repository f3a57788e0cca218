//! An app that prints what it was started with, in hex so that every byte and no mask shows.
//! Arguments of the form `file:PATH` are read and shown too.

use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;

fn print(kind: &str, bytes: &[u8]) {
    print!("{kind} ");
    for byte in bytes {
        print!("{byte:02x}");
    }
    println!();
}

fn main() {
    print("pid", std::process::id().to_string().as_bytes());
    for word in std::env::args_os() {
        print("arg", word.as_bytes());
        if let Some(path) = word.to_str().and_then(|word| word.strip_prefix("file:")) {
            print(
                "file",
                &std::fs::read(path).unwrap_or_else(|error| error.to_string().into_bytes()),
            );
            print(
                "owner",
                std::fs::metadata(path)
                    .map_or(u32::MAX, |found| found.uid())
                    .to_string()
                    .as_bytes(),
            );
            print(
                "mode",
                format!(
                    "{:o}",
                    std::fs::metadata(path).map_or(0, |found| found.mode() & 0o777)
                )
                .as_bytes(),
            );
        }
    }
    for (name, value) in std::env::vars_os() {
        print("env", &[name.as_bytes(), b"=", value.as_bytes()].concat());
    }
}
