//! Gives a group's helpers what they need to reach their back end.

use op_contract::backend::Backend;
use op_contract::diagnostic::Diagnostic;
use op_contract::gateway::GatewayEndpoint;
use op_contract::paths::CA_DIR;
use op_contract::spec::{ContainerSpec, FetchSpec};

use super::groups::FetchGroup;
use crate::codes;
use crate::config::Config;
use crate::gateway::GatewayLocation;
use crate::message::{Denial, DenialReason};
use crate::mount::Mount;
use crate::observe::{self, Observation};

/// How the fetch and the sidecar of one group reach 1Password.
pub enum Route<'a> {
    Direct {
        backend: Backend,
        ca_config_map: Option<&'a str>,
    },
    Gateway(GatewayEndpoint),
}

impl<'a> Route<'a> {
    pub fn of(
        group: &FetchGroup<'_>,
        observation: &Observation<'_>,
        config: &'a Config,
        location: GatewayLocation<'_>,
    ) -> Result<Self, Denial> {
        if group.backend != Backend::Gateway {
            return Ok(Self::Direct {
                backend: group.backend,
                ca_config_map: config.ca_config_map.as_deref(),
            });
        }
        let fetch = observation.helper(&group.name);
        let earlier = fetch.and_then(|fetch| observe::read_spec(fetch.container)?.gateway);
        choose_endpoint(location, earlier).map(Self::Gateway)
    }

    pub fn mount(&self) -> Option<Mount> {
        match self {
            Self::Direct { ca_config_map, .. } => ca_config_map.map(Mount::ca),
            Self::Gateway(endpoint) => Some(Mount::gateway_token(&endpoint.host)),
        }
    }

    /// `records_backend` is false for a helper from 0.2.0, which cannot have used the gateway.
    pub fn spec(&self, containers: Vec<ContainerSpec>, records_backend: bool) -> FetchSpec {
        let mut spec = FetchSpec::new(containers);
        match self {
            Self::Direct {
                backend,
                ca_config_map,
            } => {
                spec.ca_dir = ca_config_map.map(|_| CA_DIR.into());
                if records_backend {
                    spec.record_format_and(*backend);
                }
            }
            Self::Gateway(endpoint) => spec.use_gateway(endpoint.clone()),
        }
        spec
    }
}

/// A copy of a pod gets today's CA and address, so that it works after a restore in a new cluster.
fn choose_endpoint(
    location: GatewayLocation<'_>,
    earlier: Option<GatewayEndpoint>,
) -> Result<GatewayEndpoint, Denial> {
    match (location, earlier) {
        // The audience of the pod's token is in a volume, which a patch of ours never changes.
        (GatewayLocation::At(current), Some(earlier)) if earlier.host != current.host => {
            let cause = "it is already injected for a gateway of another name or namespace";
            let diagnostic = Diagnostic::new(codes::ALREADY_INJECTED, cause)
                .with_remedy("create the pod from its original manifest");
            Err(DenialReason::Conflict.deny(diagnostic))
        }
        (GatewayLocation::At(current), _) => Ok(current.clone()),
        (_, Some(earlier)) => Ok(earlier),
        (GatewayLocation::NotNeeded, None) => Ok(GatewayEndpoint::default()),
        (GatewayLocation::Unknown, None) => {
            let cause = "the pod needs the gateway, whose address and CA are not known here";
            let diagnostic = Diagnostic::new(codes::GATEWAY_UNAVAILABLE, cause).with_remedy(
                "only the webhook knows them, once the gateway of gateway.enabled has started",
            );
            Err(DenialReason::GatewayUnknown.deny(diagnostic))
        }
    }
}
