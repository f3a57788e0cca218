//! Certificates in mounted files, reloaded when they change.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::identity::{Identity, Serving};
use crate::metrics::Metrics;

/// Polling sees every way of replacing a file, the kubelet's swap of a symlink included.
const POLL: Duration = Duration::from_secs(1);

/// Loads the pair, and returns the task that follows it.
pub fn follow_pair(
    certificate: PathBuf,
    key: PathBuf,
    serving: Arc<Serving>,
    metrics: Arc<Metrics>,
) -> Result<impl Future<Output = ()>> {
    follow([certificate, key], metrics, move |[certificate, key]| {
        let chain = CertificateDer::pem_slice_iter(certificate)
            .collect::<Result<_, _>>()
            .context("the certificate is not PEM")?;
        serving.set(Identity::new(
            chain,
            PrivateKeyDer::from_pem_slice(key)
                .ok()
                .context("the key is not PEM")?,
        )?);
        Ok(())
    })
}

/// Calls `load` now, and returns a task that calls it again after each change. When that
/// fails, what was loaded last stays in use.
pub(super) fn follow<const N: usize>(
    paths: [PathBuf; N],
    metrics: Arc<Metrics>,
    load: impl Fn(&[Vec<u8>; N]) -> Result<()>,
) -> Result<impl Future<Output = ()>> {
    let names = paths
        .each_ref()
        .map(|path| path.display().to_string())
        .join(" and ");
    let read = move || {
        let mut contents = std::array::from_fn(|_| Vec::new());
        for (content, path) in contents.iter_mut().zip(&paths) {
            *content = std::fs::read(path)?;
        }
        std::io::Result::Ok(contents)
    };
    let first = read().with_context(|| format!("cannot read {names}"))?;
    load(&first).with_context(|| format!("cannot load {names}"))?;

    Ok(async move {
        let (mut tried, mut seen) = (Some(first.clone()), Some(first));
        loop {
            tokio::time::sleep(POLL).await;
            let now = read().ok();
            // A half-written chain can be valid, so contents must hold still for one poll.
            if now == seen && now != tried {
                match now
                    .as_ref()
                    .context("a file cannot be read")
                    .and_then(&load)
                {
                    Ok(()) => tracing::info!(files = names, "reloaded certificates"),
                    Err(error) => {
                        tracing::warn!(
                            error = format!("{error:#}"),
                            files = names,
                            "keeping the last good certificates"
                        );
                        metrics.certificate_errors.inc();
                    }
                }
                tried.clone_from(&now);
            }
            seen = now;
        }
    })
}
