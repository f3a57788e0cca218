//! Decides which namespaces the injector serves.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use op_contract::diagnostic::Diagnostic;

use crate::codes;
use crate::gateway::RuleCoverage;
use crate::settings::Defaults;

const OPT_IN_KEY: &str = "secrets-injection";

/// What the injector keeps of a namespace.
#[derive(Default)]
pub struct Namespace {
    opt_in: OptIn,
    /// The settings in the namespace's annotations.
    pub defaults: Defaults,
}

/// What a namespace says in its label or annotation [`OPT_IN_KEY`].
#[derive(Clone, Copy, Default)]
enum OptIn {
    Enabled,
    Disabled,
    #[default]
    Unset,
}

impl From<ObjectMeta> for Namespace {
    fn from(metadata: ObjectMeta) -> Self {
        // If the label and the annotation disagree, `disabled` wins.
        let opt_in = if has_opt_in_value(&metadata, "disabled") {
            OptIn::Disabled
        } else if has_opt_in_value(&metadata, "enabled") {
            OptIn::Enabled
        } else {
            OptIn::Unset
        };
        Self {
            opt_in,
            defaults: Defaults::from_annotations(metadata.annotations.unwrap_or_default()),
        }
    }
}

fn has_opt_in_value(metadata: &ObjectMeta, wanted: &str) -> bool {
    [&metadata.labels, &metadata.annotations]
        .into_iter()
        .flatten()
        .filter_map(|map| map.get(OPT_IN_KEY))
        .any(|value| value == wanted)
}

/// The administrator's rule for the namespaces that are marked neither `enabled` nor `disabled`.
pub struct Scope {
    pub needs_opt_in: bool,
    /// The namespaces that need no opt-in, even if the others do.
    pub always: Vec<String>,
}

impl Scope {
    /// A rule of the gateway opts a namespace in, unless the namespace is marked `disabled`.
    pub fn serves(
        &self,
        name: &str,
        namespace: &Namespace,
        coverage: RuleCoverage,
    ) -> Result<(), Unserved> {
        match namespace.opt_in {
            OptIn::Disabled => Err(Unserved::Disabled),
            OptIn::Unset if self.must_opt_in(name) => match coverage {
                RuleCoverage::NoGateway => Err(Unserved::NotOptedIn),
                RuleCoverage::NoRule => Err(Unserved::InNoRule),
                RuleCoverage::HasRule => Ok(()),
            },
            OptIn::Unset | OptIn::Enabled => Ok(()),
        }
    }

    pub fn must_opt_in(&self, name: &str) -> bool {
        self.needs_opt_in && !self.always.iter().any(|listed| listed == name)
    }
}

/// Why a namespace is not served.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Unserved {
    Disabled,
    NotOptedIn,
    /// The namespace has not opted in, and the cluster has a gateway whose rules could do that.
    InNoRule,
}

impl Unserved {
    pub fn explain(self, namespace: &str) -> Diagnostic {
        let (state, remedy) = match self {
            Self::Disabled => (
                format!("has {OPT_IN_KEY}: disabled as a label or annotation"),
                "set it to enabled".to_owned(),
            ),
            Self::NotOptedIn => (
                "has not opted in".to_owned(),
                format!("label or annotate it {OPT_IN_KEY}=enabled"),
            ),
            Self::InNoRule => (
                "is in no rule of the gateway".to_owned(),
                format!(
                    "add it to gateway.rules or, if it has a token of its own, \
                     label it {OPT_IN_KEY}=enabled"
                ),
            ),
        };
        Diagnostic::new(
            codes::NAMESPACE_NOT_SERVED,
            format_args!("namespace \"{namespace}\" {state}"),
        )
        .with_remedy(remedy)
    }

    /// The warning for a pod that asks for injection in a namespace that is not served.
    pub fn warning(self, namespace: &str) -> Diagnostic {
        let mut diagnostic = self.explain(namespace);
        diagnostic.cause.insert_str(0, "not injected: ");
        diagnostic
    }
}
