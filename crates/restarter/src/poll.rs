//! Reads the catalog, again and again.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::sync::watch::Sender;
use tokio::time::Instant;

use super::metrics::Metrics;
use super::watch::Watched;
use op_onepassword::catalog::{self, Access, Catalog, Reading};

#[derive(Clone)]
pub struct Polling {
    pub access: Access,
    /// A variable of `access`, and the file with its value. That is read for each poll, as its Secret may be rotated.
    pub token_file: Option<(&'static str, PathBuf)>,
    pub interval: Duration,
}

#[derive(Clone, Default)]
pub struct Latest {
    /// From the last poll that worked.
    pub catalog: Option<Arc<Catalog>>,
    /// Why the very last did not.
    pub failure: Option<String>,
}

struct Outcome {
    catalog: Result<Catalog>,
    requests: u64,
    pace: Duration,
}

pub async fn run(
    polling: Polling,
    watched: Watched,
    latest: Sender<Latest>,
    metrics: Arc<Metrics>,
) {
    loop {
        let vaults = vaults_in_use(&watched).await;
        let (started, count) = (Instant::now(), vaults.len());
        let (own, earlier) = (polling.clone(), latest.borrow().catalog.clone());
        let Ok(outcome) =
            tokio::task::spawn_blocking(move || once(own, vaults, earlier.as_deref())).await
        else {
            return;
        };
        let pause = polling.interval.max(outcome.pace);
        metrics.polled(outcome.catalog.is_ok(), outcome.requests, pause);
        match outcome.catalog {
            Ok(catalog) => {
                let before = latest.send_replace(Latest {
                    catalog: Some(Arc::new(catalog)),
                    failure: None,
                });
                if before.catalog.is_none() || before.failure.is_some() {
                    tracing::info!(
                        vaults = count,
                        requests = outcome.requests,
                        next_seconds = pause.as_secs(),
                        "polling works"
                    );
                }
            }
            Err(error) => {
                let error = format!("{error:#}");
                tracing::warn!(
                    error,
                    retry_seconds = pause.as_secs(),
                    "the poll failed; nothing is restarted meanwhile"
                );
                latest.send_modify(|latest| latest.failure = Some(error));
            }
        }
        tokio::time::sleep_until(started + pause).await;
    }
}

/// Waits for the watches, so that no vault is left out.
async fn vaults_in_use(watched: &Watched) -> BTreeSet<String> {
    loop {
        if let Some(view) = Some(watched.view()).filter(|view| view.behind.is_empty()) {
            return view.inventory.vaults();
        }
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}

fn once(polling: Polling, vaults: BTreeSet<String>, earlier: Option<&Catalog>) -> Outcome {
    let mut reading = Reading {
        vaults,
        earlier,
        is_frugal: true,
        ..Reading::default()
    };
    let catalog = with_token(polling).and_then(|access| catalog::read(&access, &mut reading));
    Outcome {
        catalog,
        requests: reading.requests,
        pace: reading.pace,
    }
}

fn with_token(
    Polling {
        mut access,
        token_file,
        ..
    }: Polling,
) -> Result<Access> {
    if let Some((variable, path)) = token_file {
        let token = std::fs::read(&path)
            .with_context(|| format!("cannot read the token in {}", path.display()))?;
        access.variables.insert(variable.into(), token);
    }
    Ok(access)
}
