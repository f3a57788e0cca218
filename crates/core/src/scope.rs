//! Which namespaces are served.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use op_contract::diagnostic::Diagnostic;

use crate::codes;
use crate::settings::Defaults;

const OPT_IN_KEY: &str = "secrets-injection";

/// What the injector keeps of a namespace.
#[derive(Default)]
pub struct Namespace {
    /// `Some(true)` for `enabled`, `Some(false)` for `disabled`.
    mark: Option<bool>,
    pub defaults: Defaults,
}

impl From<ObjectMeta> for Namespace {
    fn from(metadata: ObjectMeta) -> Self {
        let is_marked = |value: &str| {
            [&metadata.labels, &metadata.annotations]
                .into_iter()
                .flatten()
                .any(|keys| keys.get(OPT_IN_KEY).is_some_and(|mark| mark == value))
        };
        let mark = if is_marked("disabled") {
            Some(false)
        } else {
            is_marked("enabled").then_some(true)
        };
        Self {
            mark,
            defaults: Defaults::from_annotations(metadata.annotations.into_iter().flatten()),
        }
    }
}

pub struct Scope {
    pub needs_opt_in: bool,
    pub always: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Unserved {
    Disabled,
    NotOptedIn,
}

impl Scope {
    pub fn serves(&self, name: &str, namespace: &Namespace) -> Result<(), Unserved> {
        match namespace.mark {
            Some(false) => Err(Unserved::Disabled),
            None if self.needs_opt_in && !self.always.iter().any(|listed| listed == name) => {
                Err(Unserved::NotOptedIn)
            }
            _ => Ok(()),
        }
    }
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
        };
        Diagnostic::new(
            codes::NAMESPACE_NOT_SERVED,
            format_args!("namespace \"{namespace}\" {state}"),
        )
        .with_remedy(remedy)
    }

    /// The warning for a pod that asks for injection in such a namespace.
    pub fn warning(self, namespace: &str) -> Diagnostic {
        let mut diagnostic = self.explain(namespace);
        diagnostic.cause.insert_str(0, "not injected: ");
        diagnostic
    }
}
