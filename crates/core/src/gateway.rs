//! What a decision knows of the gateway.

use op_contract::gateway::GatewayEndpoint;
use op_contract::rules::Rules;
use serde::{Deserialize, Serialize};

/// The gateway as the pods of one namespace meet it. The default is a cluster with no gateway.
#[derive(Clone, Copy, Default)]
pub struct GatewayFacts<'a> {
    pub coverage: RuleCoverage,
    /// The rules, and the name of the namespace. Without them, no reference is judged.
    pub rules: Option<(&'a Rules, &'a str)>,
    pub location: GatewayLocation<'a>,
}

/// Whether any of the gateway's rules names a namespace.
#[derive(Clone, Copy, Default, PartialEq, Eq, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum RuleCoverage {
    #[default]
    NoGateway,
    NoRule,
    HasRule,
}

#[derive(Clone, Copy, Default)]
pub enum GatewayLocation<'a> {
    /// A new pod that needs the gateway is denied.
    #[default]
    Unknown,
    At(&'a GatewayEndpoint),
    /// The caller only wants the findings, and will not run the patched pod.
    NotNeeded,
}

impl RuleCoverage {
    pub fn of(rules: &Rules, namespace: &str) -> Self {
        if rules.names_namespace(namespace) {
            Self::HasRule
        } else {
            Self::NoRule
        }
    }
}

impl<'a> GatewayFacts<'a> {
    pub fn new(rules: &'a Rules, namespace: &'a str, location: GatewayLocation<'a>) -> Self {
        Self {
            coverage: RuleCoverage::of(rules, namespace),
            rules: Some((rules, namespace)),
            location,
        }
    }

    /// For a command that only reports, and that does not know the rules.
    pub fn without_rules(coverage: RuleCoverage) -> Self {
        Self {
            coverage,
            rules: None,
            location: GatewayLocation::NotNeeded,
        }
    }
}
