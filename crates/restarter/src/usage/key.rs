//! The key by which the inventory stores an object of the cluster.

use std::collections::BTreeMap;
use std::fmt;

use kube::{Resource, ResourceExt};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub struct ObjectKey {
    /// This is empty for an object that is not in a namespace.
    pub namespace: String,
    pub kind: String,
    pub name: String,
}

/// The digests of objects, by key.
pub type Table<D> = BTreeMap<ObjectKey, D>;

impl ObjectKey {
    pub fn of<K: Resource<DynamicType = ()>>(object: &K) -> Self {
        Self {
            namespace: object.namespace().unwrap_or_default(),
            kind: K::kind(&()).into(),
            name: object.name_any(),
        }
    }

    /// The key of another object in this object's namespace.
    pub(crate) fn in_same_namespace(&self, kind: &str, name: &str) -> Self {
        Self {
            namespace: self.namespace.clone(),
            kind: kind.into(),
            name: name.into(),
        }
    }
}

impl fmt::Display for ObjectKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}/{}", self.kind, self.namespace, self.name)
    }
}
