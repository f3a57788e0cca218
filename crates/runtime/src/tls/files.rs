//! Certificates in mounted files, which are reloaded when they change.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use prometheus_client::metrics::counter::Counter;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::serving::{ServingCertificate, TlsIdentity};

/// Polling notices every way of replacing a file, including the kubelet's swap of a symlink.
const POLL_INTERVAL: Duration = Duration::from_secs(1);

/// Loads a certificate chain and its key into `serving`, and returns the task that reloads them.
pub fn follow_pair(
    chain_file: PathBuf,
    key_file: PathBuf,
    serving: Arc<ServingCertificate>,
) -> Result<impl Future<Output = ()>> {
    let errors = serving.error_counter();
    follow([chain_file, key_file], errors, move |[chain, key]| {
        serving.set(parse_pair(chain, key)?);
        Ok(())
    })
}

fn parse_pair(chain: &[u8], key: &[u8]) -> Result<TlsIdentity> {
    let chain = CertificateDer::pem_slice_iter(chain)
        .collect::<Result<_, _>>()
        .context("the certificate is not PEM")?;
    // The parser's own error is dropped, because it could quote the key.
    let key = PrivateKeyDer::from_pem_slice(key).map_err(|_| anyhow!("the key is not PEM"))?;
    TlsIdentity::new(chain, key)
}

/// Calls `load` with the files' contents, and returns a task that calls it again after each change.
/// If a later call fails, the contents that were last loaded stay in use.
pub(super) fn follow<const N: usize>(
    paths: [PathBuf; N],
    errors: Counter,
    load: impl Fn(&[Vec<u8>; N]) -> Result<()>,
) -> Result<impl Future<Output = ()>> {
    let names = paths
        .each_ref()
        .map(|path| path.display().to_string())
        .join(" and ");
    let first = read_all(&paths).with_context(|| format!("cannot read {names}"))?;
    load(&first).with_context(|| format!("cannot load {names}"))?;

    Ok(async move {
        // In these variables, `None` stands for files that cannot be read.
        let mut last_tried = Some(first.clone());
        let mut previous = Some(first);
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            let current = read_all(&paths).ok();
            // A half-written chain can be valid, so contents are loaded only once two polls agree.
            if current == previous && current != last_tried {
                let outcome = match &current {
                    Some(contents) => load(contents),
                    None => Err(anyhow!("a file cannot be read")),
                };
                report_reload(outcome, &names, &errors);
                last_tried.clone_from(&current);
            }
            previous = current;
        }
    })
}

fn read_all<const N: usize>(paths: &[PathBuf; N]) -> io::Result<[Vec<u8>; N]> {
    let mut contents = std::array::from_fn(|_| Vec::new());
    for (content, path) in contents.iter_mut().zip(paths) {
        *content = std::fs::read(path)?;
    }
    Ok(contents)
}

fn report_reload(outcome: Result<()>, files: &str, errors: &Counter) {
    match outcome {
        Ok(()) => tracing::info!(files, "reloaded certificates"),
        Err(error) => {
            let error = format!("{error:#}");
            tracing::warn!(error, files, "keeping the last good certificates");
            errors.inc();
        }
    }
}
