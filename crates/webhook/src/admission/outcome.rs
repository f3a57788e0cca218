//! What can become of a review, and the labels by which logs and metrics count it.

use op_core::message::Denial;
use op_core::patch::Patch;

pub enum AdmissionOutcome {
    Injected(Patch),
    /// The pod needs no patch, or the route `/warn` has found nothing.
    Unchanged,
    /// The route `/warn`, which never changes or denies an object, has found something.
    Warned,
    /// The pod is a dry run with which `check` asks for the chart's values.
    Described(Patch),
    Skipped(SkipReason),
    Denied(Denial),
}

#[derive(Clone, Copy)]
pub enum SkipReason {
    NotPodCreate,
    NotRequested,
    StaticPod,
    NamespaceDisabled,
    NamespaceNotOptedIn,
    NoContainerSelected,
}

impl AdmissionOutcome {
    /// The label `outcome` in logs and metrics.
    pub fn label(&self) -> &'static str {
        match self {
            Self::Injected(_) => "injected",
            Self::Unchanged => "unchanged",
            Self::Warned => "warned",
            Self::Described(_) | Self::Skipped(_) => "skipped",
            Self::Denied(_) => "denied",
        }
    }

    /// The label `reason` in logs and metrics, if the outcome has a reason.
    pub fn reason_label(&self) -> Option<&'static str> {
        match self {
            Self::Injected(_) | Self::Unchanged | Self::Warned => None,
            Self::Described(_) => Some(SkipReason::NotRequested.label()),
            Self::Skipped(reason) => Some(reason.label()),
            Self::Denied(denial) => Some(denial.reason.label()),
        }
    }

    pub fn denial(&self) -> Option<&Denial> {
        match self {
            Self::Denied(denial) => Some(denial),
            _ => None,
        }
    }
}

impl SkipReason {
    fn label(self) -> &'static str {
        match self {
            Self::NotPodCreate => "not_pod_create",
            Self::NotRequested => "not_requested",
            Self::StaticPod => "static_pod",
            Self::NamespaceDisabled => "namespace_disabled",
            Self::NamespaceNotOptedIn => "namespace_not_opted_in",
            Self::NoContainerSelected => "no_container",
        }
    }
}
