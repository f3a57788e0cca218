//! A narrow view of a pod, which borrows from the pod's JSON.
//!
//! The view decodes only the fields that the injector reads. k8s-openapi's `Pod` would copy every
//! field of every pod that the webhook sees.

mod container;
mod decoding;
mod entrypoint;
pub mod imports;
mod keys;
mod projection;
pub mod quantity;
mod resources;
mod schedule;
mod scheduling;
mod security_context;
mod value_from;
mod view;
mod volume;
pub mod workload;

pub use container::{Container, EnvVar};
pub use decoding::{MAX_CONTAINERS, Text};
pub use entrypoint::{Entrypoint, Entrypoints, ImageQuery, any_entrypoints};
pub use keys::DOMAIN;
pub use projection::{Projection, VolumeOrigin};
pub use resources::{Amounts, Resources};
pub use security_context::{Capabilities, SecurityContext};
pub use value_from::ValueFrom;
pub use view::{ContainerIndex, Metadata, Named, Pod, Spec};
pub use volume::{EmptyDir, Volume, VolumeMount, segments};
