//! Which namespaces are served.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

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
    pub fn explain(self, namespace: &str) -> String {
        match self {
            Self::Disabled => format!(
                "namespace \"{namespace}\" has {OPT_IN_KEY}: disabled as a label or annotation; set it to enabled"
            ),
            Self::NotOptedIn => {
                format!(
                    "namespace \"{namespace}\" has not opted in; label or annotate it {OPT_IN_KEY}=enabled"
                )
            }
        }
    }
}
