//! The resource requests and limits of a container or a pod.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::quantity;

#[derive(Deserialize, Default, Clone, Copy)]
#[serde(bound(deserialize = "'de: 'a"))]
pub struct Resources<'a> {
    pub limits: Option<Amounts<'a>>,
    pub requests: Option<Amounts<'a>>,
}

impl<'a> Resources<'a> {
    /// Returns `None` for a limit of zero too, because the kubelet does not enforce such a limit.
    pub fn memory_limit(self) -> Option<&'a str> {
        self.limits?
            .memory
            .map(quantity::text)
            .filter(|limit| quantity::is_less("0", limit))
    }
}

/// The quantities stay raw JSON, because a manifest may write them as numbers or as strings.
#[derive(Deserialize, Default, Clone, Copy)]
#[serde(rename_all = "kebab-case", bound(deserialize = "'de: 'a"))]
pub struct Amounts<'a> {
    pub cpu: Option<&'a RawValue>,
    pub memory: Option<&'a RawValue>,
    pub ephemeral_storage: Option<&'a RawValue>,
}
