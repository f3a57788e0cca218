//! An entry of a container's `env`, as the plan wants it.

use std::borrow::Cow;

use op_contract::credentials::is_token;
use serde_json::value::RawValue;

use crate::pod::{ContainerIndex, EnvVar};
use crate::settings::options::{EnvAddition, EnvValue};
use crate::size::ENTRY_BYTES;

#[derive(Clone)]
pub struct EnvEntry<'a> {
    pub name: Cow<'a, str>,
    pub content: EnvContent<'a>,
    pub origin: EnvOrigin<'a>,
}

#[derive(Clone)]
pub enum EnvContent<'a> {
    Literal(Cow<'a, str>),
    /// A `valueFrom` that the pod's author wrote.
    From(&'a RawValue),
    /// A `valueFrom` of ours.
    Json(serde_json::Value),
    Secret {
        name: &'a str,
        key: &'a str,
    },
}

/// Patches are written to the audit log, so the pod's own values must get where they go without standing in the patch.
#[derive(Clone, Copy)]
pub enum EnvOrigin<'a> {
    /// A setting or the injector supplies it, and it may stand in the patch.
    Supplied,
    /// The container has it already, and it stays.
    Kept(&'a EnvVar<'a>),
    /// It is copied from an entry that the container at this place has now.
    Copied(ContainerIndex, &'a EnvVar<'a>),
    /// Its value is copied from this annotation of the pod.
    Annotation(&'a str),
}

impl<'a> EnvEntry<'a> {
    pub fn literal(name: impl Into<Cow<'a, str>>, value: impl Into<Cow<'a, str>>) -> Self {
        Self {
            name: name.into(),
            content: EnvContent::Literal(value.into()),
            origin: EnvOrigin::Supplied,
        }
    }

    pub fn kept(entry: &'a EnvVar<'a>) -> Self {
        let content = entry
            .value_from
            .map_or(EnvContent::Literal(entry.value().into()), EnvContent::From);
        Self {
            name: Cow::Borrowed(&entry.name),
            content,
            origin: EnvOrigin::Kept(entry),
        }
    }

    /// The same for another list, or another place in it. `owner` is the container that has this entry.
    pub fn copy(&self, owner: ContainerIndex) -> Self {
        let origin = match self.origin {
            EnvOrigin::Kept(entry) => EnvOrigin::Copied(owner, entry),
            other => other,
        };
        Self {
            origin,
            ..self.clone()
        }
    }

    pub fn is_kept(&self) -> bool {
        matches!(self.origin, EnvOrigin::Kept(_))
    }

    pub fn text(&self) -> Option<&str> {
        match &self.content {
            EnvContent::Literal(text) => Some(text),
            _ => None,
        }
    }

    /// A `resourceFieldRef` means the container that it stands in, so a copy must name the original's.
    pub fn bound_to(self, container: &str) -> Self {
        let Some(mut source) = self.content.value_from_with("resourceFieldRef") else {
            return self;
        };
        let Some(selector) = source["resourceFieldRef"].as_object_mut() else {
            return self;
        };
        if selector
            .get("containerName")
            .and_then(|name| name.as_str())
            .is_none_or(str::is_empty)
        {
            selector.insert("containerName".into(), container.into());
        }
        Self {
            content: EnvContent::Json(source),
            origin: EnvOrigin::Supplied,
            ..self
        }
    }

    /// One that stands in the patch counts with its operation, which bounds the patch too.
    pub fn bytes(&self) -> usize {
        let content = match &self.content {
            EnvContent::Literal(text) => text.len(),
            EnvContent::From(source) => source.get().len(),
            EnvContent::Json(source) => source.to_string().len(),
            EnvContent::Secret { name, key } => name.len() + key.len(),
        };
        let operation = match self.origin {
            EnvOrigin::Supplied => r#"{"op":"add","path":"/spec/containers/0/env/0","value":}"#,
            _ => "",
        };
        self.name.len() + content + ENTRY_BYTES + operation.len()
    }
}

impl EnvContent<'_> {
    fn value_from_with(&self, field: &str) -> Option<serde_json::Value> {
        let Self::From(source) = self else {
            return None;
        };
        let fields: serde_json::Map<_, _> =
            serde_json::from_str(Some(source.get()).filter(|json| json.contains(field))?).ok()?;
        fields.contains_key(field).then(|| fields.into())
    }
}

/// Whether two entries give the same variable, wherever each comes from.
impl PartialEq for EnvEntry<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
            && match (&self.content, &other.content) {
                (EnvContent::Literal(one), EnvContent::Literal(other)) => one == other,
                // Both come from one serializer, so equal JSON is equal text.
                (EnvContent::From(one), EnvContent::From(other)) => one.get() == other.get(),
                (EnvContent::Json(json), EnvContent::From(source))
                | (EnvContent::From(source), EnvContent::Json(json)) => {
                    serde_json::from_str::<serde_json::Value>(source.get())
                        .is_ok_and(|source| source == *json)
                }
                _ => false,
            }
    }
}

impl<'a> From<&EnvAddition<'a>> for EnvEntry<'a> {
    fn from(addition: &EnvAddition<'a>) -> Self {
        let (content, origin) = match addition.value {
            EnvValue::Secret { name, key } => {
                (EnvContent::Secret { name, key }, EnvOrigin::Supplied)
            }
            EnvValue::Literal(text) if is_token(addition.name) => (
                EnvContent::Literal(text.into()),
                EnvOrigin::Annotation(addition.setting.written),
            ),
            EnvValue::Literal(text) => (EnvContent::Literal(text.into()), EnvOrigin::Supplied),
        };
        Self {
            name: addition.name.into(),
            content,
            origin,
        }
    }
}
