//! An entry of a container's `env`, as the plan wants it.

use std::borrow::Cow;

use op_contract::credentials::is_token;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::pod::{ContainerIndex, EnvVar};
use crate::settings::options::{EnvAddition, EnvValue};
use crate::size::ENV_ENTRY_BYTES;

const RESOURCE_FIELD_REF: &str = "resourceFieldRef";
const ADD_OPERATION_BYTES: usize =
    r#"{"op":"add","path":"/spec/containers/0/env/0","value":}"#.len();

#[derive(Clone)]
pub struct EnvEntry<'a> {
    pub name: Cow<'a, str>,
    pub content: EnvContent<'a>,
    pub origin: EnvOrigin<'a>,
}

#[derive(Clone)]
pub enum EnvContent<'a> {
    Literal(Cow<'a, str>),
    /// A `valueFrom` as the pod has it.
    ValueFrom(&'a RawValue),
    /// A `valueFrom` of the pod's that we have edited.
    EditedValueFrom(Value),
    /// A `secretKeyRef` that a setting asks for.
    Secret {
        name: &'a str,
        key: &'a str,
    },
}

/// How an entry gets to its place. The API server writes patches to its audit log, so the pod's
/// own values must get there without appearing in the patch.
#[derive(Clone, Copy)]
pub enum EnvOrigin<'a> {
    /// A setting or the injector supplies the entry, so it may appear in the patch.
    Supplied,
    /// The container already has the entry, and keeps it.
    Kept(&'a EnvVar<'a>),
    /// The patch copies the entry from this container.
    Copied(ContainerIndex, &'a EnvVar<'a>),
    /// The patch copies the entry's value from the pod's annotation with this key.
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
        let content = match entry.value_from {
            Some(value_from) => EnvContent::ValueFrom(value_from),
            None => EnvContent::Literal(entry.value().into()),
        };
        Self {
            name: Cow::Borrowed(&entry.name),
            content,
            origin: EnvOrigin::Kept(entry),
        }
    }

    /// A copy for another container, or for another position in the same container's list. `owner`
    /// is the container that has this entry.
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

    pub fn renamed(self, name: impl Into<Cow<'a, str>>) -> Self {
        Self {
            name: name.into(),
            ..self
        }
    }

    pub fn is_kept(&self) -> bool {
        matches!(self.origin, EnvOrigin::Kept(_))
    }

    /// The entry's `value`, if it has no `valueFrom`.
    pub fn text(&self) -> Option<&str> {
        match &self.content {
            EnvContent::Literal(text) => Some(text),
            _ => None,
        }
    }

    /// A `resourceFieldRef` without a `containerName` means the container that has the entry. So a
    /// copy for another container must name the original's container.
    pub fn with_resources_of(self, container: &str) -> Self {
        let EnvContent::ValueFrom(written) = self.content else {
            return self;
        };
        // Searching the text is much cheaper than decoding it, and rules out most entries.
        if !written.get().contains(RESOURCE_FIELD_REF) {
            return self;
        }
        let mut value_from: Value = serde_json::from_str(written.get()).unwrap_or_default();
        let Some(Value::Object(selector)) = value_from.get_mut(RESOURCE_FIELD_REF) else {
            return self;
        };
        let named = selector.get("containerName").and_then(Value::as_str);
        if named.is_none_or(str::is_empty) {
            selector.insert("containerName".into(), container.into());
        }
        Self {
            content: EnvContent::EditedValueFrom(value_from),
            origin: EnvOrigin::Supplied,
            ..self
        }
    }

    /// About how much JSON the entry takes. An entry that appears in the patch is counted with its
    /// operation, so that the limit on the pod's size bounds the patch too.
    pub fn json_bytes(&self) -> usize {
        let content = match &self.content {
            EnvContent::Literal(text) => text.len(),
            EnvContent::ValueFrom(json) => json.get().len(),
            EnvContent::EditedValueFrom(json) => json.to_string().len(),
            EnvContent::Secret { name, key } => name.len() + key.len(),
        };
        let operation = match self.origin {
            EnvOrigin::Supplied => ADD_OPERATION_BYTES,
            _ => 0,
        };
        self.name.len() + content + ENV_ENTRY_BYTES + operation
    }
}

/// Two entries are equal if they give the same variable, whatever their origins are.
impl PartialEq for EnvEntry<'_> {
    fn eq(&self, other: &Self) -> bool {
        use EnvContent::{EditedValueFrom, Literal, ValueFrom};
        if self.name != other.name {
            return false;
        }
        match (&self.content, &other.content) {
            (Literal(one), Literal(other)) => one == other,
            // One serializer wrote both, so equal JSON is equal text.
            (ValueFrom(one), ValueFrom(other)) => one.get() == other.get(),
            (EditedValueFrom(edited), ValueFrom(written))
            | (ValueFrom(written), EditedValueFrom(edited)) => {
                serde_json::from_str::<Value>(written.get()).is_ok_and(|written| written == *edited)
            }
            _ => false,
        }
    }
}

impl<'a> From<&EnvAddition<'a>> for EnvEntry<'a> {
    fn from(addition: &EnvAddition<'a>) -> Self {
        let content = match addition.value {
            EnvValue::Secret { name, key } => EnvContent::Secret { name, key },
            EnvValue::Plain(text) => EnvContent::Literal(text.into()),
        };
        let origin = match addition.value {
            EnvValue::Plain(_) if is_token(addition.name) => {
                EnvOrigin::Annotation(addition.setting.written)
            }
            _ => EnvOrigin::Supplied,
        };
        Self {
            name: addition.name.into(),
            content,
            origin,
        }
    }
}
