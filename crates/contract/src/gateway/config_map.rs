//! The `ConfigMap` that has the gateway's name. The chart writes the rules into it, and the gateway
//! adds what the webhook must put in pods.

use std::collections::BTreeMap;

use super::GatewayEndpoint;
use crate::rules::{Rules, RulesError};

/// The chart's `gateway.rules`, as JSON.
pub const RULES: &str = "rules.json";
/// The gateway's copy of the last valid [`RULES`], for a replica that starts while they are broken.
pub const LAST_GOOD_RULES: &str = "last-good-rules.json";
/// The gateway's [`GatewayEndpoint`], as JSON.
pub const ENDPOINT: &str = "endpoint.json";

pub type Data = BTreeMap<String, String>;

pub struct RulesInForce {
    /// This is `None` if the `ConfigMap` has never held valid rules.
    pub rules: Option<Rules>,
    /// Why [`RULES`] is not in force, if it is not.
    pub error: Option<RulesError>,
}

pub fn read_rules(data: &Data) -> RulesInForce {
    match Rules::from_json(text(data, RULES)) {
        Ok(rules) => RulesInForce {
            rules: Some(rules),
            error: None,
        },
        Err(error) => RulesInForce {
            rules: Rules::from_json(text(data, LAST_GOOD_RULES)).ok(),
            error: Some(error),
        },
    }
}

/// Returns `None` until a replica of the gateway has started.
pub fn read_endpoint(data: &Data) -> Option<GatewayEndpoint> {
    serde_json::from_str(text(data, ENDPOINT)).ok()
}

fn text<'a>(data: &'a Data, key: &str) -> &'a str {
    data.get(key).map_or("", String::as_str)
}
