//! `op-launch confirm`, which is the app in the pods of `op-injector verify`. It checks that a secret
//! has arrived, and shows nothing of the secret.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use anyhow::{Context, Result, bail, ensure};
use op_contract::diagnostic::Diagnostic;
use op_contract::failure_codes::ITEM_HAS_NO_FIELDS;
use op_contract::reference::SCHEME;
use op_onepassword::error::Failure;

const NO_FIELDS: &str = "the item has no field with a value";

pub fn variable(name: &OsStr) -> Result<()> {
    let value = std::env::var_os(name)
        .with_context(|| format!("variable {} is not set", name.display()))?;
    check_is_a_secret(value.as_bytes())
}

/// Checks that a whole item has given at least one variable. Each of those starts with `prefix`.
pub fn any_variable(prefix: &OsStr) -> Result<()> {
    if !std::env::vars_os().any(|(name, _)| name.as_bytes().starts_with(prefix.as_bytes())) {
        bail!(Failure::from(Diagnostic::new(
            ITEM_HAS_NO_FIELDS,
            NO_FIELDS
        )));
    }
    Ok(())
}

pub fn file(path: &OsStr) -> Result<()> {
    let content = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    check_is_a_secret(&content)
}

fn check_is_a_secret(value: &[u8]) -> Result<()> {
    ensure!(
        !value.starts_with(SCHEME.as_bytes()),
        "the app got the reference, not the secret"
    );
    ensure!(!value.is_empty(), "the app got an empty value");
    Ok(())
}
