//! A stand-in for the `op` CLI, written from its documentation and as strict as users report it to
//! be. Its error texts are those that they quote.

mod account;
mod machine;
mod server;
mod template;
mod vault;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};

use template::Piece;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;
type Flags = Vec<(String, String)>;

fn main() -> ExitCode {
    call().unwrap_or_else(|error| {
        eprintln!("[ERROR] 2026/01/01 00:00:00 {error}");
        ExitCode::FAILURE
    })
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn goes_through_connect() -> bool {
    variable("OP_CONNECT_HOST").is_some() && variable("OP_CONNECT_TOKEN").is_some()
}

fn call() -> Result<ExitCode> {
    let mut words = std::env::args().skip(1);
    let subcommand = words.next().ok_or("no command")?;
    match &*subcommand {
        "--version" => println!("2.0.0-double"),
        "daemon" => machine::be_the_daemon()?,
        "run" | "read" | "inject" | "item" | "vault" | "service-account" => {
            let (flags, rest) = parse(&subcommand, words)?;
            machine::prepare()?;
            match &*subcommand {
                "run" => return run(&flags, &rest),
                "read" => read(&flags, rest.first().ok_or("no reference")?)?,
                "item" if rest != ["list"] => item(&flags, &rest)?,
                "item" | "vault" | "service-account" => list(&subcommand, &flags, &rest)?,
                _ => inject(&flags)?,
            }
        }
        _ => return Err("unknown command".into()),
    }
    Ok(ExitCode::SUCCESS)
}

fn parse(
    subcommand: &str,
    mut words: impl Iterator<Item = String>,
) -> Result<(Flags, Vec<String>)> {
    let (mut flags, mut rest) = (Vec::new(), Vec::new());
    while let Some(word) = words.next() {
        match (subcommand, &*word) {
            ("run" | "item", "--") => rest.extend(words.by_ref()),
            ("run", "--env-file")
            | ("read" | "inject", "-o")
            | ("inject", "-i")
            | ("item", "--vault")
            | ("item" | "vault" | "service-account", "--format") => {
                flags.push((word, words.next().ok_or("flag needs an argument")?));
            }
            ("run", "--no-masking") | ("read", "-n") | ("read" | "inject", "-f") => {
                flags.push((word, String::new()));
            }
            ("read" | "item" | "vault" | "service-account", _) if !word.starts_with('-') => {
                rest.push(word);
            }
            _ => return Err(format!("unknown flag or argument {word}").into()),
        }
    }
    Ok((flags, rest))
}

fn flag<'a>(flags: &'a Flags, name: &str) -> Option<&'a str> {
    flags
        .iter()
        .find(|(flag, _)| flag == name)
        .map(|(_, value)| &**value)
}

fn read(flags: &Flags, reference: &str) -> Result<()> {
    // The error quotes the reference whatever went wrong, so the quote does not show that the
    // reference is at fault.
    let mut content = account::sign_in("read", account::cost_of_one(reference))
        .and_then(|vault| vault.resolve(reference))
        .map_err(|error| format!("could not read secret '{reference}': {error}"))?;
    if flag(flags, "-n").is_none() {
        content.push(b'\n');
    }
    put_out(flags, &content)
}

fn item(flags: &Flags, words: &[String]) -> Result<()> {
    let ([get, item], Some("json")) = (words, flag(flags, "--format")) else {
        return Err("expected one item".into());
    };
    let vault = flag(flags, "--vault")
        .filter(|_| get == "get")
        .ok_or("a vault query must be provided")?;
    let signed_in = account::sign_in(
        "item",
        account::cost_of_one(&format!("op://{vault}/{item}")),
    )?;
    put_out(flags, &signed_in.item(vault, item)?)
}

