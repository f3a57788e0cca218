//! What the checks of pods and workloads need to know about their namespace.

use std::collections::BTreeMap;

use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{Namespace, Pod, Secret};
use kube::{Api, Client, ResourceExt};
use op_core::gateway::GatewayFacts;
use op_core::pod::Metadata;
use op_core::settings::{Defaults, Sources};

use super::imports::ImportReader;
use super::install::Install;
use super::object_name::ObjectName;
use crate::cli::pages;

pub struct NamespaceContext<'a> {
    pub client: &'a Client,
    pub install: &'a Install,
    /// If the Namespace could not be read, this has only its name.
    pub namespace: Namespace,
    pub imports: ImportReader,
    /// The settings in the namespace's annotations.
    pub defaults: Defaults,
    /// The key is the name of a Job that the `CronJob` has created.
    cron_jobs: BTreeMap<String, ObjectName>,
}

impl<'a> NamespaceContext<'a> {
    pub async fn load(client: &'a Client, install: &'a Install, namespace: Namespace) -> Self {
        let jobs = Api::<Job>::namespaced(client.clone(), &namespace.name_any());
        let mut cron_jobs = BTreeMap::new();
        // If the user may not list Jobs, each Job counts as a workload of its own.
        pages::for_each(&jobs, |job| {
            if let Some(controller) = ObjectName::controller_of(&job)
                && controller.kind == "CronJob"
            {
                cron_jobs.insert(job.name_any(), controller);
            }
        })
        .await
        .ok();
        Self {
            client,
            install,
            imports: ImportReader::new(client, &namespace.name_any()),
            defaults: Defaults::from_annotations(namespace.annotations().clone()),
            namespace,
            cron_jobs,
        }
    }

    pub fn namespace_name(&self) -> String {
        self.namespace.name_any()
    }

    pub fn is_served(&self) -> bool {
        self.install.why_unserved(&self.namespace).is_none()
    }

    pub fn sources<'s>(&'s self, pod: &'s Metadata<'_>) -> Sources<'s> {
        Sources::new(pod, &self.defaults, &self.install.defaults)
    }

    pub fn gateway(&self) -> GatewayFacts<'_> {
        let name = self.namespace.metadata.name.as_deref();
        self.install.gateway(name.unwrap_or_default())
    }

    pub fn pods(&self) -> Api<Pod> {
        Api::namespaced(self.client.clone(), &self.namespace_name())
    }

    pub fn secrets(&self) -> Api<Secret> {
        Api::namespaced(self.client.clone(), &self.namespace_name())
    }

    /// The pod's topmost controller, or the pod itself if it has no controller.
    pub fn workload_of(&self, pod: &Pod) -> ObjectName {
        let Some(controller) = ObjectName::controller_of(pod) else {
            return ObjectName::new("Pod", &pod.name_any());
        };
        let parent = match controller.kind.as_str() {
            "ReplicaSet" => deployment_of(pod, &controller.name),
            "Job" => self.cron_jobs.get(&controller.name).cloned(),
            _ => None,
        };
        parent.unwrap_or(controller)
    }
}

/// A Deployment names each `ReplicaSet` after itself and the template's hash, so the `ReplicaSet`
/// need not be read.
fn deployment_of(pod: &Pod, replica_set: &str) -> Option<ObjectName> {
    let hash = pod.labels().get("pod-template-hash")?;
    let name = replica_set.strip_suffix(&format!("-{hash}"))?;
    Some(ObjectName::new("Deployment", name))
}
