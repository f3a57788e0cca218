//! An entry of a container's `env`, as the plan wants it.

use std::borrow::Cow;

use op_contract::layout::is_token;
use serde_json::value::RawValue;

use crate::pod::{EnvVar, Place};
use crate::settings::options::{Addition, Value};
use crate::size::ENTRY_BYTES;

#[derive(Clone)]
pub struct Entry<'a> {
    pub name: Cow<'a, str>,
    pub content: Content<'a>,
    pub origin: Origin<'a>,
}

#[derive(Clone)]
pub enum Content<'a> {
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
pub enum Origin<'a> {
    /// A setting or the injector supplies it, and it may stand in the patch.
    Supplied,
    /// The container has it already, and it stays.
    Kept(&'a EnvVar<'a>),
    /// It is copied from an entry that the container at this place has now.
    Copied(Place, &'a EnvVar<'a>),
    /// Its value is copied from this annotation of the pod.
    Annotation(&'a str),
}

impl<'a> Entry<'a> {
    pub fn literal(name: impl Into<Cow<'a, str>>, value: impl Into<Cow<'a, str>>) -> Self {
        Self {
            name: name.into(),
            content: Content::Literal(value.into()),
            origin: Origin::Supplied,
        }
    }

    pub fn kept(entry: &'a EnvVar<'a>) -> Self {
        let content = entry
            .value_from
            .map_or(Content::Literal(entry.value().into()), Content::From);
        Self {
            name: Cow::Borrowed(&entry.name),
            content,
            origin: Origin::Kept(entry),
        }
    }

    /// The same for another list, or another place in it. `owner` is the container that has this entry.
    pub fn copy(&self, owner: Place) -> Self {
        let origin = match self.origin {
            Origin::Kept(entry) => Origin::Copied(owner, entry),
            other => other,
        };
        Self {
            origin,
            ..self.clone()
        }
    }

    pub fn is_kept(&self) -> bool {
        matches!(self.origin, Origin::Kept(_))
    }

    pub fn text(&self) -> Option<&str> {
        match &self.content {
            Content::Literal(text) => Some(text),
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
            content: Content::Json(source),
            origin: Origin::Supplied,
            ..self
        }
    }

    /// One that stands in the patch counts with its operation, which bounds the patch too.
    pub fn bytes(&self) -> usize {
        let content = match &self.content {
            Content::Literal(text) => text.len(),
            Content::From(source) => source.get().len(),
            Content::Json(source) => source.to_string().len(),
            Content::Secret { name, key } => name.len() + key.len(),
        };
        let operation = match self.origin {
            Origin::Supplied => r#"{"op":"add","path":"/spec/containers/0/env/0","value":}"#,
            _ => "",
        };
        self.name.len() + content + ENTRY_BYTES + operation.len()
    }
}

impl Content<'_> {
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
impl PartialEq for Entry<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
            && match (&self.content, &other.content) {
                (Content::Literal(one), Content::Literal(other)) => one == other,
                // Both come from one serializer, so equal JSON is equal text.
                (Content::From(one), Content::From(other)) => one.get() == other.get(),
                (Content::Json(json), Content::From(source))
                | (Content::From(source), Content::Json(json)) => {
                    serde_json::from_str::<serde_json::Value>(source.get())
                        .is_ok_and(|source| source == *json)
                }
                _ => false,
            }
    }
}

impl<'a> From<&Addition<'a>> for Entry<'a> {
    fn from(addition: &Addition<'a>) -> Self {
        let (content, origin) = match addition.value {
            Value::Secret { name, key } => (Content::Secret { name, key }, Origin::Supplied),
            Value::Literal(text) if is_token(addition.name) => (
                Content::Literal(text.into()),
                Origin::Annotation(addition.setting.written),
            ),
            Value::Literal(text) => (Content::Literal(text.into()), Origin::Supplied),
        };
        Self {
            name: addition.name.into(),
            content,
            origin,
        }
    }
}
