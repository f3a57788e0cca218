//! Names the pod or workload to check, and the workload that a pod belongs to.

use std::fmt;
use std::str::FromStr;

use k8s_openapi::api::apps::v1::{DaemonSet, Deployment, ReplicaSet, StatefulSet};
use k8s_openapi::api::batch::v1::{CronJob, Job};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use kube::api::ApiResource;

/// Each kind, with kubectl's short name for it.
pub fn kinds() -> [(ApiResource, &'static str); 7] {
    [
        (ApiResource::erase::<Pod>(&()), "po"),
        (ApiResource::erase::<Deployment>(&()), "deploy"),
        (ApiResource::erase::<StatefulSet>(&()), "sts"),
        (ApiResource::erase::<DaemonSet>(&()), "ds"),
        (ApiResource::erase::<ReplicaSet>(&()), "rs"),
        (ApiResource::erase::<Job>(&()), "job"),
        (ApiResource::erase::<CronJob>(&()), "cj"),
    ]
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Named {
    pub kind: String,
    pub name: String,
}

impl Named {
    pub fn new(kind: &str, name: &str) -> Self {
        Self {
            kind: kind.into(),
            name: name.into(),
        }
    }

    /// `None` for another project's controller.
    pub fn resource(&self) -> Option<ApiResource> {
        kinds()
            .into_iter()
            .map(|(resource, _)| resource)
            .find(|resource| resource.kind == self.kind)
    }

    pub fn controller_of(object: &impl ResourceExt) -> Option<Self> {
        let owner = object
            .owner_references()
            .iter()
            .find(|owner| owner.controller == Some(true))?;
        Some(Self::new(&owner.kind, &owner.name))
    }
}

impl FromStr for Named {
    type Err = String;

    /// As kubectl takes it: `api`, `deploy/api` or `deployment.apps/api`.
    fn from_str(text: &str) -> Result<Self, String> {
        let (typed, name) = text.split_once('/').unwrap_or(("pod", text));
        if name.is_empty()
            || !name
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"-.".contains(&byte))
        {
            return Err("expected NAME or KIND/NAME, such as deploy/api".into());
        }
        let typed = typed.split('.').next().unwrap_or_default().to_lowercase();
        let is_typed = |(resource, short): &(ApiResource, &str)| {
            [&*resource.kind.to_lowercase(), &resource.plural, short].contains(&&*typed)
        };
        let known = || {
            kinds()
                .map(|(resource, _)| resource.kind.to_lowercase())
                .join(", ")
        };
        let (resource, _) = kinds()
            .into_iter()
            .find(is_typed)
            .ok_or_else(|| format!("the kind must be one of {}", known()))?;
        Ok(Self::new(&resource.kind, name))
    }
}

impl fmt::Display for Named {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind.to_lowercase(), self.name)
    }
}
