//! The flags by which a command reaches the user's cluster.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use kube::config::{KubeConfigOptions, Kubeconfig};

#[derive(clap::Args)]
#[group(skip)]
pub struct Connection {
    /// The kubeconfig file to use
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig context to use
    #[arg(long)]
    context: Option<String>,
}

impl Connection {
    pub async fn open(&self) -> Result<kube::Client> {
        self.try_open()
            .await
            .context("cannot reach a cluster; check your kubeconfig")
    }

    async fn try_open(&self) -> Result<kube::Client> {
        let options = KubeConfigOptions {
            context: self.context.clone(),
            ..KubeConfigOptions::default()
        };
        let mut config = match &self.kubeconfig {
            Some(path) => {
                kube::Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &options).await?
            }
            None if self.context.is_some() => kube::Config::from_kubeconfig(&options).await?,
            None => kube::Config::infer().await?,
        };
        config.connect_timeout = Some(Duration::from_secs(10));
        config.read_timeout = Some(Duration::from_mins(1));
        let client = kube::Client::try_from(config)?;
        // A cluster that cannot be reached then gives one error, and not one for each check.
        client.apiserver_version().await?;
        Ok(client)
    }
}
