//! The administrator's Docker config, or the command line user's own, with its credential helpers.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::sync::Semaphore;

use super::failure::Failure;
use super::hosts::Located;
use super::image::DOCKER_HUB;
use super::keyring::{Credential, Keyring, split_key};

const HELPER_PATIENCE: Duration = Duration::from_secs(10);
/// Helpers are large programs, and run inside the injector's memory limit.
static HELPER_SLOTS: Semaphore = Semaphore::const_new(2);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Helpers {
    cred_helpers: Option<BTreeMap<String, String>>,
    creds_store: Option<String>,
}

/// Reads the file each time, so a rotated Secret takes effect at once.
pub async fn credentials(path: &Path, image: &Located) -> Result<Vec<Credential>, Failure> {
    read(path, image).await.map_err(|error| {
        tracing::warn!(error = format!("{error:#}"), config = %path.display(), host = image.host, "cannot get registry credentials");
        Failure::Credentials
    })
}

async fn read(path: &Path, image: &Located) -> Result<Vec<Credential>> {
    let json = match tokio::fs::read(path).await {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        outcome => outcome?,
    };
    // serde's message could quote a password.
    let helpers: Helpers = serde_json::from_slice(&json)
        .ok()
        .context("it is not a Docker config in JSON")?;
    let mut keyring = Keyring::default();
    keyring.add_config(&json);
    let mut credentials = keyring.matching(image);

    let for_host = helpers
        .cred_helpers
        .into_iter()
        .flatten()
        .find_map(|(key, helper)| (split_key(&key).0 == image.host).then_some(helper));
    if let Some(helper) = for_host
        .or(helpers.creds_store)
        .filter(|helper| !helper.is_empty())
    {
        let program = format!("docker-credential-{helper}");
        let server = if image.host == DOCKER_HUB {
            "https://index.docker.io/v1/"
        } else {
            &image.host
        };
        let answer = tokio::time::timeout(HELPER_PATIENCE, ask(&program, server)).await;
        credentials.splice(
            ..0,
            answer
                .context("it did not answer")
                .flatten()
                .context(program)?,
        );
    }
    Ok(credentials)
}

async fn ask(program: &str, server: &str) -> Result<Option<Credential>> {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Answer {
        username: String,
        secret: String,
    }
    let _slot = HELPER_SLOTS.acquire().await?;
    let mut child = Command::new(program)
        .arg("get")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()?;
    // A helper that knows one registry may exit without reading.
    child
        .stdin
        .take()
        .context("it has no input")?
        .write_all(server.as_bytes())
        .await
        .ok();
    let output = child.wait_with_output().await?;
    if output.stdout.starts_with(b"credentials not found") {
        return Ok(None);
    }
    ensure!(output.status.success(), "it ended with {}", output.status);
    let Answer { username, secret } = serde_json::from_slice(&output.stdout)
        .ok()
        .context("its answer is not valid")?;
    Ok(Some(if username == "<token>" {
        Credential::IdentityToken(secret)
    } else {
        Credential::Password {
            username,
            password: secret,
        }
    }))
}
