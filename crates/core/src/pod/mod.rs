//! What the injector reads of a pod, and of the workloads and images behind it.

mod decoding;
mod entrypoint;
pub mod imports;
mod keys;
mod projection;
pub mod quantity;
mod value_from;
mod view;
pub mod workload;

pub use decoding::{MAX_CONTAINERS, Text};
pub use entrypoint::{Entrypoint, Entrypoints, ImageQuery, any_entrypoints};
pub use keys::DOMAIN;
pub use projection::{Projection, VolumeOrigin};
pub use value_from::ValueFrom;
pub use view::*;
