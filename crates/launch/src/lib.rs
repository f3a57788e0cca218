//! `op-launch` runs inside pods. It fetches secrets by calling `op` in the `op` image, and
//! starts the app with them. It has no network code and starts no runtime.
//!
//! `op-injector` runs the same fetch with a resolver of its own, and lists items through `op`. That is all that [`fetch`] is public for.

mod confirm;
mod exec;
pub mod fetch;
mod files;
mod notify;
mod orphans;
mod refresh;
mod tree;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use op_contract::paths::SECRETS_DIR;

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

/// Runs `op-launch` with the process's arguments.
pub fn main() -> ExitCode {
    let arguments: Vec<OsString> = std::env::args_os().skip(1).collect();
    run(&arguments).unwrap_or_else(|error| {
        eprintln!("op-launch: {error:#}");
        ExitCode::FAILURE
    })
}

fn run(arguments: &[OsString]) -> Result<ExitCode> {
    let (command, rest) = arguments.split_first().context(USAGE)?;
    match (command.to_str(), rest) {
        (Some("exec"), [dashes, argv @ ..]) if dashes == "--" => {
            return exec::run(Path::new(SECRETS_DIR), argv);
        }
        (Some("exec"), [flag, dir, dashes, argv @ ..]) if flag == "--dir" && dashes == "--" => {
            return exec::run(Path::new(dir), argv);
        }
        (Some("install"), [dir]) => {
            install(&std::env::current_exe()?, &Path::new(dir).join("op-launch"))?
        }
        // For a restarter that runs in `op`'s image.
        (Some("install"), [flag, dir]) if flag == "--injector" => {
            install(
                &std::env::current_exe()?.with_file_name("op-injector"),
                &Path::new(dir).join("op-injector"),
            )?;
        }
        (Some("fetch"), _) => fetch::run(rest, fetch::open_op)?,
        (Some("refresh"), [program, flags @ ..]) => refresh::run(program, flags)?,
        (Some("notify"), [signal, dashes, argv @ ..]) if dashes == "--" => {
            return notify::run(Path::new(SECRETS_DIR), signal, argv);
        }
        (Some("notify"), [flag, dir, signal, dashes, argv @ ..])
            if flag == "--dir" && dashes == "--" =>
        {
            return notify::run(Path::new(dir), signal, argv);
        }
        // `notify` calls this.
        (Some("watch"), [path, signal, mark]) => notify::watch(Path::new(path), signal, mark)?,
        // `op run` calls this, as its child.
        (Some("report"), [path]) => fetch::report(Path::new(path))?,
        (Some("confirm"), [flag, name]) if flag == "--variable" => confirm::variable(name)?,
        (Some("confirm"), [flag, prefix]) if flag == "--prefix" => confirm::any_variable(prefix)?,
        (Some("confirm"), [flag, path]) if flag == "--file" => confirm::file(path)?,
        (Some("--version"), []) => println!("op-launch {}", env!("CARGO_PKG_VERSION")),
        (Some("--help" | "-h"), []) => println!("{USAGE}"),
        _ => bail!(USAGE),
    }
    Ok(ExitCode::SUCCESS)
}

fn install(program: &Path, to: &Path) -> Result<()> {
    files::publish(std::fs::File::open(program)?, to, 0o755)?;
    fetch::make_passwd_file()
}
