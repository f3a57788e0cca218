//! Reduces each Kubernetes object to a digest while it is decoded, so that a large cluster takes
//! little memory.
//!
//! kube takes a `Digested<Pod, PodDigest>` for a pod, so it can list and watch with that type. But
//! the type keeps only the pod's name, namespace and resource version, and its digest.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::{Api, Client, Resource};
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::key::{ObjectKey, Table};

/// The number of objects in one page of a list. A whole page is in memory while it is decoded.
pub const PAGE_SIZE: u32 = 200;

/// The few facts that are kept of an object.
pub trait Digest: Clone + Send + Sync + Sized + 'static {
    /// Returns `None` if the object is of no interest, or cannot be read.
    fn of(json: &str, kind: &str) -> Option<Self>;
}

/// An object of the kind `K`, of which only the digest `D` is kept.
#[derive(Clone)]
pub struct Digested<K, D> {
    /// This has only the fields that a watch needs.
    metadata: ObjectMeta,
    digest: Option<D>,
    kind: PhantomData<K>,
}

impl<K: Resource<DynamicType = ()>, D> Digested<K, D> {
    /// Stores the digest in `table`. If the object has no digest, any earlier one is removed.
    pub fn store_in(self, table: &mut Table<D>) {
        let key = ObjectKey::of(&self);
        match self.digest {
            Some(digest) => table.insert(key, digest),
            None => table.remove(&key),
        };
    }
}

/// The API for one namespace, or for all namespaces if `namespace` is `None`.
pub fn api_in<K>(client: &Client, namespace: Option<&str>) -> Api<K>
where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope>,
{
    match namespace {
        Some(namespace) => Api::namespaced(client.clone(), namespace),
        None => Api::all(client.clone()),
    }
}

#[derive(Deserialize)]
struct ObjectJson {
    metadata: IdentityJson,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct IdentityJson {
    name: Option<String>,
    namespace: Option<String>,
    resource_version: Option<String>,
}

impl<'de, K: Resource<DynamicType = ()>, D: Digest> Deserialize<'de> for Digested<K, D> {
    fn deserialize<J: Deserializer<'de>>(deserializer: J) -> Result<Self, J::Error> {
        let json = Box::<RawValue>::deserialize(deserializer)?;
        let object: ObjectJson = serde_json::from_str(json.get()).map_err(J::Error::custom)?;
        let metadata = ObjectMeta {
            name: object.metadata.name,
            namespace: object.metadata.namespace,
            resource_version: object.metadata.resource_version,
            ..ObjectMeta::default()
        };
        Ok(Self {
            metadata,
            digest: D::of(json.get(), &K::kind(&())),
            kind: PhantomData,
        })
    }
}

impl<K, D> fmt::Debug for Digested<K, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.metadata.name.fmt(f)
    }
}

impl<K: Resource<DynamicType = ()>, D> Resource for Digested<K, D> {
    type DynamicType = ();
    type Scope = K::Scope;

    fn kind(dynamic: &()) -> Cow<'_, str> {
        K::kind(dynamic)
    }

    fn group(dynamic: &()) -> Cow<'_, str> {
        K::group(dynamic)
    }

    fn version(dynamic: &()) -> Cow<'_, str> {
        K::version(dynamic)
    }

    fn plural(dynamic: &()) -> Cow<'_, str> {
        K::plural(dynamic)
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
