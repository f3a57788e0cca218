//! `op-launch confirm`: the app of `op-injector verify`'s pods. It checks that a secret arrived, and shows nothing of it.

use std::ffi::OsStr;

use anyhow::{Context, Result, ensure};
use op_contract::op_error::NO_FIELDS;
use op_contract::reference::SCHEME;

pub fn variable(name: &OsStr) -> Result<()> {
    let value = std::env::var_os(name)
        .with_context(|| format!("variable {} is not set", name.display()))?;
    check(value.as_encoded_bytes())
}

pub fn any_variable(prefix: &OsStr) -> Result<()> {
    let found = std::env::vars_os().any(|(name, _)| {
        name.as_encoded_bytes()
            .starts_with(prefix.as_encoded_bytes())
    });
    ensure!(found, NO_FIELDS);
    Ok(())
}

pub fn file(path: &OsStr) -> Result<()> {
    check(&std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?)
}

fn check(value: &[u8]) -> Result<()> {
    ensure!(
        !value.starts_with(SCHEME.as_bytes()),
        "the app got the reference, not the secret"
    );
    ensure!(!value.is_empty(), "the app got an empty value");
    Ok(())
}
