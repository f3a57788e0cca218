//! Where the restarter gets the versions of items: from 1Password, or from the gateway.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, anyhow};
use op_contract::gateway::versions::{Coverage, Purpose, UsedItem, VersionsRequest};
use op_contract::gateway::{GatewayEndpoint, config_map, service_host};
use op_contract::item_path::ItemName;
use op_onepassword::catalog::{Catalog, GatewayReport, Poll, PollOutcome};
use op_onepassword::gateway::GatewayClient;
use op_onepassword::resolver::GatewayAccess;
use op_onepassword::store::{Access, QuotaLedger};
use op_runtime::api_error;

use crate::metrics::Metrics;
use crate::usage::Inventory;

/// The gateway may read items before it answers, and wait for its other replicas.
const GATEWAY_TIMEOUT: Duration = Duration::from_secs(110);

#[derive(Clone)]
pub enum VersionSource {
    OwnToken(Access),
    Gateway(GatewaySource),
}

#[derive(Clone)]
pub struct GatewaySource {
    /// Its default namespace must be the gateway's.
    pub client: kube::Client,
    /// The name of the gateway's Service and `ConfigMap`.
    pub name: String,
    /// A file with the restarter's own token, for the gateway's audience.
    pub identity_file: PathBuf,
}

/// What one poll asks about.
pub struct Question {
    pub names: BTreeSet<ItemName>,
    /// This is empty unless the gateway is asked.
    for_gateway: BTreeSet<UsedItem>,
}

/// What a poll needs beside its question.
pub struct PollContext<'a> {
    pub earlier: Option<Arc<Catalog>>,
    pub is_early: bool,
    pub metrics: &'a Metrics,
}

impl VersionSource {
    pub(crate) fn question(&self, inventory: &Inventory) -> Question {
        Question {
            names: inventory.items_in_use(),
            for_gateway: match self {
                Self::OwnToken(_) => BTreeSet::new(),
                Self::Gateway(gateway) => inventory.items_for_gateway(&gateway.host()),
            },
        }
    }

    /// This blocks its thread, which must be one of the runtime's blocking threads.
    pub(crate) fn poll(
        &self,
        question: Question,
        context: &PollContext<'_>,
        quota: &mut QuotaLedger,
    ) -> PollOutcome {
        let poll = Poll {
            items: &question.names,
            earlier: context.earlier.as_deref(),
            quota: Some(quota),
            clock: &SystemTime::now,
        };
        let catalog = match self {
            Self::OwnToken(access) => match access.open() {
                Ok(store) => return poll.run(&*store),
                Err(error) => Err(error),
            },
            Self::Gateway(gateway) => {
                let report = gateway.ask(question.for_gateway, context.is_early);
                report.and_then(|report| {
                    let uncached = report.coverage.names(Coverage::depends_on_1password);
                    context.metrics.set_uncached_items(uncached.len());
                    poll.read_report(report)
                })
            }
        };
        PollOutcome {
            catalog,
            requests: 0,
            min_interval: Duration::ZERO,
        }
    }
}

impl GatewaySource {
    fn host(&self) -> String {
        service_host(&self.name, self.client.default_namespace())
    }

    fn ask(&self, items: BTreeSet<UsedItem>, is_early: bool) -> Result<GatewayReport> {
        let endpoint = tokio::runtime::Handle::current().block_on(self.read_endpoint())?;
        let client = GatewayClient {
            access: GatewayAccess {
                endpoint: &endpoint,
                token_file: &self.identity_file,
            },
            timeout: GATEWAY_TIMEOUT,
        };
        let purpose = if is_early {
            Purpose::EarlyPoll
        } else {
            Purpose::Poll
        };
        let mut report = GatewayReport::new(self.host());
        for request in VersionsRequest::split(purpose, items) {
            let answer = client.ask_for_versions(&request);
            let answer = answer.map_err(|error| anyhow!(error.diagnostic.cause))?;
            report.add(request, answer)?;
        }
        Ok(report)
    }

    async fn read_endpoint(&self) -> Result<GatewayEndpoint> {
        let data = op_runtime::config_map::read(&self.client, &self.name).await;
        let data = data
            .map_err(|error| anyhow!(api_error::describe(&error)))
            .with_context(|| format!("cannot read ConfigMap {}", self.name))?;
        config_map::read_endpoint(&data).context("the gateway has not started yet")
    }
}
