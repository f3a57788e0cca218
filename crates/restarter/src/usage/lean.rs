//! Objects that are cut down as they are decoded, so that a large cluster takes little memory.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::{Api, Client, Resource};
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::key::{Key, Table};

/// A page is held whole while it is decoded.
pub const PAGE_SIZE: u32 = 200;

/// What is kept of an object.
pub trait Digest: Clone + Send + Sync + Sized + 'static {
    /// `None` if the object is of no interest.
    fn of(json: &str, kind: &str) -> Option<Self>;
}

/// An object of the kind `K`.
#[derive(Clone)]
pub struct Lean<K, D> {
    /// Only what a watch needs.
    metadata: ObjectMeta,
    digest: Option<D>,
    kind: PhantomData<K>,
}

impl<K: Resource<DynamicType = ()>, D> Lean<K, D> {
    /// Puts its digest in `table`, or takes an earlier one out.
    pub fn enter(self, table: &mut Table<D>) {
        let key = Key::of(&self);
        match self.digest {
            Some(digest) => table.insert(key, digest),
            None => table.remove(&key),
        };
    }
}

/// `None` means every namespace.
pub fn api_in<K>(client: &Client, namespace: Option<&str>) -> Api<K>
where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope>,
{
    namespace.map_or_else(
        || Api::all(client.clone()),
        |namespace| Api::namespaced(client.clone(), namespace),
    )
}

#[derive(Deserialize)]
struct Object {
    metadata: Identity,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Identity {
    name: Option<String>,
    namespace: Option<String>,
    resource_version: Option<String>,
}

impl<'de, K: Resource<DynamicType = ()>, D: Digest> Deserialize<'de> for Lean<K, D> {
    fn deserialize<J: Deserializer<'de>>(deserializer: J) -> Result<Self, J::Error> {
        let json = Box::<RawValue>::deserialize(deserializer)?;
        let Identity {
            name,
            namespace,
            resource_version,
        } = serde_json::from_str::<Object>(json.get())
            .map_err(J::Error::custom)?
            .metadata;
        let metadata = ObjectMeta {
            name,
            namespace,
            resource_version,
            ..ObjectMeta::default()
        };
        Ok(Self {
            metadata,
            digest: D::of(json.get(), &K::kind(&())),
            kind: PhantomData,
        })
    }
}

impl<K, D> fmt::Debug for Lean<K, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.metadata.name.fmt(f)
    }
}

impl<K: Resource<DynamicType = ()>, D> Resource for Lean<K, D> {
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
