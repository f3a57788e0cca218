//! Names an object.

use std::collections::BTreeMap;
use std::fmt;

use kube::{Resource, ResourceExt};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub struct Key {
    pub namespace: String,
    pub kind: String,
    pub name: String,
}

pub type Table<D> = BTreeMap<Key, D>;

impl Key {
    pub fn of<K: Resource<DynamicType = ()>>(object: &K) -> Self {
        Self {
            namespace: object.namespace().unwrap_or_default(),
            kind: K::kind(&()).into(),
            name: object.name_any(),
        }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}/{}", self.kind, self.namespace, self.name)
    }
}
