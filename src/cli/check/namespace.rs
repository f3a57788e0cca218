//! The namespace in which pods and workloads are checked.

use std::collections::BTreeMap;

use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{Namespace, Pod, Secret};
use kube::{Api, Client, ResourceExt};

use super::install::Install;
use super::object_name::Named;
use crate::cli::pages;

pub struct Site<'a> {
    pub client: &'a Client,
    pub install: &'a Install,
    /// Only its name, if it could not be read.
    pub namespace: Namespace,
    /// By the name of each Job that one has made.
    cron_jobs: BTreeMap<String, Named>,
}

impl<'a> Site<'a> {
    pub async fn open(client: &'a Client, install: &'a Install, namespace: Namespace) -> Self {
        let (jobs, mut cron_jobs) = (
            Api::<Job>::namespaced(client.clone(), &namespace.name_any()),
            BTreeMap::new(),
        );
        let add = |job: Job| {
            let owner = Named::controller_of(&job).filter(|owner| owner.kind == "CronJob");
            cron_jobs.extend(owner.map(|owner| (job.name_any(), owner)));
        };
        // For a user who may not list Jobs, each stands by itself.
        pages::for_each(&jobs, add).await.ok();
        Self {
            client,
            install,
            namespace,
            cron_jobs,
        }
    }

    pub fn name(&self) -> String {
        self.namespace.name_any()
    }

    pub fn pods(&self) -> Api<Pod> {
        Api::namespaced(self.client.clone(), &self.name())
    }

    pub fn secrets(&self) -> Api<Secret> {
        Api::namespaced(self.client.clone(), &self.name())
    }

    /// A Deployment is known by the name that it gives, which saves reading its `ReplicaSet`s.
    pub fn workload_of(&self, pod: &Pod) -> Named {
        let Some(controller) = Named::controller_of(pod) else {
            return Named::new("Pod", &pod.name_any());
        };
        let hash = pod.labels().get("pod-template-hash");
        let above = match &*controller.kind {
            "ReplicaSet" => hash
                .and_then(|hash| controller.name.strip_suffix(&format!("-{hash}")))
                .map(|name| Named::new("Deployment", name)),
            "Job" => self.cron_jobs.get(&controller.name).cloned(),
            _ => None,
        };
        above.unwrap_or(controller)
    }
}
