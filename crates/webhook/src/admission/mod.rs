//! From an `AdmissionReview` to its answer. Nothing here knows HTTP.

mod json_limits;
mod lookups;
mod outcome;
mod policy;
pub mod request;
pub mod response;
mod service;
mod slow_lane;

pub use lookups::EntrypointLookups;
pub use policy::AdmissionPolicy;
pub use service::AdmissionService;
pub(crate) use service::{ReviewError, Webhook};
