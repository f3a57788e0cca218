//! Credentials from the administrator's Docker config, or from the command line user's own. Only
//! this config may name a credential helper, which is a program that we run.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::sync::Semaphore;

use super::error::LookupError;
use super::hosts::LocatedImage;
use super::image::DOCKER_HUB;
use super::keyring::{Keyring, RegistryCredential, split_key};

const CREDENTIAL_HELPER_TIMEOUT: Duration = Duration::from_secs(10);
/// Credential helpers are large programs, and they run inside the injector's memory limit.
static CREDENTIAL_HELPER_SLOTS: Semaphore = Semaphore::const_new(2);

/// The fields of a Docker config that name credential helpers.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CredentialHelpers {
    cred_helpers: Option<BTreeMap<String, String>>,
    creds_store: Option<String>,
}

impl CredentialHelpers {
    /// The host's own entry beats the default store, even if that entry is empty.
    fn program_for(&self, host: &str) -> Option<String> {
        let mut name = self.creds_store.as_ref();
        for (key, helper) in self.cred_helpers.iter().flatten() {
            let (key_host, _path) = split_key(key);
            if key_host == host {
                name = Some(helper);
                break;
            }
        }
        let name = name.filter(|name| !name.is_empty())?;
        Some(format!("docker-credential-{name}"))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct CredentialHelperAnswer {
    username: String,
    secret: String,
}

/// Reads the file on each call, so that a rotated Secret takes effect at once.
pub async fn credentials(
    path: &Path,
    image: &LocatedImage,
) -> Result<Vec<RegistryCredential>, LookupError> {
    read(path, image).await.map_err(|error| {
        tracing::warn!(
            error = format!("{error:#}"),
            config = %path.display(),
            host = image.host,
            "cannot get registry credentials"
        );
        LookupError::DockerConfigFailed
    })
}

async fn read(path: &Path, image: &LocatedImage) -> Result<Vec<RegistryCredential>> {
    let json = match tokio::fs::read(path).await {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        outcome => outcome?,
    };
    // serde's error is dropped, because it could quote a password.
    let helpers: CredentialHelpers =
        serde_json::from_slice(&json).map_err(|_| anyhow!("it is not a Docker config in JSON"))?;
    let mut keyring = Keyring::default();
    keyring.add_config(&json);
    let mut credentials = keyring.matching(image);

    if let Some(program) = helpers.program_for(&image.host) {
        let running = run_credential_helper(&program, &image.host);
        let answer = match tokio::time::timeout(CREDENTIAL_HELPER_TIMEOUT, running).await {
            Ok(answer) => answer,
            Err(elapsed) => Err(anyhow!(elapsed).context("it did not answer")),
        };
        if let Some(credential) = answer.context(program)? {
            credentials.insert(0, credential);
        }
    }
    Ok(credentials)
}

/// Returns `None` if the program has no credential for the host.
async fn run_credential_helper(program: &str, host: &str) -> Result<Option<RegistryCredential>> {
    // `docker login` stores Docker Hub's credential under this URL.
    let server = match host {
        DOCKER_HUB => "https://index.docker.io/v1/",
        other => other,
    };
    let _slot = CREDENTIAL_HELPER_SLOTS.acquire().await?;
    let mut child = Command::new(program)
        .arg("get")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()?;
    let mut input = child.stdin.take().context("it has no input")?;
    // The write may fail, because a program that knows a single registry may exit without reading.
    input.write_all(server.as_bytes()).await.ok();
    drop(input);

    let output = child.wait_with_output().await?;
    if output.stdout.starts_with(b"credentials not found") {
        return Ok(None);
    }
    ensure!(output.status.success(), "it ended with {}", output.status);
    let CredentialHelperAnswer { username, secret } =
        serde_json::from_slice(&output.stdout).map_err(|_| anyhow!("its answer is not valid"))?;
    if username == "<token>" {
        return Ok(Some(RegistryCredential::IdentityToken(secret)));
    }
    Ok(Some(RegistryCredential::Password {
        username,
        password: secret,
    }))
}