/// The made-up vault cannot be listed, so these commands need a test's server.
fn list(subcommand: &str, flags: &Flags, words: &[String]) -> Result<()> {
    if variable("OP_CONNECT_TOKEN").is_some() {
        return Err("this command doesn't work with Connect".into());
    }
    let (what, cost) = match (subcommand, &*words.join(" "), flag(flags, "--format")) {
        ("vault", "list", Some("json")) => ("?vaults", 1),
        ("service-account", "ratelimit", Some("json")) => ("?ratelimit", 0),
        ("item", "list", Some("json")) => {
            let vault = flag(flags, "--vault").ok_or("a vault query must be provided")?;
            (vault, account::cost_of_one(&format!("op://{vault}")))
        }
        _ => return Err("unknown command".into()),
    };
    let address = account::sign_in(subcommand, cost)?
        .server
        .ok_or("the double has no account to list")?;
    put_out(flags, &server::look_up(address, &[what])?)
}

fn inject(flags: &Flags) -> Result<()> {
    let pieces = template::parse(&fs::read_to_string(
        flag(flags, "-i").unwrap_or("/dev/stdin"),
    )?)?;
    let references = pieces
        .iter()
        .filter(|piece| matches!(piece, Piece::Reference(_)))
        .count();
    let vault = account::sign_in("inject", account::cost_of_batch(references))?;
    let mut content = Vec::new();
    for piece in pieces {
        match piece {
            Piece::Text(text) => content.extend(text.bytes()),
            Piece::Reference(reference) => content.extend(vault.resolve(&reference)?),
        }
    }
    put_out(flags, &content)
}

fn put_out(flags: &Flags, content: &[u8]) -> Result<()> {
    match flag(flags, "-o") {
        Some(path) if flag(flags, "-f").is_none() && Path::new(path).exists() => {
            return Err("cannot ask whether to overwrite".into());
        }
        Some(path) => {
            fs::File::options()
                .write(true)
                .create(true)
                .truncate(true)
                .mode(0o600)
                .open(path)?
                .write_all(content)?;
        }
        None => std::io::stdout().write_all(content)?,
    }
    Ok(())
}

fn run(flags: &Flags, argv: &[String]) -> Result<ExitCode> {
    let mut env: BTreeMap<OsString, OsString> = std::env::vars_os().collect();
    for (_, path) in flags.iter().filter(|(flag, _)| flag == "--env-file") {
        let text = fs::read_to_string(path).map_err(|error| format!("open {path}: {error}"))?;
        env.extend(
            text.lines()
                .filter_map(|line| line.split_once('='))
                .map(|(name, value)| (name.into(), value.into())),
        );
    }
    let references: Vec<&mut OsString> = env
        .values_mut()
        .filter(|value| value.as_encoded_bytes().starts_with(b"op://"))
        .collect();
    let vault = account::sign_in("run", account::cost_of_batch(references.len()))?;
    let mut secrets = Vec::new();
    for value in references {
        let secret = vault.resolve(&value.to_string_lossy())?;
        secrets.push(String::from_utf8_lossy(&secret).into_owned());
        *value = OsString::from_vec(secret);
    }
    secrets.retain(|secret| !secret.is_empty());
    if flag(flags, "--no-masking").is_some() || variable("OP_RUN_NO_MASKING").is_some() {
        secrets.clear();
    }
    let (program, arguments) = argv.split_first().ok_or("expected a command")?;
    let mut child = Command::new(program)
        .args(arguments)
        .envs(env)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    let (out, errors) = child
        .stdout
        .take()
        .zip(child.stderr.take())
        .ok_or("no pipes")?;
    std::thread::scope(|scope| {
        scope.spawn(|| mask(out, std::io::stdout(), &secrets));
        mask(errors, std::io::stderr(), &secrets);
    });
    Ok(ExitCode::from(u8::try_from(
        child.wait()?.code().unwrap_or(1),
    )?))
}

fn mask(from: impl Read, mut to: impl Write, secrets: &[String]) {
    for line in BufReader::new(from).lines().map_while(std::io::Result::ok) {
        let masked = secrets.iter().fold(line, |line, secret| {
            line.replace(secret, "<concealed by 1Password>")
        });
        writeln!(to, "{masked}").ok();
    }
}
