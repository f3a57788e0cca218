//! `op-launch`, the program that runs inside pods. It fetches secrets, starts the app with them, and
//! keeps the app's files current. It has no network code: in a fetch, `op` talks to 1Password.
//!
//! `op-injector fetch` runs the same [`fetch`], with resolvers for Connect and the gateway.

mod confirm;
mod exec;
pub mod fetch;
mod files;
mod handlers;
mod memory;
mod mounts;
mod notify;
mod refresh;
mod report;
mod tree;

use std::ffi::OsString;
use std::fs::File;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use op_contract::backend::Backend;
use op_contract::failure_codes::LAUNCH_FAILED;
use op_contract::paths::SECRETS_DIR;
use op_onepassword::op;

use fetch::FetchProgram;

const USAGE: &str = "\
usage: op-launch exec [--dir DIR] -- COMMAND [ARG]...
       op-launch install [--injector] DIR
       op-launch fetch [--files-only] [--file-mode MODE] [--file NAME REFERENCE]...
                       [--template NAME TEXT]... [--ca-dir DIR]
                       [--dir DIR] [--work-dir DIR] [--bin-dir DIR] [--volumes-dir DIR]
                       [--op PROGRAM] [--time-limit SECONDS] [--receipt FILE]
       op-launch refresh PROGRAM [FLAG OF ITS FETCH]...
       op-launch notify [--dir DIR] SIGNAL -- COMMAND [ARG]...
       op-launch confirm (--variable NAME | --prefix PREFIX | --file PATH)";

const FETCH_WITH_OP: FetchProgram = FetchProgram {
    message_prefix: report::PREFIX,
    backends: &[Backend::Op],
    open_resolver: op::open_resolver,
};

/// Runs `op-launch` with the process's arguments.
///
/// The arguments are parsed by hand, because this program is copied into the memory of every pod
/// that uses it, and a parsing library would add much to its size.
pub fn main() -> ExitCode {
    let arguments: Vec<OsString> = std::env::args_os().skip(1).collect();
    run(&arguments).unwrap_or_else(|error| {
        report::log_failure(report::PREFIX, &report::to_failure(&error, LAUNCH_FAILED));
        ExitCode::FAILURE
    })
}

fn run(arguments: &[OsString]) -> Result<ExitCode> {
    let Some((command, rest)) = arguments.split_first() else {
        return Ok(refuse_usage());
    };
    match (command.to_str(), rest) {
        (Some("fetch"), flags) => return Ok(fetch::main(&FETCH_WITH_OP, flags)),
        (Some("exec"), _) => {
            return match split_off_dir(rest) {
                (dir, [dashes, argv @ ..]) if dashes == "--" => exec::run(dir, argv),
                _ => Ok(refuse_usage()),
            };
        }
        (Some("notify"), _) => {
            return match split_off_dir(rest) {
                (dir, [signal, dashes, argv @ ..]) if dashes == "--" => {
                    notify::run(dir, signal, argv)
                }
                _ => Ok(refuse_usage()),
            };
        }
        (Some("install"), [dir]) => {
            install(&std::env::current_exe()?, &Path::new(dir).join("op-launch"))?;
        }
        // A restarter with a service account runs in `op`'s image, and needs a copy of our program.
        (Some("install"), [flag, dir]) if flag == "--injector" => {
            let injector = std::env::current_exe()?.with_file_name("op-injector");
            install(&injector, &Path::new(dir).join("op-injector"))?;
        }
        (Some("refresh"), [program, flags @ ..]) => refresh::run(program, flags)?,
        (Some("confirm"), [flag, name]) if flag == "--variable" => confirm::variable(name)?,
        (Some("confirm"), [flag, prefix]) if flag == "--prefix" => confirm::any_variable(prefix)?,
        (Some("confirm"), [flag, path]) if flag == "--file" => confirm::file(path)?,
        // Only `op-launch notify` starts this command.
        (Some("watch"), [path, signal, mark]) => notify::watch(Path::new(path), signal, mark)?,
        // Only a fetch starts this command, as the child of `op run`.
        (Some("report"), [path]) => op::write_resolved_values(Path::new(path))?,
        (Some("--version"), []) => println!("op-launch {}", env!("CARGO_PKG_VERSION")),
        (Some("--help" | "-h"), []) => println!("{USAGE}"),
        _ => return Ok(refuse_usage()),
    }
    Ok(ExitCode::SUCCESS)
}

/// The secrets volume, which a leading `--dir DIR` may name, and the remaining arguments.
fn split_off_dir(arguments: &[OsString]) -> (&Path, &[OsString]) {
    match arguments {
        [flag, dir, rest @ ..] if flag == "--dir" => (Path::new(dir), rest),
        _ => (Path::new(SECRETS_DIR), arguments),
    }
}

fn refuse_usage() -> ExitCode {
    eprintln!("{}{USAGE}", report::PREFIX);
    ExitCode::FAILURE
}

/// Copies one of our programs to a volume, for a container that runs in another image.
fn install(program: &Path, destination: &Path) -> Result<()> {
    files::write_atomically(File::open(program)?, destination, 0o755)?;
    op::home::make_passwd_file()
}
